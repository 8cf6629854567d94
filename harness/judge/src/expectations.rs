//! What each version of a consumer is known to do today.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::question::Question;
use crate::scenario::Origin;
use crate::{Cell, Error, Kind, Scenario, Verdict};

const FORMAT: u32 = 1;
/// Stands for every user's program in a list of scenarios.
const PROGRAM: &str = "--program";

/// The known failures of other people's consumers. The default knows none and excuses nothing.
#[derive(Clone, Debug, Default)]
pub struct Expectations {
    by_consumer: BTreeMap<String, File>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: u32,
    /// The versions that were run.
    versions: Vec<VersionRange>,
    #[serde(default)]
    expect: Vec<Entry>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    scenarios: Vec<String>,
    /// By default, all of the file's.
    versions: Option<Vec<VersionRange>>,
    levels: Vec<Question>,
    /// Of a consumer that runs in several setups; by default, all of them.
    variants: Option<Vec<String>>,
    verdict: Verdict,
    reason: String,
}

impl Expectations {
    pub(crate) fn parse(files: &[(&str, &str)], scenarios: &[&str]) -> Result<Self, Error> {
        let mut by_consumer = BTreeMap::new();
        for &(consumer, text) in files {
            let file = File::parse(consumer, text, scenarios)
                .map_err(|message| Error::Data { file: format!("{consumer}.toml"), message })?;
            by_consumer.insert(consumer.to_owned(), file);
        }
        Ok(Self { by_consumer })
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
        scenario: &Scenario,
        question: Question,
    ) -> Option<String> {
        let name = if scenario.origin == Origin::User { PROGRAM } else { scenario.name() };
        let entry = self.by_consumer.get(consumer)?.expect.iter().find(|entry| {
            entry.verdict == Verdict::Unsupported && entry.is_for(name, question, version)
        });
        entry.map(Entry::one_line_reason)
    }

    /// Fills in what was expected of a cell that has its verdict.
    pub(crate) fn apply(&self, cell: &mut Cell, fault_planted: bool) {
        let (Some(file), Some(version)) = (self.by_consumer.get(&cell.consumer), &cell.version)
        else {
            return;
        };
        if !any_contains(&file.versions, version) {
            cell.excused = cell.verdict == Verdict::Fail && !fault_planted;
            return;
        }
        let entry = file.expect.iter().find(|entry| {
            entry.verdict != Verdict::Unsupported
                && entry.is_for(&cell.scenario, cell.question(), version)
                && entry.variants.as_ref().is_none_or(|variants| variants.contains(&cell.variant))
        });
        if let Some(entry) = entry {
            cell.expected = entry.verdict;
            cell.expected_reason = entry.one_line_reason();
        }
    }
}

impl File {
    fn parse(consumer: &str, text: &str, scenarios: &[&str]) -> Result<Self, String> {
        /// The one part that every format shares.
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        match crate::consumers().find(|known| known.name == consumer) {
            None => return Err("there is no such consumer".into()),
            Some(known) if known.kind == Kind::Builtin => {
                return Err("a built-in consumer must pass, so it has no expectations".into());
            }
            Some(_) => {}
        }
        let describe = |error| crate::suite::describe(&error, text);
        let Versioned { format } = toml::from_str(text).map_err(describe)?;
        if format != FORMAT {
            return Err(format!("this jitproof reads format {FORMAT}, not {format}"));
        }
        let file: Self = toml::from_str(text).map_err(describe)?;
        for (entry, number) in file.expect.iter().zip(1..) {
            entry.check(scenarios).map_err(|problem| format!("entry {number}: {problem}"))?;
        }
        Ok(file)
    }
}

impl Entry {
    fn is_for(&self, scenario: &str, question: Question, version: &str) -> bool {
        self.scenarios.iter().any(|name| name == scenario)
            && self.levels.contains(&question)
            && self.versions.as_ref().is_none_or(|ranges| any_contains(ranges, version))
    }

    fn one_line_reason(&self) -> String {
        self.reason.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn check(&self, scenarios: &[&str]) -> Result<(), String> {
        let is_known = |name: &str| {
            scenarios.contains(&name) || (name == PROGRAM && self.verdict == Verdict::Unsupported)
        };
        if let Some(name) = self.scenarios.iter().find(|name| !is_known(name)) {
            Err(format!("there is no scenario {name:?}"))
        } else if !matches!(self.verdict, Verdict::Fail | Verdict::Error | Verdict::Unsupported) {
            Err(format!(
                "only `fail`, `error` and `unsupported` can be listed, not `{}`",
                self.verdict
            ))
        } else if self.reason.trim().is_empty() {
            Err("the reason is empty".into())
        } else {
            Ok(())
        }
    }
}

/// `6.1` is every 6.1.x, and `6.1..=6.3` runs from the first 6.1 to the last 6.3.x.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct VersionRange {
    first: Vec<u64>,
    last: Vec<u64>,
}

impl TryFrom<String> for VersionRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let numbers = |end: &str| end.split('.').map(str::parse).collect::<Result<Vec<u64>, _>>();
        let (first, last) = text.split_once("..=").unwrap_or((&text, &text));
        match (numbers(first), numbers(last)) {
            (Ok(first), Ok(last)) if first[..first.len().min(last.len())] <= last[..] => {
                Ok(Self { first, last })
            }
            _ => Err(format!("{text:?} is not a version range; write it like 6.1 or 6.1..=6.3")),
        }
    }
}

/// `version` is as a tool prints it, such as `6.8.0-45-generic`. Its leading numbers count.
fn any_contains(ranges: &[VersionRange], version: &str) -> bool {
    let leading = version.split(|c: char| c != '.' && !c.is_ascii_digit()).next().unwrap_or("");
    let numbers: Vec<u64> = leading.split('.').map_while(|number| number.parse().ok()).collect();
    ranges.iter().any(|VersionRange { first, last }| {
        numbers >= *first && numbers[..numbers.len().min(last.len())] <= last[..]
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Verdict::{Fail, Inconclusive, Pass};

    const FORMAT_1: &str = include_str!("../fixtures/expectations-1.toml");

    fn parse(consumer: &str, text: &str) -> Result<Expectations, String> {
        Expectations::parse(&[(consumer, text)], &["static", "reuse", "move"])
            .map_err(|error| error.to_string())
    }

    fn judged(scenario: &str, version: &str, verdict: Verdict, fault_planted: bool) -> Cell {
        let mut cell = Cell::example(scenario, "perf-map", verdict);
        cell.version = Some(version.into());
        parse("perf-map", FORMAT_1).unwrap().apply(&mut cell, fault_planted);
        cell
    }

    #[test]
    fn a_listed_failure_is_expected_and_carries_its_reason() {
        let cell = judged("reuse", "6.1.195", Fail, false);
        assert!(!cell.is_unexpected() && !cell.excused);
        assert_eq!((cell.expected, &*cell.expected_reason), (Fail, "A map has no times."));
    }

    #[test]
    fn an_unexpected_pass_and_an_unlisted_failure_are_both_findings() {
        assert!(judged("reuse", "6.1.195", Pass, false).is_unexpected());
        assert!(judged("static", "6.1.195", Fail, false).is_unexpected());
    }

    #[test]
    fn an_entry_can_be_for_some_versions_only() {
        assert_eq!(judged("move", "6.12.3", Fail, false).expected, Fail);
        assert_eq!(judged("move", "6.1.3", Fail, false).expected, Pass);
    }

    #[test]
    fn an_entry_is_for_its_levels_and_variants_only() {
        let expected = |question: Question| {
            let mut cell = Cell::example("reuse", "perf-map", Fail);
            (cell.level, cell.variant) = (question.level(), question.variant().into());
            parse("perf-map", FORMAT_1).unwrap().apply(&mut cell, false);
            cell.expected
        };
        assert_eq!(Question::ALL.map(expected), [Fail, Pass, Pass, Fail, Pass]);
    }

    #[test]
    fn an_unlisted_version_is_excused_a_failure_and_nothing_else() {
        let cell = judged("reuse", "7.2", Fail, false);
        assert!(cell.excused && !cell.is_unexpected() && cell.expected == Pass);
        assert!(judged("reuse", "7.2", Fail, true).is_unexpected());
        assert!(judged("reuse", "7.2", Verdict::Error, false).is_unexpected());
        assert!(judged("reuse", "7.2", Inconclusive, false).is_unexpected());
    }

    #[test]
    fn a_built_in_consumer_is_never_excused() {
        let mut cell = Cell::example("reuse", "builtin", Fail);
        parse("perf-map", FORMAT_1).unwrap().apply(&mut cell, false);
        assert!(cell.is_unexpected());
        assert!(parse("builtin", FORMAT_1).unwrap_err().contains("must pass"));
    }

    #[test]
    fn versions_compare_as_numbers() {
        let expectations = parse("perf-map", FORMAT_1).unwrap();
        for listed in ["6.1", "6.1.195", "6.2.0-45-generic", "6.3.10", "6.12.g1a2b", "6.3-rc1"] {
            assert!(!expectations.is_unlisted("perf-map", listed), "{listed}");
        }
        for unlisted in ["6", "6.0.19", "6.4", "6.10", "6.120", "16.1", "", "unknown"] {
            assert!(expectations.is_unlisted("perf-map", unlisted), "{unlisted}");
        }
    }

    #[test]
    fn a_malformed_file_is_refused_with_the_cause() {
        for (from, to, cause) in [
            ("format = 1", "format = 2\nnew = 1", "reads format 1, not 2"),
            ("[\"reuse\"]", "[\"resue\"]", "entry 1: there is no scenario \"resue\""),
            ("\"fail\"", "\"inconclusive\"", "only `fail`, `error` and"),
            ("A map has no times.", " ", "the reason is empty"),
            ("6.1..=6.3", "6.3..=6.1", "is not a version range"),
            ("reason", "why", "unknown field `why`"),
        ] {
            let error = parse("perf-map", &FORMAT_1.replace(from, to)).unwrap_err();
            assert!(error.starts_with("perf-map.toml: ") && error.contains(cause), "{error}");
        }
    }
}
