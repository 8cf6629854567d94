//! Verifies one runtime's workload, and times it.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anstyle::Style;
use jitproof_consumers::text::{excerpt, quoted};
use jitproof_consumers::{Consumer, Error, Failure, Host, Workdir, platform, sys};
use jitproof_profile::{Purpose, SamplerError};

use super::file::{Runtime, Standing};
use super::workload;
use crate::aspect::{ASPECTS, Aspect, OVERHEAD};
use crate::cell::Cell;
use crate::overhead::Switchable;
use crate::verdict::Verdict;
use crate::verify::Verification;

/// A unit is about 50 ms of each of a workload's parts.
const WORK_TO_VERIFY: u32 = 10;
const MAX_WORK_TO_VERIFY: u32 = 9 * WORK_TO_VERIFY;
const WORK_TO_TIME: u32 = 2;
const ROUNDS: u32 = 6;
const MAX_SLOWDOWN_PERCENT: f64 = 10.0;

pub(crate) struct Runner<'a> {
    pub(crate) host: &'a Host,
    pub(crate) consumers: &'a [&'a dyn Consumer],
    pub(crate) collector: &'static [u8],
}

/// A verdict and its reason for each of [`ASPECTS`], and the cells.
type Judged = (Vec<(Verdict, String)>, Vec<Cell>);

impl Runner<'_> {
    pub(crate) fn run(&self, runtime: &Runtime) -> Result<(Vec<Aspect>, Vec<Cell>), Error> {
        let folder =
            self.host
                .workspace()
                .folder(&format!("runtime-{}", runtime.name), &[], |_| Vec::new())?;
        let dir = Workdir::new(self.host, folder.path());
        let for_all = |verdict, reason| (vec![(verdict, reason); ASPECTS.len()], Vec::new());
        let found = runtime.find.iter().find_map(|words| {
            let answer = dir.ask(words).ok()?;
            let version = answer
                .split(|c: char| c != '.' && !c.is_ascii_digit())
                .find(|it| it.trim_matches('.').contains('.'))?
                .to_owned();
            runtime.oldest.is_reached_by(&version).then_some((&words[0], version))
        });
        let (verdicts, mut cells) = match found
            .as_ref()
            .map(|(program, version)| self.judge(runtime, &dir, program, version))
        {
            _ if sys::interrupted() => return Err(Error::Interrupted),
            None => for_all(
                Verdict::Skipped,
                format!("no version from {} on is on PATH; {}", runtime.oldest, runtime.install),
            ),
            Some(Ok(judged)) => judged,
            Some(Err(Failure::Check(Error::Sampler(SamplerError::Unsupported(why))))) => {
                for_all(Verdict::Skipped, why)
            }
            Some(Err(Failure::Check(error))) => return Err(error),
            Some(Err(Failure::Cell(why) | Failure::Consumer(why))) => for_all(Verdict::Error, why),
        };

        let version = found.map(|it| it.1);
        let standing = |aspect: &str, verdict| {
            runtime.standing(version.as_deref().unwrap_or_default(), aspect, verdict)
        };
        for cell in &mut cells {
            Standing {
                expected: cell.expected,
                expected_reason: cell.expected_reason,
                excused: cell.excused,
                by_chance: cell.by_chance,
            } = standing(&cell.consumer, cell.verdict);
        }
        let aspects = ASPECTS.into_iter().zip(verdicts).map(|(aspect, (verdict, reason))| {
            let Standing { expected, expected_reason, excused, by_chance } =
                standing(aspect, verdict);
            // A time is no test.
            let expected =
                if (aspect, verdict) == (OVERHEAD, Verdict::Fail) { verdict } else { expected };
            let (runtime, excused) = (runtime.name.clone(), excused && verdict != expected);
            Aspect {
                host: platform(),
                runtime,
                version: version.clone(),
                aspect: aspect.into(),
                verdict,
                reason,
                expected,
                expected_reason,
                excused,
                by_chance,
            }
        });
        Ok((aspects.collect(), cells))
    }

    fn judge(
        &self,
        runtime: &Runtime,
        dir: &Workdir,
        program: &str,
        version: &str,
    ) -> Result<Judged, Failure> {
        let path = dir.path();
        fs::write(path.join(&runtime.workload), &runtime.source)
            .map_err(Error::at("write to", path))?;
        let filled =
            |words: &[String], work: u32| {
                Vec::from_iter(words.iter().map(|it| {
                    it.replace("{program}", program).replace("{work}", &work.to_string())
                }))
            };
        if !runtime.build.is_empty() {
            dir.ask(&filled(&runtime.build, 0))?;
        }
        let command = |work| Switchable {
            words: filled(&runtime.command, work).into_iter().map(Into::into).collect(),
            switches: runtime.switches.iter().map(Into::into).collect(),
            variables: runtime.env.clone().into_iter().collect(),
            collector: self.collector,
            dir: Some(path.into()),
        };
        let mut work = WORK_TO_VERIFY;
        let (found, set) = loop {
            let limit = dir.time_limit() * (work / WORK_TO_VERIFY);
            let (found, set) = self.verify(runtime, &command(work), limit)?;
            if work == MAX_WORK_TO_VERIFY || !needs_longer_run(&found) {
                break (found, set);
            }
            work *= 3;
        };
        match found.exit_status {
            Some(status) if status.success() => workload::confirm(&runtime.hot, &found.met)?,
            Some(status) => {
                return Err(format!(
                    "the workload failed ({status}): {}",
                    excerpt(fs::read_to_string(path.join("output")).unwrap_or_default().trim())
                )
                .into());
            }
            None => return Err("the workload did not end in time".to_owned().into()),
        }
        write_report(
            path,
            &format!("{} {version}", runtime.name),
            &filled(&runtime.command, work),
            &set,
            &found,
        )?;

        let mut verdicts =
            Vec::from_iter(found.rules.iter().map(|it| (it.verdict, it.reason.clone())));
        let (verdict, broken) = found.lint();
        verdicts.push((verdict, if verdict == Verdict::Pass { String::new() } else { broken }));
        let function = runtime.hot.first().map_or("", String::as_str);
        verdicts.push(workload::judge_lines(
            &runtime.workload,
            &runtime.source,
            function,
            &found.met,
        ));
        verdicts.push(match command(WORK_TO_TIME).overhead(ROUNDS, &|_, _| {}) {
            Ok(cost) => (
                if cost.slowdown_percent.low > MAX_SLOWDOWN_PERCENT {
                    Verdict::Fail
                } else {
                    Verdict::Pass
                },
                cost.slowdown(),
            ),
            Err(error) => (Verdict::Error, error.to_string()),
        });
        Ok((verdicts, found.cells))
    }

    /// Also gives a line for each setting that was made for the runtime.
    fn verify(
        &self,
        runtime: &Runtime,
        command: &Switchable,
        limit: Duration,
    ) -> Result<(Verification, Vec<String>), Error> {
        let program = command.program(Some(Purpose::Announce))?;
        let notes =
            program.1.iter().flat_map(|it| it.notes()).filter(|it| !it.starts_with("for any"));
        let variables =
            runtime.env.iter().map(|(name, value)| format!("set {name}={}", quoted(value)));
        let set = Vec::from_iter(variables.chain(notes.cloned()));
        let (found, _) = within(limit, |stop| {
            Verification::of(&runtime.name, program, Some((self.host, self.consumers)), stop)
        })?;
        Ok((found, set))
    }
}

/// A fast machine can finish the work before there are enough probes or samples.
fn needs_longer_run(found: &Verification) -> bool {
    let rules = found.rules.iter().map(|it| (it.verdict, it.probes));
    let cells = found.cells.iter().filter_map(|it| Some((it.verdict, it.counts?.samples)));
    found.exit_status.is_some_and(|it| it.success())
        && rules.chain(cells).any(|(verdict, count)| verdict == Verdict::Inconclusive && count > 0)
}

/// Sets the flag of `work` at the limit, or when a signal asks this process to end.
fn within<T>(limit: Duration, work: impl FnOnce(&AtomicBool) -> T) -> T {
    let (stop, started) = (AtomicBool::new(false), Instant::now());
    thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.fetch_or(sys::interrupted() || started.elapsed() > limit, Relaxed) {
                thread::sleep(Duration::from_millis(50));
            }
        });
        let result = work(&stop);
        stop.store(true, Relaxed);
        result
    })
}

/// For the runtime's maintainers. It stays only under `check --out`.
fn write_report(
    dir: &Path,
    title: &str,
    words: &[String],
    set: &[String],
    found: &Verification,
) -> Result<(), Error> {
    let command = Vec::from_iter(words.iter().map(|it| quoted(it))).join(" ");
    let findings = Vec::from_iter(found.findings.iter().map(|it| it.text(Style::new()))).join("\n");
    let text = format!(
        "What {title} announces to profilers, on {}\n\nIn this folder, this ran:\n\n    {command}\n\n{}\n\n\
         A running thread was stopped with ptrace at random moments. What it showed each time was held\n\
         against the runtime's JIT files as they were after the exit.\n\n{findings}",
        platform(),
        set.join("\n"),
    );
    fs::write(dir.join("README.txt"), text)
        .and_then(|()| fs::write(dir.join("verify.html"), found.html()))
        .map_err(Error::at("write to", dir))
}
