//! The file that `record` writes as it goes. It takes an earlier one's place only once it is whole.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jitproof_profile::{RECORDING_MAGIC, grouped};

use crate::Result;
use crate::result_file::{cannot_write, is_stream};

pub(crate) struct RecordingFile {
    /// It is closed before it is moved.
    file: Option<File>,
    /// As the user gave it.
    path: PathBuf,
    /// Where the file is, and where it is to end. It is removed unless it is finished.
    draft_and_target: Option<(PathBuf, PathBuf)>,
}

impl RecordingFile {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        if path.is_file() && !is_recording_or_empty(path) {
            return Err(format!(
                "{} is not a recording, and -o would replace it; choose another name",
                path.display()
            )
            .into());
        }
        let create = || -> io::Result<_> {
            if is_stream(path) || path.is_dir() {
                return Ok((File::create(path)?, None));
            }
            // A symbolic link stays.
            let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let mut options = OpenOptions::new();
            // It holds the program's code and its source.
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            options.write(true).create_new(true);
            let partial = |number: u32| {
                target.with_added_extension(if number == 1 {
                    "partial".into()
                } else {
                    format!("partial{number}")
                })
            };
            let mut drafts = [target.clone()].into_iter().chain((1..).map(partial));
            loop {
                let draft = drafts.next().expect("they do not end");
                match options.open(&draft) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                    file => return Ok((file?, Some((draft, target.clone())))),
                }
            }
        };
        let (file, draft_and_target) = create().map_err(cannot_write(path))?;
        Ok(Self { file: Some(file), path: path.into(), draft_and_target })
    }

    pub(crate) fn writer(&mut self) -> &mut File {
        self.file.as_mut().expect("only the end closes it")
    }

    /// After an `error`, the `samples` that were written stay where they are.
    pub(crate) fn finish(mut self, error: Option<io::Error>, samples: u64) -> Result<()> {
        self.file = None;
        let moved = |(draft, target): &(PathBuf, PathBuf)| fs::rename(draft, target).err();
        let error = error.or_else(|| self.draft_and_target.as_ref().and_then(moved));
        let kept = self.draft_and_target.take_if(|_| error.is_none() || samples > 0);
        match (error.map(cannot_write(&self.path)), kept) {
            (None, _) => Ok(()),
            (Some(why), None) => Err(why.into()),
            (Some(why), Some((draft, _))) => Err(format!(
                "{why}. The first {} samples are in {}",
                grouped(samples),
                draft.display()
            )
            .into()),
        }
    }
}

impl Drop for RecordingFile {
    fn drop(&mut self) {
        self.file = None;
        // What a crash leaves can be read.
        if let Some((draft, _)) =
            self.draft_and_target.as_ref().filter(|_| !std::thread::panicking())
        {
            _ = fs::remove_file(draft);
        }
    }
}

fn is_recording_or_empty(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(RECORDING_MAGIC.len() as u64).read_to_end(&mut start));
    read.is_ok() && RECORDING_MAGIC.starts_with(&start)
}
