//! A file's `.eh_frame` or `.debug_frame`, which `framehop` follows.

use std::cell::RefCell;
use std::ops::Range;

use framehop::aarch64::{CacheAarch64, PtrAuthMask, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder};
use gimli::{
    BaseAddresses, CieOrFde, DebugFrame, EhFrame, EndianSlice, LittleEndian, UnwindSection,
};

use super::registers::{Left, Registers};
use crate::formats::recording::StackCopy;
use crate::formats::unwind::InstructionSet;

/// Those of one kind of table, with their addresses.
pub(crate) type Sections = ExplicitModuleSectionInfo<Vec<u8>>;

pub(crate) struct Table {
    unwinder: Machine,
    /// What it has rules for, sorted; and whether that is where a signal handler returns to.
    /// Elsewhere `framehop` would guess.
    covered: Vec<(Range<u64>, bool)>,
}

enum Machine {
    X86_64(UnwinderX86_64<Vec<u8>>, RefCell<CacheX86_64>),
    AArch64(UnwinderAarch64<Vec<u8>>, RefCell<CacheAarch64>),
}

impl Table {
    pub(crate) fn new(instruction_set: InstructionSet, sections: Sections) -> Self {
        let eh_frame_address = sections.eh_frame_svma.as_ref().map_or(0, |it| it.start);
        let bases = BaseAddresses::default().set_eh_frame(eh_frame_address);
        let mut covered = Vec::new();
        covered.extend(
            sections
                .eh_frame
                .iter()
                .flat_map(|it| functions(&EhFrame::new(it, LittleEndian), &bases)),
        );
        covered.extend(
            sections
                .debug_frame
                .iter()
                .flat_map(|it| functions(&DebugFrame::new(it, LittleEndian), &bases)),
        );
        covered.sort_unstable_by_key(|(addresses, _)| addresses.start);

        let base = sections.base_svma;
        let module = Module::new(String::new(), base..u64::MAX, base, sections);
        let mut unwinder = match instruction_set {
            InstructionSet::X86_64 => Machine::X86_64(Default::default(), Default::default()),
            InstructionSet::AArch64 => Machine::AArch64(Default::default(), Default::default()),
        };
        match &mut unwinder {
            Machine::X86_64(unwinder, _) => unwinder.add_module(module),
            Machine::AArch64(unwinder, _) => unwinder.add_module(module),
        }
        Self { unwinder, covered }
    }

    /// `None` if it has no rule for `address`.
    pub(crate) fn is_signal_return(&self, address: u64) -> Option<bool> {
        let begun = self.covered.partition_point(|(addresses, _)| addresses.start <= address);
        let (addresses, is_signal_return) = self.covered[..begun].last()?;
        addresses.contains(&address).then_some(*is_signal_return)
    }

    pub(super) fn leave(&self, address: u64, registers: &mut Registers, stack: &StackCopy) -> Left {
        match self.step(address, registers, |at| stack.word(at)) {
            Ok(Some(return_address)) => Left::For(return_address),
            // A null pointer ends a stack too, so the rule is asked again with none to find.
            Ok(None) if self.step(address, &mut MADE_UP.clone(), |_| None) == Ok(None) => {
                Left::Root
            }
            Ok(None) => Left::For(0),
            Err(_) => Left::Lost,
        }
    }

    /// For a call in progress.
    pub(super) fn follows_frame_pointer(&self, address: u64) -> bool {
        self.step(address, &mut MADE_UP.clone(), Some) == Ok(Some(MADE_UP.frame_pointer + 8))
    }

    /// `registers` change only if there is a caller.
    fn step(
        &self,
        address: u64,
        registers: &mut Registers,
        word_at: impl Fn(u64) -> Option<u64>,
    ) -> Result<Option<u64>, framehop::Error> {
        let Registers { stack_pointer, frame_pointer, link, is_interrupted, address_mask } =
            *registers;
        let place = match FrameAddress::from_return_address(address.wrapping_add(1)) {
            Some(after_call) if !is_interrupted => after_call,
            _ => FrameAddress::from_instruction_pointer(address),
        };
        let read = &mut |at| word_at(at).ok_or(());
        let (found, pointers) = match &self.unwinder {
            Machine::X86_64(unwinder, cache) => {
                let mut all = UnwindRegsX86_64::new(address, stack_pointer, frame_pointer);
                (
                    unwinder.unwind_frame(place, &mut all, &mut cache.borrow_mut(), read)?,
                    (all.sp(), all.bp()),
                )
            }
            Machine::AArch64(unwinder, cache) => {
                let mask = PtrAuthMask(address_mask);
                let mut all = UnwindRegsAarch64::new_with_ptr_auth_mask(
                    mask,
                    link,
                    stack_pointer,
                    frame_pointer,
                );
                (
                    unwinder.unwind_frame(place, &mut all, &mut cache.borrow_mut(), read)?,
                    (all.sp(), all.fp()),
                )
            }
        };
        if found.is_some() {
            ((registers.stack_pointer, registers.frame_pointer), registers.is_interrupted) =
                (pointers, false);
        }
        Ok(found)
    }
}

/// For finding out what kind a rule is. The pointers are further apart than any frame is long.
const MADE_UP: Registers = Registers {
    stack_pointer: 1 << 20,
    frame_pointer: 1 << 36,
    link: 0,
    is_interrupted: false,
    address_mask: u64::MAX,
};

fn functions<'a, S: UnwindSection<EndianSlice<'a, LittleEndian>>>(
    section: &S,
    bases: &BaseAddresses,
) -> Vec<(Range<u64>, bool)> {
    let (mut entries, mut functions) = (section.entries(bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(fde) = partial.parse(S::cie_from_offset)
        {
            functions.push((fde.initial_address()..fde.end_address(), fde.is_signal_trampoline()));
        }
    }
    functions
}
