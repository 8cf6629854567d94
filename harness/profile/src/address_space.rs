//! What was mapped where, as the kernel reports it.

use std::io::{self, Write};
use std::ops::Range;

use crate::read::cursor::{Cursor, Malformed};

/// Addresses became executable. A mapping holds until another covers it: its end is not reported.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mapping {
    /// The process.
    pub pid: u32,
    /// The time on `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    /// Where.
    pub addresses: Range<u64>,
    /// The place in the file of the first address.
    pub file_offset: u64,
    /// The file's path; or the kernel's name for other memory, such as `//anon` or `[vdso]`.
    pub path: Vec<u8>,
}

/// A process began, with the mappings that its parent had then.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fork {
    /// The new process.
    pub pid: u32,
    /// The process that forked.
    pub parent_pid: u32,
    /// The time on `CLOCK_MONOTONIC`.
    pub time_ns: u64,
}

impl Mapping {
    /// A mapping with these fields.
    pub fn new(
        pid: u32,
        time_ns: u64,
        addresses: Range<u64>,
        file_offset: u64,
        path: Vec<u8>,
    ) -> Self {
        Self { pid, time_ns, addresses, file_offset, path }
    }

    pub(crate) fn encode(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.pid.to_le_bytes())?;
        let Range { start, end } = self.addresses;
        let words = [self.time_ns, start, end, self.file_offset, self.path.len() as u64];
        out.write_all(words.map(u64::to_le_bytes).as_flattened())?;
        out.write_all(&self.path)
    }

    pub(crate) fn decode(cursor: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let pid = cursor.u32("mapping")?;
        let mut word = || cursor.u64("mapping");
        let (time_ns, addresses, file_offset) = (word()?, word()?..word()?, word()?);
        if addresses.is_empty() {
            return Err(Malformed::Invalid("mapping's addresses"));
        }
        let path = word().and_then(|size_bytes| cursor.bytes(size_bytes, "mapping's path"))?;
        Ok(Self { pid, time_ns, addresses, file_offset, path: path.to_owned() })
    }
}

impl Fork {
    /// A fork with these fields.
    pub fn new(pid: u32, parent_pid: u32, time_ns: u64) -> Self {
        Self { pid, parent_pid, time_ns }
    }

    pub(crate) fn encode(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all([self.pid, self.parent_pid].map(u32::to_le_bytes).as_flattened())?;
        out.write_all(&self.time_ns.to_le_bytes())
    }

    pub(crate) fn decode(cursor: &mut Cursor<'_>) -> Result<Self, Malformed> {
        Ok(Self::new(cursor.u32("fork")?, cursor.u32("fork")?, cursor.u64("fork")?))
    }
}
