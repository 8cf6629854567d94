//! Cuts a recording and its JIT files down to what shows one mistake.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use byteorder::{ByteOrder, NativeEndian};
use jitproof_agent::Backend;
use memchr::memmem;

use super::perf_data::PERF_DATA;
use crate::workspace::files_outside;

/// What to keep of a recording.
#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    /// The times of the samples to keep; by default, all.
    pub times_ns: Option<HashSet<u64>>,
    /// The names of the code to keep; by default, all.
    pub names: Option<Vec<Vec<u8>>>,
}

impl Excerpt {
    /// Copies perf's recording and the back ends' files from the folder `from` to `to`, where the
    /// recording then looks for them. Of each file that a back end wrote elsewhere, `to` gets a
    /// part under the same name, and the path is given.
    pub fn copy(
        &self,
        from: &Path,
        to: &Path,
        backends: &[Backend],
        pids: &[u32],
    ) -> io::Result<Vec<PathBuf>> {
        let outside = files_outside(from, backends, pids);
        let inside = fs::read_dir(from)?.flatten().map(|entry| entry.path());
        for path in inside.chain(outside.clone()) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let part = match path.extension().and_then(|it| it.to_str()) {
                Some("dump") if name.starts_with("jit-") => self.of_jitdump(&fs::read(&path)?),
                Some("map") => self.of_map(&fs::read(&path)?),
                Some("so") if name.starts_with("jitproof-") => self.of_image(fs::read(&path)?),
                Some("dump" | "journal") => Some(fs::read(&path)?),
                _ => None,
            };
            part.map_or(Ok(()), |bytes| fs::write(to.join(&*name), bytes))?;
        }
        if let Ok(recording) = fs::read(from.join(PERF_DATA)) {
            let (from, copies) = (from.canonicalize()?, to.canonicalize()?);
            let part = self.of_perf_data(&recording, &|path| {
                Some(copies.join(path.strip_prefix(&from).ok()?))
            });
            fs::write(to.join(PERF_DATA), part.ok_or(io::ErrorKind::InvalidData)?)?;
        }
        Ok(outside)
    }

    fn keeps(&self, is_named: impl Fn(&[u8]) -> bool) -> bool {
        self.names.as_ref().is_none_or(|names| names.iter().any(|name| is_named(name)))
    }

    fn of_map(&self, map: &[u8]) -> Option<Vec<u8>> {
        let is_kept = |line: &&[u8]| {
            let named = line.splitn(3, |&byte| byte == b' ').nth(2).unwrap_or_default();
            self.keeps(|name| named.split(|byte| b"\n\0".contains(byte)).next() == Some(name))
        };
        Some(
            map.split_inclusive(|&byte| byte == b'\n').filter(is_kept).flatten().copied().collect(),
        )
    }

    fn of_image(&self, image: Vec<u8>) -> Option<Vec<u8>> {
        self.keeps(|name| memmem::find(&image, &[name, b"\0"].concat()).is_some()).then_some(image)
    }

    fn of_jitdump(&self, dump: &[u8]) -> Option<Vec<u8>> {
        const LOAD: u32 = 0;
        const MOVE: u32 = 1;
        const DEBUG_INFO: u32 = 2;
        const UNWINDING_INFO: u32 = 4;
        let (header, mut rest) = dump.split_at_checked(u32_at(dump, 8)? as usize)?;
        let (mut kept, mut tables, mut indexes) = (header.to_vec(), Vec::new(), HashSet::new());
        while let Some(size_bytes) = u32_at(rest, 4).filter(|&size| size > 0) {
            let record;
            (record, rest) = rest.split_at_checked(size_bytes as usize)?;
            match u32_at(record, 0)? {
                // These belong to the next load.
                DEBUG_INFO | UNWINDING_INFO => tables.extend(record),
                LOAD => {
                    let loaded = record.get(56..)?.split(|&byte| byte == 0).next()?;
                    if self.keeps(|name| name == loaded) {
                        indexes.insert(u64_at(record, 48)?);
                        kept.extend(tables.iter().chain(record));
                    }
                    tables.clear();
                }
                MOVE if !indexes.contains(&u64_at(record, 56)?) => {}
                _ => kept.extend(record),
            }
        }
        Some(kept)
    }

    pub(crate) fn of_perf_data(&self, file: &[u8], to_copy: ToCopy) -> Option<Vec<u8>> {
        const SAMPLE: u32 = 9;
        const MMAP2: u32 = 10;
        const DATA_SECTION: usize = 40;
        const FEATURE_BITS: std::ops::Range<usize> = 72..104;
        let start = u64_at(file, DATA_SECTION)? as usize;
        let end = start + u64_at(file, DATA_SECTION + 8)? as usize;
        let (mut kept, mut rest) = (file.get(..start)?.to_vec(), file.get(start..end)?);
        while let Some(size_bytes) = rest.get(6..8).map(NativeEndian::read_u16).filter(|&it| it > 0)
        {
            let record;
            (record, rest) = rest.split_at_checked(size_bytes.into())?;
            // The time is among the first fields, whichever of the others there are.
            let has_time = |times: &HashSet<u64>| {
                (1..=4).filter_map(|word| u64_at(record, 8 * word)).any(|it| times.contains(&it))
            };
            match u32_at(record, 0)? {
                SAMPLE if !self.times_ns.as_ref().is_none_or(has_time) => {}
                MMAP2 => kept.extend(remapped(record, to_copy)?),
                _ => kept.extend(record),
            }
        }
        // A table of the features' places follows the data, and the features follow that.
        let new_end = kept.len();
        NativeEndian::write_u64(&mut kept[DATA_SECTION + 8..], (new_end - start) as u64);
        kept.extend(&file[end..]);
        let features: u32 = file.get(FEATURE_BITS)?.iter().map(|byte| byte.count_ones()).sum();
        for place in kept[new_end..].chunks_exact_mut(16).take(features as usize) {
            let offset = NativeEndian::read_u64(place) + new_end as u64 - end as u64;
            NativeEndian::write_u64(place, offset);
        }
        Some(kept)
    }
}

/// Where the copy of a file would be, if it is one that is copied.
type ToCopy<'a> = &'a dyn Fn(&Path) -> Option<PathBuf>;

/// A mapping of such a file becomes one of its copy, or nothing if there is no copy.
fn remapped(record: &[u8], to_copy: ToCopy) -> Option<Vec<u8>> {
    const PATH_OFFSET: usize = 72;
    let path = record.get(PATH_OFFSET..)?.split(|&byte| byte == 0).next()?;
    let Some(copy) = to_copy(crate::sys::path_from_bytes(path)?) else {
        return Some(record.into());
    };
    if !copy.exists() {
        return Some(Vec::new());
    }
    let padded_bytes = |path: &[u8]| (path.len() + 1).next_multiple_of(8);
    let new_path = copy.as_os_str().as_encoded_bytes();
    let mut remapped = [&record[..PATH_OFFSET], new_path].concat();
    remapped.resize(PATH_OFFSET + padded_bytes(new_path), 0);
    remapped.extend(record.get(PATH_OFFSET + padded_bytes(path)..)?);
    let size_bytes = remapped.len().try_into().ok()?;
    NativeEndian::write_u16(&mut remapped[6..], size_bytes);
    Some(remapped)
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes.get(offset..offset + 4).map(NativeEndian::read_u32)
}

fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    bytes.get(offset..offset + 8).map(NativeEndian::read_u64)
}
