//! Reads what a process has written to a file with the C library, and not yet flushed.
//!
//! V8 and CPython hold back 2 MiB of their jitdump, and lose it if a signal ends them. glibc keeps
//! its open files in a list, and their layout is part of its ABI.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{io, iter};

use object::{Object, ObjectSymbol, ReadCache};

use crate::formats::file::{base_name, open_regular, path_from_bytes};
use crate::record::sys::watch::ReadBuffer;

const LIST_SYMBOL: &str = "_IO_list_all";
const MAGIC: u64 = 0xfbad;
const MAX_FILES: usize = 4096;
const MAX_BUFFER_BYTES: u64 = 64 << 20;
/// So much of a buffer is compared with the end of its file.
const COMPARED_BYTES: u64 = 64;

/// The start of `struct _IO_FILE`.
struct Stream {
    write_base: u64,
    write_pointer: u64,
    next: u64,
    descriptor: u32,
}

impl Stream {
    fn at(memory: &File, address: u64) -> Option<Self> {
        let mut words = [0_u64; 15];
        memory.read_exact_at(bytemuck::cast_slice_mut(&mut words), address).ok()?;
        let [flags, _, _, _, write_base, write_pointer, .., next, descriptor] = words;
        let stream = Self { write_base, write_pointer, next, descriptor: descriptor as u32 };
        (flags >> 16 & 0xffff == MAGIC).then_some(stream)
    }
}

/// `opener` is `/proc/PID/fd/N`. It is an error if the process's files cannot be looked at, and
/// `None` if the C library does not have this one.
pub(super) fn buffer_of(opener: &Path) -> io::Result<Option<ReadBuffer>> {
    let descriptor = opener.file_name().and_then(|it| it.to_str()?.parse::<u32>().ok());
    let Some((folder, descriptor)) = opener.ancestors().nth(2).zip(descriptor) else {
        return Ok(None);
    };
    let (memory, mut first) = (File::open(folder.join("mem"))?, [0; 8]);
    memory.read_exact_at(&mut first, list_address(folder).ok_or(io::ErrorKind::Unsupported)?)?;
    let next = |address: &u64| Some(Stream::at(&memory, *address)?.next);
    let mut addresses = iter::successors(Some(u64::from_ne_bytes(first)), next).take(MAX_FILES);
    let is_ours = |&it: &u64| Stream::at(&memory, it).is_some_and(|it| it.descriptor == descriptor);
    let Some(address) = addresses.find(is_ours) else { return Ok(None) };
    let buffer =
        Buffer { memory, address, descriptor, facts: folder.join(format!("fdinfo/{descriptor}")) };
    Ok(Some(Box::new(move |file, size_bytes, known| buffer.read(file, size_bytes, known))))
}

fn list_address(folder: &Path) -> Option<u64> {
    let maps = fs::read(folder.join("maps")).ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        // The first mapping of a library is at its address 0.
        [&b"libc.so."[..], b"libc-2."].iter().find(|it| base_name(line).starts_with(it))?;
        let (start, path) = (line.split(|&byte| byte == b'-').next()?, memchr::memchr(b'/', line)?);
        let library = ReadCache::new(
            open_regular(&folder.join("root").join(path_from_bytes(&line[path + 1..]))).ok()?,
        );
        let library = object::File::parse(&library).ok()?;
        let symbol = library.dynamic_symbols().find(|it| it.name() == Ok(LIST_SYMBOL))?;
        u64::from_str_radix(str::from_utf8(start).ok()?, 16).ok()?.checked_add(symbol.address())
    })
}

struct Buffer {
    memory: File,
    address: u64,
    descriptor: u32,
    facts: PathBuf,
}

impl Buffer {
    /// The process runs on meanwhile. If it may be flushing, this adds nothing, and the next call more.
    fn read(&self, file: &File, size_bytes: u64, known: &mut Vec<u8>) -> Option<()> {
        let stream =
            Stream::at(&self.memory, self.address).filter(|it| it.descriptor == self.descriptor)?;
        let held_bytes = stream.write_pointer.wrapping_sub(stream.write_base);
        if held_bytes <= known.len() as u64 || held_bytes > MAX_BUFFER_BYTES {
            return Some(());
        }
        let read = |from: &File, offset: u64, size_bytes: u64| {
            let mut bytes = vec![0; size_bytes as usize];
            from.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
        };
        let compared_bytes = held_bytes.min(COMPARED_BYTES);
        let start = read(&self.memory, stream.write_base, compared_bytes)?;
        // If not, what the file has gained is a forked child's copy of the buffer.
        let is_same = start.iter().zip(&*known).all(|(a, b)| a == b);
        let known_bytes = if is_same { known.len() as u64 } else { 0 };
        let new = read(
            &self.memory,
            stream.write_base.checked_add(known_bytes)?,
            held_bytes - known_bytes,
        )?;
        // A write moves the position when it is done, and the library empties its buffer after that.
        let facts = fs::read_to_string(&self.facts).ok()?;
        let position =
            facts.lines().find_map(|it| it.strip_prefix("pos:")?.trim().parse::<u64>().ok());
        let is_written =
            size_bytes.checked_sub(held_bytes).and_then(|at| read(file, at, compared_bytes))
                == Some(start);
        let is_settled = position == Some(size_bytes)
            && file.metadata().is_ok_and(|it| it.len() == size_bytes)
            && Stream::at(&self.memory, self.address)?.write_pointer >= stream.write_pointer;
        if is_settled && !is_written {
            known.splice(known_bytes as usize.., new);
        }
        Some(())
    }
}
