//! How good the answer about each sample is.

use std::collections::HashSet;

use jitproof_consumers::{Claim, Frame, Name, Question, SampleKey, Stacks, TOMBSTONE};

use crate::truth::{Code, Hit, Names, Place, Stack, Truth};

/// How a sample fared, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Grade {
    Excluded,
    Right,
    Dropped,
    Unnamed,
    Wrong,
}

pub(crate) struct Graded<'a> {
    pub(crate) key: SampleKey,
    pub(super) actual: Actual<'a>,
    pub(super) grade: Grade,
    /// `None` if the consumer left the sample out.
    pub(super) claim: Option<Claim>,
    /// The index of the first frame that is not right, in a stack.
    pub(super) first_bad_frame: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Actual<'a> {
    Generated(&'a Hit),
    Native(Place),
    /// With a clause that says why.
    Impossible(Place, &'a str),
    /// The recording has no such sample.
    Invented,
}

/// Each sample in generated code, and then each other one that the consumer takes for such.
pub(crate) fn grade_all<'a>(
    question: Question,
    truth: &'a Truth,
    stacks: &Stacks,
) -> Vec<Graded<'a>> {
    let in_generated_code = truth.hits.iter().map(|hit| {
        let key = hit.place.key();
        let claim = stacks.get(&key).map(|frames| Claim::of(question, frames));
        let (grade, first_bad_frame) = match &claim {
            _ if is_excluded(question, hit) => (Grade::Excluded, 0),
            Some(claim) => grade_claim(question, hit, claim, &truth.names),
            None => (Grade::Dropped, 0),
        };
        Graded { key, actual: Actual::Generated(hit), grade, claim, first_bad_frame }
    });
    let mut graded: Vec<_> = in_generated_code.collect();

    let native = truth.native.iter().map(|&place| (place.key(), Actual::Native(place)));
    let impossible =
        truth.impossible.iter().map(|(at, why)| (at.key(), Actual::Impossible(*at, why)));
    let mut others: Vec<_> = impossible.chain(native).collect();
    let taken: HashSet<_> =
        graded.iter().map(|it| it.key).chain(others.iter().map(|it| it.0)).collect();
    let mut invented: Vec<_> = stacks.keys().filter(|key| !taken.contains(key)).collect();
    invented.sort();
    others.extend(invented.into_iter().map(|&key| (key, Actual::Invented)));
    graded.extend(others.into_iter().filter_map(|(key, actual)| {
        let frames = stacks.get(&key)?;
        let claim = match actual {
            Actual::Impossible(..) => Claim::of(Question::Function, frames),
            _ => generated_claim(question, frames, truth)?,
        };
        Some(Graded { key, actual, grade: Grade::Wrong, claim: Some(claim), first_bad_frame: 0 })
    }));
    graded
}

/// That by which `frames` say that generated code was running, if they do.
fn generated_claim(question: Question, frames: &[Frame], truth: &Truth) -> Option<Claim> {
    let line = (question == Question::Line).then(|| Claim::of(question, frames));
    let mut claims = line.into_iter().chain([Claim::of(Question::Function, frames)]);
    claims.find(|claim| match claim {
        Claim::Function(Some(name)) => truth.names.is_generated(name),
        Claim::Line(Some((file, _))) => truth.files.contains(base_name(file)),
        _ => false,
    })
}

/// Whether no consumer could answer `question` about this sample, or its truth is not known.
pub(super) fn is_excluded(question: Question, hit: &Hit) -> bool {
    match (question, &hit.stack) {
        (Question::Function | Question::Line | Question::Inline, _) => false,
        (_, None) => true,
        (Question::StackFp, _) => hit.is_frameless,
        // Code that was never announced has no unwind rules.
        (Question::StackDwarf, Some(stack)) => stack.frames.iter().any(|code| !code.is_announced),
    }
}

fn grade_claim(question: Question, hit: &Hit, claim: &Claim, generated: &Names) -> (Grade, usize) {
    let grade = match (claim, &hit.stack) {
        (Claim::Function(name), _) => grade_name(&hit.code, name),
        (Claim::Line(place), _) => grade(
            known_line(hit).map(|(file, line)| (file.as_bytes(), line)),
            place.as_ref().map(|(file, line)| (base_name(file), *line)),
        ),
        (Claim::Inlined(calls), _) => {
            grade(hit.code.is_announced.then_some(&hit.inlined), calls.as_ref())
        }
        (Claim::Stack(names), Some(stack)) => {
            return grade_stack(question, stack, names, generated);
        }
        (Claim::Stack(_), None) => Grade::Excluded,
    };
    (grade, 0)
}

/// Where there is nothing to know, any claim is wrong.
fn grade<T: PartialEq>(truth: Option<T>, claim: Option<T>) -> Grade {
    match claim {
        _ if claim == truth => Grade::Right,
        None => Grade::Unnamed,
        Some(_) => Grade::Wrong,
    }
}

fn grade_name(code: &Code, name: &Name) -> Grade {
    let name = name.as_deref().filter(|&name| code.is_announced || name != TOMBSTONE);
    grade(code.known_name().map(str::as_bytes), name)
}

/// With the index of the first frame that is not right.
fn grade_stack(
    question: Question,
    stack: &Stack,
    names: &[Name],
    generated: &Names,
) -> (Grade, usize) {
    let unwinds = question == Question::StackDwarf;
    let depth =
        question.depth().min(stack.frames_in_copy.filter(|_| unwinds).unwrap_or(usize::MAX));
    let frames = stack.frames.iter().take(depth.max(names.len())).enumerate();
    let mut grades: Vec<_> = frames
        .map(|(at, code)| (names.get(at).map_or(Grade::Unnamed, |name| grade_name(code, name)), at))
        .collect();

    // Native frames are not known. But each generated one among them must be true, and in order.
    // An unwinder that has no rules for native code follows its frame pointers too.
    let needs_all = unwinds && stack.is_whole_in_copy;
    if let Some(outer) = stack.outer.as_ref().filter(|_| needs_all || !stack.has_stray_callers) {
        let mut outer = outer.iter();
        for (at, name) in names.iter().enumerate().skip(stack.frames.len()) {
            let Some(name) = name.as_ref().filter(|&name| generated.is_generated(name)) else {
                continue;
            };
            match outer.position(|code| code.name.as_bytes() == name) {
                None => grades.push((Grade::Wrong, at)),
                Some(1..) if needs_all => grades.push((Grade::Unnamed, at)),
                Some(_) => {}
            }
        }
        grades
            .extend((needs_all && outer.next().is_some()).then_some((Grade::Unnamed, names.len())));
    }
    let first_bad =
        grades.iter().find(|(grade, _)| *grade != Grade::Right).map_or(0, |&(_, at)| at);
    (grades.iter().map(|&(grade, _)| grade).max().unwrap_or(Grade::Right), first_bad)
}

pub(super) fn known_line(hit: &Hit) -> Option<(&str, u32)> {
    hit.line.as_ref().filter(|_| hit.code.is_announced).map(|(file, line)| (&**file, *line))
}

/// Some consumers leave the folder out.
pub(super) fn base_name(path: &[u8]) -> &[u8] {
    path.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or(path)
}
