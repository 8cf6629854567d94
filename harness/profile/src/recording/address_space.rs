//! What was mapped where, as the kernel reports it.

use std::ops::Range;

/// Addresses became executable. A mapping holds until another covers it: its end is not reported.
#[derive(Clone, Debug, PartialEq, Eq)]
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
pub struct Fork {
    /// The new process.
    pub pid: u32,
    /// The process that forked.
    pub parent_pid: u32,
    /// The time on `CLOCK_MONOTONIC`.
    pub time_ns: u64,
}
