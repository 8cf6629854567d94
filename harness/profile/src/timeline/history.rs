//! Code events in one form, whichever file they came from.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::code::{Code, SourceFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CodeId(usize);

/// From `time_ns` on, `code` gives up what it holds and takes `ranges`.
///
/// That is a load if it held nothing, and a free if there are no ranges. With no code, the ranges
/// are emptied.
#[derive(Debug)]
pub(super) struct Placement {
    pub(super) time_ns: u64,
    pub(super) code: Option<CodeId>,
    pub(super) ranges: Box<[Range<u64>]>,
}

#[derive(Debug, Default)]
pub(super) struct History {
    codes: Vec<Code>,
    source_files: HashSet<Arc<[u8]>>,
    placements_by_pid: BTreeMap<u32, Vec<Placement>>,
}

impl History {
    pub(super) fn add_code(&mut self, code: Code) -> CodeId {
        self.codes.push(code);
        CodeId(self.codes.len() - 1)
    }

    pub(super) fn code(&self, id: CodeId) -> &Code {
        &self.codes[id.0]
    }

    pub(super) fn place(
        &mut self,
        pid: u32,
        time_ns: u64,
        code: Option<CodeId>,
        ranges: &[Range<u64>],
    ) {
        let placement = Placement { time_ns, code, ranges: ranges.into() };
        self.placements_by_pid.entry(pid).or_default().push(placement);
    }

    pub(super) fn placements_by_pid(&self) -> &BTreeMap<u32, Vec<Placement>> {
        &self.placements_by_pid
    }

    /// Each file name is stored once, however many lines name it.
    pub(super) fn source_file(&mut self, name: &[u8]) -> SourceFile {
        if name.is_empty() {
            return None;
        }
        if !self.source_files.contains(name) {
            self.source_files.insert(name.into());
        }
        self.source_files.get(name).cloned()
    }
}
