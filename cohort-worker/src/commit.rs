//! The ids of commits and trees, to which work and its evidence bind.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Text that is not a full git object id.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a valid full git object id")]
pub struct InvalidObjectId(String);

macro_rules! object_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            /// The whole id, in hexadecimal.
            pub fn as_str(&self) -> &str {
                &self.0
            }

            /// The first ten digits, for people to read.
            pub fn short(&self) -> &str {
                &self.0[..10]
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidObjectId;

            fn try_from(text: String) -> Result<Self, InvalidObjectId> {
                let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
                if is_hex && matches!(text.len(), 40 | 64) {
                    Ok(Self(text.to_ascii_lowercase()))
                } else {
                    Err(InvalidObjectId(text.chars().take(200).collect()))
                }
            }
        }

        impl FromStr for $name {
            type Err = InvalidObjectId;

            fn from_str(text: &str) -> Result<Self, InvalidObjectId> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

object_id! {
    /// The full SHA-1 or SHA-256 id of a commit.
    CommitId
}
object_id! {
    /// The full SHA-1 or SHA-256 id of a tree.
    TreeId
}

/// A commit with its tree, so that neither needs looking up.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Commit {
    /// The commit's id.
    pub id: CommitId,
    /// The tree of the commit's files.
    pub tree: TreeId,
}
