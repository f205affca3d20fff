use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{GitError, Result};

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
            type Error = GitError;

            fn try_from(text: String) -> Result<Self> {
                let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
                if is_hex && matches!(text.len(), 40 | 64) {
                    Ok(Self(text.to_ascii_lowercase()))
                } else {
                    Err(GitError::invalid(text.as_bytes(), "full git object id"))
                }
            }
        }

        impl FromStr for $name {
            type Err = GitError;

            fn from_str(text: &str) -> Result<Self> {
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
    /// The commit itself.
    pub id: CommitId,
    /// Its files.
    pub tree: TreeId,
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..16]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
