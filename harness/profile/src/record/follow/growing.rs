//! A file that is being written, with what its writer still has in a buffer.

use std::fs::Metadata;
use std::io::{self, Read, Seek, SeekFrom};

use same_file::Handle;

use crate::record::sys::ReadBuffer;

pub(super) struct Growing {
    /// It is held open, since a container's files go when it does.
    pub(super) file: Handle,
    pub(super) read_buffer: Option<ReadBuffer>,
    /// The size of the file when it was last looked at.
    written_bytes: u64,
    /// What follows that. It is kept, as a writer that is killed takes its buffer with it.
    buffered: Vec<u8>,
}

impl Growing {
    pub(super) fn new(file: Handle, size_bytes: u64) -> Self {
        Self { file, read_buffer: None, written_bytes: size_bytes, buffered: Vec::new() }
    }

    pub(super) fn metadata(&self) -> io::Result<Metadata> {
        self.file.as_file().metadata()
    }

    /// Looks at the file and the buffer again, and gives their size together.
    pub(super) fn refresh(&mut self) -> io::Result<u64> {
        let size_bytes = self.metadata()?.len();
        let flushed_bytes = size_bytes.checked_sub(self.written_bytes).unwrap_or(u64::MAX);
        self.buffered.drain(..flushed_bytes.min(self.buffered.len() as u64) as usize);
        self.written_bytes = size_bytes;
        self.read_buffer
            .take_if(|read| read(self.file.as_file(), size_bytes, &mut self.buffered).is_none());
        Ok(size_bytes + self.buffered.len() as u64)
    }

    pub(super) fn buffered(&self) -> &[u8] {
        &self.buffered
    }

    /// The writer has run another program, so its buffer will never be written.
    pub(super) fn forget_buffer(&mut self) {
        (self.read_buffer, self.buffered) = (None, Vec::new());
    }

    pub(super) fn read(&self, offset: u64, size_bytes: u64) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (self.file.as_file(), Vec::with_capacity(size_bytes as usize));
        let from_file_bytes = size_bytes.min(self.written_bytes.saturating_sub(offset));
        if from_file_bytes > 0 {
            file.seek(SeekFrom::Start(offset))?;
            file.take(from_file_bytes).read_to_end(&mut bytes)?;
        }
        let into_buffer = (offset + bytes.len() as u64).checked_sub(self.written_bytes);
        let rest = into_buffer.and_then(|at| self.buffered.get(at as usize..)).unwrap_or_default();
        bytes.extend_from_slice(&rest[..rest.len().min(size_bytes as usize - bytes.len())]);
        Ok(bytes)
    }
}
