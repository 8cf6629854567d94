mod as_found;
mod mutation;
mod rules;

use jitproof_profile::lint::{self, Format, Report};

use crate::assemble::{Dump, Fields, join, journal};

const DUMP: Dump = Dump { big_endian: false };
const DUMP_NAME: &str = "jit-4242.dump";
const MAP_NAME: &str = "perf-4242.map";
const JOURNAL_NAME: &str = "jitproof-4242.journal";
const MAP: &str = "1a00 1f first\n1b00 2c second one\n1c00 10 third\n";

fn sound_dump(dump: Dump) -> Vec<Fields> {
    vec![
        dump.header(),
        dump.load(10, 1, 0x100..0x110, "first"),
        dump.lines(0x200, &[(0x200, 5, b"a.js"), (0x210, 5, b"a.js")]),
        dump.unwind(20),
        dump.load(20, 2, 0x200..0x210, "second"),
        dump.moved(30, 2, 0x200, 0x300..0x310),
        dump.load(40, 3, 0x400..0x410, "last"),
    ]
}

fn sound_journal() -> Vec<Fields> {
    vec![
        journal::header(),
        journal::load(10, 1, "first", &[0x100..0x110, 0x180..0x190]),
        journal::moved(20, 1, &[0x200..0x210, 0x280..0x290]),
        journal::freed(30, 1),
    ]
}

/// A file of each format that breaks no rule, and its name.
fn sound_files() -> [(Vec<u8>, &'static str); 3] {
    [
        (join(&sound_dump(DUMP)), DUMP_NAME),
        (MAP.into(), MAP_NAME),
        (join(&sound_journal()), JOURNAL_NAME),
    ]
}

fn lint(file: &[u8], name: &str) -> Report {
    lint::contents(file, Some(name)).unwrap()
}

/// Each finding's rule, and its offset or line.
fn found(report: &Report) -> Vec<(&'static str, u64)> {
    report.findings.iter().map(|finding| (finding.rule.name, finding.place.parts().1)).collect()
}
