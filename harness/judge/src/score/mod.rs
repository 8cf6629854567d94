//! Holds a consumer's claims against the truth, and gives the verdict.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use crate::text::{excerpt, grouped};
use crate::truth::{Hit, place};
use crate::{Counts, Level, Verdict};

const MIN_SAMPLES: usize = 500;
const MIN_RIGHT_PER_MILLE: u64 = 999;

/// What the agent announces over freed code, for formats that cannot say "freed".
const TOMBSTONE: &[u8] = b"[freed]";

/// What a consumer says about one sample.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Claim {
    pub(crate) function: Option<Vec<u8>>,
}

/// A consumer's claims by (tid, time in ns).
pub(crate) type Claims = HashMap<(u32, u64), Claim>;

/// A verdict and its grounds.
#[derive(Clone, Debug)]
pub(crate) struct Score {
    pub(crate) verdict: Verdict,
    pub(crate) counts: Counts,
    pub(crate) reason: String,
}

impl Score {
    /// A verdict reached without judging any sample.
    pub(crate) fn unjudged(verdict: Verdict, reason: String) -> Self {
        Self { verdict, counts: Counts::default(), reason }
    }
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Grade {
    Right,
    Dropped,
    Unnamed,
    Wrong,
}

/// Why these samples are too few for a verdict, if they are.
pub(crate) fn shortfall(hits: &[Hit], phases: &[String]) -> Option<String> {
    if hits.len() < MIN_SAMPLES {
        let count = hits.len();
        return Some(format!(
            "a verdict needs {MIN_SAMPLES} samples in generated code, and there were {count}"
        ));
    }
    let missed = phases.iter().find(|phase| !hits.iter().any(|hit| hit.phase == Some(phase)))?;
    Some(format!("no sample fell in generated code during the phase {missed:?}"))
}

pub(crate) fn score(level: Level, hits: &[Hit], phases: &[String], claims: &Claims) -> Score {
    let mut counts = Counts::default();
    let mut worst = (Grade::Right, None);
    for hit in hits {
        let claim = claims.get(&(hit.sample.tid, hit.sample.time_ns));
        let grade = claim.map_or(Grade::Dropped, |claim| match level {
            Level::Function => grade_function(hit, claim),
        });
        counts.samples += 1;
        *match grade {
            Grade::Right => &mut counts.right,
            Grade::Wrong => &mut counts.wrong,
            Grade::Unnamed => &mut counts.unnamed,
            Grade::Dropped => &mut counts.dropped,
        } += 1;
        if grade > worst.0 {
            worst = (grade, Some((hit, claim)));
        }
    }

    let good = counts.wrong == 0 && counts.right * 1000 >= counts.samples * MIN_RIGHT_PER_MILLE;
    let (verdict, reason) = match (shortfall(hits, phases), worst.1) {
        (Some(reason), _) => (Verdict::Inconclusive, reason),
        (None, Some((hit, claim))) if !good => {
            (Verdict::Fail, format!("{}. For example, {}", mistakes(counts), example(hit, claim)))
        }
        (None, _) => (Verdict::Pass, String::new()),
    };
    Score { verdict, counts, reason }
}

fn grade_function(hit: &Hit, claim: &Claim) -> Grade {
    match (hit.code.announced, claim.function.as_deref()) {
        (true, Some(name)) if name == hit.code.name.as_bytes() => Grade::Right,
        (true, None) => Grade::Unnamed,
        (false, None | Some(TOMBSTONE)) => Grade::Right,
        (_, Some(_)) => Grade::Wrong,
    }
}

fn mistakes(counts: Counts) -> String {
    let kinds = [
        (counts.wrong, "got a wrong name"),
        (counts.unnamed, "got no name"),
        (counts.dropped, "went unreported"),
    ];
    let present = kinds.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = present.map(|(n, what)| format!("{} {what}", grouped(*n))).collect();
    format!("of {} samples, {}", grouped(counts.samples), parts.join(" and "))
}

fn example(hit: &Hit, claim: Option<&Claim>) -> String {
    let unannounced = if hit.code.announced { "" } else { ", never announced," };
    let answer = match claim.map(|claim| &claim.function) {
        Some(Some(name)) => format!("said `{}`", excerpt(&String::from_utf8_lossy(name))),
        Some(None) => "had no name for it".into(),
        None => "left the sample out".into(),
    };
    let (place, name) = (place(hit.sample), excerpt(&hit.code.name));
    format!("{place}, `{name}`{unannounced} was running and the consumer {answer}")
}
