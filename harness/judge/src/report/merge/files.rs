//! Finding and reading the reports to merge.

use std::fs;
use std::path::{Path, PathBuf};

use jitproof_consumers::{Error, versioned};

use crate::report::json;
use crate::report::results::Report;

/// Some 80,000 cells.
const MAX_MIB: u64 = 64;
const HOW_TO_MAKE: &str = "`jitproof check --format json` makes a report";

/// `path` itself, or the `.json` files in and below a folder, in the order of their names.
pub(super) fn find(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    search(path, &mut files)?;
    if files.is_empty() {
        let message = format!("there is no .json file in this folder. {HOW_TO_MAKE}");
        return Err(Error::in_file(path, message));
    }
    files.sort();
    Ok(files)
}

fn search(dir: &Path, files: &mut Vec<PathBuf>) -> Result<(), Error> {
    for entry in fs::read_dir(dir).map_err(Error::at("read", dir))? {
        let entry = entry.map_err(Error::at("read", dir))?;
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        // A link to a folder is not followed, since it could lead in a circle.
        if entry.file_type().map_err(Error::at("read", &path))?.is_dir() {
            if !holds_recordings(dir) {
                search(&path, files)?;
            }
        } else if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) {
            files.push(path);
        }
    }
    Ok(())
}

/// Whether `check --out` made it. The JSON files in its folders are the consumers' own.
fn holds_recordings(dir: &Path) -> bool {
    let dir = dir.canonicalize().unwrap_or_default();
    let number = dir.file_name().and_then(|name| name.to_str()?.strip_prefix("check-"));
    number.is_some_and(|number| number.parse::<u64>().is_ok()) && dir.join("report.json").exists()
}

pub(super) fn read(path: &Path) -> Result<Report, Error> {
    json::parse(&versioned::read_text(path, MAX_MIB)?)
        .map_err(|problem| Error::in_file(path, format!("{problem}. {HOW_TO_MAKE}")))
}
