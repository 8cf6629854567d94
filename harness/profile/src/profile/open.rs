//! A recording together with all that names its samples.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::build::{Built, build};
use super::frames::Sighting;
use super::options::{Detail, ProfileOptions};
use super::tables::{Kind, Sample, Tables};
use crate::formats::file::FileError;
use crate::formats::perf_data::without_kind_of_core;
use crate::resolve::jit::{Announced, Search};
use crate::resolve::native::Module;
use crate::resolve::resolver::Resolver;
use crate::resolve::run::{EventTotals, Run};
use crate::resolve::timeline;
use crate::text::{counted, of_bytes};

/// A few are cut in any recording, as where a process starts and ends.
const MIN_CUT_PERCENT_FOR_WARNING: usize = 5;

/// A recording or a perf.data, resolved by the files that its JITs wrote. The [views](super::view) show it.
pub struct Profile {
    pub(super) tables: Tables,
    /// By `Sample::event`, for the whole recording.
    pub(super) events: Vec<EventTotals>,
    /// The index of the event for views that show only one.
    pub(super) lead_event: usize,
    /// For code that is to be disassembled.
    pub(super) resolver: Resolver,
    pub(super) sightings: Vec<Sighting>,
    /// The folder that the recording is in.
    pub(super) folder: PathBuf,
    warnings: Vec<String>,
}

/// One function of a sample's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackFrame<'a> {
    /// As it was announced. `None` unless it is generated code with one name.
    pub name: Option<&'a str>,
    /// The file and the line that is running, or making its call.
    pub line: Option<(&'a [u8], u32)>,
    /// 0 unless addresses were asked for. A caller's is inside its call.
    pub address: u64,
    /// Whether it was inlined in the next.
    pub is_inlined: bool,
}

impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Profile").field("events", &self.events).finish_non_exhaustive()
    }
}

impl Profile {
    /// Opens a recording or a perf.data; `-` is standard input. `docs/report.md` says where JIT
    /// files are looked for. Damage is no error, but a [warning](Self::warnings).
    pub fn open(path: impl AsRef<Path>, options: &ProfileOptions) -> Result<Self, FileError> {
        let path = path.as_ref();
        let mut run = Run::open(path)?;
        let lead_event =
            lead_event(&run.events, options.event.as_deref()).map_err(FileError::at(path))?;
        let problems = run
            .damage
            .iter()
            .map(ToString::to_string)
            .chain(run.unused.iter().map(|&it| it.into()));
        let mut warnings: Vec<_> = problems.map(|it| format!("{}: {it}", path.display())).collect();
        if run.recording.lost > 0 {
            let lost = counted(run.recording.lost, "record");
            warnings
                .push(format!("{lost} found no room while recording; a lower rate loses fewer"));
        }
        if options.is_isolated {
            run.processes.modules.iter_mut().for_each(Module::leave_unread);
        } else if options.detail == Detail::Code {
            run.processes.modules.iter_mut().for_each(Module::prefer_file);
        }

        let parent =
            path.parent().filter(|parent| path.is_file() && !parent.as_os_str().is_empty());
        let folder = parent.unwrap_or(Path::new(".")).to_owned();
        let keeps_text = options.detail == Detail::Code;
        let skips_lines = !keeps_text && !options.detail.has_lines();
        let search =
            Search::new(&run, timeline::Detail { keeps_text, skips_lines, ..Default::default() });
        let (files, more_warnings) =
            search.find(&options.jit, Some(&*folder).filter(|_| !options.is_isolated))?;
        warnings.extend(more_warnings);

        let time_ns = |since_first: Duration| {
            run.times_ns
                .start()
                .saturating_add(since_first.as_nanos().try_into().unwrap_or(u64::MAX))
        };
        if time_ns(options.from) > *run.times_ns.end() {
            let seconds =
                Duration::from_nanos(run.times_ns.end() - run.times_ns.start()).as_secs_f64();
            warnings.push(format!("the samples span only {seconds:.3} s; choose an earlier time"));
        }
        let times_ns = time_ns(options.from)
            ..=options.until.map_or(u64::MAX, |until| time_ns(until).saturating_sub(1));
        let (events, resolver) =
            (run.events.clone(), Resolver { run, announced: Announced::new(files) });
        let Built { tables, sightings, pids_with_unnamed_code } =
            build(&resolver, options, &times_ns);
        warnings.extend(missing_symbols(&resolver.run.processes.modules));
        warnings.extend(missing_files(&resolver, &pids_with_unnamed_code));
        warnings.extend(cut_stacks(&tables));
        Ok(Self { tables, events, lead_event, resolver, sightings, folder, warnings })
    }

    /// What the user should know. They hold names of files: show them through [`printable`](crate::printable).
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Where its JIT files are damaged.
    pub fn jit_damage(&self) -> impl Iterator<Item = &crate::formats::Damage> {
        self.resolver.announced.files.iter().flat_map(|file| &file.damage)
    }

    /// Each sample's tid and time, and its frames from the innermost, as far as they are known.
    pub fn stacks(&self) -> impl Iterator<Item = (u32, u64, impl Iterator<Item = StackFrame<'_>>)> {
        let tables = &self.tables;
        self.lead_samples().map(move |sample| {
            let frames = tables
                .frames_of(sample.stack)
                .filter(|&id| tables[tables[id].function].kind != Kind::Cut)
                .map(move |id| {
                    let (frame, function) = (&tables[id], &tables[tables[id].function]);
                    StackFrame {
                        name: (function.kind == Kind::Named).then_some(&function.name),
                        line: frame.line.map(|(file, line)| (&*tables[file], line)),
                        address: frame.address,
                        is_inlined: frame.inlined_in.is_some(),
                    }
                });
            (tables[sample.thread].tid, sample.time_ns, frames)
        })
    }

    pub(super) fn samples_of(&self, event: usize) -> impl Iterator<Item = &Sample> {
        self.tables.samples.iter().filter(move |sample| usize::from(sample.event) == event)
    }

    pub(super) fn lead_samples(&self) -> impl Iterator<Item = &Sample> {
        self.samples_of(self.lead_event)
    }

    pub(super) fn lead(&self) -> &EventTotals {
        &self.events[self.lead_event]
    }

    /// What a sample counts for. A clock's are all alike. Other events are sampled less often when
    /// they are more frequent, so theirs count by their periods.
    pub(super) fn weight_of(&self, sample: &Sample) -> u64 {
        if self.events[usize::from(sample.event)].is_clock { 1 } else { sample.period.max(1) }
    }

    /// The indexes of the events that get a column, the lead first.
    pub(super) fn shown_events(&self) -> Vec<usize> {
        let is_shown = |&index: &usize| {
            let EventTotals { name, samples, .. } = &self.events[index];
            // perf adds one to carry mappings.
            index != self.lead_event && (*samples > 0 || !name.starts_with("dummy"))
        };
        [self.lead_event].into_iter().chain((0..self.events.len()).filter(is_shown)).collect()
    }
}

fn lead_event(events: &[EventTotals], wanted: Option<&str>) -> io::Result<usize> {
    let Some(wanted) = wanted else {
        return Ok(events.iter().position(|event| event.samples > 0).unwrap_or(0));
    };
    let (names, joined) =
        (|| events.iter().map(|event| event.name.as_str()), without_kind_of_core(wanted));
    let exact = names().position(|name| name == wanted || Some(name) == joined.as_deref());
    exact.or(names().position(|name| EventTotals::without_modifiers(name) == wanted)).ok_or_else(
        || {
            let names = names().collect::<Vec<_>>().join(", ");
            io::Error::other(format!("it has no event `{wanted}`, only {names}"))
        },
    )
}

fn missing_symbols(modules: &[Module]) -> Option<String> {
    let mut unread = modules
        .iter()
        .filter_map(|module| Some((of_bytes(&module.location.path), module.problem()?)));
    let (path, why) = unread.next()?;
    let others = match unread.count() as u64 {
        0 => String::new(),
        count => format!("; nor for {}", counted(count, "other file")),
    };
    Some(format!("there are no symbols for {path}: {why}{others}"))
}

fn missing_files(resolver: &Resolver, pids: &[u32]) -> Option<String> {
    let has_file = |pid| {
        resolver
            .run
            .processes
            .ancestry(pid, u64::MAX)
            .any(|it| resolver.announced.has_files_of(it.pid))
    };
    let pid = pids.iter().find(|&&pid| !has_file(pid))?;
    Some(format!(
        "process {pid} ran generated code, but no jitdump, perf map or journal of it was found. \
         Have the runtime write one, or name it with --jit"
    ))
}

fn cut_stacks(tables: &Tables) -> Option<String> {
    let mut is_cut = Vec::<bool>::with_capacity(tables.stacks.len());
    for stack in &tables.stacks {
        let is_mark = || tables[tables[stack.frame].function].kind == Kind::Cut;
        is_cut.push(stack.parent.map_or_else(is_mark, |parent| is_cut[parent.index()]));
    }
    let percent = 100 * tables.samples.iter().filter(|it| is_cut[it.stack.index()]).count()
        / tables.samples.len().max(1);
    (percent >= MIN_CUT_PERCENT_FOR_WARNING).then(|| {
        format!(
            "{percent}% of the stacks lack their outer callers, and stand under `[cut]`: they are too \
             deep, or pass through code that has neither unwind rules nor a frame pointer"
        )
    })
}
