//! What a process and its children hold, from `/proc`.

use std::fs;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// The most that the process itself has had resident.
pub fn high_water(pid: u32) -> u64 {
    field(pid, "status", "VmHWM:").expect("the process is running")
}

/// The highest total of the process and its descendants, other than Postgres, while `work` runs.
pub fn peak_during<T>(pid: u32, work: impl FnOnce() -> T) -> (T, u64) {
    let (working, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let sampler = scope.spawn(move || {
            let mut peak = 0;
            while ended.recv_timeout(Duration::from_millis(250)) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(family(pid));
            }
            peak
        });
        let result = work();
        drop(working);
        (result, sampler.join().unwrap())
    })
}

/// Pages that processes share are divided among them.
fn family(pid: u32) -> u64 {
    if fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name.trim() == "postgres") {
        return 0;
    }
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    field(pid, "smaps_rollup", "Pss:").unwrap_or(0)
        + children.split_whitespace().flat_map(str::parse).map(family).sum::<u64>()
}

fn field(pid: u32, file: &str, name: &str) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    let kibibytes: u64 = text.split_once(name)?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}
