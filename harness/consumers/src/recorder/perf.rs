//! Recording with `perf record`.

use std::ffi::OsString;

use super::interface::{FREQUENCY_HZ, Launch, Recorded, Recorder};
use super::perf_data::{self, PERF_DATA};
use crate::question::STACK_COPY_BYTES;
use crate::sys::{self, WITNESS};
use crate::{Failure, Host, Workdir};

/// With stacks by frame pointers.
pub(crate) const PERF: &dyn Recorder = &PerfRecord { copies_stacks: false };
/// With copies of the stack. perf takes one kind of stack or the other.
pub(crate) const PERF_DWARF: &dyn Recorder = &PerfRecord { copies_stacks: true };

struct PerfRecord {
    copies_stacks: bool,
}

impl Recorder for PerfRecord {
    fn name(&self) -> &str {
        if self.copies_stacks { "perf-dwarf" } else { "perf" }
    }

    fn record(&self, dir: &Workdir, launch: &Launch) -> Result<Recorded, Failure> {
        let stacks = match self.copies_stacks {
            // This takes every register, and naming the witness would leave it the only one.
            true => ["--call-graph".into(), format!("dwarf,{STACK_COPY_BYTES}")],
            false => ["--call-graph=fp".into(), format!("--user-regs={}", WITNESS.0)],
        };
        // Otherwise an ordinary user is refused, though the event is for user space alone.
        let rest = [&*stacks[0], &stacks[1], "--user-callchains", "-o", PERF_DATA, "--"];
        let args =
            [perf_options(dir.host, FREQUENCY_HZ), rest.map(OsString::from).into(), launch.words()]
                .concat();
        let mut perf = dir.host.perf()?.command(&args, dir.path)?;
        dir.run("perf record", perf.envs(launch.env.iter().cloned()))?;
        let (samples, lost_records) = perf_data::read_samples(dir.path)?;
        Ok(Recorded { lost_records, ..Recorded::of(samples) })
    }
}

/// The start of each `perf record`.
pub(crate) fn perf_options(host: &Host, frequency_hz: u32) -> Vec<OsString> {
    let options = [
        "record",
        "--clockid=mono",
        &format!("--event={}:u", host.event),
        &format!("--freq={frequency_hz}"),
        &format!("--mmap-pages={}", ring_pages(sys::locked_bytes_per_cpu())),
        // Watching for BPF programs makes perf wait up to a second at its end.
        "--no-bpf-event",
        "--no-buildid",
        "--no-buildid-cache",
    ];
    options.map(OsString::from).into()
}

/// perf's default buffer takes a user's whole allowance of locked memory, and several recordings
/// run at once. So this counts only on the process's own limit, and on half of that.
fn ring_pages(locked_bytes_per_cpu: u64) -> u64 {
    1 << (locked_bytes_per_cpu / 2 / 4096).clamp(16, 512).ilog2()
}
