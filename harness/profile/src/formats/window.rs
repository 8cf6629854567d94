//! Looks ahead in a stream as far as one record needs, so that memory does not grow with a file.

use std::io::{self, Read};

/// It stays in the processor's cache.
const USUAL_BYTES: usize = 256 << 10;

pub(crate) struct Window<'a> {
    stream: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been read and not passed.
    start: usize,
    end: usize,
    offset: usize,
    has_ended: bool,
    /// Why the stream ended early.
    pub(crate) error: Option<io::Error>,
}

impl<'a> Window<'a> {
    /// `offset` is where in its file the stream starts.
    pub(crate) fn new(stream: impl Read + 'a, offset: usize) -> Self {
        let (stream, buffer) = (Box::new(stream), Vec::new());
        Self { stream, buffer, start: 0, end: 0, offset, has_ended: false, error: None }
    }

    pub(crate) fn offset(&self) -> usize {
        self.offset
    }

    /// The next bytes: at least so many, unless the stream ends first.
    #[inline]
    pub(crate) fn peek(&mut self, wanted_bytes: usize) -> &[u8] {
        if self.end - self.start < wanted_bytes && !self.has_ended {
            self.refill(wanted_bytes);
        }
        &self.buffer[self.start..self.end]
    }

    /// For bytes that [`peek`](Self::peek) has given.
    #[inline]
    pub(crate) fn pass(&mut self, size_bytes: usize) {
        self.start += size_bytes;
        self.offset += size_bytes;
    }

    /// Gives `visit` up to so many bytes, a piece at a time. Returns how many there were.
    pub(crate) fn pass_with(&mut self, size_bytes: usize, mut visit: impl FnMut(&[u8])) -> usize {
        let mut left_bytes = size_bytes;
        while left_bytes > 0 && !self.peek(1).is_empty() {
            let piece_bytes = left_bytes.min(self.end - self.start);
            visit(&self.buffer[self.start..][..piece_bytes]);
            self.pass(piece_bytes);
            left_bytes -= piece_bytes;
        }
        size_bytes - left_bytes
    }

    /// Passes the rest. Gives its size, and whether it is all zeros.
    pub(crate) fn pass_rest(&mut self) -> (usize, bool) {
        let mut bits = 0;
        let add = |piece: &[u8]| bits = piece.iter().fold(bits, |bits, byte| bits | byte);
        (self.pass_with(usize::MAX, add), bits == 0)
    }

    /// The buffer grows only as bytes come, so a false size reserves nothing.
    fn refill(&mut self, wanted_bytes: usize) {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while self.end < wanted_bytes && !self.has_ended {
            if self.end == self.buffer.len() {
                self.buffer.resize((2 * self.end).max(USUAL_BYTES), 0);
            }
            match self.stream.read(&mut self.buffer[self.end..]) {
                Ok(0) => self.has_ended = true,
                Ok(read_bytes) => self.end += read_bytes,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => (self.has_ended, self.error) = (true, Some(error)),
            }
        }
    }
}
