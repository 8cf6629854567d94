//! Finds the JIT files of a recording, wherever they are and whatever they are called.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::owner::Owners;
use super::{Candidate, JitFile, Origin, Timing};
use crate::read::contents::Contents;
use crate::read::file::path_from_bytes;
use crate::read::kind::{Format, pid_in};
use crate::read::unpack::unpack;
use crate::recording::KeptFile;
use crate::run::Run;
use crate::timeline::Detail;
use crate::{Damage, Timeline};

/// LLVM puts its dump three folders down.
const MAX_FOLDER_DEPTH: usize = 4;
const MAX_DAMAGE_SHOWN: usize = 3;

/// Whether a runtime would give this name to a jitdump, a map or a journal.
pub(crate) fn is_named_like_jit_file(name: &str) -> bool {
    name.starts_with("jit") && name.ends_with(".dump")
        || pid_in(name, "perf-", ".map").is_some()
        || pid_in(name, "jitproof-", ".journal").is_some()
}

/// Reads one file that the user gave, without its lines. `None` if it is of no process in the recording.
pub(crate) fn load(candidate: &Candidate, run: &Run) -> Option<JitFile> {
    let mut search = Search::new(run, Detail { skips_lines: true, ..Detail::default() });
    search.match_up(std::slice::from_ref(candidate));
    search.files.pop().map(|(_, file)| file)
}

pub(crate) struct Search<'a> {
    run: &'a Run,
    owners: Owners<'a>,
    detail: Detail,
    /// Each with its candidate's origin and identity.
    files: Vec<((Origin, Vec<u8>), JitFile)>,
    warnings: Vec<String>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(run: &'a Run, detail: Detail) -> Self {
        let detail = Detail { skips_unwinding: !run.has_stack_copies, ..detail };
        Self { run, owners: Owners::new(run), detail, files: Vec::new(), warnings: Vec::new() }
    }

    /// Gives the files and the warnings. An error is about one of the `given` files or folders.
    pub(crate) fn find(
        mut self,
        given: &[PathBuf],
        kept: Vec<KeptFile>,
        beside: &Path,
    ) -> Result<(Vec<JitFile>, Vec<String>), (PathBuf, io::Error)> {
        let mut candidates = Vec::new();
        for path in given {
            let count_before = candidates.len();
            let result = match path.is_dir() {
                true => in_folder(path, Origin::InGivenFolder, MAX_FOLDER_DEPTH, &mut candidates),
                false => Candidate::given(path).map(|candidate| candidates.push(candidate)),
            };
            result.map_err(|error| (path.clone(), error))?;
            if candidates.len() == count_before {
                self.warn(path, "there is no jitdump, perf map or journal in this folder");
            }
        }
        // What a recording kept is all there was, and what is here now may be another run's.
        let looks_around = kept.is_empty();
        for KeptFile { pid, path, contents } in kept {
            let (path, contents) = (path_from_bytes(&path), Contents::Read(contents));
            candidates.extend(Candidate::of(&path, Origin::Kept(pid), contents));
        }
        _ = in_folder(beside, Origin::Beside, 0, &mut candidates);
        if looks_around {
            let mapped =
                self.owners.markers().map(|it| (path_from_bytes(&it.path), Origin::Mapped));
            let maps = self
                .run
                .processes
                .pids()
                .map(|pid| (format!("/tmp/perf-{pid}.map").into(), Origin::Temporary));
            candidates.extend(
                mapped.chain(maps).filter_map(|(path, origin)| Candidate::at(&path, origin)),
            );
        }
        candidates.sort_by_key(|candidate| candidate.origin);
        self.match_up(&candidates);
        self.warn_of_missing_dumps();
        Ok((self.files.into_iter().map(|(_, file)| file).collect(), self.warnings))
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
            let outranks = *origin < candidate.origin && (is_map || *origin < Origin::Mapped);
            outranks || !is_map && *identity == candidate.identity
        })
    }

    /// Those that announce nothing do not count.
    fn files_like(
        &self,
        pid: u32,
        candidate: &Candidate,
    ) -> impl Iterator<Item = &(Origin, Vec<u8>)> {
        let format = candidate.format;
        let alike =
            self.files.iter().filter(move |(_, it)| it.format == format && it.owners[0].0 == pid);
        alike.filter(|(_, it)| it.timeline.pids().next().is_some()).map(|(source, _)| source)
    }

    /// Folders are full of the files of other runs, and addresses alone can agree by chance.
    fn may_be_of_this_run(&self, candidate: &Candidate) -> bool {
        let processes = &self.run.processes;
        let born_ns = processes.pids().filter_map(|pid| Some(processes.birth(pid)?.time_ns));
        let times_ns =
            born_ns.min().unwrap_or(*self.run.times_ns.start())..=*self.run.times_ns.end();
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
        let damage =
            candidate.with_contents(|file| Ok(timeline.add(candidate.format, &unpack(file)?)?));
        let damage =
            damage.map_err(|error| self.warn(&candidate.path, &format!("it is not used: {error}")));
        Some((timeline, damage.ok()?))
    }

    fn add(&mut self, candidate: &Candidate, mut timeline: Timeline, damage: &[Damage], pid: u32) {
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
        let file = JitFile {
            format: candidate.format,
            timing,
            is_mapped: mapped_ns.is_some(),
            owners,
            timeline,
        };
        self.files.push(((candidate.origin, candidate.identity.clone()), file));
    }

    fn warn_of_missing_dumps(&mut self) {
        let has_file = |pid| {
            self.files.iter().any(|(_, it)| it.format != Format::PerfMap && it.owners[0].0 == pid)
        };
        let mut missing: Vec<_> =
            self.owners.markers().filter(|it| it.time_ns > 0 && !has_file(it.pid)).collect();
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
