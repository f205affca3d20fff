//! Tests of the test kit.

mod limits;
#[cfg(feature = "full-tests")]
mod opencode;
