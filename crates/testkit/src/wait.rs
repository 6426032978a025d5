//! Waiting on something observable.

use std::time::{Duration, Instant};

const DEADLINE: Duration = Duration::from_secs(180);

/// Blocks until `check` gives a value, and panics naming `what` if it never does.
#[track_caller]
pub fn until<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(started.elapsed() < DEADLINE, "gave up waiting for {what}");
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(250)));
    }
}
