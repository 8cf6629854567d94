//! Plans the recordings, runs them side by side, and gathers the cells.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{fs, thread};

use jitproof_consumers::{
    Error, Host, Kind, Lack, Needs, Obstacle, Question, choose, shipped, sys,
};
use jitproof_profile::Event;

use super::column::{self, Column};
use super::job::Job;
use super::session::Session;
use super::settings::{Check, Progress};
use crate::aspect::Aspect;
use crate::cell::Cell;
use crate::report::{Format, Report};
use crate::runtimes::Runner;
use crate::score::Score;
use crate::subject::{RunPlan, Subject};
use crate::truth::Oracle;
use crate::verdict::Verdict;

/// Each running job has a buffer on every CPU, and locked memory is scarce.
const MAX_WORKERS: usize = 8;
/// The consumers that are scored on runtimes, unless others are named.
const ON_RUNTIMES: [&str; 3] = ["builtin", "perf-jitdump", "samply"];

impl Check {
    /// Runs the check. The program must have called [`enter_if_child`](crate::enter_if_child).
    ///
    /// Meanwhile signals such as SIGINT are put off: they end the process once every running
    /// check has stopped its children and removed its files.
    pub fn run(&self, progress: &(dyn Fn(Progress) + Sync)) -> Result<Report, Error> {
        let consumers = choose(&self.consumers, &self.other_consumers)?;
        let consumers_named = !(self.consumers.is_empty() && self.other_consumers.is_empty());
        let host = Host::survey(self.event, self.out_dir.as_deref())?;
        let session = Session { check: self, host: &host, progress };
        let setups = column::setups(&host, &self.tools);
        let columns =
            column::columns(if self.subjects.is_empty() { &[] } else { &consumers }, &setups)?;

        let notes = session.notes(&columns);
        notes.iter().for_each(|note| progress(Progress::Note(note)));
        for Column { consumer, version, .. } in columns.iter().filter(|_| consumers_named) {
            if let (Err(Obstacle::Lack(_)), 2..) = (version, columns.len()) {
                let name = consumer.about().name;
                progress(Progress::Note(&format!("{name} cannot run here, so this will exit 2")));
            }
        }
        let (jobs, mut cells) = session.plan(&columns);
        progress(Progress::Planned { cells: jobs.iter().map(|job| job.asks.len()).sum() });
        let mut oracle = Oracle::default();
        for (judged, audit) in session.run_all(&jobs)? {
            cells.extend(judged);
            oracle += audit;
        }
        cells.sort_by_cached_key(|cell| {
            let row = self.subjects.iter().position(|subject| subject.name() == cell.scenario);
            (row, columns.iter().position(|column| column.holds(cell)), cell.question())
        });

        let scored =
            if consumers_named { consumers } else { choose(&ON_RUNTIMES.map(Into::into), &[])? };
        let (runner, mut aspects) = (
            Runner { host: &setups[0].host, consumers: &scored, collector: self.collector },
            Vec::new(),
        );
        for runtime in &self.runtimes {
            progress(Progress::Note(&format!("verifying and timing {}", runtime.name)));
            let (own, own_cells) = runner.run(runtime)?;
            let named = |host| self.host.clone().unwrap_or(host);
            aspects.extend(own.into_iter().map(|it| Aspect { host: named(it.host), ..it }));
            cells.extend(own_cells.into_iter().map(|it| Cell {
                host: named(it.host),
                arguments: self.options(),
                ..it
            }));
        }

        let summaries: Vec<_> = self.subjects.iter().map(|it| (it.name(), it.summary())).collect();
        let mut report = Report::new(cells, oracle, notes, &summaries);
        report.consumers_named = consumers_named;
        (report.runtimes, report.named_runtimes) = (aspects, self.named_runtimes.clone());
        if let Some(dir) = host.workspace().kept_at() {
            let path = dir.join("report.json");
            fs::write(&path, report.render(Format::Json)).map_err(Error::at("write", &path))?;
            progress(Progress::Note(&format!("the files are kept in {}", dir.display())));
        }
        Ok(report)
    }
}

impl Session<'_> {
    /// What a reader of the report must know to trust it.
    fn notes(&self, columns: &[Column]) -> Vec<String> {
        let mut notes =
            Vec::from_iter(self.check.subjects.iter().find_map(|it| it.planted_fault()));
        if self.check.event != Event::default() {
            notes.push(format!("samples are taken on the event {}", self.check.event));
        }
        let is_known = |name: &str| {
            shipped().any(|it| it.about().name == name)
                || columns.iter().any(|column| column.consumer.about().name == name)
        };
        for name in self.check.expectations.consumers().filter(|name| !is_known(name)) {
            notes.push(format!("there are expectations for {name:?}, and no such consumer"));
        }
        let builtin =
            |column: &Column| column.consumer.about().kind != Kind::Real && column.version.is_ok();
        if let Some(refusal) = self.host.refusal.as_ref().filter(|_| columns.iter().any(builtin)) {
            notes.push(format!(
                "the built-in consumers and the model of VTune fall back to sampling with {}, \
                 since {refusal}",
                sys::FALLBACK
            ));
        }
        notes
    }

    /// One job for each recording, and the cells that cannot be judged.
    fn plan<'a>(&'a self, columns: &'a [Column<'a>]) -> (Vec<Job<'a>>, Vec<Cell>) {
        let levels = &self.check.levels;
        let is_chosen = |it: &&Question| levels.is_empty() || levels.contains(&it.level());
        let (mut jobs, mut unjudged) = (Vec::new(), Vec::new());
        for subject in self.check.subjects.iter().map(|it| &**it) {
            let mut row: Vec<Job> = Vec::new();
            for column in columns {
                for &question in subject.questions().iter().filter(is_chosen) {
                    match self.needs(subject, column, question) {
                        Ok(needs)
                            if row.iter_mut().any(|job| job.takes(column, question, &needs)) => {}
                        Ok(needs) => {
                            row.push(Job { subject, needs, asks: vec![(column, question)] })
                        }
                        Err(score) => unjudged.push(self.cell(subject, column, question, score)),
                    }
                }
            }
            jobs.append(&mut row);
        }
        (jobs, unjudged)
    }

    /// The recording that a cell needs, or the verdict that it gets without one.
    fn needs<'a>(
        &self,
        subject: &dyn Subject,
        column: &Column<'a>,
        question: Question,
    ) -> Result<Needs<'a>, Score> {
        let skipped = |lack: &Lack| Score::plain(Verdict::Skipped, lack.to_string());
        match (&column.version, self.supported(subject, column, question)) {
            (Err(Obstacle::Lack(lack)), _) => Err(skipped(lack)),
            (_, Err(why)) => Err(Score::plain(Verdict::Unsupported, why)),
            (Err(Obstacle::Broken(why)), _) => Err(Score::plain(Verdict::Error, why.clone())),
            (Ok(_), Ok(needs)) => match column.consumer.lack(&column.setup.host, question) {
                Some(lack) => Err(skipped(&lack)),
                None => Ok(needs),
            },
        }
    }

    /// The recording that a cell needs, or why it is `unsupported`.
    fn supported<'a>(
        &self,
        subject: &dyn Subject,
        column: &Column<'a>,
        question: Question,
    ) -> Result<Needs<'a>, String> {
        let needs = column.consumer.needs(question)?;
        subject.suits(column.form(), &needs)?;
        let (sampling, has_control) = (needs.recorder.sampling(self.host), column.needs_control());
        subject
            .runs_here(question, &RunPlan { needs: &needs, sampling, has_control, length: 1 })?;
        let (expectations, name) = (&self.check.expectations, column.consumer.about().name);
        let listed = |version: &String| expectations.unsupported(name, version, subject, question);
        column.version.as_ref().ok().and_then(listed).map_or(Ok(needs), Err)
    }

    /// Runs as many jobs at a time as there are cores for. The first error leaves the rest unstarted.
    fn run_all(&self, jobs: &[Job]) -> Result<Vec<(Vec<Cell>, Oracle)>, Error> {
        let (next, failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = || {
            let mut results = Vec::new();
            while let Some(job) = jobs.get(next.fetch_add(1, SeqCst))
                && !failed.load(SeqCst)
            {
                results.push(job.run(self).inspect_err(|_| failed.store(true, SeqCst))?);
            }
            Ok::<_, Error>(results)
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let at_once = (cores / sys::CORES_PER_RECORDING).clamp(1, MAX_WORKERS);
        thread::scope(|scope| {
            let workers: Vec<_> = (0..at_once.min(jobs.len())).map(|_| scope.spawn(work)).collect();
            let mut results = Vec::new();
            for worker in workers {
                results.extend(worker.join().unwrap_or_else(|p| std::panic::resume_unwind(p))?);
            }
            Ok(results)
        })
    }
}
