//! The rules that need a recording: what happened to its samples.

use std::fmt::Arguments;
use std::io;
use std::path::{Path, PathBuf};

use crate::formats::Damage;
use crate::formats::file::FileError;
use crate::formats::kind::Format;
use crate::formats::lint::findings::{Findings, Place};
use crate::formats::lint::names::Quoted;
use crate::formats::lint::rules::{self, Rule};
use crate::formats::lint::{self, Report};
use crate::formats::recording::Sample;
use crate::resolve::jit::{self, Announced, Candidate, Found, JitFile, Timing};
use crate::resolve::memory::Backing;
use crate::resolve::run::Run;
use crate::resolve::timeline::{Resolved, Span};

/// Code that is announced at a sample's address later than this is taken to be other code.
const MAX_LATENESS_NS: u64 = 1_000_000_000;

/// Lints each of `paths` as [`file`](lint::file) does, and also by what became of a recording's
/// samples. That is one of ours, or a perf.data. Also gives warnings about the recording itself.
pub fn with_recording(
    paths: &[PathBuf],
    recording: &Path,
) -> Result<(Vec<io::Result<Report>>, Vec<Damage>), FileError> {
    let run = Run::open(recording)?;
    let open = |path: &PathBuf| -> io::Result<_> {
        let (input, name) = lint::open(path)?;
        let checked = lint::check(&input, name.as_deref())?;
        Ok((
            checked,
            jit::load(&Candidate::of_input(path, input)?, &run)
                .map(|file| Announced::new(vec![file])),
        ))
    };
    let split = |opened: io::Result<_>| {
        opened.map_or_else(|error| (Err(error), None), |(checked, own)| (Ok(checked), own))
    };
    let (unfinished, announced): (Vec<io::Result<lint::Checked>>, Vec<_>) =
        paths.iter().map(open).map(split).unzip();
    let reports = unfinished.into_iter().zip(&announced).zip(paths).map(|((checked, own), path)| {
        let mut checked = checked?;
        let peers: Vec<_> = announced.iter().flatten().filter(|it| it.files[0].format == checked.format).collect();
        match own {
            Some(own) => check(&run, own, &peers, &mut checked.findings),
            None => {
                let message = "it is of no process in the recording and covers no sample, or cannot be read";
                checked.findings.add(&rules::NOT_RECORDED, Place::start_of(checked.format), message);
            }
        }
        Ok(checked.finish().of_file(path))
    });
    Ok((reports.collect(), run.damage))
}

/// `own` has the one file that is checked. `peers` have all those of its format.
fn check(run: &Run, own: &Announced, peers: &[&Announced], findings: &mut Findings) {
    let file = &own.files[0];
    let start = Place::start_of(file.format);
    check_file(run, file, |rule, message| findings.add(rule, start, message));

    run.for_each_sample(|sample| {
        let &mut Sample { pid, time_ns, address, .. } = sample;
        let is_of_owner = run.processes.ancestry(pid, time_ns).any(|it| own.has_files_of(it.pid));
        let backing = run.processes.memory_at(pid, time_ns, address, &mut Span::default()).map(|it| it.backing);
        if !is_of_owner || sample.is_in_kernel || matches!(backing, Some(Backing::Module(_))) {
            return;
        }
        let find = |announced: &Announced| !matches!(announced.find(&run.processes, pid, time_ns, address, &mut Span::default()), Found::Nothing);
        if find(own) {
            let backing = backing.filter(|_| is_on_linux(run, pid));
            check_memory(file.format, backing, address, |rule, message| findings.add(rule, start, message));
        } else if !peers.iter().any(|peer| find(peer)) {
            match next_load(file, pid, time_ns, address) {
                Some((load_ns, code)) => findings.add(
                    &rules::SAMPLE_BEFORE_LOAD,
                    Place::Offset(code.position()),
                    format_args!("{} was sampled {} ns before it was announced", Quoted(code.name()), load_ns - time_ns),
                ),
                None => findings.add(
                    &rules::HOLE,
                    start,
                    format_args!("process {pid} was sampled at {address:#x}, in generated code that nothing announced"),
                ),
            }
        }
    });
}

/// Only there do profilers go by how a dump and the code are mapped.
fn is_on_linux(run: &Run, pid: u32) -> bool {
    !run.recording.context.suspended_pids.contains(&pid)
}

fn check_file(run: &Run, file: &JitFile, mut add: impl FnMut(&'static Rule, Arguments<'_>)) {
    if file.format == Format::Jitdump
        && !file.is_mapped
        && run.processes.has_mappings()
        && let pid = file.owners[0].0
        && is_on_linux(run, pid)
    {
        add(
            &rules::NO_MARKER,
            format_args!(
                "process {pid} never mapped the dump as executable, so no profiler finds it"
            ),
        );
    }
    match (file.timing, file.timing.problem()) {
        // The dump's own check has counted each record.
        (Timing::ImpossibleTimes, _) if file.format == Format::Jitdump => {}
        (Timing::ImpossibleTimes | Timing::OutsideProcess, Some(problem)) => {
            add(&rules::WRONG_CLOCK, format_args!("{problem}"))
        }
        (_, Some(problem)) => add(&rules::RECORDING_CLOCK, format_args!("{problem}")),
        (_, None) => {}
    }
}

fn check_memory<M>(
    format: Format,
    backing: Option<Backing<M>>,
    address: u64,
    add: impl FnOnce(&'static Rule, Arguments<'_>),
) {
    let (rule, memory) = match (format, backing) {
        (Format::PerfMap, Some(Backing::MemoryFile)) => (&rules::MAP_HIDDEN, "a memfd or a file"),
        (Format::Jitdump, Some(Backing::MemoryFile)) => (&rules::NAMES_HIDDEN, "a memfd or a file"),
        (Format::Jitdump | Format::PerfMap, Some(Backing::Shared)) => {
            (&rules::NAMES_HIDDEN, "shared memory")
        }
        _ => return,
    };
    add(
        rule,
        format_args!(
            "the code at {address:#x} is in {memory}, where a profiler looks for no generated code"
        ),
    );
}

/// The code that takes `address` soon after `time_ns`, and when it does.
fn next_load(file: &JitFile, pid: u32, time_ns: u64, address: u64) -> Option<(u64, Resolved<'_>)> {
    let &(_, own_pid) =
        file.owners.iter().find(|(owner, _)| *owner == pid && file.timing.is_usable())?;
    file.timeline.next_at(own_pid, time_ns, address).filter(|it| it.0 - time_ns <= MAX_LATENESS_NS)
}
