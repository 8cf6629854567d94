//! Brings a file of expectations into line with a run, changing no more than it must.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::versions::{VersionRange, any_contains};
use super::{Entry, FORMAT, File};
use crate::question::Question;
use crate::{Cell, Verdict};

const WIDTH: usize = 100;

/// What an entry says of one cell, in one of the file's ranges of versions.
#[derive(Clone, PartialEq)]
struct Fact {
    scenario: String,
    question: Question,
    variant: Option<String>,
    range: VersionRange,
    verdict: Verdict,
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
                versions.push(range.ok_or_else(|| {
format!("the version {version:?} has no number, so it cannot be listed; use another build")
})?);
                versions.sort();
            }
        }

        // A new version starts as the old ones are, which matters for the cells that did not run.
        let known = self.facts(&versions)?;
        let mut facts = known.clone();
        for cell in cells {
            narrow(&mut facts, cell, cells);
        }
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

/// Where a fact is about all variants and `cell` contradicts it, it becomes one fact for each
/// variant among `cells`, so that the others keep it.
fn narrow(facts: &mut Vec<Fact>, cell: &Cell, cells: &[&Cell]) {
    if own_variant(cell).is_none() || !is_informative(cell) {
        return;
    }
    let variants: BTreeSet<_> = cells.iter().filter_map(|cell| own_variant(cell)).collect();
    let narrowed = facts.drain(..).flat_map(|fact| {
        let version = cell.version.as_deref().unwrap_or_default();
        let is_contradicted =
            fact.is_about(cell) && fact.range.contains(version) && fact.verdict != cell.verdict;
        if fact.variant.is_some() || !is_contradicted {
            return vec![fact];
        }
        variants.iter().map(|&it| Fact { variant: Some(it.into()), ..fact.clone() }).collect()
    });
    *facts = narrowed.collect();
}

/// Which of its consumer's setups the cell is for, if there are several.
fn own_variant(cell: &Cell) -> Option<&str> {
    (cell.variant != cell.question().variant()).then_some(&cell.variant)
}

/// Whether the verdict says anything of the consumer.
fn is_informative(cell: &Cell) -> bool {
    cell.verdict != Verdict::Inconclusive && !cell.error_is_ours
}

fn learn(facts: &mut Vec<Fact>, cell: &Cell, range: &VersionRange) {
    let is_this = |fact: &Fact| fact.is_about(cell) && fact.range == *range;
    let listed = facts.iter().find(|fact| is_this(fact)).map_or(Verdict::Pass, |fact| fact.verdict);
    if cell.verdict == listed || !is_informative(cell) {
        return;
    }
    let elsewhere = facts.iter().find(|fact| fact.is_about(cell) && fact.verdict == cell.verdict);
    let reason = elsewhere.map(|fact| fact.reason.clone()).unwrap_or_default();
    facts.retain(|fact| !is_this(fact));
    facts.extend((cell.verdict != Verdict::Pass).then(|| Fact {
        scenario: cell.scenario.clone(),
        question: cell.question(),
        variant: own_variant(cell).map(str::to_owned),
        range: range.clone(),
        verdict: cell.verdict,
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
