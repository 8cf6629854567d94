//! Tells code that was patched from code that was replaced.

use std::collections::VecDeque;
use std::ops::Range;

use jitproof_profile::probe::{Announcement, Flow, Instruction, InstructionSet, Probe};

const MAX_INSTRUCTION_BYTES: usize = 15;
/// A jump that is written over an instruction.
const JUMP_BYTES: usize = 5;

/// Each difference has the address of an instruction that shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Likeness {
    Same,
    Patched(u64),
    Blank,
    Other(u64),
}

/// The same addresses, as they were announced and as they are.
pub(super) struct Window<'a> {
    pub(super) instruction_set: InstructionSet,
    pub(super) start: u64,
    pub(super) announced: &'a [u8],
    pub(super) actual: &'a [u8],
    /// The code goes on beyond it, so its last instruction may be cut.
    pub(super) is_cut: bool,
}

impl<'a> Window<'a> {
    /// `None` unless both have the bytes of the probe's instruction.
    pub(super) fn of(code: &Announcement<'a>, probe: &'a Probe) -> Option<Self> {
        let (read_from, read) = &probe.code;
        let start = code.addresses.start.max(*read_from);
        let announced = code.bytes?.get((start - code.addresses.start) as usize..)?;
        let actual = read.get((start - read_from) as usize..)?;
        let size_bytes = announced.len().min(actual.len());
        (probe.sample.address.checked_sub(start)? < size_bytes as u64).then(|| Self {
            instruction_set: InstructionSet::HOST,
            start,
            is_cut: size_bytes < announced.len(),
            announced: &announced[..size_bytes],
            actual: &actual[..size_bytes],
        })
    }

    /// `running` is the address of an actual instruction. Only what can be reached from there is
    /// decoded, since the rest may be data.
    pub(super) fn compare(&self, running: u64) -> Likeness {
        let unequal_bytes = self.announced.iter().zip(self.actual).filter(|(a, b)| a != b).count();
        if unequal_bytes == 0 {
            return Likeness::Same;
        } else if self.announced.iter().all(|&byte| byte == 0) {
            return Likeness::Blank;
        }
        let padding = self.padding();
        let is_padding = |address: u64| padding.iter().any(|it| it.contains(&address));
        let pairs = self.announced.iter().zip(self.actual).zip(self.start..);
        let replaced_bytes =
            pairs.filter(|&((a, b), address)| a != b && !is_padding(address)).count();
        let is_mostly_equal = replaced_bytes <= JUMP_BYTES.max(self.actual.len() / 3)
            && 4 * unequal_bytes <= (4 * JUMP_BYTES).max(3 * self.actual.len());
        let (mut ahead, mut seen, mut patch) =
            (VecDeque::from([(running, false)]), Vec::new(), None);
        while let Some((address, follows_call)) = ahead.pop_front() {
            let Some([announced, actual]) = self.at(address).filter(|_| !seen.contains(&address))
            else {
                continue;
            };
            seen.push(address);
            if announced.bytes != actual.bytes {
                patch.get_or_insert(address);
                if announced.form() != actual.form() {
                    let is_switch = |it: Instruction| {
                        matches!(
                            it.flow,
                            Flow::Nop
                                | Flow::Jump(_)
                                | Flow::Call(_)
                                | Flow::Branch(_)
                                | Flow::Trap
                        )
                    };
                    let is_switch =
                        is_switch(announced) || is_switch(actual) || is_padding(address);
                    // After a call that never returns there can be a table, which is filled in later.
                    if is_mostly_equal && (is_switch || follows_call) {
                        continue;
                    }
                    return Likeness::Other(address);
                }
            }
            let next = (actual.end(), follows_call);
            match actual.flow {
                Flow::Next | Flow::Nop => ahead.push_back(next),
                Flow::Call(_) => ahead.push_back((actual.end(), true)),
                Flow::Branch(target) => ahead.extend([next, (target, follows_call)]),
                Flow::Jump(Some(target)) => ahead.push_back((target, follows_call)),
                _ => {}
            }
        }
        Likeness::Patched(patch.unwrap_or(running))
    }

    /// The announced nops, which a VM leaves as room for code that it fills in later.
    fn padding(&self) -> Vec<Range<u64>> {
        let all = Instruction::each(self.instruction_set, self.announced, self.start);
        all.filter(|it| it.flow == Flow::Nop).map(|it| it.address..it.end()).collect()
    }

    /// The announced instruction and the actual one.
    pub(super) fn at(&self, address: u64) -> Option<[Instruction<'a>; 2]> {
        let offset = usize::try_from(address.checked_sub(self.start)?).ok()?;
        let decode = |bytes: &'a [u8]| {
            let rest = bytes
                .get(offset..)
                .filter(|it| !self.is_cut || it.len() >= MAX_INSTRUCTION_BYTES)?;
            Instruction::decode(self.instruction_set, rest, address)
        };
        Some([decode(self.announced)?, decode(self.actual)?])
    }
}

#[cfg(test)]
mod tests {
    use super::Likeness::{Blank, Other, Patched, Same};
    use super::*;

    fn compare(
        instruction_set: InstructionSet,
        announced: &[u8],
        actual: &[u8],
        running: u64,
    ) -> Likeness {
        Window { instruction_set, start: 0, announced, actual, is_cut: false }.compare(running)
    }

    #[test]
    fn constants_targets_and_switches_are_patches_and_other_instructions_are_not() {
        // again: add rax, 1; nop dword [rax+rax]; dec rdi; jne again; ret; and then data
        let announced = b"\x48\x83\xc0\x01\x0f\x1f\x44\x00\x00\x48\xff\xcf\x75\xf2\xc3\0\0\0\0";
        for (what, offset, bytes, likeness) in [
            ("nothing", 0, &b""[..], Same),
            ("a constant", 3, b"\x02", Patched(0)),
            ("a call for the nop", 4, b"\xe8\x01\x02\x03\x04", Patched(4)),
            ("a jump for the addition", 0, b"\xe9\x01\x02\x03\x04", Patched(0)),
            ("another condition", 12, b"\x7f", Patched(12)),
            ("the data", 15, b"\x01\x02\x03\x04", Patched(9)),
            ("another operation", 2, b"\xe8", Other(0)),
            ("another register", 11, b"\xce", Other(9)),
            (
                "other code that starts with a nop",
                0,
                b"\x90\x31\xc0\x31\xc9\x31\xd2\x31\xf6\x48\xff\xcf\x75\xf2\xc3\x01\x02\x03\x04",
                Other(0),
            ),
        ] {
            let mut actual = announced.to_vec();
            actual[offset..][..bytes.len()].copy_from_slice(bytes);
            assert_eq!(compare(InstructionSet::X86_64, announced, &actual, 9), likeness, "{what}");
        }
        assert_eq!(compare(InstructionSet::X86_64, &[0; 19], announced, 9), Blank);
    }

    #[test]
    fn room_that_is_filled_in_is_a_patch_unless_it_is_all_that_there_was() {
        // movabs rax, -1; add rcx, rax; add rcx, rax
        let filling = b"\x48\xb8\xff\xff\xff\xff\xff\xff\xff\xff\x48\x01\xc1\x48\x01\xc1";
        let framed = |body: &[u8]| [b"\x55\x48\x89\xe5", body, b"\x5d\xc3"].concat();
        let compare =
            |announced: &[u8]| compare(InstructionSet::X86_64, announced, &framed(filling), 14);
        assert_eq!([compare(&framed(&[0x90; 16])), compare(&[0x90; 22])], [Patched(14), Other(14)]);
    }

    #[test]
    fn so_it_is_on_aarch64() {
        // again: FIRST; subs x1, x1, #1; b.ne again; ret
        let code = |first: u32| {
            [first, 0xf100_0421, 0x54ff_ffc1, 0xd65f_03c0].map(u32::to_le_bytes).concat()
        };
        // add x0, x0, #2; nop; sub x0, x0, #1
        for (first, likeness) in
            [(0x9100_0800, Patched(0)), (0xd503_201f, Patched(0)), (0xd100_0400, Other(0))]
        {
            assert_eq!(
                compare(InstructionSet::AArch64, &code(0x9100_0400), &code(first), 4),
                likeness,
                "{first:x}"
            );
        }
    }
}
