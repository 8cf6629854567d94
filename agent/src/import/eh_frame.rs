//! Unwind rules from `.eh_frame`.

use std::ops::Range;

use gimli::{
    BaseAddresses, CallFrameInstruction, CfaRule, CieOrFde, EhFrame, EndianSlice,
    FrameDescriptionEntry, NativeEndian, Register, RegisterRule, UnwindContext, UnwindSection,
    UnwindTableRow,
};
use rangemap::RangeMap;

use crate::agent::Agent;
use crate::code::{Cfa, Code, CodeId, CodeRange, UnwindRule};
use crate::error::Error;
use crate::machine::Machine;
use crate::memory::ensure_free;

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

const FP: Register = Register(Machine::HOST.frame_pointer as u16);
const SP: Register = Register(Machine::HOST.stack_pointer as u16);
const RA: Register = Register(Machine::HOST.return_address as u16);

impl Agent {
    /// As [`load`](Self::load), with the rules that [`eh_frame_rules`] finds for the code.
    ///
    /// # Errors
    ///
    /// Those of both.
    pub fn load_with_eh_frame(
        &self,
        code: &Code<'_>,
        address: u64,
        eh_frame: &[u8],
    ) -> Result<CodeId, Error> {
        self.load_with(|| self.load(&code.unwind(&eh_frame_rules(code.ranges, address, eh_frame)?)))
    }
}

/// The unwind rules of the code in `ranges`, from an `.eh_frame` whose relative pointers are right
/// if it stands at `address`.
///
/// There are none if part of the code has no row, or a row that no rule can express.
///
/// # Errors
///
/// [`Error::InvalidCode`] if the data is malformed or describes no part of the code, and
/// [`Error::OutOfMemory`].
pub fn eh_frame_rules(
    ranges: &[CodeRange<'_>],
    address: u64,
    eh_frame: &[u8],
) -> Result<Vec<UnwindRule>, Error> {
    // One byte can make a row.
    ensure_free(eh_frame.len().saturating_add(ranges.len()).saturating_mul(256))?;
    let ranges =
        ranges.iter().map(|it| it.address..it.address.saturating_add(it.bytes.len() as u64));
    let is_wanted =
        |fde: &Range<u64>| ranges.clone().any(|it| it.start < fde.end && fde.start < it.end);
    let rows = Rows::read(address, eh_frame, is_wanted)?;
    if rows.0.is_empty() {
        return Err(Error::invalid_input(
            ".eh_frame",
            format_args!("at {address:#x}, it describes no part of the code"),
        ));
    }
    Ok(rows.rules(ranges).unwrap_or_default())
}

/// By address, with the offset 0. `None` is a row that no rule can express.
pub(super) struct Rows(RangeMap<u64, Option<UnwindRule>>);

impl Rows {
    pub(super) fn read(
        address: u64,
        bytes: &[u8],
        is_wanted: impl Fn(&Range<u64>) -> bool,
    ) -> Result<Self, Error> {
        let malformed = |cause| Error::invalid_input(".eh_frame", cause);
        let section = EhFrame::new(bytes, NativeEndian);
        let bases = BaseAddresses::default().set_eh_frame(address);
        let (mut rows, mut entries) = (Self(RangeMap::new()), section.entries(&bases));
        while let Some(entry) = entries.next().map_err(malformed)? {
            let CieOrFde::Fde(fde) = entry else { continue };
            let fde = fde.parse(EhFrame::cie_from_offset).map_err(malformed)?;
            let code = fde.initial_address()..fde.end_address();
            if !code.is_empty() && is_wanted(&code) && rows.add(&section, &bases, &fde).is_none() {
                rows.0.insert(code, None);
            }
        }
        Ok(rows)
    }

    /// Fails for any instruction that gimli does not know, such as one that signs a return address.
    fn add<'a>(
        &mut self,
        section: &EhFrame<Bytes<'a>>,
        bases: &BaseAddresses,
        fde: &FrameDescriptionEntry<Bytes<'a>>,
    ) -> Option<()> {
        (!fde.is_signal_trampoline() && fde.cie().return_address_register() == RA).then_some(())?;
        // In a row, a lost register looks like one that is never mentioned.
        for mut all in [fde.cie().instructions(section, bases), fde.instructions(section, bases)] {
            while let Some(instruction) = all.next().ok()? {
                if let CallFrameInstruction::Undefined { register: FP | RA } = instruction {
                    return None;
                }
            }
        }
        let mut context = UnwindContext::new();
        let mut table = fde.rows(section, bases, &mut context).ok()?;
        while let Some(row) = table.next_row().ok()? {
            let code = row.start_address()..row.end_address().min(fde.end_address());
            if !code.is_empty() {
                self.0.insert(code, rule(row));
            }
        }
        Some(())
    }

    /// A rule holds until the next, so one that is missing would make its predecessor false.
    pub(super) fn rules(
        &self,
        ranges: impl Iterator<Item = Range<u64>>,
    ) -> Option<Vec<UnwindRule>> {
        let (mut rules, mut offset) = (Vec::new(), 0u64);
        for range in ranges.filter(|range| !range.is_empty()) {
            self.0.gaps(&range).next().is_none().then_some(())?;
            for (row, rule) in self.0.overlapping(&range) {
                let offset = u32::try_from(offset + row.start.saturating_sub(range.start)).ok()?;
                rules.push(UnwindRule { offset, ..(*rule)? });
            }
            offset += range.end - range.start;
        }
        Some(rules)
    }
}

fn rule(row: &UnwindTableRow<usize>) -> Option<UnwindRule> {
    let mut rule = match (row.cfa(), row.register(SP)) {
        (
            &CfaRule::RegisterAndOffset { register: base @ (SP | FP), offset },
            RegisterRule::Undefined,
        ) => {
            let cfa = if base == SP { Cfa::Sp } else { Cfa::Fp };
            UnwindRule::new(0, cfa(offset.try_into().ok()?))
        }
        _ => return None,
    };
    match row.register(FP) {
        RegisterRule::Offset(offset) => rule = rule.saved_fp(offset.try_into().ok()?),
        RegisterRule::Undefined | RegisterRule::SameValue => {}
        _ => return None,
    }
    let is_pushed = Machine::HOST.call_pushes_bytes != 0;
    match row.register(RA) {
        RegisterRule::Offset(-8) if is_pushed => Some(rule),
        RegisterRule::Offset(offset) => Some(rule.return_address(offset.try_into().ok()?)),
        RegisterRule::Undefined | RegisterRule::SameValue if !is_pushed => Some(rule),
        _ => None,
    }
}
