//! One consumer's file of expectations.

use std::fmt;

use jitproof_consumers::{Kind, Question, shipped, versioned};
use serde::Deserialize;

use super::versions::{VersionRange, any_contains};

pub(super) const FORMAT: u32 = 1;
/// Stands for every user's program in a list of scenarios.
pub(super) const PROGRAM: &str = "--program";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    #[serde(rename = "format")]
    pub(super) _format: u32,
    #[serde(skip)]
    pub(super) text: String,
    /// The versions that were run.
    pub(super) versions: Vec<VersionRange>,
    #[serde(default)]
    pub(super) expect: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub(super) scenarios: Vec<String>,
    /// By default, all of the file's.
    pub(super) versions: Option<Vec<VersionRange>>,
    pub(super) levels: Vec<Question>,
    /// Of a consumer that runs in several setups; by default, all of them.
    pub(super) variants: Option<Vec<String>>,
    pub(super) verdict: Listed,
    pub(super) reason: String,
}

/// What an entry can say of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Listed {
    Fail,
    Error,
    /// The consumer has a fault that the samples meet only sometimes.
    Chance,
    Unsupported,
}

impl fmt::Display for Listed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl File {
    /// A `consumer` that is not known may be that of a consumer file.
    pub(super) fn parse(consumer: &str, text: &str, scenarios: &[&str]) -> Result<Self, String> {
        if shipped()
            .map(|it| it.about())
            .any(|known| known.name == consumer && known.kind == Kind::Builtin)
        {
            return Err(
                "a built-in consumer must pass, so it has no expectations; remove the file".into(),
            );
        }
        let file: Self = versioned::parse(text, FORMAT)?;
        for (entry, number) in file.expect.iter().zip(1..) {
            entry.check(scenarios).map_err(|problem| format!("entry {number}: {problem}"))?;
        }
        Ok(Self { text: text.to_owned(), ..file })
    }
}

impl Entry {
    pub(super) fn is_for(&self, scenario: &str, question: Question, version: &str) -> bool {
        self.scenarios.iter().any(|name| name == scenario)
            && self.levels.contains(&question)
            && self.versions.as_ref().is_none_or(|ranges| any_contains(ranges, version))
    }

    pub(super) fn one_line_reason(&self) -> String {
        self.reason.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn check(&self, scenarios: &[&str]) -> Result<(), String> {
        let is_unsupported = self.verdict == Listed::Unsupported;
        let is_known = |name: &str| scenarios.contains(&name) || name == PROGRAM;
        if let Some(name) = self.scenarios.iter().find(|name| !is_known(name)) {
            Err(format!("there is no scenario {name:?}; choose from {}", scenarios.join(", ")))
        } else if matches!(self.verdict, Listed::Fail | Listed::Error)
            && self.scenarios.iter().any(|name| name == PROGRAM)
        {
            Err(format!(
                "`{PROGRAM}` can only be `unsupported` or `chance`; take it out of `scenarios`"
            ))
        } else if is_unsupported && self.variants.is_some() {
            Err("`unsupported` holds for all of a consumer's variants; leave out `variants`".into())
        } else if self.reason.trim().is_empty() {
            Err("the reason is empty; say what in the consumer causes it".into())
        } else {
            Ok(())
        }
    }
}
