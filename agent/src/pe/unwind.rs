//! Unwind rules as x64 `.pdata` and `.xdata`.
//!
//! A rule is a state, and Windows wants a prologue's steps. So each stretch of code under one rule
//! gets an entry of its own, with an empty prologue and the steps that would lead to that state.
//!
//! Windows takes a jump for a tail call if it leaves a chain of entries, or goes to the start of its
//! primary. A chained entry cannot push or allocate, but a jump changes no state either. So each
//! state of a code has one chain, whose primary has the steps and starts where no jump goes.

use std::collections::BTreeMap;
use std::ops::Range;

use super::words::u32s;
use crate::code::{Cfa, UnwindRule};
use crate::piece::Piece;

const VERSION: u8 = 1;
const UNW_FLAG_CHAININFO: u8 = 4 << 3;
const UWOP_PUSH_NONVOL: u8 = 0;
const UWOP_ALLOC_LARGE: u8 = 1;
const UWOP_ALLOC_SMALL: u8 = 2;
const UWOP_SET_FPREG: u8 = 3;
const RBP: u8 = 5;

/// How to get from one state to the return address.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Steps {
    frame_register_and_offset: u8,
    slots: Vec<[u8; 2]>,
}

impl Steps {
    /// An error says what Windows has no words for.
    fn of(rule: &UnwindRule) -> Result<Self, &'static str> {
        let (Cfa::Sp(cfa_bytes) | Cfa::Fp(cfa_bytes)) = rule.cfa;
        if rule.return_address.is_some_and(|it| it != -8) {
            return Err("the return address is not 8 bytes below the CFA");
        }
        // From here on, distances are measured down from the CFA.
        let mut depth = i64::from(cfa_bytes);
        let mut saved_fp = rule.saved_fp.map(|it| -i64::from(it));
        if depth < 8 || depth % 8 != 0 || saved_fp.is_some_and(|it| it < 16 || it % 8 != 0) {
            return Err("a slot is not a multiple of 8 bytes below the return address");
        }
        let mut steps = Self::default();
        if let Cfa::Fp(_) = rule.cfa {
            let sixteens = (saved_fp.unwrap_or(0) - depth + 15).max(0) / 16;
            if sixteens > 15 {
                return Err("the frame pointer is saved more than 240 bytes below where it points");
            }
            steps.frame_register_and_offset = RBP | (sixteens as u8) << 4;
            steps.slots.push([0, UWOP_SET_FPREG]);
            depth += 16 * sixteens;
        }
        // Windows has no red zone, so a slot below the stack pointer has been popped.
        saved_fp.take_if(|it| *it > depth);
        if let Some(saved_fp) = saved_fp {
            steps.release(depth - saved_fp);
            steps.slots.push([0, UWOP_PUSH_NONVOL | RBP << 4]);
            depth = saved_fp - 8;
        }
        steps.release(depth - 8);
        Ok(steps)
    }

    fn write(&self, xdata: &mut Vec<u8>) {
        xdata.extend([VERSION, 0, self.slots.len() as u8, self.frame_register_and_offset]);
        xdata.extend(self.slots.as_flattened());
        xdata.resize(xdata.len().next_multiple_of(4), 0);
    }

    fn release(&mut self, size_bytes: i64) {
        match size_bytes {
            0 => {}
            1..=128 => self.slots.push([0, UWOP_ALLOC_SMALL | ((size_bytes / 8 - 1) as u8) << 4]),
            129..0x8_0000 => {
                self.slots.extend([[0, UWOP_ALLOC_LARGE], ((size_bytes / 8) as u16).to_le_bytes()]);
            }
            _ => {
                let [a, b, c, d] = (size_bytes as u32).to_le_bytes();
                self.slots.extend([[0, UWOP_ALLOC_LARGE | 1 << 4], [a, b], [c, d]]);
            }
        }
    }
}

/// The first of `rules` that cannot be expressed, and why not.
pub(crate) fn inexpressible(rules: &[UnwindRule]) -> Option<(usize, &'static str)> {
    rules.iter().enumerate().find_map(|(index, rule)| Some((index, Steps::of(rule).err()?)))
}

/// The piece's stretches, by their distances from `base`. One that cannot be expressed is left out.
fn stretches(piece: &Piece<'_>, base: u64) -> Vec<(Range<u32>, Steps)> {
    let mut starts = vec![(0, Ok(Steps::default()))];
    for (offset, rule) in piece.rules() {
        if offset == 0 {
            starts.clear();
        }
        starts.push((offset, Steps::of(rule)));
    }
    starts.dedup_by(|next, last| next.1 == last.1);
    let ends: Vec<_> = starts.iter().skip(1).map(|it| it.0).chain([piece.size_bytes()]).collect();
    let rva = (piece.address - base) as u32;
    let stretches = starts.into_iter().zip(ends);
    stretches
        .filter_map(|((start, steps), end)| Some((rva + start..rva + end, steps.ok()?)))
        .collect()
}

/// `.xdata`, which will be at `xdata_rva`, and `.pdata`. The pieces are in the order of their addresses.
pub(super) fn tables(pieces: &[Piece<'_>], base: u64, xdata_rva: u32) -> (Vec<u8>, Vec<u8>) {
    // Without a frame, a tail call unwinds as any jump does. So such stretches need no chain.
    let (mut xdata, mut entries) = (vec![VERSION, 0, 0, 0], Vec::new());
    let mut chains: BTreeMap<_, Vec<Range<u32>>> = BTreeMap::new();
    for piece in pieces {
        for (rvas, steps) in stretches(piece, base) {
            if steps == Steps::default() {
                entries.push([rvas.start, rvas.end, xdata_rva]);
            } else {
                chains.entry((piece.id, steps)).or_default().push(rvas);
            }
        }
    }
    // Too much is refused when the file's size is known.
    let next_rva = |xdata: &[u8]| xdata_rva.wrapping_add(xdata.len() as u32);
    for ((_, steps), mut chain) in chains {
        chain.sort_by_key(Range::len);
        let Some(mut longest) = chain.pop() else { continue };
        // Its second byte is nearly always inside an instruction.
        if longest.len() > 1 {
            chain.push(longest.start..longest.start + 1);
            longest.start += 1;
        }
        let primary = [longest.start, longest.end, next_rva(&xdata)];
        steps.write(&mut xdata);
        entries.push(primary);
        entries.extend(chain.iter().map(|rvas| [rvas.start, rvas.end, next_rva(&xdata)]));
        if !chain.is_empty() {
            xdata.extend([VERSION | UNW_FLAG_CHAININFO, 0, 0, steps.frame_register_and_offset]);
            u32s(&mut xdata, primary);
        }
    }
    entries.sort_unstable();
    (xdata, entries.into_iter().flatten().flat_map(u32::to_le_bytes).collect())
}
