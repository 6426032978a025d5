//! Taking and summarising samples.

use std::process::Command;
use std::time::{Duration, Instant};

use plori_testkit::process::stdout_of;

pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    let _kept = work();
    started.elapsed()
}

/// The command must succeed.
pub fn time_command(command: &mut Command) -> Duration {
    time(|| stdout_of(command))
}

pub fn percentile<T: Ord>(percent: usize, samples: impl IntoIterator<Item = T>) -> T {
    let mut samples: Vec<_> = samples.into_iter().collect();
    assert!(!samples.is_empty(), "no sample was taken");
    samples.sort();
    samples.swap_remove((samples.len() * percent).div_ceil(100) - 1)
}

pub fn median<T: Ord>(samples: impl IntoIterator<Item = T>) -> T {
    percentile(50, samples)
}

pub fn median_of<T: Ord>(count: usize, sample: impl FnMut() -> T) -> T {
    median(std::iter::repeat_with(sample).take(count))
}

/// The median of each column.
pub fn medians<const N: usize>(rounds: impl IntoIterator<Item = [Duration; N]>) -> [Duration; N] {
    let rounds: Vec<_> = rounds.into_iter().collect();
    std::array::from_fn(|column| median(rounds.iter().map(|round| round[column])))
}

/// `work` for each number below `count`, on that many threads. The results are in no order.
pub fn in_parallel<T: Send>(count: usize, threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let work = &work;
        let share = |first| scope.spawn(move || (first..count).step_by(threads).map(work).collect::<Vec<_>>());
        let threads: Vec<_> = (0..threads).map(share).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}
