//! A file's bytes, read a part at a time. Nothing is mapped, so a file that shrinks only ends early.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use super::file::read_stream;
use super::unpack::{MAX_CONTENT_BYTES, Unpacked, is_packed, unpack};
use super::{Damage, ReadError};

/// What comes through a pipe is held in memory.
const MAX_PIPED_BYTES: u64 = 8 << 30;

/// Bytes that can be read from their start any number of times.
pub(crate) trait Contents {
    fn reader(&self) -> Box<dyn Read + '_>;

    /// At most the first `size_bytes`.
    fn start(&self, size_bytes: u64) -> Vec<u8> {
        let mut start = Vec::new();
        _ = self.reader().take(size_bytes).read_to_end(&mut start);
        start
    }

    fn whole(&self) -> io::Result<Vec<u8>> {
        read_stream(self.reader(), 0, MAX_CONTENT_BYTES)
    }
}

/// A file as long as it was when it was opened, unpacked if it is compressed.
#[derive(Debug, Default)]
pub(crate) struct Input {
    file: Option<File>,
    file_bytes: u64,
    /// What follows the file's bytes.
    in_memory: Vec<u8>,
    /// Why unpacking stopped early.
    pub(crate) damage: Option<Damage>,
}

impl Input {
    pub(crate) fn of(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Self::of_stream(file);
        }
        let input = Self { file: Some(file), file_bytes: metadata.len(), ..Self::default() };
        if !is_packed(&input.start(8)) {
            return Ok(input);
        }
        Ok(Self::of_bytes(read_stream(input.reader(), input.file_bytes, MAX_CONTENT_BYTES)?)?)
    }

    pub(crate) fn of_stream(stream: impl Read) -> io::Result<Self> {
        Ok(Self::of_bytes(read_stream(stream, 0, MAX_PIPED_BYTES)?)?)
    }

    pub(crate) fn of_bytes(bytes: Vec<u8>) -> Result<Self, ReadError> {
        let Unpacked { contents, damage } = unpack(&bytes)?;
        let in_memory = if let Cow::Owned(unpacked) = contents { unpacked } else { bytes };
        Ok(Self { in_memory, damage, ..Self::default() })
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) {
        self.in_memory.extend_from_slice(bytes);
    }

    pub(crate) fn size_bytes(&self) -> u64 {
        self.file_bytes + self.in_memory.len() as u64
    }

    pub(crate) fn starting_at(&self, offset: u64) -> impl Read + '_ {
        Reader { input: self, offset }
    }

    /// `None` unless all of it is there.
    pub(crate) fn part(&self, offset: u64, size_bytes: u64) -> Option<Vec<u8>> {
        offset.checked_add(size_bytes).filter(|&end| end <= self.size_bytes())?;
        let part = self.starting_at(offset).take(size_bytes);
        let bytes = read_stream(part, size_bytes, MAX_CONTENT_BYTES).ok()?;
        (bytes.len() as u64 == size_bytes).then_some(bytes)
    }
}

impl Contents for Input {
    fn reader(&self) -> Box<dyn Read + '_> {
        Box::new(self.starting_at(0))
    }
}

struct Reader<'a> {
    input: &'a Input,
    offset: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Input { file, file_bytes, in_memory, .. } = self.input;
        let read_bytes = match file.as_ref().filter(|_| self.offset < *file_bytes) {
            Some(mut file) => {
                file.seek(SeekFrom::Start(self.offset))?;
                file.take(file_bytes - self.offset).read(buffer)?
            }
            None => {
                let start = (self.offset - file_bytes).min(in_memory.len() as u64);
                (&in_memory[start as usize..]).read(buffer)?
            }
        };
        self.offset += read_bytes as u64;
        Ok(read_bytes)
    }
}

impl Contents for &[u8] {
    fn reader(&self) -> Box<dyn Read + '_> {
        Box::new(*self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_shortened_or_lengthened_while_it_is_open_only_ends_early() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(32 << 20).unwrap();
        let input = Input::of(file.try_clone().unwrap()).unwrap();
        for (size_bytes, read_bytes) in [(64 << 20, 32 << 20), (5, 5)] {
            file.set_len(size_bytes).unwrap();
            assert_eq!(input.whole().unwrap().len(), read_bytes);
        }
        assert_eq!(input.part(0, 6), None);
    }
}
