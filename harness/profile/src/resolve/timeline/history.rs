//! Code events in one form, whichever file they came from.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;

use super::code::{Code, SharedName};
use super::text::CodeText;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct CodeId(pub(super) usize);

/// From `time_ns` on, `code` gives up what it holds and takes `addresses`.
///
/// That is a load if it held nothing, and a free if they are empty. With no code, they are emptied.
#[derive(Debug)]
pub(super) struct Placement {
    pub(super) time_ns: u64,
    pub(super) code: Option<CodeId>,
    pub(super) addresses: Range<u64>,
    /// It is a further range of the placement before, and gives nothing up.
    pub(super) is_further: bool,
}

/// Each with the offset in its code of its first address.
pub(super) fn with_offsets<'a>(
    placements: impl Iterator<Item = &'a Placement>,
) -> impl Iterator<Item = (&'a Placement, u64)> {
    placements.scan(0, |next, it| {
        let offset = if it.is_further { *next } else { 0 };
        *next = offset + (it.addresses.end - it.addresses.start);
        Some((it, offset))
    })
}

/// What is kept of each code besides its name. A jitdump's tables take most of the time to read it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Detail {
    /// Its bytes and listings.
    pub(crate) keeps_text: bool,
    pub(crate) skips_lines: bool,
    pub(crate) skips_unwinding: bool,
}

#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) detail: Detail,
    codes: Vec<Code>,
    shared_names: HashSet<Arc<[u8]>>,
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

    pub(super) fn text_mut(&mut self, id: CodeId) -> Option<&mut CodeText> {
        self.codes[id.0].text.as_deref_mut()
    }

    pub(super) fn convert_times(&mut self, time_ns_at: impl Fn(u64) -> u64) {
        let convert = |time: &mut u64| *time = time_ns_at(*time);
        self.placements_by_pid.values_mut().flatten().for_each(|it| convert(&mut it.time_ns));
        for code in &mut self.codes {
            convert(&mut code.loaded_ns);
            let versions = code.text.iter_mut().flat_map(|text| &mut text.versions);
            versions.for_each(|version| convert(&mut version.time_ns));
        }
    }

    pub(super) fn place(
        &mut self,
        pid: u32,
        time_ns: u64,
        code: Option<CodeId>,
        ranges: &[Range<u64>],
    ) {
        let placements = self.placements_by_pid.entry(pid).or_default();
        for index in 0..ranges.len().max(1) {
            let addresses = ranges.get(index).cloned().unwrap_or_default();
            placements.push(Placement { time_ns, code, addresses, is_further: index > 0 });
        }
    }

    pub(super) fn placements_by_pid(&self) -> &BTreeMap<u32, Vec<Placement>> {
        &self.placements_by_pid
    }

    /// Each is stored once, however many lines or codes have it.
    pub(super) fn shared_name(&mut self, name: &[u8]) -> SharedName {
        if name.is_empty() {
            return None;
        }
        self.shared_names.get(name).cloned().or_else(|| {
            let shared = Arc::<[u8]>::from(name);
            self.shared_names.insert(Arc::clone(&shared));
            Some(shared)
        })
    }
}
