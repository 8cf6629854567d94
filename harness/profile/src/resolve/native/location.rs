//! Finds the file that was mapped, which need not be the one at its path now.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use super::binary::Binary;
use super::debug_file;
use crate::formats::file::{
    base_name, modified_ns, open_regular, owner_and_inode, path_from_bytes,
};
use crate::formats::recording::{MappedFile, Mapping};
use crate::resolve::container::under;

const VDSO: &[u8] = b"[vdso]";

pub(crate) struct Location {
    pub(crate) path: Vec<u8>,
    pub(crate) file: MappedFile,
    /// On the wall clock. A file with no build id that was changed later is another.
    changed_by_ns: u64,
    /// Where `path` may start, for a container. An empty one is this machine's.
    pub(crate) roots: Vec<PathBuf>,
    /// The file itself, which may have lost its path.
    pub(crate) held: Option<File>,
}

impl Location {
    pub(crate) fn new(mapping: &Mapping, changed_by_ns: u64) -> Self {
        let (path, file) = (mapping.path.clone(), mapping.file.clone());
        Self { path, file, changed_by_ns, roots: vec![PathBuf::new()], held: None }
    }

    /// Holds the file, and notes what tells it from others. It is under `root`, or one of `others`.
    pub(crate) fn hold(&mut self, root: PathBuf, others: Vec<PathBuf>) {
        let open = |path: PathBuf| {
            let file = open_regular(&path).ok()?;
            Some((
                self.check(file.try_clone().ok()?).ok()?,
                modified_ns(&file.metadata().ok()?),
                file,
            ))
        };
        if self.path == VDSO {
            self.file.build_id = own_vdso().and_then(|it| it.build_id()).unwrap_or_default();
        } else if let Some((binary, modified_ns, file)) =
            [under(&root, &self.file_path())].into_iter().chain(others).find_map(open)
        {
            self.file = MappedFile {
                build_id: binary.build_id().unwrap_or_default(),
                modified_ns,
                ..self.file
            };
            self.held = Some(file);
        }
        self.roots.extend(Some(root).filter(|it| !it.as_os_str().is_empty()));
    }

    /// As its process saw it.
    pub(crate) fn file_path(&self) -> PathBuf {
        path_from_bytes(self.path.strip_suffix(b" (deleted)").unwrap_or(&self.path))
    }

    /// Whether it holds a JIT's code: an image of the agent's, or a file from `perf inject`.
    pub(crate) fn is_generated(&self) -> bool {
        let name = base_name(&self.path);
        let numbered = name.strip_prefix(b"jitted-").or(name.strip_prefix(b"jitproof-"));
        numbered.is_some_and(|rest| rest.first().is_some_and(u8::is_ascii_digit))
    }

    /// On the wall clock. A source file that was changed later is not what it was built from.
    pub(crate) fn built_by_ns(&self) -> u64 {
        let on_disk = || Some(modified_ns(&fs::metadata(self.file_path()).ok()?));
        Some(self.file.modified_ns)
            .filter(|&it| it > 0)
            .or_else(on_disk)
            .unwrap_or(0)
            .min(self.changed_by_ns)
    }

    pub(super) fn open(&self) -> Result<Binary, String> {
        if self.path == VDSO {
            let is_same = |it: &Binary| {
                !self.file.build_id.is_empty()
                    && it.build_id().is_some_and(|id| self.file.has_build_id(&id))
            };
            return own_vdso().filter(is_same).ok_or("it is another kernel's".into());
        }
        let in_cache = || {
            Some(
                std::env::home_dir()?
                    .join(".debug")
                    .join(debug_file::build_id_path(&self.file.build_id)?)
                    .join("elf"),
            )
        };
        let paths = self
            .roots
            .iter()
            .map(|root| under(root, &self.file_path()))
            .chain(in_cache().filter(|_| !self.roots.is_empty()));
        let files =
            self.held.iter().map(File::try_clone).chain(paths.map(|path| open_regular(&path)));
        let mut first_problem = None;
        for file in files {
            match file.map_err(|error| error.to_string()).and_then(|file| self.check(file)) {
                Ok(binary) => return Ok(binary),
                Err(why) => _ = first_problem.get_or_insert(why),
            }
        }
        Err(first_problem.unwrap_or_default())
    }

    fn check(&self, file: File) -> Result<Binary, String> {
        let metadata = file.metadata().map_err(|error| error.to_string())?;
        let binary = Binary::of(file).ok_or("it is not a program or library")?;
        let (then, (_, inode)) = (&self.file, owner_and_inode(&metadata));
        let is_same = match binary.build_id() {
            id if !then.build_id.is_empty() => id.is_some_and(|id| then.has_build_id(&id)),
            // Its name is never used again.
            _ if self.is_generated() => true,
            _ if then.modified_ns != 0 => then.modified_ns == modified_ns(&metadata),
            _ => {
                (then.inode == 0 || then.inode == inode)
                    && modified_ns(&metadata) <= self.changed_by_ns
            }
        };
        is_same.then_some(binary).ok_or("it is not the build that was recorded".into())
    }
}

/// The kernel's code in every process, which has no file.
fn own_vdso() -> Option<Binary> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let line = maps.split(|&byte| byte == b'\n').find(|line| line.ends_with(VDSO))?;
    let mut numbers =
        str::from_utf8(line).ok()?.split(['-', ' ']).map(|it| u64::from_str_radix(it, 16).ok());
    let (start, end) = (numbers.next()??, numbers.next()??);
    let (mut memory, mut bytes) =
        (File::open("/proc/self/mem").ok()?, vec![0; (end - start) as usize]);
    memory.seek(SeekFrom::Start(start)).and_then(|_| memory.read_exact(&mut bytes)).ok()?;
    Binary::of_bytes(bytes)
}
