//! Ranges of a tool's versions.

use std::fmt;

use serde::Deserialize;

/// `6.1` is every 6.1.x, and `6.1..=6.3` runs from the first 6.1 to the last 6.3.x.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct VersionRange {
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

impl VersionRange {
    /// The range of all versions with the same first two numbers.
    pub(super) fn around(version: &str) -> Option<Self> {
        let first: Vec<_> = numbers(version).into_iter().take(2).collect();
        (!first.is_empty()).then(|| Self { last: first.clone(), first })
    }

    pub(crate) fn is_reached_by(&self, version: &str) -> bool {
        numbers(version) >= self.first
    }

    pub(super) fn contains(&self, version: &str) -> bool {
        let numbers = numbers(version);
        numbers >= self.first && numbers[..numbers.len().min(self.last.len())] <= self.last[..]
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, last] = [&self.first, &self.last]
            .map(|numbers| numbers.iter().map(u64::to_string).collect::<Vec<_>>().join("."));
        if first == last { f.write_str(&first) } else { write!(f, "{first}..={last}") }
    }
}

pub(crate) fn any_contains(ranges: &[VersionRange], version: &str) -> bool {
    ranges.iter().any(|range| range.contains(version))
}

/// `version` is as a tool prints it, such as `6.8.0-45-generic`. Its leading numbers count.
fn numbers(version: &str) -> Vec<u64> {
    let leading = version.split(|c: char| c != '.' && !c.is_ascii_digit()).next().unwrap_or("");
    leading.split('.').map_while(|number| number.parse().ok()).collect()
}
