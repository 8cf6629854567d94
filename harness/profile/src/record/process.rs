//! One recorded process as it is now: finds and follows its files.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;
use rangemap::RangeSet;
use same_file::Handle;

use super::announcements::{Covered, Learned};
use super::code_bytes::CodeBytes;
use super::follow::{Followed, Owner, Progress, is_map};
use super::mapped_files::MappedFiles;
use super::output::Output;
use super::sources::Sources;
use super::switches::{Switches, remove_logs};
use super::sys::{self, Watch, Watched};
use super::unwinder::Job;
use crate::formats::file::{
    modified_ns, open_regular, owner_and_inode, path_from_bytes, perf_map_path, without_deleted,
};
use crate::formats::kind::is_named_like_jit_file;
use crate::formats::recording::{Fork, Mapping, ProcessFacts, Sample};
use crate::resolve::container::under;
use crate::resolve::memory::ProgramText;
use crate::runtime::Runtime;
use crate::text::counted;

/// A new program is looked at often, and then ever less.
const FIRST_WAIT_NS: u64 = 10_000_000;
const LONGEST_WAIT_NS: u64 = 500_000_000;
/// A file's time comes from a coarser clock, and so does a process's.
const FILE_TIME_SLACK_NS: u64 = if cfg!(unix) { 50_000_000 } else { 2_000_000_000 };

/// What all processes of a recording share.
pub(super) struct Surroundings<'a> {
    pub(super) output: Output<'a>,
    pub(super) sources: Sources,
    pub(super) mapped_files: MappedFiles,
    /// What has yet to be sent to the unwinder.
    pub(super) jobs: Vec<Job>,
    /// Where a process that was gone before it was looked at may have put its files.
    pub(super) usual_folders: Vec<PathBuf>,
    pub(super) switches: Option<&'a Switches>,
    pub(super) unwinds: bool,
    /// Nothing that is yet to be played is earlier.
    pub(super) played_ns: u64,
    /// How many processes know themselves by each pid. In containers, several can.
    pub(super) counts_by_inner_pid: HashMap<u32, u32>,
}

#[derive(Clone, Default)]
struct Memory {
    /// Executable memory that is of no native file.
    generated: RangeSet<u64>,
    native: RangeSet<u64>,
    program: ProgramText,
}

pub(super) struct Process {
    watched: Watched,
    facts: ProcessFacts,
    /// When it began to run its present program.
    program_ns: u64,
    /// A time at which it ran that, in the recording.
    life_ns: u64,
    memory: Rc<Memory>,
    files: Vec<Followed>,
    /// Files that another process with its pid has written over.
    lost_paths: BTreeSet<PathBuf>,
    /// Its arguments and variables when it last opened a JIT file, or else its parent's.
    settings: Option<Rc<str>>,
    runs_generated_code: bool,
    covered: Covered,
    code_bytes: CodeBytes,
    /// Why it is not known what it holds back of a jitdump.
    buffer_error: Option<io::ErrorKind>,
    /// Those in generated code that is not covered, since its files last grew.
    uncovered_samples: u64,
    grown_ns: u64,
    next_look_ns: u64,
    wait_ns: u64,
    gone_ns: Option<u64>,
    /// Its own, and then those of the ancestors whose files it may still write to.
    family: Vec<Rc<()>>,
}

impl Process {
    /// It began at `earliest_start_ns` or later.
    pub(super) fn new(pid: u32, earliest_start_ns: u64, around: &mut Surroundings<'_>) -> Self {
        let watched = Watched::new(pid);
        let mut facts = ProcessFacts { pid, inner_pid: pid, ..Default::default() };
        watched.describe(&mut facts);
        // For a command the time is exact, where the system's is only to a tick.
        facts.started_ns = if earliest_start_ns > 0 { earliest_start_ns } else { facts.started_ns };
        around.output.part.context.processes.push(facts);
        *around.counts_by_inner_pid.entry(facts.inner_pid).or_default() += 1;
        Self {
            watched,
            facts,
            program_ns: facts.started_ns,
            life_ns: facts.started_ns.max(around.played_ns),
            memory: Rc::default(),
            files: Vec::new(),
            lost_paths: BTreeSet::new(),
            settings: None,
            runs_generated_code: false,
            covered: Covered::default(),
            code_bytes: CodeBytes::default(),
            buffer_error: None,
            uncovered_samples: 0,
            grown_ns: 0,
            next_look_ns: 0,
            wait_ns: FIRST_WAIT_NS,
            gone_ns: None,
            family: vec![Rc::default()],
        }
    }

    pub(super) fn fork(&mut self, fork: &Fork, around: &mut Surroundings<'_>) -> Self {
        around.jobs.push(Job::Fork(fork.clone()));
        let mut child = Self::new(fork.pid, fork.time_ns, around);
        (child.memory, child.life_ns) = (self.memory.clone(), fork.time_ns);
        (child.covered, child.settings) = (self.covered.inherited(), self.settings.clone());
        child.family.extend(self.family.iter().cloned());
        child
    }

    pub(super) fn exec(&mut self, time_ns: u64, around: &mut Surroundings<'_>) {
        self.follow_map(around);
        let (memory, ran_code) = (self.memory.clone(), self.runs_generated_code);
        let was_code = |address| ran_code && memory.generated.contains(&address);
        self.each_file(around, |file, owner| file.end_life(time_ns, was_code, owner));
        around.jobs.push(Job::Exec(self.facts.pid, time_ns));
        (self.memory, self.runs_generated_code, self.covered, self.code_bytes) = Default::default();
        (self.program_ns, self.life_ns, self.settings) = (time_ns, time_ns, None);
        self.family.truncate(1);
        self.look_soon();
        // A process enters a time namespace by `exec` too.
        let before = self.facts;
        self.watched.describe(&mut self.facts);
        self.facts.started_ns = before.started_ns;
        around.output.part.context.processes.extend((self.facts != before).then_some(self.facts));
    }

    pub(super) fn map(&mut self, mut mapping: Mapping, around: &mut Surroundings<'_>) {
        let path = path_from_bytes(without_deleted(&mapping.path));
        if is_jit_file(&path) {
            self.look(around);
            self.follow(&path, &under(&self.watched.root(), &path), true, around);
            self.read_records(around);
        }
        let (memory, Surroundings { mapped_files, output, jobs, .. }) =
            (Rc::make_mut(&mut self.memory), around);
        let mut add = |mapping: &mut _| {
            mapped_files.add(mapping, &mut self.watched, output.wall_offset_ns, jobs)
        };
        let module = add(&mut mapping);
        memory.program.follow(&mut mapping);
        let module = module.or_else(|| add(&mut mapping));
        let (addresses, shift) =
            (mapping.addresses.clone(), mapping.file_offset.wrapping_sub(mapping.addresses.start));
        let Memory { generated, native, .. } = memory;
        let (is_now, is_not) =
            if module.is_some() { (native, generated) } else { (generated, native) };
        is_now.insert(addresses.clone());
        is_not.remove(addresses.clone());
        jobs.push(Job::Map(mapping.pid, addresses, module.map(|index| (index, shift))));
        output.part.mappings.push(mapping);
    }

    pub(super) fn note_sample(
        &mut self,
        &Sample { address, time_ns, .. }: &Sample,
        around: &mut Surroundings<'_>,
    ) {
        if !self.memory.generated.contains(&address) {
            return;
        }
        // By the time that it runs generated code, it has opened its files.
        if !self.runs_generated_code {
            (self.runs_generated_code, self.wait_ns) = (true, FIRST_WAIT_NS);
            self.look(around);
            self.read_records(around);
        }
        if !self.covered.contains(address) {
            self.uncovered_samples += u64::from(time_ns > self.grown_ns);
            // Where files name the code, its bytes do not decide whose a sample is.
            self.code_bytes.note(address, time_ns, self.files.is_empty());
        }
    }

    /// For a sample that has been unwound.
    pub(super) fn note_callers(&mut self, sample: &Sample) {
        for call in sample.callers.iter().map(|address| address.wrapping_sub(1)) {
            if self.memory.generated.contains(&call) && !self.covered.contains(call) {
                self.code_bytes.note(call, sample.time_ns, false);
            }
        }
    }

    /// Returns whether it should be called again very soon.
    pub(super) fn read_code(&mut self, output: &mut Output<'_>) -> bool {
        self.code_bytes.read((self.facts.pid, &self.watched), &self.memory.generated, output)
    }

    pub(super) fn is_running(&self) -> bool {
        self.gone_ns.is_none() && self.watched.is_running()
    }

    pub(super) fn has_generated_code(&self) -> bool {
        !self.memory.generated.is_empty() && self.is_running()
    }

    pub(super) fn is_native(&self, address: u64) -> bool {
        self.memory.native.contains(&address)
    }

    pub(super) fn look_soon(&mut self) {
        (self.next_look_ns, self.wait_ns) = (0, FIRST_WAIT_NS);
    }

    /// Returns whether a file has more to be copied.
    pub(super) fn read_records(&mut self, around: &mut Surroundings<'_>) -> bool {
        self.each_file(around, Followed::copy_records)
    }

    /// To be called often. Returns whether anything more is to be expected of it.
    pub(super) fn watch(&mut self, around: &mut Surroundings<'_>) -> bool {
        if self.gone_ns.is_none() && self.next_look_ns <= around.played_ns {
            // Asked first, since a runtime may write its map as it exits.
            self.gone_ns = (!self.watched.is_running()).then(sys::now_ns);
            self.look(around);
        } else if self.gone_ns.is_none() && self.runs_generated_code && self.files.is_empty() {
            self.follow_map(around);
        }
        let played_ns = around.played_ns;
        self.each_file(around, |file, owner| file.copy_lines(played_ns, owner));
        let may_be_written_to = !self.files.is_empty() && Rc::strong_count(&self.family[0]) > 1;
        self.gone_ns.is_none_or(|gone_ns| played_ns <= gone_ns) || may_be_written_to
    }

    /// Returns what keeps its container's files within reach.
    pub(super) fn finish(mut self, around: &mut Surroundings<'_>) -> Watched {
        let root = self.watched.root();
        self.each_file(around, |file, owner| file.finish(&root, owner));
        self.warn_of_buffer(&mut around.output);
        around.switches.inspect(|switches| self.remove_strays(switches, |_, _| true));
        around.jobs.push(Job::Gone(self.facts.pid));
        around.counts_by_inner_pid.entry(self.facts.inner_pid).and_modify(|count| *count -= 1);
        around.counts_by_inner_pid.retain(|_, count| *count > 0);
        self.watched
    }

    /// Removes those files that are due, if it wrote them only because of our variables.
    fn remove_strays(&self, switches: &Switches, is_due: impl Fn(&Followed, &Runtime) -> bool) {
        for file in &self.files {
            let settings = file.settings.as_deref();
            let cause = file.own_start().and_then(|start| switches.cause_of(&start, settings));
            let Some(runtime) = cause.filter(|it| is_due(file, it)) else { continue };
            let path = under(&self.watched.root(), file.path());
            if Handle::from_path(&path).is_ok_and(|it| file.is(&it)) {
                _ = fs::remove_file(&path);
            }
            if let Some(folder) = path.parent().filter(|_| !is_map(&path)) {
                remove_logs(folder, runtime, self.facts.inner_pid, settings);
            }
        }
    }

    fn warn_of_buffer(&self, output: &mut Output<'_>) {
        let cure = match self.buffer_error {
            // A map is written at once.
            _ if self.uncovered_samples == 0 || self.files.iter().any(|it| is_map(it.path())) => {
                return;
            }
            Some(io::ErrorKind::PermissionDenied) => {
                "Record as root, or after `sudo sysctl kernel.yama.ptrace_scope=0`"
            }
            Some(io::ErrorKind::Unsupported) => {
                "Record until it exits, or have it write a perf map too"
            }
            _ => return,
        };
        output.warn(format!(
            "{} of process {} may have no name: its runtime may still have had the records in a \
             buffer, which cannot be read. {cure}",
            counted(self.uncovered_samples, "sample"),
            self.facts.pid
        ));
    }

    /// Finds its JIT files.
    pub(super) fn look(&mut self, around: &mut Surroundings<'_>) {
        (self.next_look_ns, self.wait_ns) =
            (around.played_ns + self.wait_ns, LONGEST_WAIT_NS.min(2 * self.wait_ns));
        let pid = self.facts.inner_pid.to_string();
        for (path, opener) in &self.watched.open_files() {
            // A forked child has its parent's files open too.
            let is_own = |name: &str| name.split(['-', '.']).any(|part| part == pid);
            if is_jit_file(path) && path.file_name().is_some_and(|it| is_own(&it.to_string_lossy()))
            {
                self.follow(path, opener, true, around);
                // Our agent writes journals, and holds nothing back.
                let may_be_buffered = path.extension().is_some_and(|it| it != "journal");
                let file = self.files.iter_mut().rfind(|it| may_be_buffered && it.path() == path);
                if let Some(buffer) = file.map(Followed::buffer).filter(|it| it.is_none()) {
                    let found = self.watched.buffer_of(opener);
                    self.buffer_error = found.as_ref().err().map(io::Error::kind);
                    *buffer = found.ok().flatten();
                }
            }
        }
        self.follow_map(around);
        // The program itself may pack or watch its working folder. The copy goes on from the open file.
        if let Some(switches) = around.switches {
            self.remove_strays(switches, |file, runtime| {
                runtime.strays.is_some_and(|it| it.is_unasked_log.is_some()) && !is_map(file.path())
            });
        }
        let names = [format!("jitproof-{pid}.journal"), format!("jit-{pid}.dump")];
        let paths = around
            .usual_folders
            .iter()
            .flat_map(|folder| names.iter().map(|name| folder.join(name)));
        for path in Vec::from_iter(paths) {
            self.follow(&path, &under(&self.watched.root(), &path), false, around);
        }
    }

    fn follow_map(&mut self, around: &mut Surroundings<'_>) {
        let path = perf_map_path(self.facts.inner_pid);
        self.follow(&path, &under(&self.watched.root(), &path), false, around);
    }

    fn shares_pid(&self, around: &Surroundings<'_>) -> bool {
        around.counts_by_inner_pid.get(&self.facts.inner_pid).is_some_and(|&count| count > 1)
    }

    /// `is_in_use` is whether the process has been seen with the file, and not just its name.
    fn follow(
        &mut self,
        path: &Path,
        opener: &Path,
        is_in_use: bool,
        around: &mut Surroundings<'_>,
    ) {
        if self.lost_paths.contains(path)
            || !is_in_use && !self.runs_generated_code && self.shares_pid(around)
        {
            return;
        }
        let open = |file: File| Ok((file.metadata()?, Handle::from_file(file)?));
        let (metadata, file) = match open_regular(opener).and_then(open) {
            Ok((_, file)) if self.files.iter().any(|known| known.is(&file)) => return,
            Ok(opened) => opened,
            Err(error) if error.kind() == io::ErrorKind::NotFound || !opener.exists() => return,
            Err(error) => {
                return around.output.warn(format!("{} is not kept: {error}", path.display()));
            }
        };
        let started_ns =
            around.output.wall_ns(self.facts.started_ns).saturating_sub(FILE_TIME_SLACK_NS);
        // Records have times of their own, which are better than a file system's.
        let is_stale = self.facts.started_ns > 0
            && modified_ns(&metadata) < started_ns
            && (!is_in_use || is_map(path));
        // Anyone can put a file in /tmp.
        if !is_in_use && !self.watched.may_own(owner_and_inode(&metadata).0) {
            let message = format!(
                "{} is not kept: it is not of the user who runs process {}",
                path.display(),
                self.facts.pid
            );
            if !is_stale {
                around.output.warn(message);
            }
            return;
        }
        if let Some(mut followed) = Followed::new(path, file, metadata.len(), is_stale) {
            let settings = around.switches.and_then(|_| self.watched.settings());
            self.settings = settings.map(Rc::from).or(self.settings.take());
            followed.settings = self.settings.clone();
            self.files.push(followed);
        }
    }

    /// Returns whether any file has more to be copied.
    fn each_file(
        &mut self,
        around: &mut Surroundings<'_>,
        mut act: impl FnMut(&mut Followed, &mut Owner<'_, '_>) -> io::Result<Progress>,
    ) -> bool {
        if self.files.is_empty() {
            return false;
        }
        let (shares_pid, mut is_behind) = (self.shares_pid(around), false);
        let mut owner = Owner {
            facts: self.facts,
            life_ns: self.life_ns,
            learned: Learned {
                jobs: around.unwinds.then_some(&mut around.jobs),
                covered: &mut self.covered,
                source_paths: Vec::new(),
            },
            output: &mut around.output,
        };
        self.files.retain_mut(|file| {
            let (copied_bytes, mut progress) = (file.copied_bytes(), act(file, &mut owner));
            if file.copied_bytes() != copied_bytes {
                (self.uncovered_samples, self.grown_ns) = (0, sys::now_ns());
            }
            if !shares_pid && matches!(progress, Ok(Progress::Rewritten)) {
                file.restart();
                progress = act(file, &mut owner);
            }
            let why = match progress {
                Ok(Progress::Rewritten) if shares_pid => {
                    "another process with its pid has written there. Give each its own folder"
                        .into()
                }
                Ok(progress) => {
                    is_behind |= progress == Progress::Behind;
                    return true;
                }
                Err(error) => error.to_string(),
            };
            owner.output.warn(format!(
                "the rest of {} is not kept for process {}: {why}",
                file.path().display(),
                self.facts.pid
            ));
            self.lost_paths.insert(file.path().into());
            false
        });
        for path in owner.learned.source_paths {
            let times_ns = (self.program_ns, self.life_ns);
            around.sources.keep(
                &path,
                (self.facts.pid, &self.watched),
                times_ns,
                &mut around.output,
            );
        }
        is_behind
    }
}

fn is_jit_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_named_like_jit_file(&name.to_string_lossy()))
}
