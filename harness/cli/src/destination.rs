//! Where a view of a recording goes: to stdout, or to the file of `-o`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use crate::own_output::Kind;
use crate::result_file::{ResultFile, is_same_file};
use crate::{Result, output};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// Write to FILE, not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub(crate) struct Destination(Option<ResultFile>);

impl Args {
    /// Refuses a file that could not be written, or is one of `inputs`.
    pub(crate) fn prepare<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        kind: Kind,
    ) -> Result<Destination> {
        let Some(path) = self.output.as_deref().filter(|path| *path != "-") else {
            return Ok(Destination(None));
        };
        if inputs.into_iter().any(|input| is_same_file(input, path)) {
            return Err(format!(
                "-o would overwrite the input {}; choose another name",
                path.display()
            )
            .into());
        }
        Ok(Destination(Some(ResultFile::reserve_for(path, kind)?)))
    }
}

impl Destination {
    pub(crate) fn is_terminal(&self) -> bool {
        self.0.is_none() && io::stdout().is_terminal()
    }

    /// The styles are kept only for a terminal.
    pub(crate) fn styled(self, text: &str) -> Result<()> {
        match self.0 {
            Some(file) => file.write(&anstream::adapter::strip_str(text).to_string()),
            None => output::result(text),
        }
    }

    pub(crate) fn bytes(self, bytes: &[u8]) -> Result<()> {
        self.stream(|out| out.write_all(bytes))
    }

    pub(crate) fn stream(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        match self.0 {
            Some(file) => file.fill(fill),
            None => output::stream(io::stdout().lock(), fill),
        }
    }
}
