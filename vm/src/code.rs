//! Generated code and all that is known about it, apart from where it stands.
//!
//! An *offset* counts bytes from the start of the hot part, on through the cold part.

use std::mem;
use std::ops::Range;

use jitproof_agent::ListingKind;

use crate::bytecode::{Bytecode, FunctionId, Pc};
use crate::ledger::{self, HandOver, Inline};
use crate::syntax::Position;
use crate::value::Value;

/// Counts from 1, and is never used again in a process.
pub(crate) type CodeId = u32;

#[derive(Clone, Debug)]
pub(crate) struct Code {
    pub id: CodeId,
    pub name: String,
    /// What other code reaches it by.
    pub link: Link,
    pub announced: bool,
    pub optimised: bool,
    pub machine: MachineCode,
    pub source: SourceMap,
    /// Empty unless some profiler is listening.
    pub listings: Vec<Listing>,
}

impl Code {
    pub(crate) fn for_ledger(&self) -> ledger::Code {
        let machine = &self.machine;
        let lines = self.source.places.iter().map(|place| ledger::Line {
            offset: place.offset,
            line: place.position.line,
            inline: place.inline,
        });
        let mut lines: Vec<_> = lines.collect();
        lines.dedup_by_key(|line| (line.line, line.inline));

        let rules = &machine.frame_rules;
        let ends = rules.iter().skip(1).map(|rule| rule.offset).chain([machine.bytes.len() as u32]);
        let frameless = rules.iter().zip(ends).filter(|(rule, _)| rule.frame != FrameShape::Linked);
        ledger::Code {
            id: self.id,
            name: self.name.clone(),
            announced: self.announced,
            hand_overs: machine.hand_overs.clone(),
            lines,
            inlines: self.source.inlines.clone(),
            frameless: frameless.map(|(rule, end)| rule.offset..end).collect(),
        }
    }
}

/// Where in the source a piece of code came from.
#[derive(Clone, Debug, Default)]
pub(crate) struct SourceMap {
    /// By rising offset; empty for stubs.
    pub places: Vec<Place>,
    pub inlines: Vec<Inline>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub offset: u32,
    pub position: Position,
    /// An index into [`SourceMap::inlines`].
    pub inline: Option<u32>,
}

/// The code in an earlier form, as text.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub kind: ListingKind,
    pub text: String,
    /// Offsets, rising, each with its line of the text, from 1.
    pub lines: Vec<(u32, u32)>,
}

/// What a compiler produces. It runs at any address once its relocations are applied.
#[derive(Clone, Debug, Default)]
pub(crate) struct MachineCode {
    pub bytes: Vec<u8>,
    /// How many of the last bytes are slow paths, which the cache places apart.
    pub cold_bytes: u32,
    pub relocations: Vec<Relocation>,
    /// By rising offset; empty for stubs.
    pub origins: Vec<Origin>,
    /// By rising offset, from 0.
    pub frame_rules: Vec<FrameRule>,
    /// By rising offset, covering all of the code. Only code for Windows has them.
    pub function_entries: Vec<FunctionEntry>,
    /// A parent precedes its children.
    pub inlined_calls: Vec<InlinedCall>,
    pub hand_overs: Vec<HandOver>,
    pub exits: Vec<Exit>,
    pub loop_entry: Option<LoopEntry>,
    /// What Cranelift made, from which the agent takes unwind rules of its own.
    pub from_cranelift: Option<std::sync::Arc<cranelift_codegen::CompiledCode>>,
}

impl MachineCode {
    /// The offsets of the hot part, and of the cold part if there is one.
    pub(crate) fn parts(&self) -> impl Iterator<Item = Range<u32>> + use<> {
        let end = self.bytes.len() as u32;
        let cold_start = end - self.cold_bytes;
        [0..cold_start, cold_start..end].into_iter().filter(|part| !part.is_empty())
    }

    /// The function entries of a part, each with the distance from the part's start to its unwind
    /// info. That stands right behind the part, so it moves and is freed with it.
    pub(crate) fn entries_of(
        &self,
        part: Range<u32>,
    ) -> impl Iterator<Item = (&FunctionEntry, u32)> {
        let first = (part.end - part.start).next_multiple_of(4);
        let entries = self.function_entries.iter();
        entries
            .filter(move |entry| part.contains(&entry.offsets.start))
            .scan(first, |next, entry| {
                Some((entry, mem::replace(next, *next + entry.unwind_info.len() as u32)))
            })
    }

    /// The size of a part with its unwind info.
    pub(crate) fn footprint_bytes(&self, part: Range<u32>) -> u32 {
        let last = self.entries_of(part.clone()).last();
        last.map_or(part.end - part.start, |(entry, start)| start + entry.unwind_info.len() as u32)
    }

    /// Whether a call leaves the return address in a register, and not on the stack.
    pub(crate) fn has_link_register(&self) -> bool {
        let called = self.frame_rules.first().map(|rule| rule.frame);
        called == Some(FrameShape::Frameless { size_bytes: 0 })
    }

    pub(crate) fn frame_rule_at(&self, offset: u32) -> FrameRule {
        self.frame_rules[self.frame_rules.partition_point(|rule| rule.offset <= offset) - 1]
    }
}

/// A name for whatever code has a role at the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Link {
    Stub(Stub),
    Function(FunctionId),
    /// Optimised code that runs the rest of a function, from the head of this loop.
    Loop(Pc),
    /// One stub in the chain of inline caches of the field access at `pc`.
    FieldCache {
        pc: Pc,
        position: u8,
    },
}

impl Link {
    /// The op at which the code starts. Stubs have none.
    pub(crate) fn first_pc(self, bytecode: &Bytecode) -> Option<Pc> {
        match self {
            Self::Stub(_) => None,
            Self::Function(id) => Some(bytecode.function(id).pcs.start),
            Self::Loop(pc) | Self::FieldCache { pc, .. } => Some(pc),
        }
    }

    /// Where a call goes while no code has the role.
    pub(crate) fn fallback(self) -> Stub {
        match self {
            Self::Stub(stub) => stub,
            Self::Function(_) | Self::Loop(_) => Stub::Dispatch,
            Self::FieldCache { position: 0, .. } => Stub::CacheEmpty,
            Self::FieldCache { .. } => Stub::CacheEnd,
        }
    }
}

/// Code that is generated once, and never moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Stub {
    /// The trampoline from the runtime into generated code.
    Entry,
    /// Jumps to a function by its number, compiling it first if that is due.
    Dispatch,
    /// Reports a miss at a field access that has no inline cache.
    CacheEmpty,
    /// Reports a miss after the last inline cache of a chain.
    CacheEnd,
    /// The wrapper around a call into the runtime.
    Wrapper(Service),
}

impl Stub {
    pub(crate) const ALL: &[Self] = &[
        Self::Entry,
        Self::Dispatch,
        Self::CacheEmpty,
        Self::CacheEnd,
        Self::Wrapper(Service::Interpret),
        Self::Wrapper(Service::Step),
        Self::Wrapper(Service::FieldMiss),
        Self::Wrapper(Service::Resume),
        Self::Wrapper(Service::TierUp),
        Self::Wrapper(Service::Poll),
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Entry => "entry",
            Self::Dispatch => "dispatch",
            Self::CacheEmpty => "cache_empty",
            Self::CacheEnd => "cache_end",
            Self::Wrapper(Service::Interpret) => "interpret",
            Self::Wrapper(Service::Step) => "step",
            Self::Wrapper(Service::FieldMiss) => "field_miss",
            Self::Wrapper(Service::Resume) => "resume",
            Self::Wrapper(Service::TierUp) => "tier_up",
            Self::Wrapper(Service::Poll) => "poll",
        }
    }
}

/// What generated code can ask of the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Service {
    /// Interpret the function of this number.
    Interpret,
    /// Do the op at this pc, apart from its transfer of control.
    Step,
    /// Do the field access at this pc, and cache its shape.
    FieldMiss,
    /// Finish the callee that returned this [`ExitId`].
    Resume,
    /// Optimise the function of this number.
    TierUp,
    /// Pass a safepoint, keeping every register. [`Context::stopped`](crate::threads::Context) is
    /// the result.
    Poll,
}

/// A place where generated code gives up, and leaves the rest of its call to the interpreter.
///
/// The code *returns* to do so, and its caller resumes the call. So however often a call changes
/// tier, the machine's stack does not grow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exit {
    /// The op to go on at, which has not been begun.
    pub pc: Pc,
    /// The call that the op was inlined by, as an index into [`MachineCode::inlined_calls`].
    pub inline: Option<u32>,
    pub cause: ExitCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExitCause {
    /// The op is sure to fail.
    Error,
    /// Optimised code assumed what is not so, and is to be discarded.
    WrongGuess,
    /// Optimised code cannot start, as one of its calls might overflow the stack.
    NearLimit,
    /// Baseline code has spent long enough in loops to go on in optimised code.
    HotLoop,
}

/// What generated code returns at an [`Exit`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct ExitId {
    pub code: CodeId,
    /// Into [`MachineCode::exits`]. It has 24 bits, enough for an exit at each byte of a source.
    pub index: u32,
}

impl ExitId {
    pub(crate) fn to_word(self) -> u64 {
        u64::from(self.code) << 32 | u64::from(self.index) << 8 | Value::STOPPED.0
    }

    /// `None` for a toy value, and for [`Value::STOPPED`].
    pub(crate) fn from_word(word: u64) -> Option<Self> {
        let id = Self { code: (word >> 32) as u32, index: word as u32 >> 8 };
        (id.code != 0 && id.to_word() == word).then_some(id)
    }
}

/// An instruction's field that holds the distance to other code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Relocation {
    pub offset: u32,
    pub target: Target,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Link(Link),
    /// In the other part of the same code.
    Own {
        offset: u32,
    },
}

/// From `offset` on, the code was generated for the op at `pc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub offset: u32,
    pub pc: Pc,
    /// The call that the op was inlined by, as an index into [`MachineCode::inlined_calls`].
    pub inline: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct InlinedCall {
    pub pc: Pc,
    pub callee: FunctionId,
    /// The call that this call was itself inlined by.
    pub parent: Option<u32>,
}

/// How to find the caller's frame, from `offset` on. The return address is the word below the
/// canonical frame address (CFA), which is the stack pointer before the call. While the frame is
/// empty, it is in the link register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FrameRule {
    pub offset: u32,
    pub frame: FrameShape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameShape {
    /// The CFA is this far above the stack pointer, and the frame pointer is the caller's.
    Frameless { size_bytes: u32 },
    /// The frame pointer points to the caller's, with the return address above it.
    Linked,
}

/// A row of a Windows function table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FunctionEntry {
    /// Within one part.
    pub offsets: Range<u32>,
    /// An `UNWIND_INFO`, of a multiple of 4 bytes. It holds no address.
    pub unwind_info: Vec<u8>,
}

/// A second way into a function, for a call that is already under way in the interpreter.
#[derive(Clone, Debug)]
pub(crate) struct LoopEntry {
    /// Sets up a frame and jumps to [`Context::loop_target`](crate::threads::Context).
    pub offset: u32,
    /// The offset of each loop's head, by rising pc.
    pub heads: Vec<(Pc, u32)>,
}
