//! The ids of runs and batches, and digests.

use cohort_worker::id_type;
use sha2::{Digest, Sha256};

id_type! {
    /// Names a run, such as `run-20270102-130000-4f2a`.
    RunId
}

id_type! {
    /// Names the tasks that were handed out together in a manual run.
    BatchId
}

/// Sixteen hex digits that stand for `content`.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    let mut hex = format!("{:x}", Sha256::digest(content));
    hex.truncate(16);
    hex
}

/// Whether `given` is `id`, or enough of its start to stand for it, as git allows for a commit.
pub fn stands_for(given: &str, id: &str) -> bool {
    const SHORTEST: usize = 7;
    given.len() >= SHORTEST && id.starts_with(given)
}
