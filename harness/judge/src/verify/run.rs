//! Runs a command under the prober, and judges it.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use jitproof_consumers::{Consumer, Error, Foreign, Host, Obstacle, Tool, choose};
use jitproof_profile::lint::Severity;
use jitproof_profile::probe::{self, Announcements, Probe};
use jitproof_profile::{Event, Switches, counted, of_bytes};
use serde::Serialize;

use super::consumers::Scorer;
use super::examine::{Examined, examine};
use super::findings::{self, Circumstances, Problem};
use super::rules::Rule;
use super::truth::truth_of;
use crate::cell::Cell;
use crate::picture::Picture;
use crate::report::Status;
use crate::score::{Evidence, Grade};
use crate::verdict::Verdict;

/// With fewer, a rule that nothing broke is "not checked".
const MIN_PROBES: u64 = 20;
/// The samples are only for `lint`, unless a consumer is to be scored on them.
const LINT_FREQUENCY_HZ: u32 = 100;

/// How to verify a program.
#[derive(Clone, Debug, Default)]
pub struct Verify {
    /// The shipped consumers to score on it, by name.
    pub consumers: Vec<String>,
    /// Programs to use in place of those on `PATH`.
    pub tools: Vec<Tool>,
}

/// A command, and the switches that it has been given.
pub struct Program(pub Command, pub Option<Switches>);

/// What [`Verify`] has found.
#[derive(Clone, Debug)]
pub struct Verification {
    pub(super) name: String,
    pub(super) probes: u64,
    /// The probes in generated code, in the order of time.
    pub(crate) met: Vec<ProbedCode>,
    pub(crate) rules: Vec<RuleResult>,
    /// The gravest first.
    pub findings: Vec<Problem>,
    pub(crate) cells: Vec<Cell>,
    /// How many JIT files it wrote.
    pub(crate) files: usize,
    /// `None` if it was stopped.
    pub exit_status: Option<ExitStatus>,
    /// What could not be kept, and what was left running.
    pub warnings: Vec<String>,
    pub(super) evidence: Option<Evidence>,
}

/// What was announced of the code at one probe.
#[derive(Clone, Debug)]
pub(crate) struct ProbedCode {
    pub(crate) name: Option<String>,
    pub(crate) line: Option<(String, u32)>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct RuleResult {
    pub(crate) rule: &'static str,
    /// `Unsupported` if the files cannot say, and `Inconclusive` if too few probes could.
    #[serde(serialize_with = "in_words")]
    pub(crate) verdict: Verdict,
    pub(crate) probes: u64,
    pub(crate) reason: String,
}

fn in_words<S: serde::Serializer>(verdict: &Verdict, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(verdict.in_words())
}

impl Verify {
    /// Runs the command until it exits or `stop` is set. A consumer that cannot run here is refused first.
    pub fn run(&self, program: Program, stop: &AtomicBool) -> Result<Verification, Error> {
        let name = Path::new(program.0.get_program())
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        if self.consumers.is_empty() {
            return Ok(Verification::of(&name, program, None, stop)?.0);
        }
        let host = Host::survey(Event::default(), None)?.with(self.tools.clone());
        let consumers = choose(&self.consumers, &[])?;
        for &consumer in &consumers {
            let why = match (Foreign::needs_perf(consumer), consumer.version_here(&host)) {
                (Err(why), _) => why.into(),
                (_, Err(Obstacle::Lack(lack))) => lack.to_string(),
                (_, Err(Obstacle::Broken(why))) => why,
                _ => continue,
            };
            return Err(Error::Usage(format!(
                "{} cannot be scored here: {why}",
                consumer.about().name
            )));
        }
        Ok(Verification::of(&name, program, Some((&host, &consumers)), stop)?.0)
    }
}

impl Verification {
    pub(crate) fn of(
        name: &str,
        Program(mut command, switches): Program,
        scored: Option<(&Host, &[&dyn Consumer])>,
        stop: &AtomicBool,
    ) -> Result<(Self, Vec<Probe>), Error> {
        let folder = tempfile::Builder::new()
            .prefix("jitproof-")
            .tempdir()
            .map_err(Error::at("write to", &std::env::temp_dir()))?;
        let [recording, perf_data, copies] =
            ["samples", "perf.data", "files"].map(|it| folder.path().join(it));
        let mut versions = Vec::new();
        if let Some((host, consumers)) = scored {
            versions.extend(consumers.iter().map(|&it| (it, it.version_here(host))));
            if versions
                .iter()
                .any(|(it, version)| version.is_ok() && Foreign::needs_perf(*it) == Ok(true))
            {
                command = Foreign::under_perf(host, &command, &perf_data)?;
            }
        }
        // The report has stdout.
        match command.get_current_dir().map(|dir| dir.join("output")) {
            Some(path) => {
                let output = File::create(&path)
                    .and_then(|it| Ok((it.try_clone()?, it)))
                    .map_err(Error::at("create", &path))?;
                command.stdout(output.0).stderr(output.1)
            }
            None => command.stdout(std::io::stderr()),
        };
        let mut out = File::create(&recording).map_err(Error::at("create", &recording))?;
        let frequency_hz = if scored.is_some() { Foreign::FREQUENCY_HZ } else { LINT_FREQUENCY_HZ };
        let (mut recorded, probes) = probe::probe(command, switches, frequency_hz, &mut out, stop)?;
        recorded
            .write_error
            .take()
            .map_or(Ok(()), Err)
            .map_err(Error::at("write to", folder.path()))?;

        let announcements =
            Announcements::open(&recording).map_err(|it| Error::Usage(it.to_string()))?;
        let files = fs::create_dir(&copies)
            .and_then(|()| announcements.save_files(&copies))
            .map_err(Error::at("write to", &copies))?;
        let examined =
            Vec::from_iter(probes.iter().filter_map(|it| examine(&announcements, it, &recorded)));
        let mut findings = findings::of_probes(&announcements, &examined, probes.len() as u64);
        let was_cut_off = recorded.exit_status.is_none_or(|it| it.code().is_none());
        findings.extend(findings::of_files(
            &files,
            &recording,
            Circumstances { was_polled: recorded.was_polled, was_cut_off },
        )?);
        findings.sort_by_key(|it| it.severity);
        let cells = scored.map_or(Ok(Vec::new()), |(host, _)| {
            let run = Foreign { recording: &recording, perf_data: &perf_data, files: &files };
            let scorer = Scorer::new(host, run, &announcements, &examined);
            versions
                .into_iter()
                .map(|(consumer, version)| scorer.cell(name, consumer, version))
                .collect()
        })?;
        let verification = Self {
            name: name.into(),
            probes: probes.len() as u64,
            met: examined.iter().map(ProbedCode::new).collect(),
            rules: Rule::ALL.map(|rule| RuleResult::new(rule, &examined, &findings)).into(),
            evidence: evidence(&examined),
            findings,
            cells,
            files: files.len(),
            exit_status: recorded.exit_status,
            warnings: recorded.warnings,
        };
        drop(examined);
        Ok((verification, probes))
    }

    /// A failure of the command or of a consumer does not count.
    pub fn status(&self) -> Status {
        if self.met.is_empty() {
            let advice = match self.exit_status {
                Some(status) if !status.success() => "The command failed",
                _ if !self.warnings.is_empty() => "See the warnings",
                _ => {
                    "Give the VM work that keeps its code busy for a second. Code in a mapping of a regular file counts as native"
                }
            };
            Status::CannotRun(format!(
                "no probe met generated code, in {}. {advice}",
                counted(self.probes, "probe")
            ))
        } else if self.findings.iter().any(|it| it.severity == Severity::Error) {
            Status::Finding
        } else {
            Status::AsExpected
        }
    }
}

impl ProbedCode {
    fn new(Examined { code, .. }: &Examined) -> Self {
        let code = code.as_ref().map(|it| it.code);
        let line = code.and_then(|it| Some((of_bytes(it.source_file()?).into(), it.line()?)));
        Self { name: code.map(|it| of_bytes(it.name()).into()), line }
    }
}

impl RuleResult {
    fn new(rule: Rule, examined: &[Examined], findings: &[Problem]) -> Self {
        let probes = examined.iter().filter(|it| it.checked.contains(&rule)).count() as u64;
        let codes = || examined.iter().flat_map(|it| &it.code);
        let first = |severity| {
            findings
                .iter()
                .find(|it| it.rule == rule.name() && it.severity == severity)
                .map(|it| it.message.clone())
        };
        let (verdict, reason) = match (first(Severity::Error), rule) {
            (Some(error), _) => (Verdict::Fail, error),
            _ if probes >= MIN_PROBES => {
                (Verdict::Pass, first(Severity::Warning).unwrap_or_default())
            }
            (_, Rule::Late)
                if codes().next().is_some() && codes().all(|it| it.times_ns.is_none()) =>
            {
                (Verdict::Unsupported, "the files have no times that can be used".into())
            }
            (_, Rule::WrongBytes)
                if codes().next().is_some() && codes().all(|it| it.bytes.is_none()) =>
            {
                (Verdict::Unsupported, "the files have no bytes".into())
            }
            _ => (
                Verdict::Inconclusive,
                format!("a verdict needs {MIN_PROBES} probes that apply, and there were {probes}"),
            ),
        };
        Self { rule: rule.name(), verdict, probes, reason }
    }
}

fn evidence(examined: &[Examined]) -> Option<Evidence> {
    let truth = truth_of(examined.iter().map(|it| (&it.probe.sample, it.code.as_ref())));
    let grade = |it: &Examined| {
        let is_grave =
            it.faults.iter().any(|fault| fault.kind.severity(u64::MAX >> 8, 1) == Severity::Error);
        match (is_grave, &it.code) {
            (false, _) => Grade::Right,
            (true, None) => Grade::Unnamed,
            (true, Some(_)) => Grade::Wrong,
        }
    };
    let picture = Arc::new(Picture::new(&truth)?);
    Some(Evidence::of_places(
        &picture,
        examined.iter().map(|it| (crate::truth::Place::of(&it.probe.sample), grade(it))),
    ))
}
