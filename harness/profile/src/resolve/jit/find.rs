//! Finds the JIT files of a recording, wherever they are and whatever they are called.

use std::path::{Path, PathBuf};
use std::{fs, io};

use foldhash::HashMap;

use super::announced::JitFile;
use super::candidate::{Candidate, Origin};
use super::owner::Owners;
use super::timing::Timing;
use super::trust;
use crate::formats::Damage;
use crate::formats::file::{FileError, path_from_bytes, perf_map_path};
use crate::formats::kind::Format;
use crate::resolve::container::under;
use crate::resolve::run::Run;
use crate::resolve::timeline::{Detail, Timeline};

/// LLVM puts its dump three folders down.
const MAX_FOLDER_DEPTH: usize = 4;
const MAX_DAMAGE_SHOWN: usize = 3;

/// Reads one file that the user gave, without its lines. `None` if it is of no process in the recording.
pub(crate) fn load(candidate: &Candidate, run: &Run) -> Option<JitFile> {
    let mut search = Search::new(run, Detail { skips_lines: true, ..Detail::default() });
    search.match_up(std::slice::from_ref(candidate));
    search.files.pop()
}

/// A candidate's origin and identity.
type Source = (Origin, Vec<u8>);

pub(crate) struct Search<'a> {
    run: &'a Run,
    owners: Owners<'a>,
    detail: Detail,
    /// When the first process began, or else the first sample.
    first_ns: u64,
    files: Vec<JitFile>,
    /// Of each process's files, but for those that announce nothing.
    sources: HashMap<(u32, Format), Vec<Source>>,
    warnings: Vec<String>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(run: &'a Run, detail: Detail) -> Self {
        let detail = Detail { skips_unwinding: !run.has_stack_copies, ..detail };
        let born_ns =
            run.processes.pids().filter_map(|pid| Some(run.processes.birth(pid)?.time_ns));
        let (first_ns, (files, sources, warnings)) =
            (born_ns.min().unwrap_or(*run.times_ns.start()), Default::default());
        Self { run, owners: Owners::new(run), detail, first_ns, files, sources, warnings }
    }

    /// Gives the files and the warnings. An error is about one of the `given` files or folders.
    /// Without the folder that the recording is in, no others are looked for.
    pub(crate) fn find(
        mut self,
        given: &[PathBuf],
        beside: Option<&Path>,
    ) -> Result<(Vec<JitFile>, Vec<String>), FileError> {
        let mut candidates = Vec::new();
        for path in given {
            let count_before = candidates.len();
            let result = match path.is_dir() {
                true => in_folder(path, Origin::InGivenFolder, MAX_FOLDER_DEPTH, &mut candidates),
                false => Candidate::given(path).map(|candidate| candidates.push(candidate)),
            };
            result.map_err(FileError::at(path))?;
            if candidates.len() == count_before {
                self.warn(path, "there is no jitdump, perf map or journal in this folder");
            }
        }
        let kept: Vec<_> =
            self.run.recording.context.files.iter().filter(|it| !it.is_source).collect();
        // Of two copies of one dump, the later has more.
        let mut dumps = foldhash::HashSet::default();
        let copies =
            kept.iter().rev().filter_map(|it| Candidate::kept(it, self.run, beside.is_some()));
        let copies = Vec::from_iter(copies.filter(|it| {
            it.format != Format::Jitdump || dumps.insert((it.origin.pid(), it.identity.clone()))
        }));
        candidates.extend(copies.into_iter().rev());
        _ = beside.map(|folder| in_folder(folder, Origin::Beside, 0, &mut candidates));
        // What a recording kept is all there was, and what is here now may be another run's.
        if kept.is_empty() && beside.is_some() {
            candidates.extend(
                self.usual_places().filter_map(|(path, origin)| Candidate::at(&path, origin)),
            );
        }
        candidates.sort_by_key(|candidate| candidate.origin);
        self.match_up(&candidates);
        self.warn_of_missing_dumps();
        Ok((self.files, self.warnings))
    }

    fn usual_places(&self) -> impl Iterator<Item = (PathBuf, Origin)> {
        let container = |pid| self.run.processes.get(pid)?.container.as_ref();
        let dumps = self.owners.markers().map(move |it| match container(it.pid) {
            Some(container) => {
                (under(&container.root, &path_from_bytes(&it.path)), Origin::InContainer(it.pid))
            }
            None => (path_from_bytes(&it.path), Origin::Mapped),
        });
        dumps.chain(self.run.processes.pids().map(move |pid| match container(pid) {
            Some(it) => (under(&it.root, &perf_map_path(it.inner_pid)), Origin::InContainer(pid)),
            None => (perf_map_path(pid), Origin::Temporary),
        }))
    }

    fn match_up(&mut self, candidates: &[Candidate]) {
        let mut strays = Vec::new();
        for candidate in candidates {
            let mut pids = self.owners.plausible(candidate);
            if pids.is_empty() {
                strays.push(candidate);
                continue;
            }
            pids.retain(|&pid| !self.is_served(pid, candidate));
            if let Some((timeline, damage)) = pids.first().and_then(|_| self.read(candidate)) {
                let best = (pids.len() > 1).then(|| self.owners.best_covered(&timeline, &pids));
                self.add(candidate, timeline, &damage, best.flatten().unwrap_or(pids[0]));
            }
        }
        for stray in strays {
            if stray.origin == Origin::Given || self.may_be_of_this_run(stray) {
                self.add_stray(stray);
            }
        }
    }

    /// Whether the process has this file already, or one that takes its place.
    fn is_served(&self, pid: u32, candidate: &Candidate) -> bool {
        self.files_like(pid, candidate).any(|(origin, identity)| {
            let is_map = candidate.format == Format::PerfMap;
            let outranks =
                *origin < candidate.origin && (is_map || *origin < Origin::InContainer(0));
            outranks || !is_map && *identity == candidate.identity
        })
    }

    fn files_like(&self, pid: u32, candidate: &Candidate) -> impl Iterator<Item = &Source> {
        self.sources.get(&(pid, candidate.format)).into_iter().flatten()
    }

    /// Folders are full of the files of other runs, and addresses alone can agree by chance.
    fn may_be_of_this_run(&self, candidate: &Candidate) -> bool {
        let times_ns = self.first_ns..=*self.run.times_ns.end();
        match candidate.format {
            Format::PerfMap => candidate.pid.is_none() || candidate.origin == Origin::InGivenFolder,
            _ => candidate.first_time.is_some_and(|time| times_ns.contains(&time)),
        }
    }

    /// For a file whose pid is none of the recording's.
    fn add_stray(&mut self, candidate: &Candidate) {
        let is_given = candidate.origin == Origin::Given;
        let lacks = |&pid: &u32| self.files_like(pid, candidate).next().is_none();
        let pids: Vec<_> = self.owners.with_generated_code().filter(lacks).collect();
        let Some((timeline, damage)) =
            (is_given || !pids.is_empty()).then(|| self.read(candidate)).flatten()
        else {
            return;
        };
        match self.owners.best_covered(&timeline, &pids) {
            Some(pid) => {
                self.warn(
                    &candidate.path,
                    &format!("going by its addresses, it is of process {pid}"),
                );
                self.add(candidate, timeline, &damage, pid);
            }
            None if is_given => self.warn(
                &candidate.path,
                "it is not used: it is of no process in the recording, and covers no sample of one \
                 that lacks such a file",
            ),
            None => {}
        }
    }

    fn read(&mut self, candidate: &Candidate) -> Option<(Timeline, Vec<Damage>)> {
        let mut timeline = Timeline::new(self.detail);
        let damage = candidate.add_to(&mut timeline, self.run);
        let damage =
            damage.map_err(|error| self.warn(&candidate.path, &format!("it is not used: {error}")));
        Some((timeline, damage.ok()?))
    }

    fn add(&mut self, candidate: &Candidate, mut timeline: Timeline, damage: &[Damage], pid: u32) {
        if let Some(why) = trust::doubt(candidate, pid, self.run) {
            return self.warn(
                &candidate.path,
                &format!("it is not used: {why}. If it is the right one, name it with --jit"),
            );
        }
        let mapped_ns = self.owners.marker_of(candidate).map(|mapping| mapping.time_ns);
        let timing = Timing::settle(candidate, &mut timeline, self.run, pid, mapped_ns);
        if timing == Timing::OutsideProcess
            && !matches!(candidate.origin, Origin::Given | Origin::Kept(_))
        {
            let message = "it is not used: going by its times it is from another run. If it is not, name it with --jit";
            return self.warn(&candidate.path, message);
        }
        if let Some(problem) = timing.problem() {
            let cost = if timing.is_usable() { "" } else { ". So reused addresses are ambiguous" };
            self.warn(&candidate.path, &format!("{problem}{cost}"));
        }
        if timing.is_usable()
            && timeline.times_ns().is_some_and(|it| it.start() > self.run.times_ns.end())
            && self.owners.with_generated_code().any(|it| it == pid)
        {
            let message =
                "all its code is from after the last sample; a later run may have written it";
            self.warn(&candidate.path, message);
        }
        if let Some(error) = &candidate.ring_error {
            self.warn(&candidate.path, &format!("its last events may be missing: {error}"));
        }
        // The last is the one that can cost the rest of the file.
        let hidden = MAX_DAMAGE_SHOWN - 1..damage.len().saturating_sub(1);
        let unit = if candidate.format == Format::PerfMap { "line" } else { "byte" };
        for (index, Damage { offset, message }) in damage.iter().enumerate() {
            if !hidden.contains(&index) {
                self.warn(&candidate.path, &format!("at {unit} {offset}: {message}"));
            } else if index == hidden.start {
                self.warn(&candidate.path, "more is damaged, which `jitproof lint` lists");
            }
        }
        let owners = self.owners.all_of(candidate, &timeline, pid);
        if timeline.pids().next().is_some() {
            self.sources
                .entry((pid, candidate.format))
                .or_default()
                .push((candidate.origin, candidate.identity.clone()));
        }
        self.files.push(JitFile {
            format: candidate.format,
            timing,
            is_mapped: mapped_ns.is_some(),
            owners,
            life_ns: candidate.life_ns,
            timeline,
            damage: damage.into(),
        });
    }

    fn warn_of_missing_dumps(&mut self) {
        let timed = self.files.iter().filter(|it| it.format != Format::PerfMap);
        // One that the recording has is at worst empty.
        let kept = self.run.recording.context.files.iter().filter(|it| it.path.ends_with(b".dump"));
        let pids: foldhash::HashSet<_> =
            timed.map(|it| it.owners[0].0).chain(kept.map(|it| it.pid)).collect();
        let mut missing: Vec<_> =
            self.owners.markers().filter(|it| it.time_ns > 0 && !pids.contains(&it.pid)).collect();
        missing.dedup_by_key(|mapping| mapping.pid);
        for mapping in missing {
            let message = format!(
                "process {} wrote it, but it was not found; name a copy with --jit",
                mapping.pid
            );
            self.warn(&path_from_bytes(&mapping.path), &message);
        }
    }

    fn warn(&mut self, path: &Path, message: &str) {
        self.warnings.push(format!("{}: {message}", path.display()));
    }
}

fn in_folder(
    folder: &Path,
    origin: Origin,
    depth: usize,
    into: &mut Vec<Candidate>,
) -> io::Result<()> {
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().collect();
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            into.extend(Candidate::at(&entry.path(), origin));
        } else if depth > 0 {
            _ = in_folder(&entry.path(), origin, depth - 1, into);
        }
    }
    Ok(())
}
