//! What jitdumps and journals share: a header, then records that state their own size.

use super::cursor::{ByteOrder, Cursor, Malformed};
use super::window::Window;
use super::{Damage, ReadError};

/// No writer comes near it, and a larger size would hold a damaged file in memory.
const MAX_RECORD_BYTES: usize = 1 << 30;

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
pub(crate) struct Layout {
    pub(super) order: ByteOrder,
    pub(super) size_offset: u64,
    /// The size of the fields that every record starts with.
    pub(super) prefix_bytes: u32,
    /// Whether a record that only zeros follow seems not to have been written to its end.
    pub(super) is_blank: fn(&Frame<'_>) -> bool,
}

impl Layout {
    /// The size that the record at the start of `rest` states, if it is a possible one.
    pub(crate) fn size_of_first(self, rest: &[u8]) -> Option<usize> {
        let possible = self.prefix_bytes as usize..=MAX_RECORD_BYTES;
        self.stated_size(rest).filter(|size| possible.contains(size))
    }

    /// The whole records at the start of `bytes`, which are at `offset` in their file.
    pub(crate) fn frames(
        self,
        mut bytes: &[u8],
        mut offset: usize,
    ) -> impl Iterator<Item = Frame<'_>> {
        std::iter::from_fn(move || {
            let record = bytes.split_off(..self.size_of_first(bytes)?)?;
            offset += record.len();
            Some(Frame { offset: offset - record.len(), bytes: Cursor::new(record, self.order) })
        })
    }

    fn stated_size(self, rest: &[u8]) -> Option<usize> {
        let mut prefix = Cursor::new(rest, self.order);
        let size = prefix.bytes(self.size_offset, "prefix").and_then(|_| prefix.u32("size"));
        size.ok().map(|size| size as usize)
    }
}

/// One whole record, not yet parsed.
#[derive(Clone, Debug)]
pub(crate) struct Frame<'a> {
    pub(crate) offset: usize,
    pub(super) bytes: Cursor<'a>,
}

/// A record that has to outlast the reading of the next.
#[derive(Default)]
pub(crate) struct HeldFrame {
    bytes: Vec<u8>,
    place: Option<(usize, ByteOrder)>,
}

impl HeldFrame {
    pub(crate) fn hold(&mut self, frame: &Frame<'_>) {
        frame.bytes.rest().clone_into(&mut self.bytes);
        self.place = Some((frame.offset, frame.bytes.order()));
    }

    pub(crate) fn take(&mut self) -> Option<Frame<'_>> {
        let (offset, order) = self.place.take()?;
        Some(Frame { offset, bytes: Cursor::new(&self.bytes, order) })
    }
}

impl Frame<'_> {
    pub(crate) fn size_bytes(&self) -> usize {
        self.bytes.rest().len()
    }
}

/// What follows the last whole record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Nothing,
    /// Zeros from this offset on, as a writer leaves who reserves space ahead.
    Zeros(usize),
    PartOfRecord,
    ImpossibleSize,
}

/// The records of a file.
pub(crate) struct Frames<'a> {
    window: Window<'a>,
    layout: Layout,
}

impl<'a> Frames<'a> {
    pub(super) fn new(
        mut window: Window<'a>,
        header_bytes: u32,
        layout: Layout,
    ) -> Result<Self, HeaderError> {
        match window.pass_with(header_bytes as usize, |_| {}) == header_bytes as usize {
            true => Ok(Self { window, layout }),
            false => Err(HeaderError::CutShort),
        }
    }

    /// Gives each whole record to `visit`. Returns what follows the last, and why that is damage.
    pub(crate) fn walk(mut self, mut visit: impl FnMut(&Frame<'_>)) -> (Ending, Option<Damage>) {
        let Layout { order, prefix_bytes, is_blank, .. } = self.layout;
        let prefix_bytes = prefix_bytes as usize;
        while let Some(size) = self.layout.size_of_first(self.window.peek(prefix_bytes)) {
            let offset = self.window.offset();
            let bytes = self.window.peek(size + prefix_bytes);
            let Some((record, after)) = bytes.split_at_checked(size) else { break };
            let frame = Frame { offset, bytes: Cursor::new(record, order) };
            let is_zero = |&byte: &u8| byte == 0;
            if !after.is_empty() && after.iter().take(prefix_bytes).all(is_zero) && is_blank(&frame)
            {
                let why = format!("the file turns to zeros in a record of {size} bytes");
                return (Ending::PartOfRecord, Some(Damage::new(offset, why)));
            }
            visit(&frame);
            self.window.pass(size);
        }
        self.ending()
    }

    fn ending(mut self) -> (Ending, Option<Damage>) {
        let (offset, prefix_bytes) = (self.window.offset(), self.layout.prefix_bytes as usize);
        let size = self.layout.stated_size(self.window.peek(prefix_bytes));
        let (left, is_zeros) = self.window.pass_rest();
        let rest = format!("the last {left} bytes of the file cannot be read");
        let (ending, why) = match size {
            _ if let Some(error) = self.window.error => (Ending::PartOfRecord, error.to_string()),
            None if left == 0 => return (Ending::Nothing, None),
            None => (Ending::PartOfRecord, format!("the file ends {left} bytes into a record")),
            Some(0) if is_zeros => return (Ending::Zeros(offset), None),
            Some(size) if size < prefix_bytes => (
                Ending::ImpossibleSize,
                format!(
                    "a record gives its size as {size}, but none is under {prefix_bytes} bytes; {rest}"
                ),
            ),
            Some(size) if size <= left => (
                Ending::ImpossibleSize,
                format!(
                    "a record gives its size as {size}, which is over the limit of 1 GiB; {rest}"
                ),
            ),
            Some(size) => (
                Ending::PartOfRecord,
                format!("the file ends {left} bytes into a record of {size} bytes"),
            ),
        };
        (ending, Some(Damage::new(offset, why)))
    }
}
