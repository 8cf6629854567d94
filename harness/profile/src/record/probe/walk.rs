//! Finds a frame's true return address, by following its code to the return.
//!
//! The thread does not run. Its registers and its stack are real, and both ways of each branch are
//! tried. So this also gets out of a loop that would run for minutes, which stepping would not.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::snapshot::Snapshot;
use crate::formats::machine::effect::{Effect, Effects, Pointer};
use crate::formats::machine::step::{Flow, step};
use crate::formats::unwind::InstructionSet;

const MAX_STEPS: usize = 2000;
/// After the first return, for others that disagree with it and for a loop.
const FURTHER_STEPS: usize = 200;
const MAX_PROLOGUE_STEPS: u32 = 24;
const MAX_INSTRUCTION_BYTES: usize = 15;
/// AArch64 signs a return address in the bits above these.
const ADDRESS_MASK: u64 = u64::MAX >> 16;

/// The registers that hold a stack together. One that is not known is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Pointers {
    pub stack: Option<u64>,
    pub frame: Option<u64>,
    pub link: Option<u64>,
}

/// What the code ahead of one frame does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Walk {
    /// The next instruction to run. For a caller, that is its return address.
    pub address: u64,
    /// For a caller, they are as it made its call.
    pub pointers: Pointers,
    /// `None` unless the ways to a return agree.
    pub exit: Option<Exit>,
    /// It can come back to `address` without returning.
    pub is_in_loop: bool,
    /// It is about to set up its frame pointer.
    pub is_in_prologue: bool,
}

/// How a frame returns.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    /// Where the return instruction is.
    pub address: u64,
    /// Where it leads. There is a call just before that.
    pub return_address: u64,
    /// As the caller made its call.
    pub pointers: Pointers,
    /// How many instructions lead there.
    pub steps: u32,
    /// Each way there has a call, which is taken to return.
    pub follows_call: bool,
    /// The bytes of arguments that the return frees.
    pub(super) freed_bytes: u64,
}

/// One way through the code.
#[derive(Clone, Default)]
struct Way {
    address: u64,
    pointers: Pointers,
    /// What it has written to the stack.
    stores: Vec<(u64, Option<u64>)>,
    steps: u32,
    calls: u32,
    /// Its stack pointer has been set from the frame pointer, so earlier pushes do not matter.
    is_restored: bool,
}

impl Way {
    fn pointer(&mut self, pointer: Pointer) -> &mut Option<u64> {
        match pointer {
            Pointer::Stack => &mut self.pointers.stack,
            Pointer::Frame => &mut self.pointers.frame,
            Pointer::Link => &mut self.pointers.link,
        }
    }

    fn apply(&mut self, effect: Effect, memory: &mut Snapshot) {
        let mut sum = |base, offset| self.pointer(base).map(|it| it.wrapping_add_signed(offset));
        match effect {
            Effect::Set(to, from, offset) => {
                *self.pointer(to) = sum(from, offset);
                self.is_restored |= (to, from) == (Pointer::Stack, Pointer::Frame);
            }
            Effect::Load(to, base, offset) => {
                *self.pointer(to) = sum(base, offset).and_then(|address| {
                    let stored = self.stores.iter().find(|it| it.0 == address);
                    stored.map_or_else(|| memory.word(address), |it| it.1)
                });
            }
            Effect::Store(from, base, offset) => {
                let Some(address) = sum(base, offset) else { return };
                let value = from.and_then(|it| *self.pointer(it));
                self.stores.retain(|it| it.0 != address);
                self.stores.push((address, value));
            }
            Effect::Forget(pointer) => *self.pointer(pointer) = None,
        }
    }
}

/// `freed_bytes` is what the callee will have taken off the stack.
pub(super) fn walk(
    instruction_set: InstructionSet,
    memory: &mut Snapshot,
    (address, pointers): (u64, Pointers),
    freed_bytes: u64,
) -> Walk {
    let mut walk = Walk { address, pointers, ..Walk::default() };
    let stack = pointers.stack.map(|it| it.wrapping_add(freed_bytes));
    // Those with the fewest calls come first, since a call may never return.
    let mut ways = VecDeque::from([Way {
        address,
        pointers: Pointers { stack, ..pointers },
        ..Way::default()
    }]);
    let (mut after_calls, mut exits) = (VecDeque::new(), Vec::new());
    let (mut effects, mut stacks, mut max_steps) =
        (Effects::new(instruction_set), HashMap::default(), MAX_STEPS);
    // The fewest calls after which two ways met with different stack pointers.
    let mut uneven_calls = u32::MAX;
    while let Some(mut way) = ways.pop_front().or_else(|| after_calls.pop_front())
        && stacks.len() < max_steps
    {
        if let Some(&stack) = stacks.get(&way.address) {
            walk.is_in_loop |= way.address == address;
            uneven_calls =
                uneven_calls.min(if stack == way.pointers.stack { u32::MAX } else { way.calls });
            continue;
        }
        stacks.insert(way.address, way.pointers.stack);
        let bytes = memory.bytes(way.address, MAX_INSTRUCTION_BYTES);
        if bytes.is_empty() {
            continue;
        }
        let step = step(instruction_set, &bytes, way.address);
        let mut effects = effects.of(&bytes[..step.size_bytes]);
        if effects.iter().any(|it| matches!(it, Effect::Set(Pointer::Frame, Pointer::Stack, _))) {
            // After a call that never returns, this is the next function.
            if way.calls > 0 {
                continue;
            }
            walk.is_in_prologue |= way.steps < MAX_PROLOGUE_STEPS;
        }
        let last = effects.pop_if(|_| step.flow == Flow::Return);
        effects.into_iter().for_each(|effect| way.apply(effect, memory));
        let here = way.address;
        (way.address, way.steps) = (here.wrapping_add(step.size_bytes as u64), way.steps + 1);
        match step.flow {
            Flow::Next | Flow::Nop => ways.push_back(way),
            Flow::Call(target) if target == Some(way.address) => ways.push_back(way),
            Flow::Call(_) => after_calls.push_back(Way { calls: way.calls + 1, ..way }),
            Flow::Jump(Some(address)) => ways.push_back(Way { address, ..way }),
            Flow::Branch(address) => ways.extend([way.clone(), Way { address, ..way }]),
            Flow::Return
                if let (Some(Effect::Set(.., freed_bytes)), Some(link)) =
                    (last, way.pointers.link)
                    && is_after_call(instruction_set, memory, link & ADDRESS_MASK) =>
            {
                max_steps = max_steps.min(stacks.len() + FURTHER_STEPS);
                let exit = Exit {
                    address: here,
                    return_address: link & ADDRESS_MASK,
                    pointers: Pointers { link: None, ..way.pointers },
                    steps: way.steps,
                    follows_call: way.calls > 0,
                    freed_bytes: freed_bytes.cast_unsigned(),
                };
                exits.push((way, exit));
            }
            _ => {}
        }
    }
    walk.exit = exits.first().and_then(|(first, exit)| {
        let mut peers = exits.iter().filter(|(way, _)| way.calls == first.calls);
        let agree = peers.all(|(_, it)| {
            (it.return_address, it.pointers) == (exit.return_address, exit.pointers)
        });
        (agree && (first.is_restored || first.calls < uneven_calls)).then_some(*exit)
    });
    walk
}

fn is_after_call(instruction_set: InstructionSet, memory: &mut Snapshot, address: u64) -> bool {
    (2..=8).any(|size_bytes| {
        let start = address.wrapping_sub(size_bytes as u64);
        let bytes = memory.bytes(start, size_bytes);
        let step = (bytes.len() == size_bytes).then(|| step(instruction_set, &bytes, start));
        step.is_some_and(|it| it.size_bytes == size_bytes && matches!(it.flow, Flow::Call(_)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use InstructionSet::{AArch64, X86_64};

    const CODE: u64 = 0x1000;
    const STACK: u64 = 0x2000;
    /// Each is after a call, on both machines.
    const TRUE: u64 = 0x3010;
    const STALE: u64 = 0x3020;
    const CALLERS_FRAME: u64 = 0x2800;

    fn walk_from(
        set: InstructionSet,
        code: &[u8],
        offset: u64,
        frame: u64,
        link: u64,
        stack: &[u64],
    ) -> Walk {
        let mut memory = vec![0; 0x4000];
        let call: &[u8] = if set == X86_64 { b"\xff\xd0" } else { b"\x00\x00\x3f\xd6" };
        let calls = [TRUE, STALE].map(|it| (it - call.len() as u64, call));
        for (at, bytes) in
            [(CODE, code), (STACK, bytemuck::cast_slice(stack))].into_iter().chain(calls)
        {
            memory[at as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        let read = |at: u64, page: &mut [u8]| {
            let bytes = memory.get(at as usize..).and_then(|rest| rest.get(..page.len()));
            bytes.inspect(|bytes| page.copy_from_slice(bytes)).map_or(0, <[u8]>::len)
        };
        let pointers = Pointers { stack: Some(STACK), frame: Some(frame), link: Some(link) };
        walk(set, &mut Snapshot::new(&read), (CODE + offset, pointers), 0)
    }

    fn caller(walk: Walk) -> Option<(u64, Option<u64>)> {
        walk.exit.map(|it| (it.return_address, it.pointers.frame))
    }

    #[test]
    fn each_instruction_of_a_function_leads_to_its_caller() {
        // push rbp; mov rbp, rsp; push rax; again: call rcx; dec rdi; jne again; leave; ret 8
        let code = b"\x55\x48\x89\xe5\x50\xff\xd1\x48\xff\xcf\x75\xf9\xc9\xc2\x08\x00";
        let inside = [STALE, CALLERS_FRAME, TRUE];
        for (offset, frame, stack, is_in_loop, is_in_prologue) in [
            (0, CALLERS_FRAME, &inside[2..], false, true),
            (1, CALLERS_FRAME, &inside[1..], false, true),
            (5, STACK + 8, &inside[..], true, false),
            (12, STACK + 8, &inside[..], false, false),
            (13, CALLERS_FRAME, &inside[2..], false, false),
        ] {
            let walk = walk_from(X86_64, code, offset, frame, 0, stack);
            assert_eq!(caller(walk), Some((TRUE, Some(CALLERS_FRAME))), "{offset}");
            assert_eq!(
                (walk.is_in_loop, walk.is_in_prologue),
                (is_in_loop, is_in_prologue),
                "{offset}"
            );
            assert_eq!(walk.exit.unwrap().freed_bytes, 8);
        }
    }

    #[test]
    fn aarch64_returns_through_its_link_register_or_the_saved_one() {
        // paciasp; stp x29, x30, [sp, #-32]!; mov x29, sp; again: blr x1; subs x0, x0, #1; b.ne again;
        // ldp x29, x30, [sp], #32; autiasp; ret
        let code = [
            0xd503_233f_u32,
            0xa9be_7bfd,
            0x9100_03fd,
            0xd63f_0020,
            0xf100_0400,
            0x54ff_ffc1,
            0xa8c2_7bfd,
            0xd503_23bf,
            0xd65f_03c0,
        ];
        let saved = [CALLERS_FRAME, TRUE | 0x12 << 48];
        for (index, frame, link, stack_after) in
            [(0, CALLERS_FRAME, TRUE, 0), (4, STACK, STALE, 32), (8, CALLERS_FRAME, TRUE, 0)]
        {
            let walk =
                walk_from(AArch64, bytemuck::cast_slice(&code), 4 * index, frame, link, &saved);
            assert_eq!(caller(walk), Some((TRUE, Some(CALLERS_FRAME))), "{index}");
            assert_eq!(walk.exit.unwrap().pointers.stack, Some(STACK + stack_after));
            assert_eq!((walk.is_in_loop, walk.is_in_prologue), (index == 4, index == 0));
        }
    }

    #[test]
    fn nothing_is_said_where_the_code_does_not_tell() {
        for (what, code) in [
            ("an endless loop", &b"\xeb\xfe"[..]),
            ("a jump by a register", b"\xff\xe0"),
            ("another stack", b"\x48\x89\xc4\xc3"),
            ("a return that is a jump", b"\x50\xc3"),
            ("an overwritten return address", b"\x48\x89\x04\x24\xc3"),
            ("two returns that disagree", b"\x74\x01\xc3\x58\xc3"),
            ("a loop that pops", b"\x58\x75\xfd\xc3"),
            ("the function after a call that never returns", b"\xff\xd0\x55\x48\x89\xe5\x5d\xc3"),
            ("a return to what follows no call", b"\x58\x58\xc3"),
        ] {
            assert_eq!(
                caller(walk_from(X86_64, code, 0, 0, 0, &[STALE, TRUE, TRUE + 1])),
                None,
                "{what}"
            );
        }
    }
}
