//! Cuts code into blocks: runs of instructions up to one that does not go on to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::formats::machine::step::{Flow, Stack, Step, prologues, step};
use crate::formats::unwind::InstructionSet;

/// After so much padding, what came before does not matter.
const ENOUGH_PADDING_BYTES: u64 = 8;
/// A function may check its stack or its caller before it makes its frame.
const MAX_BYTES_BEFORE_PROLOGUE: u64 = 32;

pub(super) struct Block {
    pub(super) addresses: Range<u64>,
    /// Each with its address. There is at least one.
    pub(super) steps: Vec<(u64, Step)>,
    /// A call leads here, or it starts with a prologue.
    pub(super) is_entry: bool,
    /// Only padding lies between it and the end of other code.
    pub(super) follows_code: bool,
    /// Traps or zeros precede it, where padding inside a function would be no-ops.
    pub(super) follows_filler: bool,
    /// It runs into bytes that are no instruction.
    pub(super) is_data: bool,
}

impl Block {
    pub(super) fn last_flow(&self) -> Flow {
        self.steps[self.steps.len() - 1].1.flow
    }

    /// Those that change the stack, in their order.
    pub(super) fn stack_changes(&self) -> impl DoubleEndedIterator<Item = Stack> {
        self.steps.iter().map(|(_, it)| it.stack).filter(|&it| it != Stack::Stays)
    }
}

/// `is_whole` is whether no code precedes `bytes`, which are at `start`.
pub(super) fn blocks_in(
    instruction_set: InstructionSet,
    start: u64,
    bytes: &[u8],
    is_whole: bool,
) -> Vec<Block> {
    let found =
        prologues(instruction_set).iter().flat_map(|it| memchr::memmem::find_iter(bytes, it));
    let prologues = BTreeSet::from_iter(found.map(|at| start + at as u64));
    let sweep = Sweep { instruction_set, start, bytes, is_whole, prologues };
    let blocks = sweep.run(&BTreeSet::new(), &BTreeMap::new());
    let steps = blocks.iter().filter(|it| !it.is_data).flat_map(|it| &it.steps);
    let constants = steps
        .clone()
        .filter_map(|(_, it)| it.constant)
        .filter(|(at, _)| sweep.addresses().contains(at));
    let constants = BTreeMap::from_iter(constants);
    let called = BTreeSet::from_iter(steps.filter_map(|&(address, step)| match step.flow {
        // A call of the next instruction only finds out where that is.
        Flow::Call(to) => to.filter(|&to| {
            sweep.addresses().contains(&to) && to != address + step.size_bytes as u64
        }),
        _ => None,
    }));
    if called.is_empty() && constants.is_empty() { blocks } else { sweep.run(&called, &constants) }
}

struct Sweep<'a> {
    instruction_set: InstructionSet,
    start: u64,
    bytes: &'a [u8],
    is_whole: bool,
    prologues: BTreeSet<u64>,
}

impl Sweep<'_> {
    fn addresses(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }

    /// `constants` has the size of each by its address.
    fn run(&self, called: &BTreeSet<u64>, constants: &BTreeMap<u64, u8>) -> Vec<Block> {
        let entries = called | &self.prologues;
        let (mut blocks, mut open, mut filler_end) = (Vec::new(), None::<Block>, 0);
        let (mut address, mut padding_bytes, mut follows_code) = (self.start, 0, self.is_whole);
        while address < self.addresses().end {
            let is_entry = entries.contains(&address);
            let is_lead_in = |it: &Block| {
                let is_aligned =
                    it.addresses.start.is_multiple_of(16) && !address.is_multiple_of(16);
                (it.is_entry
                    || it.follows_code && (is_aligned || matches!(it.last_flow(), Flow::Branch(_))))
                    && address - it.addresses.start <= MAX_BYTES_BEFORE_PROLOGUE
                    && !matches!(it.last_flow(), Flow::Call(_))
            };
            if is_entry && (called.contains(&address) || !open.as_ref().is_some_and(is_lead_in)) {
                blocks.extend(open.take());
            }
            // An instruction starts at each entry, whatever lies before it.
            let end = entries.range(address + 1..).next().copied().unwrap_or(self.addresses().end);
            let room = &self.bytes[(address - self.start) as usize..(end - self.start) as usize];
            let mut step = step(self.instruction_set, room, address);
            if open.is_none() && self.instruction_set == InstructionSet::X86_64 {
                // LuaJIT's assembler stores whole words, and leaves a byte among the zeros before its code.
                let is_stray =
                    padding_bytes >= ENOUGH_PADDING_BYTES && matches!(room, [0xfc..=0xfe, 0, ..]);
                if room[0] == 0 || is_stray {
                    (step.size_bytes, step.flow) = (1, Flow::Blank);
                }
            }
            if let Some(&size_bytes) =
                constants.get(&address).filter(|_| open.is_none() && !is_entry)
            {
                (step.size_bytes, step.flow, follows_code) =
                    (room.len().min(size_bytes.into()), Flow::Blank, true);
            }
            let next = address + step.size_bytes as u64;
            match (&mut open, step.flow) {
                (None, Flow::Blank | Flow::Trap) => {
                    (padding_bytes, filler_end) = (padding_bytes + next - address, next)
                }
                (None, Flow::Nop) if !is_entry => padding_bytes += next - address,
                (block, Flow::Blank | Flow::Invalid) => {
                    // A call may never return.
                    follows_code =
                        block.as_ref().is_some_and(|it| matches!(it.last_flow(), Flow::Call(_)));
                    blocks.extend(block.take().map(|it| Block { is_data: !follows_code, ..it }));
                    padding_bytes = 0;
                }
                (block, flow) => {
                    let it = block.get_or_insert_with(|| Block {
                        addresses: address..next,
                        steps: Vec::new(),
                        is_entry,
                        follows_code: follows_code || padding_bytes >= ENOUGH_PADDING_BYTES,
                        follows_filler: filler_end == address,
                        is_data: false,
                    });
                    it.steps.push((address, step));
                    (it.addresses.end, it.is_entry) = (next, it.is_entry || is_entry);
                    if matches!(flow, Flow::Jump(_) | Flow::Return | Flow::Trap) {
                        blocks.extend(block.take());
                        (follows_code, padding_bytes) = (true, 0);
                    }
                }
            }
            address = next;
        }
        blocks.extend(open);
        blocks
    }
}
