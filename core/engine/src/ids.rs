//! The engine's own identifiers, and the digests and times that go with them.

use cohort_worker::{InvalidId, id_type};
use sha2::{Digest, Sha256};

id_type! {
    /// Names a run, such as `run-20270102-130000-4f2a`.
    RunId
}

id_type! {
    /// Names the tasks that one `next_batch` call handed out.
    BatchId
}

impl RunId {
    pub(crate) fn generate() -> Self {
        let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        Self(format!("run-{time}-{:04x}", fastrand::u16(..)))
    }
}

/// Eight random hex digits, as an id of any kind.
pub(crate) fn random_id<Id: TryFrom<String, Error = InvalidId>>() -> Id {
    Id::try_from(format!("{:08x}", fastrand::u32(..))).expect("hex digits are a valid id")
}

/// Sixteen hex digits that stand for `content`.
pub(crate) fn digest(content: impl AsRef<[u8]>) -> String {
    let mut hex = format!("{:x}", Sha256::digest(content));
    hex.truncate(16);
    hex
}

/// Whether `given` is `id`, or enough of its start to stand for it, as git allows for a commit.
pub(crate) fn stands_for(given: &str, id: &str) -> bool {
    const SHORTEST: usize = 7;
    given.len() >= SHORTEST && id.starts_with(given)
}

/// The time in milliseconds since the Unix epoch, as every record holds it.
pub fn now_ms() -> u64 {
    jiff::Timestamp::now().as_millisecond().unsigned_abs()
}
