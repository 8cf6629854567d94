//! Joins reports, and refuses those that contradict each other.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jitproof_consumers::Error;
use jitproof_consumers::text::grouped;

use super::files;
use crate::aspect::OVERHEAD;
use crate::cell::TOY;
use crate::report::columns::{Columns, key};
use crate::report::results::Report;
use crate::{Aspect, Cell, Oracle};

const ADVICE: &str = "If the reports are from two machines, give each a name with `check --host`";

impl Report {
    /// Reads JSON reports and makes one of them, with `scenarios`, as (name, summary), first. A
    /// folder stands for the `.json` files in and below it. Two verdicts on one cell that differ
    /// are an error, unless chance decides both.
    pub fn merge(paths: &[impl AsRef<Path>], scenarios: &[(&str, &str)]) -> Result<Self, Error> {
        let mut parts = Vec::new();
        for path in paths {
            for file in files::find(path.as_ref())? {
                let report = files::read(&file)?;
                parts.push((file, report));
            }
        }
        merge(&parts, scenarios)
    }
}

pub(super) fn merge(
    parts: &[(PathBuf, Report)],
    scenarios: &[(&str, &str)],
) -> Result<Report, Error> {
    let (mut cells, mut oracle) = (Vec::new(), Oracle::default());
    let (mut seen, mut repeated) = (HashMap::new(), HashSet::new());
    for (index, (file, report)) in parts.iter().enumerate() {
        let is_same = |other: &Report| other.oracle == report.oracle && other.cells == report.cells;
        if !parts[..index].iter().any(|(_, earlier)| is_same(earlier)) {
            oracle += report.oracle;
        }
        for cell in &report.cells {
            match seen.entry((key(cell), &cell.subject, &cell.scenario, cell.level, &cell.variant))
            {
                Entry::Vacant(place) => {
                    place.insert((file, cell));
                    cells.push(cell.clone());
                }
                Entry::Occupied(first) => {
                    agree(*first.get(), (file, cell))?;
                    repeated.extend((first.get().1 != cell).then_some(*first.key()));
                }
            }
        }
    }

    let mut notes = notes(parts, &cells);
    if !repeated.is_empty() {
        notes.push(format!(
            "{} of the cells had the same verdict more than once, and the first is shown. {ADVICE}",
            grouped(repeated.len() as u64)
        ));
    }
    Ok(Report {
        runtimes: runtimes(parts)?,
        ..Report::new(in_order(&cells, scenarios), oracle, notes, scenarios)
    })
}

/// The first row of each runtime on each host. Any other must have its verdicts.
fn runtimes(parts: &[(PathBuf, Report)]) -> Result<Vec<Aspect>, Error> {
    let mut merged = Vec::<(&PathBuf, &Aspect)>::new();
    for (file, new) in
        parts.iter().flat_map(|(file, report)| report.runtimes.iter().map(move |it| (file, it)))
    {
        let is_settled = |it: &Aspect| !it.by_chance && it.aspect != OVERHEAD;
        match merged.iter().find(|(_, it)| {
            (&it.host, &it.runtime, &it.aspect) == (&new.host, &new.runtime, &new.aspect)
        }) {
            Some((first_file, first))
                if first.version != new.version
                    || is_settled(first) && first.verdict != new.verdict =>
            {
                let message = format!(
                    "{} on {} has another version or verdict in {}. {ADVICE}; otherwise leave one out",
                    new.runtime,
                    new.host,
                    first_file.display()
                );
                return Err(Error::in_file(file, message));
            }
            Some(_) => {}
            None => merged.push((file, new)),
        }
    }
    Ok(merged.into_iter().map(|it| it.1.clone()).collect())
}

fn agree(first: (&PathBuf, &Cell), second: (&PathBuf, &Cell)) -> Result<(), Error> {
    let [first_says, second_says] = [first, second].map(|(_, cell)| {
        let mut says = match cell.by_chance {
            true => "decided by chance".to_owned(),
            false => format!("`{}` (expected `{}`)", cell.verdict, cell.expected),
        };
        says.extend(cell.excused.then_some(" for an unlisted version"));
        says.extend(cell.argument("--fault").map(|fault| format!(" under the fault {fault}")));
        says
    });
    if first_says == second_says {
        return Ok(());
    }
    let ((first_file, _), (file, cell)) = (first, second);
    let message = format!(
        "{} on {} is {second_says} here, and {first_says} in {}. {ADVICE}; otherwise leave one out",
        cell.name(),
        cell.host,
        first_file.display()
    );
    Err(Error::in_file(file, message))
}

/// Each once, and with its host if there are several. A report of several has named them already.
fn notes(parts: &[(PathBuf, Report)], merged: &[Cell]) -> Vec<String> {
    let has_one_host = |cells: &[Cell]| cells.iter().all(|cell| cell.host == cells[0].host);
    let names_hosts = !has_one_host(merged);
    let mut notes = Vec::new();
    for (_, Report { cells, notes: own, .. }) in parts {
        let head = cells.first().filter(|_| names_hosts && has_one_host(cells));
        let prefix = head.map(|cell| format!("on {}, ", cell.host)).unwrap_or_default();
        notes.extend(own.iter().map(|note| format!("{prefix}{note}")));
    }
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    notes
}

/// Row by row, as a check gives them.
fn in_order(cells: &[Cell], scenarios: &[(&str, &str)]) -> Vec<Cell> {
    let columns = Columns::new(cells);
    let mut sorted: Vec<_> = cells.iter().collect();
    sorted.sort_by_cached_key(|&cell| {
        let known = scenarios.iter().position(|&(name, _)| name == cell.scenario);
        let row = (cell.subject != TOY, known.unwrap_or(usize::MAX), &cell.scenario);
        (row, columns.position(cell), cell.question(), &cell.variant)
    });
    sorted.into_iter().cloned().collect()
}
