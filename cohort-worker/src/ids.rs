//! Identifiers that cannot be mistaken for each other.

use std::{
    fmt,
    hash::{BuildHasher, RandomState},
};

use serde::{Deserialize, Serialize};

/// Text that is not a well-formed id.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a valid id: use 1 to 64 letters, digits, `_` or `-`")]
pub struct InvalidId(String);

impl InvalidId {
    /// Passes `text` through if it is 1 to 64 ASCII letters, digits, `_` or `-`.
    pub fn check(text: String) -> Result<String, Self> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if (1..=64).contains(&text.len()) && text.bytes().all(allowed) {
            Ok(text)
        } else {
            Err(Self(crate::text::head(&text, 80)))
        }
    }
}

/// Declares an id type that is safe in a path, a ref name and a command line.
#[doc(hidden)]
#[macro_export]
macro_rules! id_type {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::InvalidId;
            fn try_from(text: String) -> Result<Self, Self::Error> {
                $crate::InvalidId::check(text).map(Self)
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::InvalidId;
            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.to_owned().try_into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

id_type! {
    /// Names a task within its run.
    TaskId
}

id_type! {
    /// Names one agent's work on one task.
    WorkerId
}

/// A backend's own name for a conversation. Cohort stores it and never looks inside.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionId(String);

impl SessionId {
    /// Wraps the backend's id.
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }

    /// Makes up an id such as `prefix-3f9c0a1b2c3d4e5f`, for an agent that gives none.
    pub fn random(prefix: &str) -> Self {
        Self(format!("{prefix}-{}", random_name()))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// Sixteen hex digits that differ from call to call and from process to process. Not a secret.
pub(crate) fn random_name() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
