//! Where code came from: lines, inlined calls and listings.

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

    /// The function that the line is in, as an index into [`Code::inlines`](crate::Code::inlines).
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
