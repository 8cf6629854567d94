//! Where a matrix goes: to stdout, and on request to a web page.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use jitproof_judge::{Format, Report, Status};

use crate::{Result, one_of, output};

/// `merge --html a.json b.json` has only forgotten the page's name.
const INPUT_EXTENSIONS: [&str; 3] = ["json", "toml", "toy"];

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
    page: Option<Page>,
}

/// A place that is known to be writable. It is left as it was until there is a page to write.
struct Page {
    path: PathBuf,
    /// Kept open, since it may be a pipe.
    existing: Option<File>,
}

impl Args {
    /// Refuses a page that could not be written, or would destroy input. The command is about to
    /// make `new_dir`, so the page may go there.
    pub(crate) fn prepare(self, inputs: &[PathBuf], new_dir: Option<&Path>) -> Result<Destination> {
        let open = |path: PathBuf| -> Result<Page> {
            if is_input(&path, inputs) {
                let path = path.display();
                return Err(format!("--html would overwrite {path}, which is not a page").into());
            }
            let dir = new_dir.filter(|&dir| path.parent() == Some(dir));
            let existing = dir.map_or(Ok(()), fs::create_dir_all).and_then(|()| try_out(&path));
            Ok(Page { existing: existing.map_err(output::cannot_write(&path))?, path })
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
        if let Some(Page { path, existing }) = self.page {
            replace(&path, existing, &report.html()).map_err(output::cannot_write(&path))?;
        }
        printed.map(|()| report.status())
    }
}

fn is_input(path: &Path, inputs: &[PathBuf]) -> bool {
    let Ok(path) = path.canonicalize() else { return false };
    path.extension().is_some_and(|it| INPUT_EXTENSIONS.iter().any(|input| it == *input))
        || inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == path))
}

fn try_out(path: &Path) -> io::Result<Option<File>> {
    match File::options().write(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            drop(File::create(path)?);
            // If the path is a link, it is the file behind it that is new.
            fs::remove_file(path.canonicalize()?).map(|()| None)
        }
        opened => opened.map(Some),
    }
}

fn replace(path: &Path, existing: Option<File>, text: &str) -> io::Result<()> {
    match existing {
        Some(mut pipe) if !pipe.metadata()?.is_file() => pipe.write_all(text.as_bytes()),
        _ => fs::write(path, text),
    }
}

fn terminal_width() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|text| text.parse::<u16>().ok());
    let measured = || console::Term::stdout().size_checked().map(|(_rows, columns)| columns);
    stated.filter(|&columns| columns > 0).or_else(measured).map(usize::from)
}
