//! Unwind rules in one form, and reading them from a jitdump's `.eh_frame`.

use std::borrow::Cow;
use std::ops::Range;

use gimli::{
    AArch64, BaseAddresses, CfaRule, CieOrFde, EhFrame, Register, RegisterRule, RunTimeEndian,
    UnwindContext, UnwindSection, UnwindTableRow, X86_64,
};

use super::cursor::{ByteOrder, Malformed};

/// Each FDE runs its CIE again, so without a limit a small record could take quadratic time.
const MAX_ENTRIES: usize = 256;

/// Holds from its offset to the next rule's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule {
    pub(crate) offset: u32,
    /// `None` where the caller cannot be found.
    pub(crate) frame: Option<Frame>,
}

/// `rules` are sorted by offset.
pub(crate) fn frame_at(rules: &[Rule], offset: u64) -> Option<Frame> {
    rules[..rules.partition_point(|rule| u64::from(rule.offset) <= offset)].last()?.frame
}

/// Where the caller's registers are. The CFA is the stack pointer from before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// What the CFA is counted from.
    pub cfa_base: Base,
    /// How far above that it is.
    pub cfa_offset: i64,
    /// From the CFA. `None` if the register is unchanged.
    pub saved_frame_pointer: Option<i64>,
    /// From the CFA. `None` if it is in the link register.
    pub return_address: Option<i64>,
}

impl Frame {
    /// A frame pointer that points at the caller's, with the return address above it.
    pub const CHAINED: Self = Self {
        cfa_base: Base::FramePointer,
        cfa_offset: 16,
        saved_frame_pointer: Some(-16),
        return_address: Some(-8),
    };
}

/// A register that points into the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Base {
    StackPointer,
    FramePointer,
}

/// A CPU's stack conventions, with DWARF's numbers for its registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    stack_pointer: Register,
    frame_pointer: Register,
    return_address: Register,
    call_pushes_bytes: i64,
    pub(crate) instruction_set: InstructionSet,
}

/// A kind of CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum InstructionSet {
    X86_64,
    AArch64,
}

impl InstructionSet {
    /// That of the programs which can be probed.
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::AArch64 } else { Self::X86_64 };
}

impl Machine {
    pub(crate) fn from_elf_number(number: u32) -> Option<Self> {
        match number {
            62 => Some(Self::of(InstructionSet::X86_64)),
            183 => Some(Self::of(InstructionSet::AArch64)),
            _ => None,
        }
    }

    pub(crate) fn of(instruction_set: InstructionSet) -> Self {
        let (stack_pointer, frame_pointer, return_address, call_pushes_bytes) =
            match instruction_set {
                InstructionSet::X86_64 => (X86_64::RSP, X86_64::RBP, X86_64::RA, 8),
                InstructionSet::AArch64 => (AArch64::SP, AArch64::X29, AArch64::X30, 0),
            };
        Self { stack_pointer, frame_pointer, return_address, call_pushes_bytes, instruction_set }
    }

    /// The frame as a call leaves it.
    pub(crate) fn called(self) -> Frame {
        Frame {
            cfa_base: Base::StackPointer,
            cfa_offset: self.call_pushes_bytes,
            saved_frame_pointer: None,
            return_address: (self.call_pushes_bytes > 0).then_some(-self.call_pushes_bytes),
        }
    }

    /// `None` if the row needs an expression, or a register that samples lack.
    fn frame(self, row: &UnwindTableRow<usize>) -> Option<Frame> {
        let &CfaRule::RegisterAndOffset { register, offset: cfa_offset } = row.cfa() else {
            return None;
        };
        let cfa_base = match register {
            _ if register == self.stack_pointer => Base::StackPointer,
            _ if register == self.frame_pointer => Base::FramePointer,
            _ => return None,
        };
        let slot = |register| match row.register(register) {
            Some(RegisterRule::Offset(offset)) => Some(Some(offset)),
            None | Some(RegisterRule::SameValue) => Some(None),
            Some(_) => None,
        };
        let (saved_frame_pointer, return_address) =
            (slot(self.frame_pointer)?, slot(self.return_address)?);
        let has_link_register = self.call_pushes_bytes == 0;
        let frame = Frame { cfa_base, cfa_offset, saved_frame_pointer, return_address };
        (return_address.is_some() || has_link_register).then_some(frame)
    }
}

/// The rules for `code`, sorted by offset. The section's relative pointers assume perf's layout:
/// it follows the code, at the next multiple of 8 bytes.
pub(crate) fn from_eh_frame(
    section: &[u8],
    order: ByteOrder,
    machine: Machine,
    code: &Range<u64>,
) -> Result<Box<[Rule]>, Malformed> {
    let endian = match order {
        ByteOrder::Little => RunTimeEndian::Little,
        ByteOrder::Big => RunTimeEndian::Big,
    };
    let section = without_omitted_lsda(section);
    let mut section = EhFrame::new(&section, endian);
    section.set_address_size(8);
    let section_address = code.start.wrapping_add((code.end - code.start).next_multiple_of(8));
    let bases = BaseAddresses::default().set_eh_frame(section_address);

    let invalid = |_| Malformed::Invalid("unwind data");
    let (mut entries, mut context) = (section.entries(&bases), UnwindContext::new());
    let mut rules = Vec::new();
    for _ in 0..MAX_ENTRIES {
        let Some(entry) = entries.next().map_err(invalid)? else { break };
        let CieOrFde::Fde(partial) = entry else { continue };
        let fde = partial.parse(EhFrame::cie_from_offset).map_err(invalid)?;
        let mut rows = fde.rows(&section, &bases, &mut context).map_err(invalid)?;
        while let Some(row) = rows.next_row().map_err(invalid)? {
            let (start, end) =
                (row.start_address().max(code.start), row.end_address().min(code.end));
            if start < end {
                // The code is inside its record, whose size is a u32.
                rules.push(Rule { offset: (start - code.start) as u32, frame: machine.frame(row) });
                rules.push(Rule { offset: (end - code.start) as u32, frame: None });
            }
        }
    }
    // Where one row ends and another starts, the start holds.
    rules.sort_by_key(|rule| (rule.offset, rule.frame.is_none()));
    rules.dedup_by_key(|rule| rule.offset);
    Ok(rules.into())
}

/// V8's CIE announces an LSDA pointer and then omits it, which gimli refuses. As a second `R` the
/// letter takes the same byte, and the real `R` overrides it.
fn without_omitted_lsda(section: &[u8]) -> Cow<'_, [u8]> {
    let mut section = Cow::from(section);
    if let Some([b'z', b'L', b'R', 0, _, _, _, 2, 0xff]) = section.get(9..18) {
        section.to_mut()[10] = b'R';
    }
    section
}
