//! A jitdump's name and header.

use crate::formats::jitdump::{
    FLAGS_OFFSET, HEADER_SIZE_OFFSET, Header, MIN_HEADER_BYTES, VERSION, VERSION_OFFSET,
};
use crate::formats::kind::pid_in;
use crate::formats::lint::findings::{Findings, Place};
use crate::formats::lint::names::Quoted;
use crate::formats::lint::rules;

/// Returns the pid in the name.
pub(super) fn check_file_name(name: &str, findings: &mut Findings) -> Option<u32> {
    let pid = pid_in(name, "jit-", ".dump");
    if pid.is_none() {
        let message = format!(
            "perf finds a dump only by the name `jit-PID.dump`, not {}",
            Quoted(name.as_bytes())
        );
        findings.add(&rules::FILE_NAME, Place::at(0), message);
    }
    pid
}

pub(super) fn check(header: Header, size_is_right: bool, findings: &mut Findings) {
    let mut add = |rule, offset, message: String| findings.add(rule, Place::at(offset), message);
    let Header { version, size_bytes, .. } = header;
    if version > VERSION {
        add(
            &rules::HEADER_VERSION,
            VERSION_OFFSET,
            format!("the version is {version}, and `perf inject` fails on any above {VERSION}"),
        );
    }
    if let flags @ 1.. = header.unknown_flags() {
        add(
            &rules::HEADER_FLAGS,
            FLAGS_OFFSET,
            format!("flags {flags:#x} are not defined, and `perf inject` fails on them"),
        );
    }
    if header.has_tick_times() {
        add(
            &rules::TICK_TIMES,
            FLAGS_OFFSET,
            "times are CPU ticks (TSC), which samply misreads as nanoseconds".into(),
        );
    }

    if !size_is_right {
        add(
            &rules::HEADER_SIZE,
            HEADER_SIZE_OFFSET,
            format!(
                "the header gives its size as {size_bytes}, not {MIN_HEADER_BYTES}, so samply \
                 finds no records"
            ),
        );
    } else if size_bytes > MIN_HEADER_BYTES {
        add(
            &rules::LONG_HEADER,
            HEADER_SIZE_OFFSET,
            format!(
                "the header has {size_bytes} bytes, but some versions of perf skip only \
                 {MIN_HEADER_BYTES}, and then can name nothing"
            ),
        );
    }
}
