//! Scores profilers on someone else's VM, against the announcements that the probes bore out.

use std::collections::HashSet;

use jitproof_consumers::{
    Answer, Consumer, Error, Failure, Foreign, Host, Obstacle, Question, Stacks, Workdir,
};
use jitproof_profile::probe::{Announcement, Announcements};
use jitproof_profile::{Sample, demangled, of_bytes};

use super::examine::{Examined, covering};
use super::truth::truth_of;
use crate::cell::Cell;
use crate::score::{Rule, Score, grade_all, score};
use crate::verdict::{Method, Verdict};

const QUESTION: Question = Question::Function;

pub(super) struct Scorer<'a> {
    host: &'a Host,
    run: Foreign<'a>,
    announcements: &'a Announcements,
    /// Those that a probe has met, and none has refuted.
    borne_out: HashSet<(u32, Id)>,
}

type Id = (jitproof_profile::lint::Format, u64, u64);

impl<'a> Scorer<'a> {
    pub(super) fn new(
        host: &'a Host,
        run: Foreign<'a>,
        announcements: &'a Announcements,
        examined: &[Examined],
    ) -> Self {
        let id = |it: &Examined| Some((it.probe.sample.pid, it.code.as_ref()?.id()));
        let mut borne_out: HashSet<_> = examined.iter().filter_map(id).collect();
        for refuted in
            examined.iter().filter(|it| it.faults.iter().any(|fault| fault.kind.refutes_name()))
        {
            id(refuted).map(|it| borne_out.remove(&it));
        }
        Self { host, run, announcements, borne_out }
    }

    pub(super) fn cell(
        &self,
        subject: &str,
        consumer: &dyn Consumer,
        version: Result<String, Obstacle>,
    ) -> Result<Cell, Error> {
        let score = match &version {
            Err(Obstacle::Lack(lack)) => Score::plain(Verdict::Skipped, lack.to_string()),
            Err(Obstacle::Broken(why)) => Score::plain(Verdict::Error, why.clone()),
            Ok(_) => self.score(consumer).or_else(Score::of_failure)?,
        };
        Ok(Cell::new(
            (subject, subject),
            consumer.about(),
            version.ok(),
            (QUESTION, Method::Samples),
            score,
        ))
    }

    fn score(&self, consumer: &dyn Consumer) -> Result<Score, Failure> {
        let files = match self.run.files_for(consumer) {
            Ok(files) => files,
            Err(why) => return Ok(Score::plain(Verdict::Unsupported, why)),
        };
        let folder = self.host.workspace().scratch()?;
        let dir = Workdir::new(self.host, folder.path());
        let recorded = self.run.stage(&dir, consumer, &files, || self.announcements.samples())?;
        let Answer::Stacks(mut stacks) = consumer.open(&dir, &recorded)?(QUESTION)? else {
            return Err("its answer is not of the form that it declares".to_owned().into());
        };

        let is_generated = |it: &&Sample| {
            self.announcements.is_generated(it.pid, it.time_ns, it.address) == Some(true)
        };
        let generated = Vec::from_iter(recorded.samples.iter().filter(is_generated));
        let judged = Vec::from_iter(
            generated.iter().filter_map(|&sample| Some((sample, self.truth_at(sample)?))),
        );
        let stacks: Stacks = (judged.iter())
            .filter_map(|(sample, code)| {
                let (key, mut frames) = stacks.remove_entry(&(sample.tid, sample.time_ns))?;
                // A profiler may demangle a name, and files differ in how they pad one.
                let name = code.code.name();
                let is_alike = |it: &&mut Vec<u8>| {
                    it.trim_ascii() == name.trim_ascii()
                        || demangled(name).is_some_and(|plain| it.starts_with(plain.as_bytes()))
                };
                frames
                    .iter_mut()
                    .flat_map(|it| &mut it.name)
                    .filter(is_alike)
                    .for_each(|it| *it = of_bytes(name).as_bytes().into());
                Some((key, frames))
            })
            .collect();
        let truth = truth_of(judged.iter().map(|(sample, code)| (*sample, Some(code))));
        let rule = Rule { method: Method::Samples, phases: &[] };
        let mut score = score(QUESTION, &truth, rule, &grade_all(QUESTION, &truth, &stacks));
        score.counts.excluded = (generated.len() - judged.len()) as u64;
        Ok(score)
    }

    fn truth_at(&self, sample: &Sample) -> Option<Announcement<'a>> {
        let code = covering(self.announcements, sample, sample.address).next()?;
        (!code.is_ambiguous && self.borne_out.contains(&(sample.pid, code.id()))).then_some(code)
    }
}
