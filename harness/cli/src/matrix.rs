//! Where a matrix goes: to stdout, and on request to a web page.

use std::path::{Path, PathBuf};

use jitproof_judge::{Format, Report, Status};

use crate::result_file::{ResultFile, is_same_file};
use crate::{Result, one_of, output};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// The form of the report on stdout
    #[arg(long, default_value_t, value_parser = one_of(Format::ALL, Format::name))]
    format: Format,
    /// Also write the report to FILE, as a web page that needs no other file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub(crate) struct Destination {
    format: Format,
    page: Option<ResultFile>,
}

impl Args {
    /// Refuses a page that could not be written, or would destroy input. The command is about to
    /// make `new_dir`, so the page may go there.
    pub(crate) fn prepare(self, inputs: &[PathBuf], new_dir: Option<&Path>) -> Result<Destination> {
        let open = |path: PathBuf| -> Result<ResultFile> {
            if inputs.iter().any(|input| is_same_file(input, &path)) {
                let path = path.display();
                return Err(format!("--html would overwrite {path}, which is not a page").into());
            }
            if let Some(dir) = new_dir.filter(|&dir| path.parent() == Some(dir)) {
                // If this fails, so does the next step, which says why.
                _ = std::fs::create_dir_all(dir);
            }
            ResultFile::reserve(&path)
        };
        Ok(Destination { format: self.format, page: self.html.map(open).transpose()? })
    }
}

impl Destination {
    pub(crate) fn has_page(&self) -> bool {
        self.page.is_some()
    }

    /// Trouble with one of the two does not cost the other.
    pub(crate) fn write(self, report: &Report) -> Result<Status> {
        let printed = output::result(&match (self.format, terminal_width()) {
            (Format::Table, Some(width)) => report.table(width),
            (format, _) => report.render(format),
        });
        self.page.map_or(Ok(()), |page| page.write(&report.html()))?;
        printed.map(|()| report.status())
    }
}

fn terminal_width() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|text| text.parse::<u16>().ok());
    let measured = || console::Term::stdout().size_checked().map(|(_rows, columns)| columns);
    stated.filter(|&columns| columns > 0).or_else(measured).map(usize::from)
}
