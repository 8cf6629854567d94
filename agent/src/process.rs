//! The seam between the public calls and the back ends, of which none can be opened yet.

use crate::{Builder, Code, CodeId, CodeRange, Error, Stats};

pub(crate) enum Event<'a> {
    Load(&'a Code<'a>),
    Move(CodeId, &'a [CodeRange<'a>]),
    Update(CodeId, &'a [CodeRange<'a>]),
    Free(CodeId),
}

#[derive(Debug)]
pub(crate) enum Handle {}

impl Handle {
    pub(crate) fn open(builder: &Builder) -> Result<Self, Error> {
        Err(Error::Unsupported {
            backend: builder.backends.first().copied().unwrap_or(crate::Backend::Journal),
        })
    }
    pub(crate) fn announce(&self, _: Event<'_>) -> Result<CodeId, Error> {
        match *self {}
    }
    pub(crate) fn queue(&self, _: Event<'_>) -> Result<CodeId, Error> {
        match *self {}
    }
    pub(crate) fn flush(&self) {
        match *self {}
    }
    pub(crate) fn stats(&self) -> Stats {
        match *self {}
    }
    pub(crate) fn unwind_gap_bytes(&self, _: usize) -> u32 {
        match *self {}
    }
}
