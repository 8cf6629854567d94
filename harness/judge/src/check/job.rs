//! One recording, from making it to the verdicts of the consumers that share it.

use std::sync::Arc;
use std::time::Duration;

use jitproof_consumers::{
    Answer, Error, FREQUENCY_HZ, Failure, Form, Needs, Question, Recorded, Sampling, Workdir, sys,
};

use super::bug_report::{Scene, file_name};
use super::column::{Column, Setup};
use super::session::Session;
use super::settings::Progress;
use crate::cell::Cell;
use crate::picture::Picture;
use crate::score::{
    Evidence, Graded, Rule, Score, grade_all, score, score_own, score_totals, shortfall,
};
use crate::subject::{Run, RunPlan, Subject};
use crate::truth::{Control, Oracle, Truth};
use crate::verdict::Verdict;

/// A recording with too few samples is made again, this many times as long...
const GROWTH: u32 = 4;
/// ...until it is this many times the usual length.
const MAX_LENGTH: u32 = 16;
/// A slow sampler's rate depends on the machine's load, a hundredfold. So its next recording is as
/// long as should give this many samples...
const AIM_SAMPLES: usize = 750;
/// ...but at most this many times the usual length.
const MAX_SLOW_LENGTH: u32 = 256;
/// How often a recording with enough samples in all is made again for a place that it left short.
const MAX_PLACE_RETAKES: u32 = 2;
/// How often a recording is made again because the kernel dropped some of its records.
const MAX_RETAKES: u32 = 3;

/// The length at which a tool's own samples show that a tenth of them is missing.
const OWN_SAMPLES_LENGTH: u32 = 8;
/// Totals need a run in which the tool's interval and the control's together are as short as this
/// is in the usual 110 ms. That leaves 0.02 of the limit for the tool's own error.
const USUAL_INTERVAL: Duration = Duration::from_micros(40);
/// What each multiple of the usual length adds to the time limit of a tool that takes its own samples.
const LIMIT_PER_LENGTH: Duration = Duration::from_millis(500);

type Ask<'a> = (&'a Column<'a>, Question);

pub(super) struct Job<'a> {
    pub(super) subject: &'a dyn Subject,
    pub(super) needs: Needs<'a>,
    /// Those of one column are together.
    pub(super) asks: Vec<Ask<'a>>,
}

/// But for the first, these are settled before any consumer is asked, so they cannot hide a failure.
enum Attempt {
    /// A cell for each ask.
    Judged(Vec<Cell>),
    /// With the length to try next.
    TooFewSamples(u32),
    /// There are enough in all, but not in a place that the scenario states, as this says.
    PlaceShort(String),
    /// One of them may have told the consumer where the code is.
    RecordsLost,
}

/// A recording, and what is true of it.
struct Material<'a> {
    dir: &'a Workdir<'a>,
    recorded: &'a Recorded,
    run: &'a dyn Run,
    /// For our samples: those of the recording, or else the control's.
    truth: &'a Truth,
    control: Option<&'a Control>,
    picture: Option<Arc<Picture>>,
}

impl<'a> Job<'a> {
    /// Adds an ask, if this recording can serve it too.
    pub(super) fn takes(
        &mut self,
        column: &'a Column<'a>,
        question: Question,
        needs: &Needs<'a>,
    ) -> bool {
        let first = self.asks[0].0;
        let can_share = !self.needs.is_private
            && !needs.is_private
            && (first.setup.number, first.form()) == (column.setup.number, column.form());
        let fits = (std::ptr::eq(first, column) || can_share) && self.needs.share_with(needs);
        self.asks.extend(fits.then_some((column, question)));
        fits
    }

    fn setup(&self) -> &Setup<'_> {
        self.asks[0].0.setup
    }

    fn form(&self) -> Form {
        self.asks[0].0.form()
    }

    fn rule(&self) -> Rule<'_> {
        Rule { method: self.asks[0].0.method(), phases: self.subject.phases() }
    }

    fn first_plan(&self) -> RunPlan<'_> {
        let sampling = self.needs.recorder.sampling(&self.setup().host);
        let length = match self.form() {
            Form::Samples if sampling == Sampling::Inherited => 1,
            Form::Samples => sys::sampler_slowness(),
            // Stops come at most once in a tick, and the usual length would barely give enough.
            Form::Stops => 2,
            Form::OwnSamples => OWN_SAMPLES_LENGTH,
            Form::Totals(interval) => (interval + Duration::from_secs(1) / FREQUENCY_HZ)
                .div_duration_f64(USUAL_INTERVAL)
                .ceil() as u32,
        };
        RunPlan {
            needs: &self.needs,
            sampling,
            has_control: self.asks[0].0.needs_control(),
            length,
        }
    }

    /// The next length, unless this was the last.
    fn longer(&self, plan: &RunPlan) -> Option<u32> {
        let longest = MAX_LENGTH * self.first_plan().length;
        (plan.length < longest).then(|| (plan.length * GROWTH).min(longest))
    }

    pub(super) fn run(&self, session: &Session) -> Result<(Vec<Cell>, Oracle), Error> {
        let (mut plan, mut asks, mut cells) = (self.first_plan(), self.asks.clone(), Vec::new());
        let (mut oracle, mut retakes, mut place_retakes) = (Oracle::default(), 0, 0);
        let mut name = self.folder_name();
        while !asks.is_empty() {
            let workspace = session.host.workspace();
            let mut folder =
                workspace.folder(&name, &self.needs.backends, self.subject.find_pids())?;
            self.needs.tmp_prefix.map_or(Ok(()), |prefix| folder.work_in_tmp(prefix))?;
            let mut dir = Workdir::new(&self.setup().host, folder.path());
            dir.extra_time = LIMIT_PER_LENGTH * plan.length * plan.has_control.into();
            dir.shows_native_code = self.subject.has_native_frames()
                && asks.iter().any(|ask| ask.1 == Question::StackDwarf);
            let judged =
                match self.attempt(session, &dir, &plan, &asks, retakes < MAX_RETAKES, &mut oracle)
                {
                    Ok(Attempt::Judged(judged)) => judged,
                    Ok(Attempt::TooFewSamples(length)) => {
                        plan.length = length;
                        Vec::new()
                    }
                    // Chance, or samples lost on a busy machine, can do that at any length.
                    Ok(Attempt::PlaceShort(_)) if place_retakes < MAX_PLACE_RETAKES => {
                        plan.length = self.longer(&plan).unwrap_or(plan.length);
                        place_retakes += 1;
                        Vec::new()
                    }
                    Ok(Attempt::RecordsLost) => {
                        retakes += 1;
                        Vec::new()
                    }
                    Ok(Attempt::PlaceShort(why)) => {
                        self.errors(session, &asks, why.into(), true)?
                    }
                    Err(failure @ Failure::Consumer(_)) => {
                        self.errors(session, &asks, failure, false)?
                    }
                    Err(failure) => self.errors(session, &asks, failure, true)?,
                };
            drop(dir);

            // How many samples a tool takes for itself shows only in its answer. Those cells alone
            // that it leaves open are judged again.
            let longer = self.longer(&plan).filter(|_| plan.has_control && !judged.is_empty());
            let (mut judged, decided_before) = (judged.into_iter(), cells.len());
            asks.retain(|_| match judged.next() {
                Some(cell) if cell.verdict != Verdict::Inconclusive || longer.is_none() => {
                    (session.progress)(Progress::Judged(&cell));
                    cells.push(cell);
                    false
                }
                _ => true,
            });
            plan.length = longer.unwrap_or(plan.length);
            if cells.len() == decided_before {
                folder.discard();
            } else {
                name += ".longer";
            }
        }
        Ok((cells, oracle))
    }

    fn attempt(
        &self,
        session: &Session,
        dir: &Workdir,
        plan: &RunPlan,
        asks: &[Ask],
        may_retake: bool,
        oracle: &mut Oracle,
    ) -> Result<Attempt, Failure> {
        let columns = || asks.chunk_by(|a, b| std::ptr::eq(a.0, b.0));
        let mut launch = self.subject.prepare(plan, dir.path())?;
        for asks in columns() {
            launch.env.extend(asks[0].0.consumer.prepare(dir)?);
        }
        let mut recorded = self.needs.recorder.record(dir, &launch)?;
        let run = self.subject.finish(dir.path())?;
        (recorded.program, recorded.pids) = (launch.program, run.pids());
        let control = plan.has_control.then(|| run.control()).transpose()?;
        let truth =
            run.truth(control.as_ref().map_or(&recorded.samples, |it| &it.samples), true)?;
        *oracle += truth.oracle;
        truth.audit()?;

        let has_gaps = recorded.lost_records || control.as_ref().is_some_and(|it| it.has_gaps);
        if has_gaps && may_retake {
            return Ok(Attempt::RecordsLost);
        }
        if let Some(attempt) = self.lack_of_samples(plan, asks, &truth) {
            return Ok(attempt);
        }
        let picture =
            session.check.keep_evidence.then(|| Picture::new(&truth)).flatten().map(Arc::new);
        let material = Material {
            dir,
            recorded: &recorded,
            run: &*run,
            truth: &truth,
            control: control.as_ref(),
            picture,
        };
        let (mut cells, recording_commands) = (Vec::new(), dir.take_commands());
        for asks in columns() {
            cells.extend(self.ask(session, asks, &material, &recording_commands)?);
        }
        for cell in cells.iter_mut().filter(|cell| has_gaps && cell.verdict == Verdict::Fail) {
            cell.reason += ". The kernel lost records in every run, which may be the cause";
        }
        Ok(Attempt::Judged(cells))
    }

    fn lack_of_samples(&self, plan: &RunPlan, asks: &[Ask], truth: &Truth) -> Option<Attempt> {
        let is_short = |question| shortfall(question, &truth.hits, self.rule()).is_some();
        let is_slow = self.form() == Form::Samples && self.first_plan().length > 1;
        let longer = if is_slow {
            length_for_enough(plan.length, truth.hits.len())
        } else {
            self.longer(plan)
        };
        if let Some(length) = longer.filter(|_| asks.iter().any(|ask| is_short(ask.1))) {
            return Some(Attempt::TooFewSamples(length));
        }
        // A debugger's few stops cannot bear out a share.
        let can_confirm = self.form() != Form::Stops && !is_short(Question::Function);
        can_confirm
            .then(|| self.subject.confirm_samples(&truth.hits).err().map(Attempt::PlaceShort))?
    }

    /// Puts its questions to one consumer.
    fn ask(
        &self,
        session: &Session,
        asks: &[Ask],
        material: &Material,
        recording_commands: &[String],
    ) -> Result<Vec<Cell>, Error> {
        let &Material { dir, recorded, truth, .. } = material;
        let consumer = asks[0].0.consumer;
        let reader = consumer.open(dir, recorded).map_err(Score::of_failure);
        let reader = match reader {
            Err(Err(error)) => return Err(error),
            Err(Ok(score)) => Err(score),
            Ok(reader) => Ok(reader),
        };
        let commands = [recording_commands, &dir.take_commands()].concat();
        let cells = asks.iter().map(|&(column, question)| {
            let judged = match &reader {
                Ok(reader) => {
                    reader(question).and_then(|answer| self.judge(question, &answer, material))
                }
                Err(score) => Ok((score.clone(), None)),
            };
            let (mut score, evidence) =
                judged.or_else(|failure| Ok::<_, Error>((Score::of_failure(failure)?, None)))?;
            let example = score.example.take();
            let mut cell = Cell { evidence, ..session.cell(self.subject, column, question, score) };
            let commands = [&commands[..], &dir.take_commands()].concat();
            let (host, needs, summary) = (&self.setup().host, &self.needs, self.subject.summary());
            let scene = Scene {
                host,
                consumer,
                needs,
                summary,
                dir: dir.path(),
                recorded,
                truth,
                commands,
            };
            cell.bug_report = scene.report(&cell, example.as_deref())?;
            Ok(cell)
        });
        cells.collect()
    }

    fn judge(
        &self,
        question: Question,
        answer: &Answer,
        material: &Material,
    ) -> Result<(Score, Option<Evidence>), Failure> {
        let Material { truth, picture, .. } = material;
        let evidence = |picture: Option<&Arc<Picture>>, graded: &[Graded]| {
            picture.map(|it| Evidence::new(it, graded))
        };
        Ok(match (answer, self.form(), material.control) {
            (Answer::Stacks(stacks), _, None) => {
                let graded = grade_all(question, truth, stacks);
                (score(question, truth, self.rule(), &graded), evidence(picture.as_ref(), &graded))
            }
            (Answer::OwnSamples(samples, stacks), Form::OwnSamples, _) => {
                let own = material.run.truth(samples, false)?;
                let graded = grade_all(question, &own, stacks);
                let picture = picture.as_ref().and_then(|_| Picture::new(&own)).map(Arc::new);
                (
                    score_own(question, &own, &truth.hits, self.rule(), (stacks, &graded)),
                    evidence(picture.as_ref(), &graded),
                )
            }
            (Answer::Totals(totals), Form::Totals(interval), Some(control)) => {
                let score = score_totals(totals, interval.as_secs_f64(), truth, control);
                (score.map_err(|why| format!("its totals cannot be times: {why}"))?, None)
            }
            _ => return Err("its answer is not of the form that it declares".to_owned().into()),
        })
    }

    /// What is expected of a consumer does not cover an error that `is_ours`.
    fn errors(
        &self,
        session: &Session,
        asks: &[Ask],
        failure: Failure,
        is_ours: bool,
    ) -> Result<Vec<Cell>, Error> {
        let score = Score::of_failure(failure)?;
        let cell =
            |&(column, question)| session.cell(self.subject, column, question, score.clone());
        let mut cells: Vec<_> = asks.iter().map(cell).collect();
        cells.iter_mut().filter(|_| is_ours).for_each(Cell::disown_error);
        Ok(cells)
    }

    /// Such as `reuse.perf.jitdump`: the subject, the recorder and the back ends.
    fn folder_name(&self) -> String {
        let backends: Vec<_> = self.needs.backends.iter().map(|backend| backend.name()).collect();
        let (subject, recorder) = (file_name(self.subject.name()), self.needs.recorder.name());
        let mut name = format!("{subject}.{recorder}.{}", backends.join("+"));
        if self.needs.is_private
            || (self.form() != Form::Samples && recorder != self.asks[0].0.consumer.about().name)
        {
            name += &format!(".for-{}", self.asks[0].0.consumer.about().name);
        }
        match self.setup().number {
            1 => name,
            number => format!("{name}.{number}"),
        }
    }
}

/// The next length for a slow sampler, which took `samples` in generated code at this one.
fn length_for_enough(length: u32, samples: usize) -> Option<u32> {
    let growth = AIM_SAMPLES.div_ceil(samples.max(1)).clamp(2, MAX_LENGTH as usize) as u32;
    (length < MAX_SLOW_LENGTH).then(|| (length * growth).min(MAX_SLOW_LENGTH))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_samplers_run_grows_by_what_it_lacks_and_not_for_ever() {
        let runs = [(4, 100), (4, 499), (4, 5000), (4, 0), (64, 0), (256, 0)];
        let next = runs.map(|(length, samples)| length_for_enough(length, samples));
        assert_eq!(next, [Some(32), Some(8), Some(8), Some(64), Some(256), None]);
    }
}
