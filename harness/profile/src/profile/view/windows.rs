//! Scores names against a program's own record of what ran when.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::path::Path;

use rangemap::RangeInclusiveSet;
use serde::Serialize;

use crate::formats::file::{FileError, read_at_most};
use crate::formats::perf_map::has_carriage_returns_alone;
use crate::profile::Profile;
use crate::profile::tables::Kind;
use crate::text::{decoded, of_bytes};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Lines of `name start_ns end_ns`, on `CLOCK_MONOTONIC`. A name may have many.
#[derive(Debug)]
pub struct Windows {
    times_by_name: HashMap<String, RangeInclusiveSet<u64>>,
    name_lengths: BTreeSet<usize>,
    all_times: RangeInclusiveSet<u64>,
}

/// What the samples in generated code that fall in any window are called.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct Score {
    pub(super) right: u64,
    pub(super) wrong: u64,
    pub(super) unnamed: u64,
    /// By a name that no window has, such as a built-in's.
    pub(super) other: u64,
    /// These are in no window, but have the name of one.
    pub(super) outside: u64,
}

pub(super) struct Scored {
    pub(super) score: Score,
    pub(super) warnings: Vec<String>,
}

impl Windows {
    /// Reads a file of at most 64 MiB.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let text = File::open(path).and_then(|file| read_at_most(file, MAX_FILE_BYTES));
        text.and_then(|text| Self::parse(&text)).map_err(FileError::at(path))
    }

    /// Blank lines and comments are passed over. An error gives the line's number.
    pub fn parse(text: &[u8]) -> io::Result<Self> {
        let invalid = |message: String| io::Error::new(io::ErrorKind::InvalidData, message);
        let text = &decoded(text);
        if let Some(kind) = crate::formats::magic::seems_to_be(text).filter(|_| text.contains(&0)) {
            return Err(invalid(format!("not a list of windows: it seems to be {kind}")));
        }
        let ending = if has_carriage_returns_alone(text) { '\r' } else { '\n' };
        let text = of_bytes(text);
        let mut times_by_name = HashMap::<String, RangeInclusiveSet<u64>>::new();
        let mut all_times = RangeInclusiveSet::new();
        for (line, number) in text.split(ending).map(str::trim).zip(1..) {
            // JavaScript's private methods have names such as `#run`.
            let is_comment =
                line.starts_with("# ") || line.starts_with('#') && fields(line).is_none();
            if is_comment || line.chars().all(is_separator) {
                continue;
            }
            let (name, start_ns, end_ns) = fields(line)
                .ok_or_else(|| invalid(format!("line {number} is not `NAME START_NS END_NS`")))?;
            if end_ns < start_ns {
                return Err(invalid(format!("the window on line {number} ends before it starts")));
            }
            times_by_name.entry(name.into()).or_default().insert(start_ns..=end_ns);
            all_times.insert(start_ns..=end_ns);
        }
        if all_times.is_empty() {
            return Err(invalid("there is no line of `NAME START_NS END_NS`".into()));
        }
        let name_lengths = times_by_name.keys().map(String::len).collect();
        Ok(Self { times_by_name, name_lengths, all_times })
    }

    pub(super) fn score(&self, profile: &Profile) -> Scored {
        let (mut score, mut windows_by_function, mut other_times_ns) =
            (Score::default(), HashMap::new(), BTreeSet::new());
        for sample in profile.lead_samples() {
            let (id, time_ns) = (profile.tables.sampled_function(sample), sample.time_ns);
            let (function, is_in_window) = (&profile.tables[id], self.all_times.contains(&time_ns));
            if function.kind != Kind::Named {
                score.unnamed += u64::from(is_in_window && function.kind.is_generated());
                continue;
            }
            let named =
                || [self.named_in(&function.name), self.named_in(&function.shown_name())].concat();
            let windows = windows_by_function.entry(id).or_insert_with(named);
            match (windows.is_empty(), is_in_window) {
                (true, false) => {}
                (true, true) => {
                    score.other += 1;
                    other_times_ns.insert(time_ns);
                }
                (false, false) => score.outside += 1,
                _ if windows.iter().any(|(_, times)| times.contains(&time_ns)) => score.right += 1,
                _ => score.wrong += 1,
            }
        }
        let met: BTreeSet<_> =
            windows_by_function.values().flatten().map(|(name, _)| *name).collect();
        let has_samples = |times: &RangeInclusiveSet<u64>| {
            times.iter().any(|it| other_times_ns.range(it.clone()).next().is_some())
        };
        let unmet = self
            .times_by_name
            .iter()
            .filter(|(name, times)| !met.contains(name) && has_samples(times));
        let warning = match (score.right + score.wrong + score.unnamed, unmet.map(|(name, _)| name).min()) {
            (0, _) => Some(
                "no sample is scored: check that the windows are in nanoseconds on CLOCK_MONOTONIC, \
                 and are named as the code is".into(),
            ),
            (_, name) => name.map(|name| format!("the samples in the window of `{name}` are not scored: no sampled code has that name")),
        };
        Scored { score, warnings: warning.into_iter().collect() }
    }

    /// Each window whose name is in `name`.
    fn named_in(&self, name: &str) -> Vec<(&String, &RangeInclusiveSet<u64>)> {
        let starts = (0..name.len()).filter(|&at| is_word_boundary(name, at));
        let spans = starts.flat_map(|start| {
            self.name_lengths.range(..=name.len() - start).map(move |length| start..start + length)
        });
        let words = spans.filter(|span| is_word_boundary(name, span.end)).map(|span| &name[span]);
        words.filter_map(|word| self.times_by_name.get_key_value(word)).collect()
    }
}

fn fields(line: &str) -> Option<(&str, u64, u64)> {
    let (rest, end) = line.trim_end_matches(is_separator).rsplit_once(is_separator)?;
    let (name, start) = rest.trim_end_matches(is_separator).rsplit_once(is_separator)?;
    let name = Some(unquoted(name.trim_end_matches(is_separator))).filter(|it| !it.is_empty())?;
    Some((name, unquoted(start).parse().ok()?, unquoted(end).parse().ok()?))
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == ';'
}

fn unquoted(field: &str) -> &str {
    ['"', '\'']
        .iter()
        .find_map(|&quote| field.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(field)
}

/// Whether a match that starts or ends at byte `at` cuts no identifier in two.
pub(super) fn is_word_boundary(text: &str, at: usize) -> bool {
    let is_in_word = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() || c == '_');
    text.split_at_checked(at).is_some_and(|(before, after)| {
        !(is_in_word(before.chars().next_back()) && is_in_word(after.chars().next()))
    })
}
