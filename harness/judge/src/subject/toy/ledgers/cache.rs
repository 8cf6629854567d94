//! The code cache as the ledger tells it, replayed forwards in time.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use jitproof_vm::ledger::{Code, Entry};

/// The code at an address.
pub(super) struct Owner<'a> {
    pub(super) code: &'a Code,
    pub(super) offset: u64,
    pub(super) loaded_at_ns: u64,
    /// In a range of the code other than its first.
    pub(super) is_cold: bool,
}

pub(super) struct Cache<'a> {
    future: &'a [Entry],
    now_ns: u64,
    pub(super) phase: Option<Arc<str>>,
    live: HashMap<u32, (&'a Code, &'a [Range<u64>])>,
    loaded_at_ns: HashMap<u32, u64>,
    /// By (start, id): halfway through a change, two pieces of code may share a start.
    spans: BTreeMap<(u64, u32), Span<'a>>,
}

struct Span<'a> {
    code: &'a Code,
    end: u64,
    /// The code's offset at the span's start.
    offset: u64,
}

impl<'a> Cache<'a> {
    pub(super) fn new(changes: &'a [Entry]) -> Self {
        let (live, loaded_at_ns, spans) = Default::default();
        Self { future: changes, now_ns: 0, phase: None, live, loaded_at_ns, spans }
    }

    /// Applies every entry up to and including `until_ns`.
    pub(super) fn advance_to(&mut self, until_ns: u64) -> Result<(), String> {
        while let [entry, rest @ ..] = self.future {
            if let Entry::Path { .. } = entry {
                self.future = rest;
                continue;
            }
            let (Entry::Load { time_ns, .. }
            | Entry::Move { time_ns, .. }
            | Entry::Free { time_ns, .. }
            | Entry::Phase { time_ns, .. }) = *entry
            else {
                return Err(format!("the ledger has an entry out of place: {entry:?}"));
            };
            if time_ns > until_ns {
                break;
            }
            if time_ns < self.now_ns {
                return Err(format!("the ledger's time runs backwards at {time_ns} ns"));
            }
            (self.future, self.now_ns) = (rest, time_ns);
            match entry {
                Entry::Load { code, ranges, .. } => {
                    self.loaded_at_ns.insert(code.id, time_ns);
                    self.place(code, ranges);
                }
                Entry::Move { id, ranges, .. } => {
                    let code = self.vacate(*id)?;
                    self.place(code, ranges);
                }
                Entry::Free { id, .. } => _ = self.vacate(*id)?,
                Entry::Phase { name, .. } => self.phase = Some(name.as_str().into()),
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn owner(&self, address: u64) -> Option<Owner<'a>> {
        let (&(start, id), span) = self.spans.range(..=(address, u32::MAX)).next_back()?;
        (address < span.end).then(|| Owner {
            code: span.code,
            offset: span.offset + (address - start),
            loaded_at_ns: self.loaded_at_ns[&id],
            is_cold: span.offset > 0,
        })
    }

    fn place(&mut self, code: &'a Code, ranges: &'a [Range<u64>]) {
        let mut offset = 0;
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            self.spans.insert((range.start, code.id), Span { code, end: range.end, offset });
            offset += range.end - range.start;
        }
        self.live.insert(code.id, (code, ranges));
    }

    fn vacate(&mut self, id: u32) -> Result<&'a Code, String> {
        let (code, ranges) = (self.live.remove(&id))
            .ok_or_else(|| format!("the ledger moves or frees code {id}, which is not there"))?;
        for range in ranges {
            self.spans.remove(&(range.start, id));
        }
        Ok(code)
    }
}
