//! A file that a command fills at its end.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::Result;

/// A bad path is refused before the work starts, and an old result is kept until a new one is whole.
pub(crate) struct ResultFile {
    path: PathBuf,
    is_private: bool,
}

impl ResultFile {
    pub(crate) fn reserve(path: &Path) -> Result<Self> {
        let file = Self { path: path.to_owned(), is_private: false };
        // To open and close a pipe would end its reader.
        if !file.is_stream() {
            let existed = path.symlink_metadata().is_ok();
            let opened = OpenOptions::new().append(true).create(true).open(path);
            let has_draft = opened.map(drop).and_then(|()| file.draft()).map(drop);
            if !existed {
                _ = fs::remove_file(path);
            }
            has_draft.map_err(|error| file.error(error))?;
        }
        Ok(file)
    }

    /// Only its owner can read it, whatever the file that it replaces allowed.
    pub(crate) fn private(self) -> Self {
        Self { is_private: true, ..self }
    }

    pub(crate) fn write(self, text: &str) -> Result<()> {
        self.fill(|out| out.write_all(text.as_bytes()))
    }

    pub(crate) fn fill(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let write = |file: &File| {
            let mut out = BufWriter::new(file);
            fill(&mut out).and_then(|()| out.flush())
        };
        let written = if self.is_stream() {
            File::create(&self.path).and_then(|file| write(&file))
        } else {
            self.draft().and_then(|(draft, target)| {
                write(draft.as_file())?;
                if let Some(old) = target.metadata().ok().filter(|_| !self.is_private) {
                    draft.as_file().set_permissions(old.permissions())?;
                }
                draft.persist(target).map(drop).map_err(|failure| failure.error)
            })
        };
        Ok(written.map_err(|error| self.error(error))?)
    }

    fn is_stream(&self) -> bool {
        self.path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
    }

    /// A new file, and the one beside it that it is to replace. A symbolic link stays.
    fn draft(&self) -> io::Result<(NamedTempFile, PathBuf)> {
        let target = fs::canonicalize(&self.path).or_else(|_| std::path::absolute(&self.path))?;
        let create = |path: &Path| {
            let mut options = OpenOptions::new();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(
                &mut options,
                if self.is_private { 0o600 } else { 0o666 },
            );
            options.write(true).create_new(true).open(path)
        };
        let draft = tempfile::Builder::new().make_in(target.parent().unwrap_or(&target), create)?;
        Ok((draft, target))
    }

    fn error(&self, cause: io::Error) -> String {
        format!("cannot write to {}: {cause}", self.path.display())
    }
}

/// Whether both exist, and are one regular file.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    // The crate opens them, which would disturb a pipe.
    a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
}
