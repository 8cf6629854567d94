//! Writes into memory of a fixed size, such as a ring's. What does not fit is only counted, so that
//! the caller can make exactly enough room and write again.

use crate::memory::Fallible;

pub(crate) struct Cursor<'a> {
    room: &'a mut [u8],
    size_bytes: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn new(room: &'a mut [u8]) -> Self {
        Self { room, size_bytes: 0 }
    }

    pub(crate) fn collect(mut write: impl FnMut(&mut Cursor<'_>)) -> Fallible<Vec<u8>> {
        let mut counter = Cursor::new(&mut []);
        write(&mut counter);
        let mut bytes = crate::memory::zeros(counter.size_bytes)?;
        write(&mut Cursor::new(&mut bytes));
        Ok(bytes)
    }

    /// For callers that have made sure of the memory.
    #[cfg(any(feature = "gdb", feature = "image"))]
    #[inline]
    pub(crate) fn append(bytes: &mut Vec<u8>, write: impl Fn(&mut Cursor<'_>)) {
        const USUAL_BYTES: usize = 64;
        let (start, mut room_bytes) = (bytes.len(), USUAL_BYTES);
        loop {
            bytes.resize(start + room_bytes, 0);
            let mut out = Cursor::new(&mut bytes[start..]);
            write(&mut out);
            let size_bytes = out.size_bytes;
            if size_bytes <= room_bytes {
                return bytes.truncate(start + size_bytes);
            }
            room_bytes = size_bytes;
        }
    }

    #[inline]
    pub(crate) fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    /// `None` unless all of it has fitted.
    #[inline]
    pub(crate) fn written(self) -> Option<&'a [u8]> {
        self.room.get(..self.size_bytes)
    }

    #[inline]
    fn advance(&mut self, size_bytes: usize) -> Option<&mut [u8]> {
        let start = self.size_bytes;
        self.size_bytes += size_bytes;
        self.room.get_mut(start..)?.get_mut(..size_bytes)
    }

    #[inline]
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        if let Some(room) = self.advance(bytes.len()) {
            room.copy_from_slice(bytes);
        }
    }

    pub(crate) fn fill(&mut self, byte: u8, count: usize) {
        self.advance(count).unwrap_or_default().fill(byte);
    }

    #[inline]
    pub(crate) fn u32s<const N: usize>(&mut self, values: [u32; N]) {
        self.bytes(values.map(u32::to_le_bytes).as_flattened());
    }

    #[inline]
    pub(crate) fn u64s<const N: usize>(&mut self, values: [u64; N]) {
        self.bytes(values.map(u64::to_le_bytes).as_flattened());
    }

    /// Fills in the field at `position` with the size of all that has been written since `start`.
    #[inline]
    pub(crate) fn set_size(&mut self, position: usize, start: usize) {
        if let Some(field) = self.room.get_mut(position..position + 4) {
            field.copy_from_slice(&((self.size_bytes - start) as u32).to_le_bytes());
        }
    }
}

#[inline]
pub(crate) fn u32_at(bytes: &[u8], position: usize) -> Option<u32> {
    bytes.get(position..)?.first_chunk().copied().map(u32::from_le_bytes)
}

pub(crate) fn u64_at(bytes: &[u8], position: usize) -> Option<u64> {
    bytes.get(position..)?.first_chunk().copied().map(u64::from_le_bytes)
}

/// Writes over a record that has been read back.
pub(crate) fn cursor_at(bytes: &mut [u8], position: usize) -> Cursor<'_> {
    Cursor::new(bytes.get_mut(position..).unwrap_or_default())
}
