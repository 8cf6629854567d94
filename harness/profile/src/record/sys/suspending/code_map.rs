//! The code that a process's samples have met. No system here tells of a mapping when it is made,
//! so each is noted when a stack first has it, and again when another file has taken its place.

use std::cell::OnceCell;

use rangemap::RangeMap;

use super::{Code, Process, Registers, Stack};
use crate::formats::file::base_name;
use crate::formats::recording::Mapping;

/// For how long a caller's module is taken to stay. The sampled address is checked each time.
const TRUSTED_NS: u64 = 50_000_000;

pub(super) struct CodeMap<P: Process> {
    /// Indexes into `known`.
    current: RangeMap<u64, usize>,
    known: Vec<Known<P>>,
    taken_count: usize,
}

struct Known<P: Process> {
    code: Code,
    file_identity: Vec<u8>,
    noted_ns: u64,
    checked_ns: u64,
    unwind_tables: OnceCell<Option<P::UnwindTables>>,
}

impl<P: Process> CodeMap<P> {
    pub(super) fn new() -> Self {
        Self { current: RangeMap::new(), known: Vec::new(), taken_count: 0 }
    }

    /// Those that are new since the last call.
    pub(super) fn take_mappings(&mut self, pid: u32) -> impl Iterator<Item = Mapping> {
        let new = &self.known[std::mem::replace(&mut self.taken_count, self.known.len())..];
        new.iter().map(move |Known { code, noted_ns, .. }| Mapping {
            pid,
            time_ns: *noted_ns,
            addresses: code.addresses.clone(),
            file_offset: code.file_offset,
            path: code.path.clone(),
            ..Default::default()
        })
    }

    /// `None` if there is no code.
    pub(super) fn note_sampled(&mut self, process: &P, address: u64, time_ns: u64) -> Option<()> {
        self.find(process, address, time_ns, 0).map(drop)
    }

    /// The caller's registers: by a module's tables if it has some, and otherwise by the frame
    /// pointer. Where that leads to no code, the innermost frame is taken for a leaf's.
    pub(super) fn caller(
        &mut self,
        process: &P,
        registers: &Registers,
        is_innermost: bool,
        stack: &mut Stack<'_, P>,
        time_ns: u64,
    ) -> Option<Registers> {
        let address = registers.instruction_pointer;
        let index = self.find(process, address, time_ns, TRUSTED_NS)?;
        let Known { code, unwind_tables, .. } = &self.known[index];
        let offset = address - code.addresses.start + code.file_offset;
        let tables = unwind_tables.get_or_init(|| P::unwind_tables(code)).as_ref();
        let mut by_tables = *registers;
        let left = tables.map(|tables| P::leave_frame(tables, offset, &mut by_tables, stack));

        let mut is_code = |caller: &Registers| {
            self.find(process, caller.instruction_pointer, time_ns, TRUSTED_NS).is_some()
        };
        if let Some(left) = left {
            let has_risen = by_tables.stack_pointer > registers.stack_pointer;
            return left.filter(|()| has_risen && is_code(&by_tables)).map(|()| by_tables);
        }
        let chained = stack.caller_by_frame_pointer(registers).filter(&mut is_code);
        chained.or_else(|| is_innermost.then(|| stack.caller_of_leaf(registers))?.filter(is_code))
    }

    fn find(&mut self, process: &P, address: u64, time_ns: u64, trusted_ns: u64) -> Option<usize> {
        if address == 0 {
            return None;
        }
        let current = self.current.get(&address).copied();
        if let Some(known) = current.map(|index| &self.known[index]) {
            // The agent's images replace each other at any moment.
            let is_image = base_name(&known.code.path).starts_with(b"jitproof-");
            if time_ns - known.checked_ns <= if is_image { 0 } else { trusted_ns } {
                return current;
            }
        }
        let file_identity = process.file_identity(address);
        if let Some(known) = current.map(|index| &mut self.known[index]) {
            if known.file_identity == file_identity {
                known.checked_ns = time_ns;
                return current;
            }
            known.unwind_tables.take();
        }
        let code = process.code_around(address).filter(|code| code.addresses.contains(&address))?;
        self.current.insert(code.addresses.clone(), self.known.len());
        let (noted_ns, checked_ns, unwind_tables) = (time_ns, time_ns, OnceCell::new());
        self.known.push(Known { code, file_identity, noted_ns, checked_ns, unwind_tables });
        Some(self.known.len() - 1)
    }
}
