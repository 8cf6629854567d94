//! A whole check: plans the recordings, runs them side by side, and gathers the cells.

mod arguments;
mod column;
mod job;
mod shares;

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use jitproof_profile::Event;
use jitproof_vm::Fault;

use crate::consumer::{self, Needs};
use crate::host::{self, Host, Lack, Obstacle};
use crate::question::Question;
use crate::scenario::Origin;
use crate::score::Score;
use crate::{
    Cell, ConsumerFile, Error, Expectations, Format, Level, Method, Oracle, Report, Scenario, Tool,
    Verdict,
};
use column::Column;
use job::Job;

/// Each running job has a buffer on every CPU, and locked memory is scarce.
const MAX_WORKERS: usize = 8;

/// What to judge.
#[derive(Clone, Debug)]
pub struct Check {
    /// The rows of the matrix. Their names must differ.
    pub scenarios: Vec<Scenario>,
    /// The consumers to judge, by name. If there is none: all, and those that cannot run here are
    /// skipped without complaint.
    pub consumers: Vec<String>,
    /// Further consumers. With any of these, an empty `consumers` means no others.
    pub consumer_files: Vec<ConsumerFile>,
    /// Programs to use in place of those on `PATH`. Several for one tool get a column each.
    pub tools: Vec<Tool>,
    /// The levels to judge. If there is none: all.
    pub levels: Vec<Level>,
    /// What each consumer is known to do.
    pub expectations: Expectations,
    /// Sums each consumer's answers for single samples, and judges only the totals, by
    /// [`Method::Shares`]. It shows what that method makes of a consumer whose answers are known.
    pub by_shares: bool,
    /// A mistake to plant in the VM.
    pub fault: Option<Fault>,
    /// Whether the agent's writes are [deferred](jitproof_agent::Builder::deferred).
    pub deferred: bool,
    /// What triggers a sample.
    pub event: Event,
    /// Keeps every file, in a new folder `check-N` in here.
    pub out_dir: Option<PathBuf>,
    /// What the report calls this machine. By default it is the platform.
    pub host: Option<String>,
    /// Keeps what [`Report::html`] draws of the samples.
    pub keep_evidence: bool,
}

/// News of a running check. It may come from several threads.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// The check has begun.
    Planned {
        /// How many it will judge.
        cells: usize,
    },
    /// Something that the user should know.
    Note(&'a str),
    /// A cell has its verdict.
    Judged(&'a Cell),
}

/// What the jobs of one check share.
struct Session<'a> {
    check: &'a Check,
    host: &'a Host,
    progress: &'a (dyn Fn(Progress) + Sync),
}

impl Check {
    /// A check of every consumer on `scenarios`, which expects every cell to pass.
    pub fn new(scenarios: Vec<Scenario>) -> Self {
        Self {
            scenarios,
            consumers: Vec::new(),
            consumer_files: Vec::new(),
            tools: Vec::new(),
            levels: Vec::new(),
            expectations: Expectations::default(),
            by_shares: false,
            fault: None,
            deferred: false,
            event: Event::default(),
            out_dir: None,
            host: None,
            keep_evidence: false,
        }
    }

    /// Runs the check. The program must have called [`enter_if_child`](crate::enter_if_child).
    ///
    /// Meanwhile SIGINT, SIGTERM and SIGHUP are put off: they end the process once every running
    /// check has stopped its children and removed its files.
    pub fn run(&self, progress: &(dyn Fn(Progress) + Sync)) -> Result<Report, Error> {
        let consumers = consumer::choose(&self.consumers, &self.consumer_files)?;
        let consumers_named = !(self.consumers.is_empty() && self.consumer_files.is_empty());
        let host = Host::survey(self.event, self.out_dir.as_deref())?;
        let session = Session { check: self, host: &host, progress };
        let setups = column::setups(&host, &self.tools);
        let columns = column::columns(&consumers, &setups)?;

        let notes = session.notes(&columns);
        notes.iter().for_each(|note| progress(Progress::Note(note)));
        for Column { consumer, version, .. } in columns.iter().filter(|_| consumers_named) {
            if let (Err(Obstacle::Lack(_)), 2..) = (version, columns.len()) {
                let name = consumer.info().name;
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
            let row = self.scenarios.iter().position(|scenario| scenario.name() == cell.scenario);
            (row, columns.iter().position(|column| column.holds(cell)), cell.question())
        });

        // A stack's variant hides the consumer's, so two that support no stacks say so twice.
        cells.dedup();

        let mut report = Report::new(cells, oracle, notes, &self.scenarios);
        report.consumers_named = consumers_named;
        if let Some(dir) = host.workspace.kept_at() {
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
        let mut notes = Vec::new();
        if let Some(fault) = self.check.fault {
            notes.push(format!("the fault {fault} is planted: {}", fault.description()));
        }
        if self.check.event != Event::default() {
            notes.push(format!("samples are taken on the event {}", self.check.event));
        }
        let is_known = |name: &str| {
            consumer::consumers().any(|info| info.name == name)
                || columns.iter().any(|column| column.consumer.info().name == name)
        };
        for name in self.check.expectations.consumers().filter(|name| !is_known(name)) {
            notes.push(format!("there are expectations for {name:?}, and no such consumer"));
        }
        let builtin = |column: &Column| {
            column.consumer.info().kind != crate::Kind::Real && column.version.is_ok()
        };
        if let Some(refusal) = self.host.refusal.as_ref().filter(|_| columns.iter().any(builtin)) {
            notes.push(format!(
                "the built-in consumers and the model of VTune fall back to sampling with {}, \
                 since {refusal}",
                crate::sys::FALLBACK
            ));
        }
        notes
    }

    /// One job for each recording, and the cells that cannot be judged.
    fn plan<'a>(&'a self, columns: &'a [Column<'a>]) -> (Vec<Job<'a>>, Vec<Cell>) {
        let levels = &self.check.levels;
        let is_chosen =
            |question: &Question| levels.is_empty() || levels.contains(&question.level());
        let (mut jobs, mut unjudged) = (Vec::new(), Vec::new());
        for scenario in &self.check.scenarios {
            let mut row: Vec<Job> = Vec::new();
            for column in columns {
                for question in scenario.questions.iter().copied().filter(is_chosen) {
                    match self.needs(scenario, column, question) {
                        Ok(needs) => {
                            let shared = row.iter_mut().position(|job| {
                                job.can_serve(column) && job.needs.share_with(&needs)
                            });
                            match shared {
                                Some(index) => row[index].asks.push((column, question)),
                                None => row.push(Job {
                                    scenario,
                                    needs,
                                    asks: vec![(column, question)],
                                }),
                            }
                        }
                        Err(score) => unjudged.push(self.cell(scenario, column, question, score)),
                    }
                }
            }
            jobs.append(&mut row);
        }
        (jobs, unjudged)
    }

    /// The recording that a cell needs, or the verdict that it gets without one.
    fn needs(
        &self,
        scenario: &Scenario,
        column: &Column,
        question: Question,
    ) -> Result<Needs, Score> {
        let skipped = |lack: &Lack| Score::unjudged(Verdict::Skipped, lack.to_string());
        match (&column.version, self.supported(scenario, column, question)) {
            (Err(Obstacle::Lack(lack)), _) => Err(skipped(lack)),
            (_, Err(why)) => Err(Score::unjudged(Verdict::Unsupported, why)),
            (Err(Obstacle::Broken(why)), _) => Err(Score::unjudged(Verdict::Error, why.clone())),
            (Ok(_), Ok(needs)) => match column.consumer.lack(&column.setup.host, question) {
                Some(lack) => Err(skipped(&lack)),
                None => Ok(needs),
            },
        }
    }

    /// The recording that a cell needs, or why it is `unsupported`.
    fn supported(
        &self,
        scenario: &Scenario,
        column: &Column,
        question: Question,
    ) -> Result<Needs, String> {
        let needs = column.consumer.needs(question)?;
        scenario.has_truth(self.method(column), question)?;
        needs.is_possible(scenario)?;
        scenario.runs_here(&needs.backends, self.method(column))?;
        let (expectations, name) = (&self.check.expectations, column.consumer.info().name);
        let listed = |version: &String| expectations.unsupported(name, version, scenario, question);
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
        let at_once = (host::cores() / crate::sys::CORES_PER_RECORDING).clamp(1, MAX_WORKERS);
        thread::scope(|scope| {
            let workers: Vec<_> = (0..at_once.min(jobs.len())).map(|_| scope.spawn(work)).collect();
            let mut results = Vec::new();
            for worker in workers {
                results.extend(worker.join().unwrap_or_else(|p| std::panic::resume_unwind(p))?);
            }
            Ok(results)
        })
    }

    fn cell(&self, scenario: &Scenario, column: &Column, question: Question, score: Score) -> Cell {
        let (info, method) = (column.consumer.info(), self.method(column));
        let mut cell = Cell {
            host: self.check.host.clone().unwrap_or_else(host::platform),
            scenario: scenario.name().to_owned(),
            consumer: info.name.to_owned(),
            version: column.version.clone().ok(),
            kind: info.kind,
            level: question.level(),
            variant: column.consumer.cell_variant(question).to_owned(),
            method,
            verdict: score.verdict,
            expected: Verdict::Pass,
            counts: (method != Method::Shares).then_some(score.counts),
            reason: score.reason,
            expected_reason: String::new(),
            excused: false,
            assumes: column.consumer.assumes().unwrap_or_default().to_owned(),
            arguments: self.check.arguments(scenario),
            evidence: None,
            error_is_ours: false,
        };
        if let Some(assumption) = column.consumer.assumes().filter(|_| cell.ran()) {
            let stop = if cell.reason.is_empty() { "" } else { ". " };
            cell.reason += &format!("{stop}{}", assumption.trim_end_matches('.'));
        }
        if scenario.origin == Origin::Suite {
            self.check.expectations.apply(&mut cell, self.check.fault.is_some());
        }
        cell
    }
}
