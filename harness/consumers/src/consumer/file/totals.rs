//! Reads each function's own time from folded stacks and from pprof.

use std::collections::HashMap;
use std::io::Read;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use prost::Message;

use crate::consumer::script::is_name;
use crate::text::excerpt;
use crate::{TOMBSTONE, Total};

const MAX_PPROF_BYTES: u64 = 256 << 20;

/// Neither format says which code is generated, so any name may be native.
fn total(name: &str, seconds: f64) -> Total {
    let is_named = is_name(name.as_bytes()) && name.as_bytes() != TOMBSTONE;
    Total { name: is_named.then(|| name.to_owned()), seconds, is_native: is_named }
}

/// Each line is `OUTER;INNER COUNT`.
pub(super) fn folded(report: &[u8], interval: Duration) -> Result<Vec<Total>, String> {
    let line_total = |line: &str| {
        let (stack, count) = line.trim_end().rsplit_once(' ')?;
        let count: u64 = count.parse().ok()?;
        Some(total(stack.rsplit(';').next()?, count as f64 * interval.as_secs_f64()))
    };
    let (text, ..) = encoding_rs::UTF_8.decode(report);
    let lines = text.lines().zip(1..);
    let read = |(line, number): (&str, usize)| {
        line_total(line)
            .ok_or_else(|| format!("line {number} is not `STACK COUNT`: `{}`", excerpt(line)))
    };
    lines.filter(|(line, _)| !line.trim().is_empty()).map(read).collect()
}

/// Takes the first value that is in nanoseconds, or else the first, as a count of samples.
pub(super) fn pprof(report: &[u8], interval: Duration) -> Result<Vec<Total>, String> {
    let mut unzipped = Vec::new();
    let report = if report.starts_with(&[0x1f, 0x8b]) {
        let mut reader = MultiGzDecoder::new(report).take(MAX_PPROF_BYTES + 1);
        if reader.read_to_end(&mut unzipped).map_err(|e| e.to_string())? as u64 > MAX_PPROF_BYTES {
            return Err("it unpacks to more than the limit of 256 MiB".into());
        }
        &unzipped
    } else {
        report
    };
    let profile = Profile::decode(report).map_err(|error| error.to_string())?;
    let string = |index: u64| profile.strings.get(usize::try_from(index).ok()?);
    let in_ns = |kind: &ValueType| string(kind.unit).is_some_and(|unit| unit == "nanoseconds");
    let (column, seconds) = match profile.sample_types.iter().position(in_ns) {
        Some(column) => (column, 1e-9),
        None => (0, interval.as_secs_f64()),
    };
    let locations: HashMap<_, _> = profile.locations.iter().map(|it| (it.id, it)).collect();
    let names: HashMap<_, _> = profile.functions.iter().map(|it| (it.id, it.name)).collect();
    let sample_total = |sample: &Sample| {
        // Earlier lines are those of functions that were inlined in the last.
        let line = match sample.location_ids.first() {
            Some(id) => locations.get(id)?.lines.last(),
            None => None,
        };
        let name = line
            .map_or(Some(""), |line| string(*names.get(&line.function_id)?).map(String::as_str))?;
        Some(total(name, u64::try_from(*sample.values.get(column)?).ok()? as f64 * seconds))
    };
    let read = |(sample, number): (_, usize)| {
        sample_total(sample)
            .ok_or_else(|| format!("sample {number} lacks its value, location or function"))
    };
    profile.samples.iter().zip(1..).map(read).collect()
}

// The parts of pprof's `profile.proto` that are read.

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    location_ids: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_millis(500);

    fn named(totals: Vec<Total>) -> Vec<(Option<String>, f64)> {
        totals.into_iter().map(|total| (total.name, total.seconds)).collect()
    }

    #[test]
    fn a_folded_line_counts_for_its_innermost_function() {
        let totals = folded(b"main;a b 4\r\n\nmain;[unknown] 2\n0x7f00 1", INTERVAL).unwrap();
        assert_eq!(named(totals), [(Some("a b".into()), 2.0), (None, 1.0), (None, 0.5)]);
        assert!(folded(b"a 1\nb -1\n", INTERVAL).unwrap_err().starts_with("line 2"));
    }

    /// Two samples: 3 in `inner` inlined in `outer`, for 1.5e9 ns; and 1 at a bare address, for 5e8.
    const PPROF: &[u8] = include_bytes!("../../../fixtures/two-samples.pb.gz");

    #[test]
    fn a_pprof_sample_counts_for_the_function_that_its_location_is_in() {
        let totals = pprof(PPROF, Duration::ZERO).unwrap();
        assert_eq!(named(totals), [(Some("outer".into()), 1.5), (None, 0.5)]);
        assert!(pprof(&PPROF[..PPROF.len() / 2], INTERVAL).is_err());
        assert!(pprof(b"a 1\n", INTERVAL).is_err());
    }

    /// Protobuf messages that follow each other are one message.
    #[test]
    fn every_member_of_a_gzip_file_is_read() {
        assert_eq!(pprof(&PPROF.repeat(2), INTERVAL).unwrap().len(), 4);
    }
}
