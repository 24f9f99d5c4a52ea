//! Times contestants in turn, by this thread's processor time.

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};

/// Long enough to hide the cost of the clock, and short enough to fall between interruptions.
const BATCH_NANOSECONDS: f64 = 200_000.0;

fn thread_nanoseconds() -> f64 {
    let now = clock_gettime(ClockId::ThreadCPUTime);
    now.tv_sec as f64 * 1e9 + now.tv_nsec as f64
}

/// The nanoseconds of processor time that `work` takes.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = thread_nanoseconds();
    work()?;
    Ok(thread_nanoseconds() - start)
}

/// `batch` runs one of `count` contestants so many times, and gives the nanoseconds.
pub fn best_times(
    count: usize,
    rounds: u32,
    mut batch: impl FnMut(usize, u32) -> Result<f64>,
) -> Result<Vec<f64>> {
    let mut best = vec![f64::INFINITY; count];
    for _ in 0..rounds {
        for (number, best) in best.iter_mut().enumerate() {
            let times = ((BATCH_NANOSECONDS / *best) as u32).max(1);
            *best = best.min(batch(number, times)? / f64::from(times));
        }
    }
    Ok(best)
}
