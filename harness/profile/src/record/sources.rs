//! Keeps the source text of generated code, while it is still what the code was compiled from.

use std::fs::Metadata;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::output::Output;
use super::sys::{Watch, Watched};
use crate::formats::file::{
    is_readable_by_all, modified_ns, open_regular, owner_and_inode, read_at_most,
};
use crate::formats::kind::{MAX_SOURCE_BYTES, is_named_like_listing, source_path};
use crate::formats::recording::KeptFile;
use crate::resolve::container::under;

const MAX_TOTAL_BYTES: u64 = 64 << 20;
/// A runtime can make up a name for each function.
const MAX_PATHS: usize = 1 << 18;

#[derive(Default)]
pub(super) struct Sources {
    /// Hashes of a path with a process's life.
    tried: HashSet<u64>,
    /// The numbers of the copies, by the path and the file's time.
    copies: HashMap<(PathBuf, u64), u32>,
    total_bytes: u64,
    /// It starts in the recorder's working folder.
    pub(super) command_pid: Option<u32>,
}

impl Sources {
    /// `program_ns` is when the program began that may have read the file, or 0 if that is not known.
    pub(super) fn keep(
        &mut self,
        file: &[u8],
        (pid, process): (u32, &Watched),
        (program_ns, life_ns): (u64, u64),
        output: &mut Output<'_>,
    ) {
        let is_listing = is_named_like_listing(file);
        let hash = self.tried.hasher().hash_one((file, pid, life_ns));
        if !is_listing && (self.tried.len() == MAX_PATHS || !self.tried.insert(hash)) {
            return;
        }
        let changed_by_ns = output.wall_ns(if program_ns > 0 { program_ns } else { life_ns });
        // A process must not get root to copy what it could not read itself.
        let is_fit = |it: &Metadata| {
            (is_listing || modified_ns(it) <= changed_by_ns)
                && (is_readable_by_all(it) || process.runs_as(owner_and_inode(it).0))
        };
        let path = source_path(file);
        let place = if path.is_absolute() {
            under(&process.root(), &path)
        } else {
            let ours = || (self.command_pid == Some(pid)).then(PathBuf::new);
            let Some(folder) = process.working_folder().or_else(ours) else { return };
            folder.join(path)
        };
        let contents = if is_listing {
            copy(&place, is_fit, output)
        } else {
            self.copy_once(place, is_fit, output)
        };
        let kept = contents.map(|contents| KeptFile {
            pid,
            life_ns: Some(life_ns),
            path: file.into(),
            is_source: true,
            contents,
        });
        output.part.context.files.extend(kept);
    }

    fn copy_once(
        &mut self,
        path: PathBuf,
        is_fit: impl Fn(&Metadata) -> bool,
        output: &mut Output<'_>,
    ) -> Option<u32> {
        let metadata = path.metadata().ok().filter(&is_fit)?;
        let key = (path.canonicalize().unwrap_or(path.clone()), modified_ns(&metadata));
        if !self.copies.contains_key(&key) {
            if self.total_bytes >= MAX_TOTAL_BYTES {
                output.warn("source text beyond the first 64 MiB is not kept".into());
                return None;
            }
            self.copies.insert(key.clone(), copy(&path, is_fit, output)?);
            self.total_bytes += metadata.len();
        }
        self.copies.get(&key).copied()
    }
}

fn copy(path: &Path, is_fit: impl Fn(&Metadata) -> bool, output: &mut Output<'_>) -> Option<u32> {
    let file = open_regular(path).ok()?;
    // Files under /proc say that they are empty, and some never end.
    file.metadata().ok().filter(|it| it.len() > 0 && is_fit(it))?;
    let (text, number) = (read_at_most(file, MAX_SOURCE_BYTES).ok()?, output.new_contents());
    output.add_contents(number, &text);
    Some(number)
}
