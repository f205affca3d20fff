//! New ids.

use cohort_model::RunId;
use cohort_worker::InvalidId;

use crate::error::Result;

pub(crate) fn new_run_id(now_ms: u64) -> RunId {
    let time = jiff::Timestamp::from_millisecond(now_ms.cast_signed()).unwrap_or_default();
    let (time, tail) = (time.strftime("%Y%m%d-%H%M%S"), fastrand::u16(..));
    RunId::try_from(format!("run-{time}-{tail:04x}")).expect("digits and hyphens are a valid id")
}

/// Eight hex digits, as the tools promise. In a large run so few collide, so ids are drawn until
/// `claim` takes one.
pub(crate) fn new_id<Id: TryFrom<String, Error = InvalidId>, T>(
    mut claim: impl FnMut(Id) -> Result<Option<T>>,
) -> Result<T> {
    loop {
        let id = Id::try_from(format!("{:08x}", fastrand::u32(..)));
        if let Some(claimed) = claim(id.expect("hex digits are a valid id"))? {
            return Ok(claimed);
        }
    }
}
