//! Finds the functions that a user means by a name.

use super::windows::is_word_boundary;
use crate::profile::tables::{FunctionId, Tables};
use crate::runtime::Name;

/// No sample is in a function of the name that was asked for.
#[derive(Debug, thiserror::Error)]
#[error("no sample is in a function named like `{0}`; `jitproof report` lists those that have any")]
pub struct NoSuchFunction(String);

/// Those of `among` that have this name. Failing any, it may be their name in the source, then a
/// word in their names, and then any part.
pub(super) fn named(
    wanted: &str,
    among: impl Iterator<Item = FunctionId>,
    tables: &Tables,
) -> Result<Vec<FunctionId>, NoSuchFunction> {
    let closeness = |id: FunctionId| {
        let name = &tables[id].shown_name();
        let is_word =
            |(at, _)| is_word_boundary(name, at) && is_word_boundary(name, at + wanted.len());
        let tests = [
            name.contains(wanted),
            name.match_indices(wanted).any(is_word),
            Name::of(name).function == Some(wanted),
            name == wanted || *tables[id].name == *wanted,
        ];
        Some((tests.iter().rposition(|&it| it)?, id))
    };
    let all = Vec::from_iter(among.filter_map(closeness));
    let (best, _) = *all.iter().max().ok_or_else(|| NoSuchFunction(wanted.into()))?;
    Ok(all.into_iter().filter(|it| it.0 == best).map(|(_, id)| id).collect())
}
