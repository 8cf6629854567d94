//! Unwinds a module's frames by its function table, since x64 code keeps no chain of frame pointers.

use std::path::Path;

use object::read::pe::PeFile64;
use object::{LittleEndian, ReadCache, pe};
use pe_unwind_info::x86_64::{FunctionTableEntries, Register, UnwindState, XmmRegister};

use crate::formats::file::open_regular;
use crate::record::sys::suspending::Registers;

/// No stack lies outside these.
const LOWEST_ADDRESS: u64 = 1 << 16;
const HIGHEST_ADDRESS: u64 = 1 << 47;

pub(crate) struct UnwindTables {
    /// Each one's distance from the module's base, and its contents. The code is among them, as an
    /// epilogue is known only by its instructions.
    sections: Vec<(u32, Vec<u8>)>,
    table_offset: u32,
    table_bytes: usize,
}

impl UnwindTables {
    pub(super) fn of_file(path: &Path) -> Option<Self> {
        let data = ReadCache::new(open_regular(path).ok()?);
        let file = PeFile64::parse(&data).ok()?;
        let (table_offset, table_bytes) =
            file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION)?.address_range();
        let sections = file.section_table().iter().filter_map(|section| {
            let is_debug_data =
                section.characteristics.get(LittleEndian).contains(pe::IMAGE_SCN_MEM_DISCARDABLE);
            let contents = (!is_debug_data).then(|| section.pe_data(&data).ok())??;
            Some((section.virtual_address.get(LittleEndian), contents.into()))
        });
        Some(Self { sections: sections.collect(), table_offset, table_bytes: table_bytes as usize })
    }

    pub(super) fn leave_frame(
        &self,
        offset: u32,
        registers: &mut Registers,
        stack_word: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<()> {
        let table =
            FunctionTableEntries::parse(self.from(self.table_offset)?.get(..self.table_bytes)?);
        if let Some(function) = table.lookup(offset) {
            // The unwinder takes it for granted that all of the function is there.
            self.from(offset)?.get(..function.end_address.get().checked_sub(offset)? as usize)?;
        }
        let mut state = State { registers, stack_word };
        registers.instruction_pointer =
            table.unwind_frame(&mut state, |at| self.from(at), offset)?;
        Some(())
    }

    /// The rest of the section that has `offset`.
    fn from(&self, offset: u32) -> Option<&[u8]> {
        self.sections.iter().find_map(|(start, contents)| {
            contents.get(offset.checked_sub(*start)? as usize..).filter(|rest| !rest.is_empty())
        })
    }
}

struct State<'a> {
    registers: &'a mut Registers,
    stack_word: &'a mut dyn FnMut(u64) -> Option<u64>,
}

impl State<'_> {
    fn place_of(&mut self, register: Register) -> &mut u64 {
        match register {
            Register::RSP => &mut self.registers.stack_pointer,
            Register::RBP => &mut self.registers.frame_pointer,
            other => &mut self.registers.general[other as usize],
        }
    }
}

impl UnwindState for State<'_> {
    /// Only pointers into the stack are read, and the sums made of them are not checked.
    fn read_register(&mut self, register: Register) -> u64 {
        (*self.place_of(register)).clamp(LOWEST_ADDRESS, HIGHEST_ADDRESS)
    }

    fn read_stack(&mut self, address: u64) -> Option<u64> {
        (self.stack_word)(address)
    }

    fn write_register(&mut self, register: Register, value: u64) {
        *self.place_of(register) = value;
    }

    fn write_xmm_register(&mut self, _: XmmRegister, _: u128) {}
}
