//! Reads perf's recordings.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use jitproof_profile::Sample;
use linux_perf_data::linux_perf_event_reader::{EventRecord, RecordType};
use linux_perf_data::{PerfFileReader, PerfFileRecord};

use crate::sys::WITNESS;

/// The recording's name in its folder.
pub(crate) const PERF_DATA: &str = "perf.data";

/// The samples as the kernel gave them, and whether it lost any records. They are read without
/// perf's help, so that one which `perf script` leaves out is seen to be dropped.
pub(crate) fn read_samples(dir: &Path) -> Result<(Vec<Sample>, bool), String> {
    parse(&dir.join(PERF_DATA)).map_err(|error| format!("cannot read {PERF_DATA}: {error}"))
}

/// What the header of a recording gives as the time of its first sample, if it gives any.
pub(crate) fn first_sample_time_ns(path: &Path) -> Result<Option<u64>, String> {
    let read = || -> Result<_, Box<dyn std::error::Error>> {
        let reader = PerfFileReader::parse_file(BufReader::new(File::open(path)?))?;
        Ok(reader.perf_file.sample_time_range()?.map(|range| range.first_sample_time))
    };
    read().map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn parse(path: &Path) -> Result<(Vec<Sample>, bool), Box<dyn std::error::Error>> {
    let PerfFileReader { mut perf_file, mut record_iter } =
        PerfFileReader::parse_file(BufReader::new(File::open(path)?))?;
    let (mut samples, mut lost_records) = (Vec::new(), false);
    while let Some(record) = record_iter.next_record(&mut perf_file)? {
        let PerfFileRecord::EventRecord { record, .. } = record else { continue };
        lost_records |= record.record_type == RecordType::LOST;
        let EventRecord::Sample(raw) = record.parse()? else { continue };
        let (Some(pid), Some(tid), Some(time_ns), Some(address)) =
            (raw.pid, raw.tid, raw.timestamp, raw.ip)
        else {
            return Err("a sample lacks its thread, time or address".into());
        };
        let mut sample = Sample::new(pid.cast_unsigned(), tid.cast_unsigned(), time_ns, address);
        sample.register = raw.user_regs.and_then(|registers| registers.get(WITNESS.1));
        let chain = raw.callchain.iter().flat_map(|it| (0..it.len()).filter_map(|at| it.get(at)));
        // It starts with a mark for user space, and the sample's own address.
        sample.callers = chain.skip(2).collect();
        samples.push(sample);
    }
    Ok((samples, lost_records))
}
