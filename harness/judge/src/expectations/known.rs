//! The expectations of all consumers, and what they make of a cell.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use jitproof_consumers::{Error, Kind, Question, shipped, versioned};

use super::file::{Entry, File, Listed, PROGRAM};
use super::versions::any_contains;
use crate::cell::Cell;
use crate::subject::Subject;
use crate::verdict::Verdict;

const MAX_FILE_MIB: u64 = 1;

/// The known failures of other people's consumers. The default knows none and excuses nothing.
#[derive(Clone, Debug, Default)]
pub struct Expectations {
    by_consumer: BTreeMap<String, File>,
    /// Where some were read from.
    pub(crate) dir: Option<PathBuf>,
}

impl Expectations {
    pub(crate) fn parse(files: &[(&str, &str)], scenarios: &[&str]) -> Result<Self, Error> {
        let mut by_consumer = BTreeMap::new();
        for &(consumer, text) in files {
            let file = File::parse(consumer, text, scenarios)
                .map_err(|message| Error::Data { file: format!("{consumer}.toml"), message })?;
            by_consumer.insert(consumer.to_owned(), file);
        }
        Ok(Self { by_consumer, dir: None })
    }

    /// Each `CONSUMER.toml` in `dir` takes the place of what was known of that consumer.
    pub(crate) fn read_dir(&mut self, dir: &Path, scenarios: &[&str]) -> Result<(), Error> {
        if dir.try_exists().is_ok_and(|exists| !exists) {
            return Err(Error::in_file(
                dir,
                "there is no such folder; make it, even if it stays empty",
            ));
        }
        self.dir = Some(dir.to_owned());
        for entry in fs::read_dir(dir).map_err(Error::at("read", dir))? {
            let path = entry.map_err(Error::at("read", dir))?.path();
            let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".toml"));
            let Some(consumer) = name else { continue };
            let text = versioned::read_text(&path, MAX_FILE_MIB)?;
            let file = File::parse(consumer, &text, scenarios)
                .map_err(|message| Error::in_file(&path, message))?;
            self.by_consumer.insert(consumer.to_owned(), file);
        }
        Ok(())
    }

    /// Writes the expectations that `cells` would have met to `CONSUMER.toml` files in `dir`, and
    /// gives those that changed. A new failure gets an empty reason, which must be filled in.
    pub fn rewrite(&self, cells: &[Cell], dir: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut by_consumer = BTreeMap::<_, Vec<_>>::new();
        for cell in cells.iter().filter(|cell| cell.ran() && cell.kind != Kind::Builtin) {
            by_consumer.entry(&cell.consumer).or_default().push(cell);
        }
        let mut changes = Vec::new();
        for (consumer, cells) in by_consumer {
            let path = dir.join(format!("{consumer}.toml"));
            let file = self.by_consumer.get(consumer).cloned().unwrap_or_default();
            let text =
                (file.rewritten(&cells)).map_err(|message| Error::in_file(&path, message))?;
            changes.extend((text != file.text).then_some((path, text)));
        }
        let write = |(path, text): (PathBuf, _)| {
            fs::write(&path, text).map_err(Error::at("write", &path)).map(|()| path)
        };
        changes.into_iter().map(write).collect()
    }

    pub(crate) fn consumers(&self) -> impl Iterator<Item = &str> {
        self.by_consumer.keys().map(String::as_str)
    }

    /// Whether `consumer` has expectations, and none of them for `version`.
    pub(crate) fn is_unlisted(&self, consumer: &str, version: &str) -> bool {
        self.by_consumer.get(consumer).is_some_and(|file| !any_contains(&file.versions, version))
    }

    /// Why a cell is not to be run, if it is not. That holds for unlisted versions too.
    pub(crate) fn unsupported(
        &self,
        consumer: &str,
        version: &str,
        subject: &dyn Subject,
        question: Question,
    ) -> Option<String> {
        let name = if subject.is_users() { PROGRAM } else { subject.name() };
        let mut entries = self.by_consumer.get(consumer)?.expect.iter();
        let entry = entries
            .find(|it| it.verdict == Listed::Unsupported && it.is_for(name, question, version));
        entry.map(Entry::one_line_reason)
    }

    /// Fills in what was expected of a cell that has its verdict.
    pub(crate) fn apply(&self, cell: &mut Cell, subject: &dyn Subject) {
        let (Some(file), Some(version)) = (self.by_consumer.get(&cell.consumer), &cell.version)
        else {
            return;
        };
        if !any_contains(&file.versions, version) && !subject.is_users() {
            let is_shipped = shipped().any(|known| known.about().name == cell.consumer);
            cell.excused =
                is_shipped && cell.verdict == Verdict::Fail && subject.planted_fault().is_none();
            return;
        }
        let name = if subject.is_users() { PROGRAM } else { subject.name() };
        let entry = file.expect.iter().find(|entry| {
            entry.verdict != Listed::Unsupported
                && entry.is_for(name, cell.question(), version)
                && entry.variants.as_ref().is_none_or(|variants| variants.contains(&cell.variant))
        });
        let Some(entry) = entry else { return };
        cell.expected = match (entry.verdict, cell.verdict) {
            (Listed::Chance, Verdict::Pass | Verdict::Fail) => cell.verdict,
            (Listed::Fail, _) => Verdict::Fail,
            (Listed::Error, _) => Verdict::Error,
            _ => return,
        };
        (cell.by_chance, cell.expected_reason) =
            (entry.verdict == Listed::Chance, entry.one_line_reason());
    }
}
