//! What is known about one piece of code, and the answer to a query.

use std::iter;
use std::sync::Arc;

use super::text::CodeText;
use crate::formats::unwind::{Frame, Rule, frame_at};

/// A name that many share, such as a file's.
pub(super) type SharedName = Option<Arc<[u8]>>;

#[derive(Debug, Default)]
pub(super) struct Code {
    pub(super) name: Box<[u8]>,
    pub(super) tier: SharedName,
    pub(super) loaded_ns: u64,
    pub(super) size_bytes: u32,
    /// Where its file announces it: an offset, or a map's line.
    pub(super) position: u64,
    /// Kept only on request.
    pub(super) text: Option<Box<CodeText>>,
    /// The file of code that no line covers.
    pub(super) source_file: SharedName,
    /// Sorted by offset.
    pub(super) lines: Box<[Line]>,
    /// A parent precedes its children.
    pub(super) inlines: Box<[Inline]>,
    /// Sorted by offset.
    pub(super) unwind: Box<[Rule]>,
}

/// Holds from its offset to the next line's.
#[derive(Debug)]
pub(super) struct Line {
    pub(super) offset: u32,
    /// Zero means that there is none.
    pub(super) number: u32,
    pub(super) inline: Option<u32>,
    pub(super) source_file: SharedName,
}

#[derive(Debug)]
pub(super) struct Inline {
    pub(super) name: Box<[u8]>,
    pub(super) call_line: u32,
    pub(super) call_file: SharedName,
    pub(super) parent: Option<u32>,
}

/// A place in generated code. Names and files are bytes, exactly as the JIT announced them:
/// escape them before showing them.
#[derive(Clone, Copy, Debug)]
pub struct Resolved<'a> {
    code: &'a Code,
    offset: u64,
}

/// A call that was inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlineFrame<'a> {
    /// The function that was inlined.
    pub name: &'a [u8],
    /// The line of the call, in its caller.
    pub call_line: u32,
    pub(crate) call_file: Option<&'a [u8]>,
}

impl<'a> Resolved<'a> {
    pub(super) fn new(code: &'a Code, offset: u64) -> Self {
        Self { code, offset }
    }

    /// The name of the code itself, not of a function inlined into it.
    pub fn name(&self) -> &'a [u8] {
        &self.code.name
    }

    /// How many bytes into the code this is, counting through its ranges in their order.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The source line, from 1. It is in the innermost inlined function, if there is one.
    pub fn line(&self) -> Option<u32> {
        self.line_entry().map(|line| line.number).filter(|&number| number != 0)
    }

    /// The file that [`Resolved::line`] is in; without a line, the code's own file if known.
    pub fn source_file(&self) -> Option<&'a [u8]> {
        self.line_entry().map_or(&self.code.source_file, |line| &line.source_file).as_deref()
    }

    /// The inlined calls that lead here, outermost first, without the code's own function. Only a
    /// journal has any.
    pub fn inline_chain(&self) -> Vec<InlineFrame<'a>> {
        let inline = |index: Option<u32>| self.code.inlines.get(index? as usize);
        let innermost = self.line_entry().and_then(|line| inline(line.inline));
        let mut chain: Vec<_> = iter::successors(innermost, |call| inline(call.parent))
            .map(|call| InlineFrame {
                name: &call.name,
                call_line: call.call_line,
                call_file: call.call_file.as_deref(),
            })
            .collect();
        chain.reverse();
        chain
    }

    /// Another place in the same code.
    pub(crate) fn at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    pub(crate) fn tier(&self) -> Option<&'a [u8]> {
        self.code.tier.as_deref()
    }

    pub(crate) fn size_bytes(&self) -> u64 {
        self.code.size_bytes.into()
    }

    pub(crate) fn loaded_ns(&self) -> u64 {
        self.code.loaded_ns
    }

    /// Where its file announces it: an offset, or a map's line.
    pub(crate) fn position(&self) -> u64 {
        self.code.position
    }

    pub(crate) fn text(&self) -> Option<&'a CodeText> {
        self.code.text.as_deref()
    }

    pub(crate) fn frame(&self) -> Option<Frame> {
        frame_at(&self.code.unwind, self.offset)
    }

    fn line_entry(&self) -> Option<&'a Line> {
        let lines = &self.code.lines;
        lines[..lines.partition_point(|line| u64::from(line.offset) <= self.offset)].last()
    }
}
