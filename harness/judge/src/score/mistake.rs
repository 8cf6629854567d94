//! How to say what was wrong with an answer: as a sentence, and as two columns.

use std::sync::Arc;

use jitproof_consumers::text::{excerpt, grouped};
use jitproof_consumers::{Claim, Name, SampleKey};

use super::grade::{Actual, Grade, Graded, base_name, known_line};
use crate::truth::{Code, Hit, Stack, Truth, inlining};

/// Frames shown on each side of the first wrong one.
const CONTEXT_FRAMES: usize = 2;
/// Characters kept at each end of a long name.
const NAME_END_CHARS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Mistake {
    pub(crate) mark: Grade,
    /// Each side is a line of text for each frame or call. The claim is empty if there was none.
    pub(crate) truth: Vec<String>,
    pub(crate) claim: Vec<String>,
}

/// One sample that went wrong.
#[derive(Clone, Debug)]
pub(crate) struct Example {
    pub(crate) key: SampleKey,
    /// Its time and address, as tools print them.
    pub(crate) place: String,
    pub(crate) mistake: Mistake,
    /// All the code that was on its stack, that the consumer named, or that was ever at its address.
    pub(crate) names: Vec<Vec<u8>>,
}

impl Graded<'_> {
    pub(crate) fn mistake(&self) -> Mistake {
        let mut truth = vec![match self.actual {
            Actual::Generated(Hit { code, .. }) => {
                shown(code.name.as_bytes())
                    + if code.is_announced { "" } else { " (never announced)" }
            }
            Actual::Native(_) => "(native code)".into(),
            Actual::Impossible(..) => "(nothing at that time and address)".into(),
            Actual::Invented => "(no such sample)".into(),
        }];
        match (self.actual, &self.claim) {
            (Actual::Generated(hit), Some(Claim::Line(_))) => {
                truth.push(
                    known_line(hit)
                        .map_or("(no line)".into(), |(file, line)| format!("{file}:{line}")),
                );
            }
            (Actual::Generated(hit), Some(Claim::Inlined(_))) => truth.extend(calls(&hit.inlined)),
            (Actual::Generated(hit), Some(Claim::Stack(names))) => {
                truth = self.numbered(&true_stack(hit, names, self.first_bad_frame));
            }
            _ => {}
        }
        let claim = match &self.claim {
            None => Vec::new(),
            Some(Claim::Function(name)) => name.iter().map(|name| shown(name)).collect(),
            Some(Claim::Line(place)) => place
                .iter()
                .map(|(file, line)| format!("{}:{line}", shown(base_name(file))))
                .collect(),
            Some(Claim::Inlined(claimed)) => claimed.as_deref().map(calls).unwrap_or_default(),
            Some(Claim::Stack(names)) => self.numbered(names),
        };
        Mistake { mark: self.grade, truth, claim }
    }

    pub(super) fn example(&self, truth: &Truth) -> Example {
        let (place, stack) = match self.actual {
            Actual::Generated(hit) => (Some(hit.place), hit.stack.as_ref()),
            Actual::Native(place) | Actual::Impossible(place, _) => (Some(place), None),
            Actual::Invented => (None, None),
        };
        let stays = truth
            .stays
            .iter()
            .filter(|it| place.is_some_and(|at| it.addresses.contains(&at.address)));
        let frames = stack.iter().flat_map(|it| it.frames.iter().chain(it.outer.iter().flatten()));
        let codes = stays.map(|stay| &stay.code).chain(frames);
        let mut names: Vec<_> = codes.map(|code| code.name.clone().into_bytes()).collect();
        match &self.claim {
            Some(Claim::Function(name)) => names.extend(name.clone()),
            Some(Claim::Stack(claimed)) => names.extend(claimed.iter().flatten().cloned()),
            _ => {}
        }
        let place =
            place.map_or_else(|| format!("time {} ns", self.key.1), |place| place.to_string());
        Example { key: self.key, place, mistake: self.mistake(), names }
    }

    /// Where the sample is in the picture of `truth`, and the truth beside the claim.
    pub(super) fn sentence(&self, truth: &Truth) -> String {
        let start_ns = truth.hits.first().map_or(self.key.1, |hit| hit.place.time_ns);
        let time = format!("{:.1} ms", (self.key.1 as f64 - start_ns as f64) / 1e6);
        let said = match &self.claim {
            None => "left the sample out".into(),
            Some(Claim::Function(None)) => "had no name for it".into(),
            Some(Claim::Function(name)) => format!("said {}", quoted(name)),
            Some(Claim::Line(None)) => "had no line for it".into(),
            Some(Claim::Line(Some((file, line)))) => {
                format!("said `{}:{line}`", excerpt(&String::from_utf8_lossy(base_name(file))))
            }
            Some(Claim::Inlined(None)) => "did not know the code".into(),
            Some(Claim::Inlined(Some(calls))) => format!("had {}", inlining(calls)),
            Some(Claim::Stack(names)) => format!("said {}", self.in_words(names)),
        };
        let (at, actual) = match self.actual {
            Actual::Generated(hit) => {
                (format!("{time} and +{:#x} ({})", hit.cache_offset, hit.place), self.running(hit))
            }
            Actual::Native(place) => {
                (format!("{time} ({place})"), "no generated code was running".into())
            }
            Actual::Impossible(place, why) => (format!("{time} ({place})"), why.into()),
            Actual::Invented => (time, "no sample was taken".into()),
        };
        format!("at {at}, {actual} and the consumer {said}")
    }

    fn running(&self, hit: &Hit) -> String {
        let unannounced = if hit.code.is_announced { "" } else { ", never announced," };
        let running = format!("`{}`{unannounced} was running", excerpt(&hit.code.name));
        match (&self.claim, known_line(hit)) {
            (Some(Claim::Line(_)), Some((_, line))) => format!("{running} line {line}"),
            (Some(Claim::Line(_)), None) => format!("{running}, which has no line,"),
            (Some(Claim::Inlined(_)), _) => format!("{running} with {},", inlining(&hit.inlined)),
            (Some(Claim::Stack(names)), _) => {
                format!(
                    "the stack was {},",
                    self.in_words(&true_stack(hit, names, self.first_bad_frame))
                )
            }
            _ => running,
        }
    }

    /// The first bad frame and the one inside it, numbered as a debugger does.
    fn numbered(&self, names: &[Name]) -> Vec<String> {
        let frame = |at: usize| match names.get(at) {
            Some(Some(name)) => format!("{at}: {}", shown(name)),
            Some(None) => format!("{at}: (no name)"),
            None => format!("{at}: (the stack ends)"),
        };
        (self.first_bad_frame.saturating_sub(1)..=self.first_bad_frame).map(frame).collect()
    }

    fn in_words(&self, frames: &[Name]) -> String {
        let index = self.first_bad_frame;
        let (first, end) = (index.saturating_sub(CONTEXT_FRAMES), index + CONTEXT_FRAMES);
        let before = (first > 0).then(|| format!("{first} inner frames"));
        let near = frames.iter().take(end).skip(first).map(quoted);
        let parts: Vec<_> = before.into_iter().chain(near).collect();
        match parts.join(", from ") {
            _ if frames.is_empty() => "nothing".into(),
            text if frames.len() <= index => format!("only {text}"),
            text if frames.len() > end => format!("{text} and so on"),
            text => text,
        }
    }
}

/// The true frames, numbered as `claimed` is. Native ones are not known, so what the consumer says
/// before its first bad frame is taken for them.
fn true_stack(hit: &Hit, claimed: &[Name], first_bad: usize) -> Vec<Name> {
    let Some(Stack { frames, outer, .. }) = &hit.stack else { return Vec::new() };
    let name = |code: &Arc<Code>| Some(code.name.clone().into_bytes());
    let mut names: Vec<_> = frames.iter().map(name).collect();
    if first_bad >= frames.len() {
        let agreed = claimed.get(frames.len()..first_bad).unwrap_or_default();
        let mut rest: Vec<_> = outer.iter().flatten().map(name).collect();
        for frame in agreed {
            rest.drain(..rest.iter().position(|it| it == frame).map_or(0, |at| at + 1));
        }
        names.extend(agreed.iter().cloned().chain(rest));
    }
    names
}

fn quoted(name: &Name) -> String {
    let quoted = |name: &Vec<u8>| format!("`{}`", excerpt(&String::from_utf8_lossy(name)));
    name.as_ref().map_or("no name".into(), quoted)
}

fn calls(calls: &[(String, u32)]) -> Vec<String> {
    let call = |(name, line): &(String, u32)| format!("{} at line {line}", shown(name.as_bytes()));
    if calls.is_empty() {
        vec!["(nothing inlined)".into()]
    } else {
        calls.iter().map(call).collect()
    }
}

/// Two names that differ only in their length or their padding must not look alike.
fn shown(name: &[u8]) -> String {
    let text = String::from_utf8_lossy(name);
    let chars: Vec<_> = text.chars().collect();
    if chars.len() > 3 * NAME_END_CHARS {
        let [start, end] = [&chars[..NAME_END_CHARS], &chars[chars.len() - NAME_END_CHARS..]];
        let [start, end] = [start, end].map(String::from_iter);
        format!("{start}…{end} ({} bytes)", grouped(name.len() as u64))
    } else if text.is_empty() || text.trim() != text {
        format!("\"{text}\"")
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_do_not_look_alike() {
        assert_eq!(shown(b"f  "), "\"f  \"");
        assert!(shown(&[b'a'; 4096]).ends_with("a (4,096 bytes)"));
    }
}
