//! Groups blocks into functions, by calls, returns and jumps.
//!
//! A block belongs to the earlier function that jumps to it. Any other starts a function, unless it
//! shows that it is a case of the one before.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::blocks::{Block, blocks_in};
use super::memory::Pieces;
use crate::formats::machine::step::{Flow, Stack};
use crate::formats::unwind::InstructionSet;

/// Blocks with no more padding than this between them are shown as one run.
const MAX_PADDING_BYTES: u64 = 64;

#[derive(Debug)]
pub(crate) struct FoundFunction {
    /// The first starts with its entry.
    pub(crate) pieces: Pieces,
    /// If not, it may start earlier or later.
    pub(crate) has_sure_entry: bool,
    /// Equal for code that differs only in where it leaves to, which runtimes patch.
    pub(crate) shape: u64,
    /// Where a sample can be, and the last byte of each call. They are sorted.
    places: Vec<u64>,
}

impl FoundFunction {
    pub(crate) fn entry(&self) -> u64 {
        self.pieces[0].0
    }

    pub(crate) fn end(&self) -> u64 {
        self.pieces.last().map_or(0, |(start, bytes)| start + bytes.len() as u64)
    }

    pub(crate) fn has_place(&self, address: u64) -> bool {
        self.places.binary_search(&address).is_ok()
    }

    /// Counted through the pieces in their order.
    pub(crate) fn offset_of(&self, address: u64) -> u64 {
        self.pieces
            .iter()
            .map(|(start, bytes)| address.saturating_sub(*start).min(bytes.len() as u64))
            .sum()
    }
}

/// `is_whole` is whether no code precedes `bytes`, which are at `start`.
pub(crate) fn functions_in(
    instruction_set: InstructionSet,
    start: u64,
    bytes: &[u8],
    is_whole: bool,
) -> Vec<FoundFunction> {
    let blocks = blocks_in(instruction_set, start, bytes, is_whole);
    let bytes_at = |addresses: Range<u64>| {
        &bytes[(addresses.start - start) as usize..(addresses.end - start) as usize]
    };
    let found = groups_of(&blocks).into_iter().map(|group| {
        let runs = group.indexes.chunk_by(|&a, &b| {
            a + 1 == b && blocks[b].addresses.start - blocks[a].addresses.end <= MAX_PADDING_BYTES
        });
        let ranges =
            Vec::from_iter(runs.map(|run| {
                blocks[run[0]].addresses.start..blocks[run[run.len() - 1]].addresses.end
            }));
        let (mut hasher, mut places) = (DefaultHasher::new(), Vec::new());
        for &(address, step) in group.indexes.iter().flat_map(|&it| &blocks[it].steps) {
            let end = address + step.size_bytes as u64;
            places.push(address);
            match step.flow {
                Flow::Call(Some(_)) | Flow::Jump(Some(_)) | Flow::Branch(_) => {
                    step.size_bytes.hash(&mut hasher)
                }
                _ => bytes_at(address..end).hash(&mut hasher),
            }
            places.extend(matches!(step.flow, Flow::Call(_)).then_some(end - 1));
        }
        FoundFunction {
            pieces: ranges.into_iter().map(|it| (it.start, bytes_at(it).into())).collect(),
            has_sure_entry: group.has_sure_entry,
            shape: hasher.finish(),
            places,
        }
    });
    found.collect()
}

#[derive(Default)]
struct Group {
    /// Of its blocks so far, rising.
    indexes: Vec<usize>,
    /// That of the last block that it jumps to.
    reach: usize,
    has_sure_entry: bool,
    has_frame: bool,
    has_jump_table: bool,
}

fn groups_of(blocks: &[Block]) -> Vec<Group> {
    let (mut groups, mut owners) = (Vec::<Group>::new(), vec![None; blocks.len()]);
    // Padding counts as the block after it.
    let block_at = |address: u64| {
        let index = blocks.partition_point(|it| it.addresses.end <= address);
        blocks
            .get(index)
            .filter(|it| it.addresses.start <= address.saturating_add(MAX_PADDING_BYTES))
            .map(|_| index)
    };
    for (index, block) in blocks.iter().enumerate() {
        let leaves_frame = block.stack_changes().next() == Some(Stack::Shrinks)
            && block.last_flow() == Flow::Return;
        let previous = index.checked_sub(1).and_then(|it| owners[it]).filter(|&owner: &usize| {
            let Group { has_frame, has_jump_table, ref indexes, .. } = groups[owner];
            let is_inside = |to| {
                to > blocks[indexes[0]].addresses.start
                    && block_at(to).is_some_and(|it| owners[it] == Some(owner))
            };
            let rejoins = matches!(block.last_flow(), Flow::Jump(Some(to)) if is_inside(to));
            has_frame && leaves_frame || (has_frame || has_jump_table) && rejoins
        });
        let owner = owners[index].or(previous).filter(|_| !block.is_entry).unwrap_or_else(|| {
            groups.push(Group {
                has_sure_entry: block.is_entry
                    || block.follows_code && !block.is_data && !leaves_frame,
                has_frame: block.stack_changes().next() == Some(Stack::Grows),
                ..Group::default()
            });
            groups.len() - 1
        });
        let group = &mut groups[owner];
        owners[index] = Some(owner);
        group.indexes.push(index);
        let is_in_frame =
            group.has_frame && block.stack_changes().next_back() != Some(Stack::Shrinks);
        group.has_jump_table |=
            block.last_flow() == Flow::Jump(None) && (is_in_frame || !group.has_frame);
        for (_, step) in block.steps.iter().filter(|_| !block.is_data) {
            let (Flow::Branch(to) | Flow::Jump(Some(to))) = step.flow else { continue };
            let Some(later) = block_at(to).filter(|&it| it > index && !blocks[it].is_entry) else {
                continue;
            };
            // Any other jump is a tail call.
            if matches!(step.flow, Flow::Branch(_)) && !blocks[later].follows_filler
                || is_in_frame
                || to > blocks[later].addresses.start
                || group.reach > index && later <= group.reach + 1
            {
                owners[later].get_or_insert(owner);
                group.reach = group.reach.max(later);
            }
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each function's first and last offset, with `?` if its entry is not sure.
    fn found(instruction_set: InstructionSet, parts: &[&[u8]]) -> String {
        let describe = |it: &FoundFunction| {
            let (start, bytes) = &it.pieces[it.pieces.len() - 1];
            let mark = if it.has_sure_entry { "" } else { "?" };
            format!("{}{mark}..{}", it.entry() - 0x1000, start - 0x1000 + bytes.len() as u64)
        };
        Vec::from_iter(
            functions_in(instruction_set, 0x1000, &parts.concat(), true).iter().map(describe),
        )
        .join(" ")
    }

    /// dec rdi; jne; ret
    const SPIN: &[u8] = b"\x48\xff\xcf\x75\xfb\xc3";
    const FRAME: &[u8] = b"\x55\x48\x89\xe5";

    #[test]
    fn x86_64_functions_are_told_apart_without_gaps() {
        for (what, parts, expected) in [
            ("packed", &[SPIN, SPIN, SPIN][..], "0..6 6..12 12..18"),
            ("padded", &[SPIN, b"\0\0\0", SPIN, b"\xcc\x0f\x1f\x00", SPIN], "0..6 9..15 19..25"),
            ("a stray byte", &[&[0; 8], b"\xfe\0\0", SPIN], "11..17"),
            ("an early return", &[b"\x75\x01\xc3", SPIN, SPIN], "0..9 9..15"),
            ("a loop that is entered at its end", &[b"\xeb\x03", SPIN, SPIN], "0..8 8..14"),
            ("a chain of stubs", &[b"\x75\x02\xc3\xcc", SPIN], "0..3 4..10"),
            ("a tail call", &[b"\xeb\x06", SPIN, SPIN], "0..2 2..8 8..14"),
            ("a jump in a frame", &[FRAME, b"\xeb\x00\x5d\xc3", SPIN], "0..8 8..14"),
            (
                "a jump table",
                &[FRAME, b"\xff\xe0", b"\x5d\xc3", b"\x31\xc0\xeb\xf8", SPIN],
                "0..12 12..18",
            ),
            (
                "a call that never returns",
                &[b"\xe8\x00\x00\x00\x70", FRAME, b"\x5d\xc3"],
                "0..5 5..11",
            ),
            (
                "data before a callee",
                &[b"\xe8\x03\x00\x00\x00\xc3", b"\x01\x68", SPIN],
                "0..6 8..14",
            ),
            ("a constant", &[b"\x8b\x05\x01\0\0\0\xc3", b"\x90\x50\x50\x50", SPIN], "0..7 11..17"),
            ("data before a prologue", &[SPIN, b"\x50\x50", FRAME, b"\x5d\xc3"], "0..6 6..8 8..14"),
            ("a check before a prologue", &[SPIN, b"\x72\x90", FRAME, b"\x5d\xc3"], "0..6 6..14"),
            ("data before any other", &[SPIN, b"\x06", SPIN], "0..6 7?..13"),
            ("the rest of older code", &[SPIN, b"\x5d\xc3", SPIN], "0..6 6?..8 8..14"),
        ] {
            assert_eq!(found(InstructionSet::X86_64, parts), expected, "{what}");
        }
    }

    #[test]
    fn aarch64_functions_are_too() {
        // cbz x0, +8; ret; subs x0, x0, #1; b.ne -4; ret
        let early_return = [0xb400_0040_u32, 0xd65f_03c0, 0xf100_0400, 0x54ff_ffe1, 0xd65f_03c0];
        // stp x29, x30, [sp, #-16]!; bl -24; b +4; ldp x29, x30, [sp], #16; ret
        let caller = [0xa9bf_7bfd_u32, 0x97ff_fffa, 0x1400_0001, 0xa8c1_7bfd, 0xd65f_03c0];
        let [early_return, caller] =
            [early_return, caller].map(|it| it.map(u32::to_le_bytes).concat());
        assert_eq!(
            found(InstructionSet::AArch64, &[&early_return, &caller, &early_return]),
            "0..20 20..40 40..60"
        );
    }

    #[test]
    fn a_patched_call_keeps_the_shape_and_another_constant_does_not() {
        let shape = |code: &[u8]| functions_in(InstructionSet::X86_64, 0x1000, code, true)[0].shape;
        let first = shape(b"\xb0\x01\xe8\x00\x00\x00\x70\xc3");
        assert_eq!(first, shape(b"\xb0\x01\xe8\x00\x00\x00\x71\xc3"));
        assert_ne!(first, shape(b"\xb0\x02\xe8\x00\x00\x00\x70\xc3"));
    }
}
