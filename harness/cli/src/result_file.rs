//! A file that a command fills at its end.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Result;
use crate::own_output::{Kind, is_own_output};

/// A bad path is refused before the work starts, and an old result is kept until a new one is whole.
pub(crate) struct ResultFile {
    path: PathBuf,
}

impl ResultFile {
    pub(crate) fn reserve(path: &Path) -> Result<Self> {
        Self::reserve_for(path, Kind::Marked)
    }

    pub(crate) fn reserve_for(path: &Path, kind: Kind) -> Result<Self> {
        let file = Self { path: path.to_owned() };
        if path.is_file() && !is_own_output(path, kind) {
            return Err(format!(
                "{} is not a result that jitproof would put there, so it is not replaced; choose another name",
                path.display()
            )
            .into());
        }
        // To open and close a pipe would end its reader.
        if !is_stream(path) {
            let existed = path.symlink_metadata().is_ok();
            let opened = OpenOptions::new().append(true).create(true).open(path);
            let has_draft = opened.map(drop).and_then(|()| file.draft()).map(drop);
            if !existed {
                _ = fs::remove_file(path);
            }
            has_draft.map_err(cannot_write(path))?;
        }
        Ok(file)
    }

    pub(crate) fn write(self, text: &str) -> Result<()> {
        self.fill(|out| out.write_all(text.as_bytes()))
    }

    pub(crate) fn fill(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let write = |file: &File| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            fill(&mut out).and_then(|()| out.flush())
        };
        let written = if is_stream(&self.path) {
            File::create(&self.path).and_then(|file| write(&file))
        } else {
            self.draft().and_then(|(draft, target)| {
                write(draft.as_file())?;
                if let Ok(old) = target.metadata() {
                    draft.as_file().set_permissions(old.permissions())?;
                }
                draft.persist(target).map(drop).map_err(|failure| failure.error)
            })
        };
        Ok(written.map_err(cannot_write(&self.path))?)
    }

    /// A new file, and the one beside it that it is to replace. A symbolic link stays.
    fn draft(&self) -> io::Result<(NamedTempFile, PathBuf)> {
        let target = fs::canonicalize(&self.path).or_else(|_| std::path::absolute(&self.path))?;
        // The crate's own way would make it private.
        let draft = tempfile::Builder::new()
            .make_in(target.parent().unwrap_or(&target), |path| File::create_new(path))?;
        Ok((draft, target))
    }
}

pub(crate) fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
}

pub(crate) fn cannot_write(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("cannot write to {}: {error}", path.display())
}

/// Whether both exist, and are one regular file.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    // The crate opens them, which would disturb a pipe.
    a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
}
