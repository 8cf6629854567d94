//! Gathers the faults of all probes, and what `lint` says of the files, into findings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use jitproof_consumers::Error;
use jitproof_profile::counted;
use jitproof_profile::lint::{self, Severity};
use jitproof_profile::probe::{Announcements, SavedFile};
use serde::{Serialize, Serializer};

use super::describe::Case;
use super::examine::Examined;
use super::rules::{Kind, MIN_PROBES_FOR_ERROR};

const MAX_NAMES: usize = 10;
/// Unannounced addresses this near each other are taken for one piece of code.
const NEAR_BYTES: u64 = 256;

/// By the code's name, or else by its address in units of `NEAR_BYTES`.
type ByCode<'a> = BTreeMap<Result<&'a [u8], u64>, Vec<Case<'a>>>;

/// A finding of `verify`. The fields are the keys of its JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    /// One of the four, or one of `lint`.
    pub rule: &'static str,
    /// How much it matters.
    #[serde(serialize_with = "by_name")]
    pub severity: Severity,
    /// How many probes found it; for `lint`, how often the files break the rule.
    pub count: u64,
    /// Of all probes. `None` for `lint`.
    pub percent: Option<f64>,
    /// The code that most probes found it in.
    pub names: Vec<String>,
    /// What was found, with one example.
    pub message: String,
    /// For that example: rows of columns, under a row of headings.
    pub evidence: Vec<Vec<String>>,
    /// What the VM should do.
    pub fix: &'static str,
}

fn by_name<S: Serializer>(severity: &Severity, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(severity.name())
}

/// One for each kind of fault.
pub(super) fn of_probes(
    announcements: &Announcements,
    examined: &[Examined],
    all_probes: u64,
) -> Vec<Problem> {
    let mut by_kind = BTreeMap::<Kind, ByCode>::new();
    for Examined { probe, faults, .. } in examined {
        for fault in faults {
            let code =
                fault.code.as_ref().map(|it| it.code.name()).ok_or(fault.address / NEAR_BYTES);
            by_kind.entry(fault.kind).or_default().entry(code).or_default().push(Case {
                announcements,
                probe,
                fault,
            });
        }
    }
    join_jumps_to_their_code(&mut by_kind);
    let problems = by_kind.into_iter().map(|(kind, by_code)| {
        let mut codes = Vec::from_iter(by_code.into_values());
        codes.sort_by_key(|it| Reverse(it.len()));
        let count = codes.iter().map(|it| it.len() as u64).sum();
        let (example, percent) = (&codes[0][0], 100.0 * count as f64 / all_probes as f64);
        let mut seen = HashSet::new();
        let names = codes
            .iter()
            .take(MAX_NAMES)
            .map(|it| it[0].name())
            .filter(|it| seen.insert(it.clone()));
        Problem {
            rule: kind.rule().name(),
            severity: kind.severity(count, examined.len() as u64),
            count,
            percent: Some(percent),
            names: names.collect(),
            message: format!(
                "{} ({percent:.1}% of the run) {}. For example, {}",
                counted(count, "probe"),
                kind.summary(),
                example.sentence()
            ),
            evidence: example.evidence(),
            fix: kind.fix(),
        }
    });
    problems.collect()
}

/// A jump is not a lone one if unannounced code around it is an error already.
fn join_jumps_to_their_code(by_kind: &mut BTreeMap<Kind, ByCode>) {
    let Some(mut jumps) = by_kind.remove(&Kind::UnannouncedJump) else { return };
    if let Some(codes) = by_kind.get_mut(&Kind::Unannounced)
        && codes.values().flatten().count() as u64 >= MIN_PROBES_FOR_ERROR
    {
        jumps.retain(|place, cases| {
            let Err(place) = *place else { return true };
            let near = codes.range_mut(Err(place.saturating_sub(1))..=Err(place + 1)).next();
            near.map(|(_, code)| code.append(cases)).is_none()
        });
    }
    by_kind.extend((!jumps.is_empty()).then_some((Kind::UnannouncedJump, jumps)));
}

/// What is known of a run that bears on its files.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    /// A mapping that did not last can have been missed.
    pub(super) was_polled: bool,
    /// The command did not end by itself, so it may have been writing.
    pub(super) was_cut_off: bool,
}

/// One for each rule of `lint`, however many of the files break it.
pub(super) fn of_files(
    files: &[SavedFile],
    recording: &Path,
    run: Circumstances,
) -> Result<Vec<Problem>, Error> {
    let paths = Vec::from_iter(files.iter().map(|it| it.path.clone()));
    let (reports, _) =
        lint::with_recording(&paths, recording).map_err(|it| Error::Usage(it.to_string()))?;
    let mut problems = Vec::<Problem>::new();
    for (report, path) in reports.into_iter().zip(&paths) {
        let file_name = path.file_name().unwrap_or_default().display();
        for lint::Finding { rule, count, place, message, .. } in
            report.map_err(Error::at("lint", path))?.findings
        {
            let severity = match rule.name {
                // The probes judge these, and better.
                "hole" | "sample-before-load" | "not-recorded" => continue,
                "no-marker" if run.was_polled => continue,
                // What was announced is true, and the limit is the profiler's.
                "names-hidden" | "map-hidden" => Severity::Warning,
                "truncated" | "empty-file" if run.was_cut_off => Severity::Warning,
                _ => rule.severity,
            };
            let (unit, number) = place.parts();
            match problems.iter_mut().find(|it| it.rule == rule.name) {
                Some(problem) => problem.count += count,
                None => problems.push(Problem {
                    rule: rule.name,
                    severity,
                    count,
                    percent: None,
                    names: Vec::new(),
                    message: format!("{file_name}, {unit} {number}: {message}"),
                    evidence: Vec::new(),
                    fix: rule.fix,
                }),
            }
        }
    }
    Ok(problems)
}
