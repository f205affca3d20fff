use std::{
    env,
    future::pending,
    process::{self, Command},
    time::{Duration, Instant},
};

use cohort_worker::clock::{Stopwatch, sleep, timeout};

#[tokio::test]
async fn a_limit_ends_only_what_is_not_ready() {
    assert_eq!(timeout(Duration::ZERO, async { 7 }).await, Some(7));
    let stopwatch = Stopwatch::start();
    let limit = Duration::from_millis(400);
    assert_eq!(timeout(limit, pending::<()>()).await, None);
    assert!(stopwatch.elapsed() >= limit);
    assert_eq!(timeout(Duration::MAX, sleep(limit / 100)).await, Some(()));
}

/// It runs in a copy of this binary, so that the other tests are not frozen with it.
#[tokio::test]
async fn frozen_time_does_not_count() {
    if env::var_os("FREEZE").is_none() {
        let mut copy = Command::new(env::current_exe().unwrap());
        let output = copy.arg("frozen_time").env("FREEZE", "").output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        return assert!(text.contains("ok. 1 passed"), "{text}");
    }
    let (wall, stopwatch) = (Instant::now(), Stopwatch::start());
    let script = format!("kill -STOP {0}; sleep 2; kill -CONT {0}", process::id());
    let mut freezer = Command::new("sh").args(["-c", &script]).spawn().unwrap();
    sleep(Duration::from_secs(1)).await;
    freezer.wait().unwrap();
    assert!(wall.elapsed() - stopwatch.elapsed() > Duration::from_secs(1));
    assert!(stopwatch.elapsed() >= Duration::from_secs(1));
}
