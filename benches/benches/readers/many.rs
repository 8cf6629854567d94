//! Made-up runs with many processes, and with a map whose lines overlap.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use jitproof_profile::{Fork, Mapping, Recording, Sample};

use crate::Result;

const FIRST_PID: u32 = 5_000_000;
const CODE_START: u64 = 0x1_0000;
const CODE_BYTES: u64 = 256 << 10;

fn code_of(pid: u32, time_ns: u64) -> Mapping {
    let addresses = CODE_START..CODE_START + 2 * CODE_BYTES;
    Mapping { pid, time_ns, addresses, path: b"//anon".into(), ..Default::default() }
}

/// Each has a map of its own, and 100 samples.
pub(crate) fn processes(dir: &Path, count: usize) -> Result<()> {
    fs::create_dir(dir)?;
    let mut recording = Recording::default();
    for (pid, time_ns) in (FIRST_PID + 1..).zip((1000..).step_by(1000)).take(count) {
        recording.forks.push(Fork { pid, parent_pid: FIRST_PID, time_ns });
        recording.mappings.push(code_of(pid, time_ns));
        recording
            .samples
            .extend((0..100).map(|at| Sample::new(pid, pid, time_ns + at, CODE_START + at)));
        fs::write(dir.join(format!("perf-{pid}.map")), format!("{CODE_START:x} 100 work_{pid}\n"))?;
    }
    Ok(recording.write_to(dir.join("run.samples"))?)
}

/// There are two samples for each line.
pub(crate) fn overlapping_lines(dir: &Path, count: usize) -> Result<()> {
    fs::create_dir(dir)?;
    let (mut random, mut recording, mut map) =
        (fastrand::Rng::with_seed(1), Recording::default(), String::new());
    recording.mappings.push(code_of(FIRST_PID, 0));
    for index in 0..count as u64 {
        let mut address = || CODE_START + random.u64(..CODE_BYTES);
        recording
            .samples
            .extend([0, 1].map(|at| Sample::new(FIRST_PID, FIRST_PID, 2 * index + at, address())));
        writeln!(
            map,
            "{:x} {:x} JS:*function_{index} app.js:1",
            address() & !31,
            random.u64(64..4096)
        )?;
    }
    fs::write(dir.join(format!("perf-{FIRST_PID}.map")), map)?;
    Ok(recording.write_to(dir.join("run.samples"))?)
}
