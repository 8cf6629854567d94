//! Brings a file of expectations into line with a run, changing no more than it must.

use std::collections::BTreeSet;
use std::fmt::Display;

use jitproof_consumers::Question;

use super::file::{Entry, FORMAT, File, Listed};
use super::versions::{VersionRange, any_contains};
use crate::cell::Cell;
use crate::verdict::Verdict;

const WIDTH: usize = 100;

/// What an entry says of one cell, in one of the file's ranges of versions.
#[derive(Clone, PartialEq)]
struct Fact {
    scenario: String,
    question: Question,
    variant: Option<String>,
    range: VersionRange,
    verdict: Listed,
    reason: String,
}

impl Fact {
    /// In any version.
    fn is_about(&self, cell: &Cell) -> bool {
        (&self.scenario, self.question) == (&cell.scenario, cell.question())
            && self.variant.as_ref().is_none_or(|variant| *variant == cell.variant)
    }
}

impl File {
    /// `cells` are of this file's consumer, and ran.
    pub(super) fn rewritten(&self, cells: &[&Cell]) -> Result<String, String> {
        let heading = self.heading()?;
        let mut versions = self.versions.clone();
        for version in cells.iter().flat_map(|cell| &cell.version) {
            if !any_contains(&versions, version) {
                let range = VersionRange::around(version);
                let why = "has no number, so it cannot be listed; use another build";
                versions.push(range.ok_or_else(|| format!("the version {version:?} {why}"))?);
                versions.sort();
            }
        }

        // A new version starts as the old ones are, which matters for the cells that did not run.
        let known = self.facts(&versions)?;
        let mut facts = known.clone();
        for cell in cells {
            let version = cell.version.as_deref().unwrap_or_default();
            if let Some(range) = versions.iter().find(|range| range.contains(version)) {
                learn(&mut facts, cell, range);
            }
        }
        if facts == known && versions == self.versions {
            return Ok(self.text.clone());
        }
        let start = format!("{heading}format = {FORMAT}\n{}", list("versions", &versions));
        let entries = entries(&facts).into_iter().map(|entry| entry.render(&versions));
        Ok([start].into_iter().chain(entries).collect::<Vec<_>>().join("\n"))
    }

    /// The comment at the top. One further down has no place in the new text.
    fn heading(&self) -> Result<String, String> {
        let text = &self.text;
        let count = text.lines().take_while(|line| line.trim_start().starts_with('#')).count();
        // A `#` is a comment's unless what follows it is in a reason.
        let has_comment = |line: &str| {
            let after =
                line.rsplit_once('#').map(|(_, after)| after.trim_end().trim_end_matches('"'));
            after.is_some_and(|after| {
                !self.expect.iter().any(|entry| entry.reason.contains(&format!("#{after}")))
            })
        };
        match text.lines().skip(count).position(has_comment) {
            None => Ok(text.split_inclusive('\n').take(count).collect()),
            Some(index) => Err(format!(
                "the comment on line {} would be lost; move it to the top, or into a reason",
                count + index + 1
            )),
        }
    }

    fn facts(&self, versions: &[VersionRange]) -> Result<Vec<Fact>, String> {
        let mut facts = Vec::new();
        for entry in &self.expect {
            let ranges = entry.versions.as_deref().unwrap_or(versions);
            if let Some(range) = ranges.iter().find(|range| !versions.contains(range)) {
                return Err(format!(
                    "an entry has the versions {range}; list just those at the top too"
                ));
            }
            let variants: Vec<_> = match &entry.variants {
                Some(variants) => variants.iter().cloned().map(Some).collect(),
                None => vec![None],
            };
            for scenario in &entry.scenarios {
                for &question in &entry.levels {
                    for variant in &variants {
                        facts.extend(ranges.iter().map(|range| Fact {
                            scenario: scenario.clone(),
                            question,
                            variant: variant.clone(),
                            range: range.clone(),
                            verdict: entry.verdict,
                            reason: entry.one_line_reason(),
                        }));
                    }
                }
            }
        }
        Ok(facts)
    }
}

fn learn(facts: &mut Vec<Fact>, cell: &Cell, range: &VersionRange) {
    let seen = match cell.verdict {
        Verdict::Pass => None,
        Verdict::Fail => Some(Listed::Fail),
        Verdict::Error if !cell.error_is_ours => Some(Listed::Error),
        // It says nothing of the consumer.
        _ => return,
    };
    let is_this = |fact: &Fact| fact.is_about(cell) && fact.range == *range;
    let listed = facts.iter().find(|fact| is_this(fact)).map(|fact| fact.verdict);
    if seen == listed || (listed == Some(Listed::Chance) && seen != Some(Listed::Error)) {
        return;
    }
    let elsewhere = facts.iter().find(|fact| fact.is_about(cell) && Some(fact.verdict) == seen);
    let reason = elsewhere.map(|fact| fact.reason.clone()).unwrap_or_default();
    facts.retain(|fact| !is_this(fact));
    facts.extend(seen.map(|verdict| Fact {
        scenario: cell.scenario.clone(),
        question: cell.question(),
        variant: None,
        range: range.clone(),
        verdict,
        reason,
    }));
}

/// Facts that differ only in their versions make one entry; then those that differ only in their
/// levels, and then in their scenarios. The order is that of their first appearance.
fn entries(facts: &[Fact]) -> Vec<Entry> {
    let entries = facts.iter().cloned().map(|fact| Entry {
        scenarios: vec![fact.scenario],
        versions: Some(vec![fact.range]),
        levels: vec![fact.question],
        variants: fact.variant.map(|variant| vec![variant]),
        verdict: fact.verdict,
        reason: fact.reason,
    });
    let entries = join(entries.collect(), |entry| entry.versions.get_or_insert_default(), true);
    let entries = join(entries, |entry| &mut entry.levels, true);
    join(entries, |entry| &mut entry.scenarios, false)
}

fn join<T: Ord>(
    entries: Vec<Entry>,
    field: fn(&mut Entry) -> &mut Vec<T>,
    sorted: bool,
) -> Vec<Entry> {
    let mut groups: Vec<(Entry, Vec<T>)> = Vec::new();
    for mut entry in entries {
        let items = std::mem::take(field(&mut entry));
        match groups.iter_mut().find(|(rest, _)| *rest == entry) {
            Some((_, all)) => all.extend(items),
            None => groups.push((entry, items)),
        }
    }
    let whole = |(mut entry, items): (Entry, Vec<T>)| {
        *field(&mut entry) =
            if sorted { Vec::from_iter(BTreeSet::from_iter(items)) } else { items };
        entry
    };
    groups.into_iter().map(whole).collect()
}

impl Entry {
    fn render(&self, all_versions: &[VersionRange]) -> String {
        let mut text = format!("[[expect]]\n{}", list("scenarios", &self.scenarios));
        let versions = self.versions.iter().filter(|&versions| versions != all_versions);
        text.extend(versions.map(|versions| list("versions", versions)));
        text += &list("levels", &self.levels);
        text.extend(self.variants.iter().map(|variants| list("variants", variants)));
        let reason = self.reason.replace('\\', r"\\").replace('"', r#"\""#);
        let reason = match format!("reason = \"{reason}\"") {
            line if line.len() <= WIDTH => line,
            _ => format!("reason = \"\"\"\n{}\"\"\"", fill(&reason, "")),
        };
        text + &format!("verdict = \"{}\"\n{reason}\n", self.verdict)
    }
}

fn list(key: &str, items: &[impl Display]) -> String {
    let items: Vec<_> = items.iter().map(|item| format!("\"{item}\"")).collect();
    match format!("{key} = [{}]\n", items.join(", ")) {
        line if line.len() <= WIDTH => line,
        _ => format!("{key} = [\n{},\n]\n", fill(&items.join(", "), "  ")),
    }
}

/// Breaks only at spaces, and leaves room for what closes the value.
fn fill(text: &str, indent: &str) -> String {
    let options = textwrap::Options::new(WIDTH - 3).break_words(false);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options.initial_indent(indent).subsequent_indent(indent))
}
