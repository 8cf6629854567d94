//! What a file is, going by its contents.

use std::path::PathBuf;

use super::file::{base_name, path_from_bytes};
use super::framing::could_start_with;
use super::magic::{self, seems_to_be};
use super::{ReadError, jitdump, perf_map};
use crate::text::decoded;

/// A larger source file is neither kept nor shown.
pub(crate) const MAX_SOURCE_BYTES: u64 = 16 << 20;

/// A format in which a JIT announces its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// `jit-PID.dump`
    Jitdump,
    /// `perf-PID.map`
    PerfMap,
    /// `jitproof-PID.journal`
    Journal,
}

impl Format {
    /// `jitdump`, `perf-map` or `journal`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Jitdump => "jitdump",
            Self::PerfMap => "perf-map",
            Self::Journal => "journal",
        }
    }

    /// The name decides only where the contents are too short or too damaged to.
    pub(crate) fn of(file: &[u8], file_name: &str) -> Result<Self, ReadError> {
        let named = match file_name.rsplit_once('.') {
            Some((_, "dump")) => Some(Self::Jitdump),
            Some((_, "map")) => Some(Self::PerfMap),
            Some((_, "journal")) => Some(Self::Journal),
            _ => None,
        };
        let fits = |format| match format {
            Self::Jitdump => jitdump::byte_order(file).is_some(),
            Self::Journal => could_start_with(file, magic::JOURNAL),
            Self::PerfMap => {
                let text = decoded(file);
                seems_to_be(&text).is_none() && perf_map::resembles(&text, named == Some(format))
            }
        };
        let all = [Self::Jitdump, Self::Journal, Self::PerfMap];
        let mut formats = named.into_iter().chain(all.into_iter().filter(|_| file.len() >= 4));
        formats
            .find(|&it| fits(it))
            .ok_or_else(|| ReadError::wrong_kind("jitdump, perf map or journal", file))
    }
}

pub(crate) fn without_compression_suffix(file_name: &str) -> &str {
    match file_name.rsplit_once('.') {
        Some((stem, "gz" | "xz" | "zst" | "zstd")) => stem,
        _ => file_name,
    }
}

/// Whether a runtime would give this name to a jitdump, a map or a journal.
pub(crate) fn is_named_like_jit_file(name: &str) -> bool {
    name.starts_with("jit") && name.ends_with(".dump")
        || pid_in(name, "perf-", ".map").is_some()
        || pid_in(name, "jitproof-", ".journal").is_some()
}

/// Whether it is the path of a listing that the agent or SpiderMonkey wrote for a line table. None
/// is ever changed.
pub(crate) fn is_named_like_listing(path: &[u8]) -> bool {
    let name = base_name(path);
    name.starts_with(b"jitproof-") && (name.ends_with(b".bytecode") || name.ends_with(b".ir"))
        || name.starts_with(b"jitdump-") && name.ends_with(b".txt")
}

/// For a file that a line table names.
pub(crate) fn source_path(file: &[u8]) -> PathBuf {
    path_from_bytes(file.strip_prefix(b"file://").unwrap_or(file))
}

/// The pid in a name such as `jit-PID.dump`.
pub(crate) fn pid_in(file_name: &str, prefix: &str, suffix: &str) -> Option<u32> {
    file_name.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok()
}
