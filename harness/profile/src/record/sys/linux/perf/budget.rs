//! Sizes the rings to fit the user's allowance of locked memory, which other profilers share.

use std::io;
use std::time::Duration;

use super::host;
use super::records::max_sample_bytes;
use crate::record::config::SamplerConfig;

/// Half of what `perf record` takes, which is the whole default allowance.
const MAX_RING_BYTES: usize = 256 << 10;

/// For the copies of stacks that `record` unwinds: on each CPU, and on all together.
const MAX_UNWINDING_RING_BYTES: usize = 4 << 20;
const MAX_UNWINDING_BYTES: usize = 32 << 20;
/// A ring should have room for so many of those.
const MIN_STACKS_IN_RING: usize = 64;

fn unwinding_ring_bytes() -> usize {
    let allowance_bytes = host::mlock_kb().unwrap_or(0) as usize * 1024;
    let per_cpu_bytes =
        host::lockable_bytes().min(MAX_UNWINDING_BYTES) / host::cpus().len() + allowance_bytes;
    1 << per_cpu_bytes.clamp(MAX_RING_BYTES, MAX_UNWINDING_RING_BYTES).ilog2()
}

/// As much of the stack as the rings can take.
pub(crate) fn stack_bytes_to_unwind() -> u32 {
    ((unwinding_ring_bytes() / MIN_STACKS_IN_RING) as u32)
        .clamp(8 << 10, SamplerConfig::MAX_STACK_BYTES)
}

fn bytes_per_second(config: &SamplerConfig) -> usize {
    max_sample_bytes(config) * config.frequency_hz as usize
}

/// Room for half a second of samples, so that a starved reader loses none; but no more than lets
/// eight samplers share what the process may lock. Large copies of stacks need all of that.
pub(super) fn wanted_bytes(config: &SamplerConfig, lockable_bytes_per_cpu: usize) -> usize {
    let share_bytes = match config.stack_bytes {
        0..8192 => 1 << (lockable_bytes_per_cpu / 8).clamp(64 << 10, MAX_RING_BYTES).ilog2(),
        _ => unwinding_ring_bytes(),
    };
    (bytes_per_second(config) / 2).next_power_of_two().clamp(32 << 10, share_bytes)
}

/// How long the reader may sleep: an eighth of the time in which a ring can fill.
pub(super) fn drain_interval(config: &SamplerConfig, ring_bytes: usize) -> Duration {
    let fill = Duration::from_secs_f64(ring_bytes as f64 / bytes_per_second(config) as f64);
    (fill / 8).clamp(Duration::from_millis(1), Duration::from_millis(10))
}

/// A smaller ring would lose every sample.
pub(super) fn smallest_bytes(config: &SamplerConfig, page_bytes: usize) -> usize {
    (2 * max_sample_bytes(config)).next_power_of_two().max(page_bytes)
}

/// Calls `map_all` with ever smaller sizes until the rings fit. Returns them and their size.
pub(super) fn largest_that_fits<T>(
    mut ring_bytes: usize,
    smallest_bytes: usize,
    mut map_all: impl FnMut(usize) -> io::Result<T>,
) -> io::Result<(T, usize)> {
    loop {
        match map_all(ring_bytes) {
            Err(error)
                if ring_bytes > smallest_bytes
                    && matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOMEM)) =>
            {
                ring_bytes /= 2;
            }
            result => return result.map(|rings| (rings, ring_bytes)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size_within(allowance_bytes: usize) -> io::Result<usize> {
        let map_all = |bytes| match bytes <= allowance_bytes {
            true => Ok(()),
            false => Err(io::Error::from_raw_os_error(libc::EPERM)),
        };
        largest_that_fits(MAX_RING_BYTES, 4096, map_all).map(|((), bytes)| bytes)
    }

    #[test]
    fn rings_shrink_to_the_allowance_but_not_below_a_page() {
        assert_eq!(size_within(1 << 20).unwrap(), MAX_RING_BYTES);
        assert_eq!(size_within(20_000).unwrap(), 16_384);
        assert_eq!(size_within(4096).unwrap(), 4096);
        assert_eq!(size_within(4095).unwrap_err().raw_os_error(), Some(libc::EPERM));
    }
}
