//! What a page shows of one cell's samples: where they fell, and what was mistaken for what.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::grade::{Actual, Grade, Graded};
use super::mistake::Mistake;
use crate::picture::{Bin, Picture};
use crate::truth::Place;

const MAX_MISTAKES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Evidence {
    /// Shared by the cells of one recording.
    pub(crate) picture: Arc<Picture>,
    /// The worst in each bin, so that no number of right samples hides a wrong one.
    pub(crate) marks: BTreeMap<Bin, Grade>,
    /// The worst kind first, and of those the most frequent.
    pub(crate) mistakes: Vec<(Mistake, u64)>,
    /// How many more different mistakes there were.
    pub(crate) unlisted: usize,
}

impl Evidence {
    pub(crate) fn new(picture: &Arc<Picture>, graded: &[Graded]) -> Self {
        let mut mistakes: HashMap<Mistake, u64> = HashMap::new();
        for sample in graded {
            if sample.grade > Grade::Right {
                *mistakes.entry(sample.mistake()).or_default() += 1;
            }
        }
        let mut mistakes: Vec<_> = mistakes.into_iter().collect();
        mistakes.sort();
        mistakes.sort_by_key(|(mistake, count)| Reverse((mistake.mark, *count)));
        let unlisted = mistakes.len().saturating_sub(MAX_MISTAKES);
        mistakes.truncate(MAX_MISTAKES);
        let places = graded.iter().filter_map(|sample| match sample.actual {
            Actual::Generated(hit) => Some((hit.place, sample.grade)),
            _ => None,
        });
        Self { mistakes, unlisted, ..Self::of_places(picture, places) }
    }

    /// With marks alone.
    pub(crate) fn of_places(
        picture: &Arc<Picture>,
        places: impl Iterator<Item = (Place, Grade)>,
    ) -> Self {
        let mut marks = BTreeMap::new();
        for (place, grade) in places {
            let worst = marks.entry(picture.bin(&place)).or_insert(grade);
            *worst = grade.max(*worst);
        }
        Self { picture: picture.clone(), marks, mistakes: Vec::new(), unlisted: 0 }
    }
}

#[cfg(test)]
impl Evidence {
    /// Samples of `f1` at one address, one for each answer.
    pub(crate) fn example(
        question: jitproof_consumers::Question,
        answers: &[Option<jitproof_consumers::Frame>],
    ) -> Self {
        use crate::subject::toy::ledgers::tests::{establish, ledger, load, sample};

        let samples: Vec<_> = (0..answers.len() as u64).map(|at| sample(at, 0x1080, 1)).collect();
        let stacks = samples.iter().zip(answers);
        let stacks =
            stacks.filter_map(|(it, frame)| Some(((it.tid, it.time_ns), vec![frame.clone()?])));
        let truth = establish(&ledger(&[load(0, 1, &[(0x1000, 0x1100)])]), &samples).unwrap();
        let picture = Arc::new(Picture::new(&truth).unwrap());
        Self::new(&picture, &super::grade::grade_all(question, &truth, &stacks.collect()))
    }
}

#[cfg(test)]
mod tests {
    use jitproof_consumers::{Frame, Question};

    use super::*;

    fn named(name: &str) -> Option<Frame> {
        Some(Frame {
            name: Some(name.into()),
            line: Some((b"/a/program.toy".into(), 4)),
            is_inlined: false,
        })
    }

    fn rows(evidence: &Evidence) -> Vec<String> {
        let row = |(Mistake { mark, truth, claim }, count): &(Mistake, u64)| {
            format!("{count} {mark:?}: {} / {}", truth.join(", "), claim.join(", "))
        };
        evidence.mistakes.iter().map(row).collect()
    }

    #[test]
    fn one_wrong_sample_among_thousands_marks_its_bin_and_leads_the_table() {
        let mut answers = vec![named("f1"); 6000];
        answers[3040..3049].fill(Some(Frame::default()));
        (answers[3050], answers[5999]) = (named("f2"), None);
        let evidence = Evidence::example(Question::Function, &answers);
        let bad: Vec<_> =
            evidence.marks.iter().filter(|(_, mark)| **mark != Grade::Right).collect();
        assert_eq!(bad, [(&(14, 30), &Grade::Wrong), (&(14, 59), &Grade::Dropped)]);
        assert_eq!(evidence.marks.len(), 60);
        assert_eq!(rows(&evidence), ["1 Wrong: f1 / f2", "9 Unnamed: f1 / ", "1 Dropped: f1 / "]);
    }

    #[test]
    fn mistakes_beyond_the_table_are_counted() {
        let answers: Vec<_> = (0..20).chain([7]).map(|n| named(&format!("g{n}"))).collect();
        let evidence = Evidence::example(Question::Function, &answers);
        assert_eq!((&*rows(&evidence)[0], evidence.unlisted), ("2 Wrong: f1 / g7", 12));
    }

    #[test]
    fn a_line_a_chain_and_a_stack_are_shown_beside_the_truth() {
        let row = |question| rows(&Evidence::example(question, &[named("f9")])).remove(0);
        assert_eq!(
            [Question::StackFp, Question::Inline, Question::Line].map(row),
            [
                "1 Wrong: 0: f1 / 0: f9",
                "1 Wrong: f1, middle at line 8, inner at line 5 / (nothing inlined)",
                "1 Wrong: f1, program.toy:3 / program.toy:4",
            ]
        );
    }
}
