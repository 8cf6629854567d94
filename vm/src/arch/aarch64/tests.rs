//! Follows every path through AArch64 code, and holds the frame rules against what it does.

use std::collections::BTreeMap;

use super::Aarch64;
use super::cranelift::{frame_rules, instructions, witness_write_end};
use super::emitter::CALLED;
use crate::arch::Architecture;
use crate::arch::samples::{each_setting, generate};
use crate::code::{FrameShape, MachineCode, Target};

const SP: u32 = 31;

/// What the instructions so far have done to the frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct State {
    depth_bytes: i32,
    is_linked: bool,
    /// Whether the return address is in the word below the CFA.
    is_link_saved: bool,
    is_link_lost: bool,
}

impl State {
    fn allows(self, frame: FrameShape) -> bool {
        match frame {
            FrameShape::Linked => self.is_linked && self.is_link_saved,
            FrameShape::Frameless { size_bytes } => {
                let findable =
                    if size_bytes == 0 { !self.is_link_lost } else { self.is_link_saved };
                findable && !self.is_linked && self.depth_bytes == size_bytes as i32
            }
        }
    }

    /// Does an instruction, and gives the distances, in instructions, of those that can follow.
    fn execute(&mut self, word: u32) -> Vec<i32> {
        let field = |shift: u32, bits: u32| word >> shift & ((1 << bits) - 1);
        let signed = |shift: u32, bits: u32| (word << (32 - shift - bits)) as i32 >> (32 - bits);
        let (first, base) = (field(0, 5), field(5, 5));
        match word {
            0xa9bf_7bfd => {
                assert_eq!(*self, Self::default(), "the frame starts with x29 and x30");
                (self.depth_bytes, self.is_link_saved) = (16, true);
            }
            0xa8c1_7bfd => {
                assert_eq!(self.depth_bytes, 16);
                *self = Self::default();
            }
            0x9100_03fd => self.is_linked = self.depth_bytes == 16,
            // `b`, then `b.cond` and `cbz`, then `tbz`
            _ if word >> 26 == 0x05 => return vec![signed(0, 26)],
            _ if word >> 24 == 0x54 || field(25, 6) == 0x1a => return vec![1, signed(5, 19)],
            _ if field(25, 6) == 0x1b => return vec![1, signed(5, 14)],
            // `br` and `ret`, then `bl` and `blr`
            _ if matches!(word >> 16, 0xd61f | 0xd65f) => return Vec::new(),
            _ if word >> 26 == 0x25 || word >> 16 == 0xd63f => self.is_link_lost = true,
            _ => {
                assert!(first != 18, "{word:#x} uses x18");
                let is_store = word >> 22 == 0x3e4;
                assert!(is_store || !matches!(first, 29 | 30), "{word:#x} changes the frame");
                // A pair or one register with write-back, then `add` and `sub`.
                self.depth_bytes -= match word >> 23 {
                    0x151 | 0x153 if base == SP => 8 * signed(15, 7),
                    0x1f0 if base == SP && field(21, 1) == 0 && field(10, 1) == 1 => signed(12, 9),
                    0x122 if first == SP => field(10, 12) as i32,
                    0x1a2 if first == SP => -(field(10, 12) as i32),
                    _ => 0,
                };
            }
        }
        vec![1]
    }
}

/// Gives how many instructions can be reached.
fn check_frame_rules(code: &MachineCode) -> usize {
    let words: Vec<_> = instructions(&code.bytes).collect();
    let entries = [0].into_iter().chain(code.loop_entry.as_ref().map(|entry| entry.offset));
    let mut pending: Vec<_> = entries.map(|offset| (offset, State::default())).collect();
    let mut seen = BTreeMap::new();
    while let Some((offset, mut state)) = pending.pop() {
        let frame = code.frame_rule_at(offset).frame;
        assert!(state.allows(frame), "at {offset}, {frame:?} does not describe {state:?}");
        if let Some(depth_bytes) = seen.insert(offset, state.depth_bytes) {
            assert_eq!(depth_bytes, state.depth_bytes, "at {offset}");
            continue;
        }
        let word = words[offset as usize / 4];
        let next = state.execute(word);
        let links_away = code.relocations.iter().any(|relocation| {
            relocation.offset == offset && matches!(relocation.target, Target::Link(_))
        });
        if word == 0xd65f_03c0 || links_away && next == [0] {
            assert_eq!(state, State::default(), "it leaves at {offset}");
        } else {
            pending.extend(next.iter().map(|step| (offset.wrapping_add_signed(4 * step), state)));
        }
    }
    seen.len()
}

#[test]
fn frame_rules_are_right_at_every_instruction_of_the_baseline_tier_and_the_stubs() {
    each_setting(|settings| {
        for code in generate(&Aarch64, settings) {
            // What follows a `return` is dead.
            assert!(check_frame_rules(&code) + 2 >= code.bytes.len() / 4);
        }
    });
}

#[test]
#[cfg(target_arch = "aarch64")]
fn frame_rules_are_right_at_every_instruction_of_the_optimising_tier() {
    let bytecode = crate::Program::compile("t.toy", crate::arch::samples::SOURCE).unwrap().bytecode;
    each_setting(|settings| {
        let optimiser = crate::opt::Optimiser::new(&Aarch64, &bytecode);
        for function in &bytecode.functions {
            let (code, _) = optimiser.compile(settings, function.pcs.start, false).unwrap();
            assert_eq!(check_frame_rules(&code), code.bytes.len() / 4);
            let writes = instructions(&code.bytes).filter(|word| word & 0xffe0_ffff == 0xaa00_03f5);
            assert!(!settings.witness || writes.count() == code.hand_overs.len());
        }
    });
}

#[test]
#[should_panic = "does not describe"]
fn a_rule_that_comes_one_instruction_late_is_found() {
    each_setting(|settings| {
        let mut code = generate(&Aarch64, settings).remove(0);
        code.frame_rules[1].offset += 4;
        check_frame_rules(&code);
    });
}

#[test]
fn an_island_may_split_what_cranelift_emits() {
    // stp; mov x29, sp; b +2; b; mov x21, x3; ldp; b +2; b; ret
    let (over, far) = (0x1400_0002, 0x1400_1000_u32);
    let words =
        [0xa9bf_7bfd, 0x9100_03fd, over, far, 0xaa03_03f5, 0xa8c1_7bfd, over, far, 0xd65f_03c0];
    let bytes = words.map(u32::to_le_bytes).concat();
    let rules: Vec<_> = frame_rules(&bytes).iter().map(|rule| (rule.offset, rule.frame)).collect();
    let linked = FrameShape::Linked;
    assert_eq!(rules[2..], [(8, linked), (24, CALLED), (28, linked), (32, CALLED)]);
    assert_eq!([&bytes[8..12], &bytes[8..20]].map(witness_write_end), [None, Some(12)]);
}

#[test]
fn a_branch_reaches_both_ends_of_the_largest_cache() {
    let last = u64::from(Aarch64.reach_bytes()) - 4;
    for (before, from, to, after) in
        [(0x9400_0000_u32, 0, last, 0x95ff_ffff), (0x1400_0007, last, 0, 0x1600_0001)]
    {
        let mut field = before.to_le_bytes();
        Aarch64.relocate(&mut field, from, to);
        assert_eq!(u32::from_le_bytes(field), after);
    }
}
