//! What jitdumps and journals share: a header, then records that state their own size.

use super::cursor::{ByteOrder, Cursor, Malformed};
use super::{Damage, ReadError};

/// Why a file has no records to give.
#[derive(Debug)]
pub(crate) enum HeaderError {
    /// The file ends inside its header, as when its writer has only just started.
    CutShort,
    Refused(ReadError),
}

impl From<Malformed> for HeaderError {
    fn from(_: Malformed) -> Self {
        Self::CutShort
    }
}

impl From<ReadError> for HeaderError {
    fn from(error: ReadError) -> Self {
        Self::Refused(error)
    }
}

/// Whether `file` starts with `magic`, as far as it goes.
pub(super) fn could_start_with(file: &[u8], magic: &[u8]) -> bool {
    file.iter().zip(magic).all(|(found, expected)| found == expected)
}

/// Where a format keeps a record's size.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) order: ByteOrder,
    pub(super) size_offset: u64,
    /// The size of the fields that every record starts with.
    pub(super) prefix_bytes: u32,
}

/// One whole record, not yet parsed.
#[derive(Clone, Debug)]
pub(crate) struct Frame<'a> {
    pub(crate) offset: usize,
    pub(super) bytes: Cursor<'a>,
}

/// The records of a file. An error is the last item.
#[derive(Debug)]
pub(crate) struct Frames<'a> {
    file: &'a [u8],
    offset: usize,
    layout: Layout,
}

impl<'a> Frames<'a> {
    pub(super) fn new(
        file: &'a [u8],
        header_bytes: u32,
        layout: Layout,
    ) -> Result<Self, HeaderError> {
        let offset = header_bytes as usize;
        if offset > file.len() {
            return Err(HeaderError::CutShort);
        }
        Ok(Self { file, offset, layout })
    }

    fn split_off(&self, rest: &'a [u8]) -> Result<&'a [u8], String> {
        let Layout { order, size_offset, prefix_bytes } = self.layout;
        let mut prefix = Cursor::new(rest, order);
        let size = prefix.bytes(size_offset, "prefix").and_then(|_| prefix.u32("size"));
        let left = rest.len();
        match size {
            Err(_) => Err(format!("the file ends {left} bytes into a record")),
            Ok(size) if size < prefix_bytes => Err(format!(
                "a record gives its size as {size}, but none is under {prefix_bytes} bytes; the \
                 last {left} bytes of the file cannot be read"
            )),
            Ok(size) => rest
                .get(..size as usize)
                .ok_or_else(|| format!("the file ends {left} bytes into a record of {size} bytes")),
        }
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = Result<Frame<'a>, Damage>;

    fn next(&mut self) -> Option<Self::Item> {
        let offset = self.offset;
        let rest = Some(&self.file[offset..]).filter(|rest| !rest.is_empty())?;
        let record = self.split_off(rest);
        self.offset += record.as_ref().map_or(rest.len(), |record| record.len());
        Some(match record {
            Ok(record) => Ok(Frame { offset, bytes: Cursor::new(record, self.layout.order) }),
            Err(why) => Err(Damage::new(offset, why)),
        })
    }
}
