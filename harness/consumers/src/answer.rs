//! What a consumer says about a recording.

use std::collections::HashMap;

use jitproof_profile::Sample;

use crate::Question;

/// What the agent announces over freed code, for formats that cannot say "freed".
pub const TOMBSTONE: &[u8] = b"[freed]";

/// A name as a consumer gave it, if it had one.
pub type Name = Option<Vec<u8>>;
/// A sample's thread, and its time in nanoseconds.
pub type SampleKey = (u32, u64);
/// The frames of each sample, innermost first. They need hold only what the question asks.
pub type Stacks = HashMap<SampleKey, Vec<Frame>>;

/// A consumer's answer to one question.
#[derive(Clone, Debug)]
pub enum Answer {
    /// For the samples of the recording that it was given.
    Stacks(Stacks),
    /// For samples that it took itself.
    OwnSamples(Vec<Sample>, Stacks),
    /// Only the time of each function.
    Totals(Vec<Total>),
}

/// A function on a stack.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// The function's.
    pub name: Name,
    /// The file and the line that is running, or making its call.
    pub line: Option<(Vec<u8>, u32)>,
    /// Whether it was inlined in the next.
    pub is_inlined: bool,
}

/// The time that a consumer gives to one name. A name may have several.
#[derive(Clone, Debug, PartialEq)]
pub struct Total {
    /// `None` for time that it could not name.
    pub name: Option<String>,
    /// CPU time in the function's own code.
    pub seconds: f64,
    /// The consumer does not say that this is generated code.
    pub is_native: bool,
}

/// What one sample's frames say in answer to one question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    /// The compiled function that was running.
    Function(Name),
    /// The file and the line.
    Line(Option<(Vec<u8>, u32)>),
    /// (callee, line of the call), outermost first; `None` if it does not know the code.
    Inlined(Option<Vec<(String, u32)>>),
    /// The compiled functions, starting with the running one.
    Stack(Vec<Name>),
}

impl Frame {
    pub(crate) fn named(name: Name) -> Self {
        Self { name, ..Self::default() }
    }

    /// Marks `frames`, which are all those at one address, as inlined in the last.
    pub(crate) fn inline_in_last(frames: &mut [Self]) {
        frames.iter_mut().rev().skip(1).for_each(|frame| frame.is_inlined = true);
    }
}

impl Claim {
    /// `frames` are innermost first.
    pub fn of(question: Question, frames: &[Frame]) -> Self {
        let mut compiled = frames.iter().filter(|it| !it.is_inlined).map(|it| it.name.clone());
        match question {
            Question::Function => Self::Function(compiled.next().flatten()),
            Question::Line => Self::Line(frames.first().and_then(|top| top.line.clone())),
            Question::Inline => {
                let call = |[callee, caller]: &[Frame; 2]| {
                    let name = String::from_utf8_lossy(callee.name.as_deref().unwrap_or_default());
                    (name.into_owned(), caller.line.as_ref().map_or(0, |&(_, line)| line))
                };
                let calls = frames.array_windows().take_while(|[callee, _]| callee.is_inlined);
                let mut calls: Vec<_> = calls.map(call).collect();
                calls.reverse();
                let is_known = compiled.next().flatten().is_some_and(|name| name != TOMBSTONE);
                Self::Inlined(is_known.then_some(calls))
            }
            Question::StackFp | Question::StackDwarf => Self::Stack(compiled.collect()),
        }
    }
}
