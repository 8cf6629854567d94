//! Inlining as nested address ranges, which is how VTune and DWARF want it.

use std::ops::Range;

use crate::piece::{MAX_INLINE_DEPTH, Piece};

/// An unbroken stretch of a piece that belongs to one function, with the calls inlined in it.
pub(crate) struct Frame {
    /// The inlined call, and the index of its caller's frame. `None` in the first frame only,
    /// which is the whole piece.
    pub(crate) call: Option<(u32, usize)>,
    /// Into the piece.
    pub(crate) offsets: Range<u32>,
    /// Where each of the function's lines ends, from the frame's start. Over an inlined call, it
    /// is the line of the call.
    pub(crate) line_ends: Vec<(u32, u32)>,
}

impl Frame {
    fn extend(&mut self, end: u32, line: u32) {
        self.offsets.end = end;
        if self.line_ends.last().is_some_and(|last| last.1 == line) {
            self.line_ends.pop();
        }
        self.line_ends.push((end - self.offsets.start, line));
    }
}

/// A caller comes before its callees.
pub(crate) fn frames(piece: &Piece<'_>) -> Vec<Frame> {
    let frame = |call, start| Frame { call, offsets: start..start, line_ends: Vec::new() };
    let mut frames = vec![frame(None, 0)];
    let too_deep = first_too_deep(piece);
    // The frames around the latest line, outermost first, and the calls around the next.
    let (mut open, mut calls) = (vec![0], Vec::new());
    let ends = piece.lines().skip(1).map(|(start, _)| start).chain([piece.size_bytes()]);
    for ((start, entry), end) in piece.lines().zip(ends) {
        if frames[0].offsets.end < start {
            frames[0].extend(start, 0);
        }
        let step_out = |index| {
            let call = piece.code.inlines[index as usize];
            (call.parent, call.call_line)
        };
        let skipped = entry.inline.and_then(|index| too_deep[index as usize]);
        let (mut inline, mut line) = skipped.map_or((entry.inline, entry.line), step_out);
        while let Some(index) = inline {
            calls.push((index, line));
            (inline, line) = step_out(index);
        }
        frames[0].extend(end, line);
        let innermost = calls.len();
        for (depth, (index, line)) in (1..).zip(calls.drain(..).rev()) {
            let call = Some((index, open[depth - 1]));
            if open.get(depth).is_none_or(|&it| frames[it].call != call) {
                open.truncate(depth);
                open.push(frames.len());
                frames.push(frame(call, start));
            }
            frames[open[depth]].extend(end, line);
        }
        open.truncate(innermost + 1);
    }
    frames[0].offsets.end = piece.size_bytes();
    frames
}

/// For each inlined call, the outermost call on the way to it that is too deep.
fn first_too_deep(piece: &Piece<'_>) -> Vec<Option<u32>> {
    let (mut depths, mut too_deep) = (Vec::new(), Vec::new());
    for (index, call) in (0..).zip(piece.code.inlines) {
        let parent = call.parent.map(|parent| parent as usize);
        let depth = parent.map_or(0, |parent| depths[parent]) + 1;
        let inherited: Option<u32> = parent.and_then(|parent| too_deep[parent]);
        depths.push(depth);
        too_deep.push(inherited.or((depth > MAX_INLINE_DEPTH).then_some(index)));
    }
    too_deep
}
