//! Recording with `perf record`.

use std::ffi::OsString;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use jitproof_profile::Sample;
use linux_perf_data::linux_perf_event_reader::EventRecord;
use linux_perf_data::linux_perf_event_reader::constants::{PERF_REG_ARM64_X21, PERF_REG_X86_R15};
use linux_perf_data::{PerfFileReader, PerfFileRecord};

use super::FREQUENCY_HZ;
use super::child::CommandLine;
use crate::error::Failure;
use crate::host::{self, Host};

/// The recording's name in its folder.
pub(crate) const PERF_DATA: &str = "perf.data";

/// The witness register, as perf names it and as the kernel numbers it.
const WITNESS: (&str, u64) = if cfg!(target_arch = "aarch64") {
    ("x21", PERF_REG_ARM64_X21)
} else {
    ("r15", PERF_REG_X86_R15)
};

pub(super) fn record(host: &Host, vm: &CommandLine, dir: &Path) -> Result<(), Failure> {
    // perf's default buffer takes a user's whole allowance of locked memory, and several
    // recordings run at once.
    let pages_per_cpu = if host::cores() <= 32 { 32 } else { 16 };
    let options = [
        "record",
        "--clockid=mono",
        &format!("--event={}:u", host.event),
        &format!("--freq={FREQUENCY_HZ}"),
        &format!("--user-regs={}", WITNESS.0),
        &format!("--mmap-pages={pages_per_cpu}"),
        // Watching for BPF programs makes perf wait up to a second at its end.
        "--no-bpf-event",
        "--no-buildid",
        "--no-buildid-cache",
        "-o",
        PERF_DATA,
        "--",
    ];
    let mut args = options.map(OsString::from).to_vec();
    args.push(vm.program.clone().into());
    args.extend(vm.args.iter().map(OsString::from));
    host.perf()?.run("perf record", &args, dir).map(drop)
}

/// The samples as the kernel gave them. They are read without perf's help, so that one which
/// `perf script` leaves out is seen to be dropped.
pub(super) fn read_samples(dir: &Path) -> Result<Vec<Sample>, String> {
    parse(&dir.join(PERF_DATA)).map_err(|error| format!("cannot read {PERF_DATA}: {error}"))
}

fn parse(path: &Path) -> Result<Vec<Sample>, Box<dyn std::error::Error>> {
    let PerfFileReader { mut perf_file, mut record_iter } =
        PerfFileReader::parse_file(BufReader::new(File::open(path)?))?;
    let mut samples = Vec::new();
    while let Some(record) = record_iter.next_record(&mut perf_file)? {
        let PerfFileRecord::EventRecord { record, .. } = record else { continue };
        let EventRecord::Sample(raw) = record.parse()? else { continue };
        let (Some(pid), Some(tid), Some(time_ns), Some(address)) =
            (raw.pid, raw.tid, raw.timestamp, raw.ip)
        else {
            return Err("a sample lacks its thread, time or address".into());
        };
        let mut sample = Sample::new(pid.cast_unsigned(), tid.cast_unsigned(), time_ns, address);
        sample.register = raw.user_regs.and_then(|registers| registers.get(WITNESS.1));
        samples.push(sample);
    }
    Ok(samples)
}
