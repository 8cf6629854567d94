//! One runtime, as data.

use std::collections::BTreeMap;

use jitproof_consumers::{Error, shipped, versioned};
use serde::Deserialize;

use crate::aspect::ASPECTS;
use crate::expectations::{VersionRange, any_contains};
use crate::verdict::Verdict;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Runtime {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(skip)]
    pub(crate) name: String,
    pub(crate) summary: String,
    /// Commands that print a version. The program of the first that gives one of `oldest` or later
    /// is `{program}`.
    pub(super) find: Vec<Vec<String>>,
    pub(super) oldest: VersionRange,
    /// How to get it, as a clause.
    pub(super) install: String,
    /// The name of a file in `conformance/runtimes`.
    pub(super) workload: String,
    #[serde(skip)]
    pub(super) source: String,
    #[serde(default)]
    pub(super) build: Vec<String>,
    /// `{work}` is how many units of work to do.
    pub(super) command: Vec<String>,
    /// As `overhead` takes `--switch` and `--env`.
    #[serde(default)]
    pub(super) switches: Vec<String>,
    #[serde(default)]
    pub(super) env: BTreeMap<String, String>,
    /// The workload's hot functions, in the order in which it runs them. The first calls nothing.
    pub(super) hot: Vec<String>,
    /// The versions that were run.
    versions: Vec<VersionRange>,
    #[serde(default)]
    expect: Vec<Entry>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// Aspects, and consumers.
    aspects: Vec<String>,
    /// By default, all of the file's.
    versions: Option<Vec<VersionRange>>,
    verdict: Verdict,
    /// The probes meet the fault only sometimes, so `pass` is as likely.
    #[serde(default)]
    by_chance: bool,
    reason: String,
}

/// How a verdict stands with the expectations. The fields are those of a cell.
pub(super) struct Standing {
    pub(super) expected: Verdict,
    pub(super) expected_reason: String,
    pub(super) excused: bool,
    pub(super) by_chance: bool,
}

impl Runtime {
    /// `workloads` are (file name, text).
    pub(crate) fn parse(name: &str, text: &str, workloads: &[(&str, &str)]) -> Result<Self, Error> {
        let in_file = |message| Error::Data { file: format!("{name}.toml"), message };
        let runtime: Self = versioned::parse(text, FORMAT).map_err(in_file)?;
        let is_known = |aspect: &str| {
            ASPECTS.contains(&aspect) || shipped().any(|it| it.about().name == aspect)
        };
        if let Some(aspect) =
            runtime.expect.iter().flat_map(|it| &it.aspects).find(|it| !is_known(it))
        {
            return Err(in_file(format!("{aspect:?} is no aspect and no consumer")));
        }
        let source = workloads.iter().find(|it| it.0 == runtime.workload);
        let source = source
            .ok_or_else(|| in_file(format!("there is no workload {:?}", runtime.workload)))?
            .1
            .into();
        Ok(Self { name: name.into(), source, ..runtime })
    }

    pub(super) fn standing(&self, version: &str, aspect: &str, verdict: Verdict) -> Standing {
        let is_listed = any_contains(&self.versions, version);
        let is_for = |it: &&Entry| {
            it.aspects.iter().any(|it| it == aspect)
                && it.versions.as_ref().is_none_or(|it| any_contains(it, version))
        };
        let entry = self.expect.iter().find(is_for).filter(|it| is_listed || it.verdict == verdict);
        let by_chance =
            entry.is_some_and(|it| it.by_chance && [Verdict::Pass, it.verdict].contains(&verdict));
        Standing {
            expected: if by_chance {
                verdict
            } else {
                entry.map_or(Verdict::Pass, |it| it.verdict)
            },
            expected_reason: entry
                .map(|it| Vec::from_iter(it.reason.split_whitespace()).join(" "))
                .unwrap_or_default(),
            excused: !is_listed && entry.is_none() && verdict == Verdict::Fail,
            by_chance,
        }
    }
}
