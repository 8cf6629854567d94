//! Stands in for what a system lacks, so that the logic above builds everywhere. Each system takes
//! the modules that it needs, and starts no back end that would depend on them.

#![allow(dead_code, reason = "no system lacks everything")]

use std::io;

pub(super) fn unsupported<T>() -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Only Linux lets a thread have descriptors of its own.
pub(crate) fn leave_descriptor_table() {}

pub(super) mod tag {
    use std::fs::File;

    /// Without one, only its device and inode tell a file.
    pub(crate) struct Tag;

    impl Tag {
        pub(crate) fn put_on(_: &File) -> std::io::Result<Self> {
            Ok(Self)
        }

        pub(crate) fn is_on(&self, _: &File) -> bool {
            true
        }

        /// Nothing on Windows closes handles that are not its own.
        pub(crate) fn is_on_file_of_size(&self, mut file: &File, size_bytes: u64) -> bool {
            let end = std::io::SeekFrom::End(0);
            cfg!(windows) && std::io::Seek::seek(&mut file, end).is_ok_and(|it| it == size_bytes)
        }
    }

    pub(crate) fn append(
        mut file: &File,
        parts: &[std::io::IoSlice<'_>],
        _: u64,
    ) -> std::io::Result<usize> {
        // A file of the host's may not be open to append.
        cfg!(windows)
            .then(|| std::io::Seek::seek(&mut file, std::io::SeekFrom::End(0)))
            .transpose()?;
        std::io::Write::write_vectored(&mut file, parts)
    }
}

pub(super) mod marker {
    /// Only perf finds a file by its mapping.
    pub(crate) struct Marker;

    impl Marker {
        pub(crate) fn map(_: &std::fs::File) -> std::io::Result<Self> {
            Ok(Self)
        }
    }
}

/// `fork`, cancellation, `RLIMIT_FSIZE`, set-uid, numbered descriptors and OProfile's library.
pub(super) mod posix {
    use std::ffi::{CStr, c_void};
    use std::fs::File;
    use std::io;
    use std::ptr::NonNull;

    pub(crate) fn on_fork(
        _: extern "C" fn(),
        _: extern "C" fn(),
        _: extern "C" fn(),
    ) -> io::Result<()> {
        Ok(())
    }

    pub(crate) struct Uncancellable;

    impl Uncancellable {
        pub(crate) fn begin() -> Self {
            Self
        }
    }

    pub(crate) fn file_size_limit_bytes() -> Option<u64> {
        None
    }

    pub(crate) fn within_size_limit<T>(_: u64, _: bool, write: impl FnOnce() -> T) -> T {
        write()
    }

    pub(crate) fn is_privileged() -> bool {
        false
    }

    pub(crate) fn renumber_high(file: File) -> File {
        file
    }

    pub(crate) fn library_symbol(_: &CStr, _: &CStr) -> Result<NonNull<c_void>, String> {
        Err(io::ErrorKind::Unsupported.to_string())
    }
}

pub(crate) fn trace_provider(_: fn(u32, u64)) -> io::Result<&'static dyn super::types::TraceSink> {
    unsupported()
}

pub(super) mod gdb {
    pub(crate) fn call_debugger(stop_here: extern "C" fn()) {
        stop_here();
    }

    pub(crate) fn gdb_symbols() -> Result<[std::ptr::NonNull<std::ffi::c_void>; 2], &'static str> {
        Err("this system has none")
    }
}

pub(super) mod elf_images {
    use std::fs::File;
    use std::io;
    use std::ops::Range;

    use super::unsupported;

    pub(crate) fn is_unreadable_memory(_: &io::Error) -> bool {
        false
    }

    pub(crate) enum Mapping {}

    impl Mapping {
        pub(crate) fn reserve(_: u64, _: u64) -> io::Result<Self> {
            unsupported()
        }

        pub(crate) fn gaps() -> io::Result<Vec<Range<u64>>> {
            unsupported()
        }

        pub(crate) fn address(&self) -> u64 {
            match *self {}
        }

        pub(crate) fn show(&mut self, _: &File) -> io::Result<()> {
            match *self {}
        }
    }

    pub(crate) unsafe fn map_from(
        _: &crate::sys::types::CodeMemory<'_>,
        _: &Range<u64>,
        _: &File,
        _: u64,
    ) -> io::Result<()> {
        unsupported()
    }
}

pub(super) mod dlls {
    use std::io;
    use std::path::Path;

    use super::unsupported;

    pub(crate) struct DllSpace(());

    impl DllSpace {
        pub(crate) fn reserve(_: usize) -> io::Result<Self> {
            unsupported()
        }

        pub(crate) fn base(&self) -> usize {
            0
        }

        pub(crate) fn is_vacant(&self) -> bool {
            true
        }

        pub(crate) fn allocate(&mut self) -> io::Result<()> {
            unsupported()
        }

        pub(crate) unsafe fn load(&mut self, _: &Path) -> io::Result<()> {
            unsupported()
        }
    }

    pub(crate) unsafe fn make_executable(_: *mut [u8]) -> io::Result<()> {
        unsupported()
    }
}
