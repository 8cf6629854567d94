//! Finds out which of HotSpot's compilers made a method's code. JVMTI does not say.
//!
//! The code follows a header that does, and HotSpot exports a table of its fields for debuggers.
//! Memory is read through a file, so a wrong guess cannot crash the JVM.

use std::collections::HashMap;
use std::ffi::CStr;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use crate::jvmti::exported_address;

const PAGE_BYTES: u64 = 4096;
/// Relocations and constants lie between the header and the code.
const MAX_DISTANCE_BYTES: u64 = 1 << 20;
const MAX_FIELDS: u64 = 1 << 14;
const HIGHEST_C1_LEVEL: u8 = 3;

pub(crate) struct Tiers {
    memory: File,
    /// These are offsets in the header.
    name: usize,
    level: usize,
    /// Up to JDK 22 the field is the code's address, and later its distance.
    code: usize,
    has_address: bool,
}

impl Tiers {
    /// `None` in another JVM, and on another system than Linux.
    pub(crate) fn new() -> Option<Self> {
        let memory = File::open("/proc/self/mem").ok()?;
        let word =
            |address| read(&memory, address, 8)?.first_chunk().map(|it| u64::from_ne_bytes(*it));
        let exported = |name: &CStr| word(exported_address(name)?);
        let (table, stride) =
            (exported(c"gHotSpotVMStructs")?, exported(c"gHotSpotVMStructEntryArrayStride")?);
        let type_at = exported(c"gHotSpotVMStructEntryTypeNameOffset")?;
        let field_at = exported(c"gHotSpotVMStructEntryFieldNameOffset")?;
        let offset_at = exported(c"gHotSpotVMStructEntryOffsetOffset")?;
        let mut offsets = HashMap::new();
        for entry in (0..MAX_FIELDS).map(|index| table + index * stride) {
            let Some(type_name) = text(&memory, word(entry + type_at)?) else { break };
            if matches!(&*type_name, "CodeBlob" | "nmethod") {
                offsets.insert(
                    text(&memory, word(entry + field_at)?)?,
                    word(entry + offset_at)? as usize,
                );
            }
        }
        let address = offsets.get("_code_begin");
        Some(Self {
            name: *offsets.get("_name")?,
            level: *offsets.get("_comp_level")?,
            code: *address.or(offsets.get("_code_offset"))?,
            has_address: address.is_some(),
            memory,
        })
    }

    /// Of the compiled method whose code starts at `address`. A native method's wrapper has none.
    pub(crate) fn of(&self, address: u64) -> Option<&'static str> {
        let (mut start, mut bytes) = (address, Vec::new());
        while address - start < MAX_DISTANCE_BYTES {
            let end = start;
            start = end.checked_sub(1)? / PAGE_BYTES * PAGE_BYTES;
            bytes = [read(&self.memory, start, end - start)?, bytes].concat();
            let mut headers = (0..(end - start) as usize).step_by(8).rev().map(|at| &bytes[at..]);
            if let Some(level) = headers.find_map(|it| self.level_in(it, address)) {
                return (level > 0).then_some(if level <= HIGHEST_C1_LEVEL { "C1" } else { "C2" });
            }
        }
        None
    }

    /// `header` runs up to the code at `address`. `None` if it is no header after all.
    fn level_in(&self, header: &[u8], address: u64) -> Option<u8> {
        let word = |at: usize| header.get(at..)?.first_chunk().map(|it| u64::from_le_bytes(*it));
        let code = word(self.code)?;
        let leads_to_code =
            if self.has_address { code == address } else { code as u32 as usize == header.len() };
        let is_method = leads_to_code && text(&self.memory, word(self.name)?)?.ends_with("nmethod");
        header.get(self.level).copied().filter(|_| is_method && cfg!(target_endian = "little"))
    }
}

fn read(mut memory: &File, address: u64, size_bytes: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size_bytes as usize];
    memory.seek(SeekFrom::Start(address)).and_then(|_| memory.read_exact(&mut bytes)).ok()?;
    Some(bytes)
}

/// The start of a C string.
fn text(memory: &File, address: u64) -> Option<String> {
    let bytes = read(memory, address, 32)?;
    Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into())
}
