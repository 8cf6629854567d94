//! How a VM describes its code.

use std::ops::Range;

/// Names loaded code in later calls. It survives moves, and is never used again after a free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeId(pub(crate) u64);

impl CodeId {
    /// The id as a number, to keep where Rust's types cannot go.
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// The id that [`to_bits`](Self::to_bits) gave this number for. Any other number names no code.
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

/// One contiguous piece of machine code.
#[derive(Clone, Copy, Debug)]
pub struct CodeRange<'a> {
    pub(crate) address: u64,
    pub(crate) bytes: &'a [u8],
}

impl<'a> CodeRange<'a> {
    /// The code that runs at `address`. The agent reads only `bytes`, which can be a copy or a
    /// writable view of it.
    pub const fn new(address: u64, bytes: &'a [u8]) -> Self {
        Self { address, bytes }
    }

    #[inline]
    pub(crate) fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }
}

/// What a piece of code is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A function of the program.
    #[default]
    Function,
    /// A trampoline, a wrapper around a runtime call, or other glue.
    Stub,
    /// An inline cache's stub.
    InlineCache,
    /// A slow path that is announced apart from its function.
    OutOfLine,
    /// A generated interpreter, or one of its handlers.
    Interpreter,
}

/// A description of generated code, for [`Agent::load`](crate::Agent::load).
///
/// An *offset* in its tables counts bytes through the ranges in their order: with ranges of 64 and
/// 16 bytes, offset 70 is byte 6 of the second.
///
/// ```
/// use jitproof_agent::{Code, CodeRange, Inline, Line};
///
/// let (hot, cold) = ([0x90; 64], [0x90; 16]);
/// let ranges = [CodeRange::new(0x1000, &hot), CodeRange::new(0x8000, &cold)];
/// // Line 11 calls `square`, whose body on line 3 was inlined at offsets 8 to 40.
/// let inlines = [Inline::new("square", 11)];
/// let lines = [Line::new(0, 10), Line::new(8, 3).inline(0), Line::new(40, 12)];
/// let code = Code::new("norm", &ranges)
///     .tier("opt")
///     .source_file("vector.js")
///     .lines(&lines)
///     .inlines(&inlines);
/// # let dir = tempfile::tempdir()?;
/// # let agent = jitproof_agent::Agent::builder()
/// #     .backend(jitproof_agent::Backend::Journal).dir(dir.path()).build()?;
/// agent.load(&code)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Code<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) ranges: &'a [CodeRange<'a>],
    pub(crate) kind: Kind,
    pub(crate) tier: &'a str,
    pub(crate) source_file: &'a [u8],
    pub(crate) lines: &'a [Line],
    pub(crate) inlines: &'a [Inline<'a>],
    /// By [`ListingKind`].
    pub(crate) listings: [Option<Listing<'a>>; ListingKind::COUNT],
    pub(crate) unwind: &'a [UnwindRule],
    /// The listing that stands in for the source, and the file that holds its text.
    pub(crate) shown_listing: Option<(ListingKind, &'a [u8])>,
}

impl<'a> Code<'a> {
    /// A function with one or more ranges, none empty and no two overlapping. The name can be any
    /// bytes; a back end escapes what its format cannot hold.
    pub fn new(name: &'a (impl AsRef<[u8]> + ?Sized), ranges: &'a [CodeRange<'a>]) -> Self {
        Self {
            name: name.as_ref(),
            ranges,
            kind: Kind::Function,
            tier: "",
            source_file: &[],
            lines: &[],
            inlines: &[],
            listings: [None; ListingKind::COUNT],
            unwind: &[],
            shown_listing: None,
        }
    }

    /// What the code is for.
    pub fn kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// The VM's own word for the compiler that made the code, such as `baseline`.
    pub fn tier(self, tier: &'a str) -> Self {
        Self { tier, ..self }
    }

    /// The file that the code's own lines are in.
    pub fn source_file(self, path: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { source_file: path.as_ref(), ..self }
    }

    /// Source lines, sorted by offset. Give no end entry.
    pub fn lines(self, lines: &'a [Line]) -> Self {
        Self { lines, ..self }
    }

    /// The inlined calls that [`Line::inline`] refers to.
    pub fn inlines(self, inlines: &'a [Inline<'a>]) -> Self {
        Self { inlines, ..self }
    }

    /// Adds a listing. A code can have one of each kind, and a later one replaces an earlier.
    pub fn listing(mut self, listing: Listing<'a>) -> Self {
        self.listings[listing.kind as usize] = Some(listing);
        self
    }

    /// Unwind rules, sorted by offset. perf can use them only if there is free space after each
    /// range: see [`Agent::unwind_gap_bytes`](crate::Agent::unwind_gap_bytes).
    pub fn unwind(self, unwind: &'a [UnwindRule]) -> Self {
        Self { unwind, ..self }
    }

    #[inline]
    pub(crate) fn size_bytes(&self) -> usize {
        self.ranges.iter().map(|range| range.bytes.len()).sum()
    }

    /// The lines for a back end that has one table.
    #[inline]
    pub(crate) fn shown_lines(&self) -> &'a [Line] {
        let listing = self.shown_listing.and_then(|(kind, _)| self.listings[kind as usize]);
        listing.map_or(self.lines, |listing| listing.lines)
    }

    /// The file of the code's own [`shown_lines`](Self::shown_lines).
    pub(crate) fn shown_file(&self) -> &'a [u8] {
        self.shown_listing.map_or(self.source_file, |(_, path)| path)
    }
}

/// The line that code came from, from one offset up to the next entry's or the end of the code.
///
/// Of several entries at one offset, the last holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Line {
    pub(crate) offset: u32,
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) inline: Option<u32>,
}

impl Line {
    /// Lines count from 1, and 0 marks code that has none. Inside an inlined call, give the line
    /// in the innermost function.
    pub const fn new(offset: u32, line: u32) -> Self {
        Self { offset, line, column: 0, inline: None }
    }

    /// The column, from 1.
    pub const fn column(self, column: u32) -> Self {
        Self { column, ..self }
    }

    /// The function that the line is in, as an index into [`Code::inlines`].
    /// Without it, the line is in the code's own function.
    pub const fn inline(self, index: u32) -> Self {
        Self { inline: Some(index), ..self }
    }
}

/// One inlined call. A code's inlined calls form a tree, in which a parent precedes its children.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Inline<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) call_line: u32,
    pub(crate) parent: Option<u32>,
    pub(crate) source_file: &'a [u8],
}

impl<'a> Inline<'a> {
    /// The function `name`, called from `call_line` of its caller.
    pub fn new(name: &'a (impl AsRef<[u8]> + ?Sized), call_line: u32) -> Self {
        Self { name: name.as_ref(), call_line, parent: None, source_file: &[] }
    }

    /// The caller, as the index of an earlier entry. Without it, the code's own function is.
    pub fn parent(self, index: u32) -> Self {
        Self { parent: Some(index), ..self }
    }

    /// The file that the inlined function is in. Without it, that is its caller's file.
    pub fn source_file(self, path: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { source_file: path.as_ref(), ..self }
    }
}

/// The form that a [`Listing`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ListingKind {
    /// The VM's bytecode.
    Bytecode,
    /// The compiler's intermediate representation.
    Ir,
}

impl ListingKind {
    pub(crate) const COUNT: usize = 2;
}

/// The code in an earlier form, as text to annotate.
///
/// The journal carries every listing. Other back ends can show one in place of the source: see
/// [`Builder::line_target`](crate::Builder::line_target).
#[derive(Clone, Copy, Debug)]
pub struct Listing<'a> {
    pub(crate) kind: ListingKind,
    pub(crate) text: &'a str,
    pub(crate) lines: &'a [Line],
}

impl<'a> Listing<'a> {
    /// `lines` maps offsets to lines of `text`, and makes no use of [`Line::inline`].
    pub const fn new(kind: ListingKind, text: &'a str, lines: &'a [Line]) -> Self {
        Self { kind, text, lines }
    }
}

/// Where the canonical frame address is: the value of the stack pointer just before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cfa {
    /// This many bytes above the stack pointer.
    Sp(u32),
    /// This many bytes above the frame pointer (`rbp`, `x29`).
    Fp(u32),
}

/// The shape of the frame, from one offset up to the next rule's or the end of the code.
///
/// Each rule is complete, and takes nothing from the one before. Before the first rule, the frame
/// is as the call left it. Of several rules at one offset, the last holds.
///
/// ```
/// use jitproof_agent::{Cfa, UnwindRule};
///
/// // 0: push rbp   1: mov rbp, rsp   4: ...   30: pop rbp   31: ret
/// let rules = [
///     UnwindRule::new(0, Cfa::Sp(8)),
///     UnwindRule::new(1, Cfa::Sp(16)).saved_fp(-16),
///     UnwindRule::new(4, Cfa::Fp(16)).saved_fp(-16),
///     UnwindRule::new(31, Cfa::Sp(8)),
/// ];
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct UnwindRule {
    pub(crate) offset: u32,
    pub(crate) cfa: Cfa,
    pub(crate) saved_fp: Option<i32>,
    pub(crate) return_address: Option<i32>,
}

impl UnwindRule {
    /// A frame in which the frame pointer is unchanged, and the return address is where a call
    /// leaves it: 8 bytes below the CFA on x86-64, in the link register on AArch64.
    pub const fn new(offset: u32, cfa: Cfa) -> Self {
        Self { offset, cfa, saved_fp: None, return_address: None }
    }

    /// The caller's frame pointer is stored at the CFA plus `cfa_offset`.
    pub const fn saved_fp(self, cfa_offset: i32) -> Self {
        Self { saved_fp: Some(cfa_offset), ..self }
    }

    /// The return address is stored at the CFA plus `cfa_offset`.
    pub const fn return_address(self, cfa_offset: i32) -> Self {
        Self { return_address: Some(cfa_offset), ..self }
    }
}
