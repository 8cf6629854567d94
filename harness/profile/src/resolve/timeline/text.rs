//! What it takes to show a code: its bytes over time, and its listings.

use std::ops::Range;

use super::span::Span;
use crate::formats::unwind::{InstructionSet, Machine};

#[derive(Debug)]
pub(crate) struct CodeText {
    pub(crate) instruction_set: Option<InstructionSet>,
    /// The first is the load's. A move or a patch adds one, if its file gives the bytes again.
    pub(super) versions: Vec<Version>,
    pub(crate) listings: Vec<Listing>,
}

#[derive(Debug)]
pub(crate) struct Version {
    pub(crate) time_ns: u64,
    /// Each range's address and bytes, in the order in which offsets count.
    pub(crate) pieces: Vec<(u64, Box<[u8]>)>,
}

#[derive(Debug)]
pub(crate) struct Listing {
    pub(crate) is_bytecode: bool,
    pub(crate) text: Box<[u8]>,
    /// From an offset in the code on, a line of `text`. The first line is 1.
    pub(super) lines: Box<[(u32, u32)]>,
}

impl CodeText {
    pub(super) fn new(machine: Option<Machine>, first: Version) -> Box<Self> {
        let instruction_set = machine.map(|machine| machine.instruction_set);
        Box::new(Self { instruction_set, versions: vec![first], listings: Vec::new() })
    }

    /// Narrows `span` to times at which the answer is the same.
    pub(crate) fn version_at(&self, time_ns: u64, span: &mut Span) -> &Version {
        let index =
            self.versions.partition_point(|version| version.time_ns <= time_ns).saturating_sub(1);
        let last_ns =
            self.versions.get(index + 1).map_or(u64::MAX, |next| next.time_ns.saturating_sub(1));
        span.narrow(if index == 0 { 0 } else { self.versions[index].time_ns }, last_ns);
        &self.versions[index]
    }
}

impl Version {
    pub(super) fn new(time_ns: u64, ranges: &[Range<u64>], bytes: &[&[u8]]) -> Self {
        let pieces = ranges.iter().zip(bytes).map(|(range, &bytes)| (range.start, bytes.into()));
        Self { time_ns, pieces: pieces.collect() }
    }
}

impl Listing {
    pub(crate) fn line_at(&self, offset: u64) -> Option<u32> {
        let begun = self.lines.partition_point(|&(start, _)| u64::from(start) <= offset);
        self.lines[..begun].last().map(|&(_, line)| line).filter(|&line| line != 0)
    }
}
