//! A recording together with all that names its samples.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::build::{Built, build};
use super::frames::Sighting;
use super::lacks::{cut_stacks, missing_files, missing_records, missing_symbols};
use super::options::{Detail, ProfileOptions};
use super::tables::{Kind, Sample, Tables};
use super::unnamed::FoundCode;
use crate::formats::file::FileError;
use crate::formats::kind::Format;
use crate::formats::perf_data::without_kind_of_core;
use crate::resolve::jit::{Announced, Search};
use crate::resolve::native::Module;
use crate::resolve::resolver::Resolver;
use crate::resolve::run::{EventTotals, Run};
use crate::resolve::timeline::{self, Event, Resolved};
use crate::text::counted;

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
    pub(super) found_code: FoundCode,
    /// Those that were asked for.
    pub(super) times_ns: RangeInclusive<u64>,
    /// The folder that the recording is in.
    pub(super) folder: PathBuf,
    warnings: Vec<String>,
}

/// One function of a sample's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackFrame<'a> {
    /// As it was announced. `None` unless it is generated code with one name.
    pub name: Option<&'a str>,
    /// The name of its row in a report.
    pub row: &'a str,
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
    /// Opens a recording or a perf.data; `-` is standard input. `README.md` says where JIT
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
        if options.skips_native_files {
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
        let from_ns = if options.from.is_zero() { 0 } else { time_ns(options.from) };
        let times_ns =
            from_ns..=options.until.map_or(u64::MAX, |until| time_ns(until).saturating_sub(1));
        let (events, resolver) =
            (run.events.clone(), Resolver { run, announced: Announced::new(files) });
        let Built { mut tables, sightings, found_code, pids_with_unnamed_code } =
            build(&resolver, options, &times_ns);
        warnings.extend(missing_symbols(&resolver.run.processes.modules));
        warnings.extend(missing_files(&resolver, &pids_with_unnamed_code));
        warnings.extend(cut_stacks(&tables));
        warnings.extend(missing_records(&tables, &resolver));
        if options.is_by_source {
            super::by_source::regroup(&mut tables, &resolver.run);
        }
        Ok(Self {
            tables,
            events,
            lead_event,
            resolver,
            sightings,
            found_code,
            times_ns,
            folder,
            warnings,
        })
    }

    /// What the user should know. They hold names of files: show them through [`printable`](crate::printable).
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What to tell the user of a view that needs callers, if there are none.
    pub fn lack_of_callers(&self) -> Option<&'static str> {
        (!self.tables.samples.is_empty() && !self.tables.has_callers())
            .then_some(super::lacks::NO_CALLERS)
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
                        row: &function.name,
                        line: frame.line.map(|(file, line)| (&*tables[file], line)),
                        address: frame.address,
                        is_inlined: frame.inlined_in.is_some(),
                    }
                });
            (tables[sample.thread].tid, sample.time_ns, frames)
        })
    }

    /// Each load, move and free in its time, with its pid and its time, in the order of time.
    pub(super) fn code_events(&self) -> Vec<(u32, u64, Event, Resolved<'_>)> {
        let (run, mut by_pid) = (&self.resolver.run, BTreeMap::<_, Vec<_>>::new());
        for file in self.resolver.announced.files.iter().filter(|it| it.timing.is_usable()) {
            file.owners
                .iter()
                .for_each(|&(pid, own_pid)| by_pid.entry(pid).or_default().push((file, own_pid)));
        }
        let mut events = Vec::new();
        for (pid, mut files) in by_pid {
            // A journal says all that a jitdump does.
            let has_journal = files.iter().any(|(it, _)| it.format == Format::Journal);
            files.retain(|(it, _)| (it.format == Format::Journal) == has_journal);
            let since_ns = run.processes.birth(pid).map_or(*run.times_ns.start(), |it| it.time_ns);
            let all = files.into_iter().flat_map(|(file, own_pid)| file.timeline.events(own_pid));
            let in_time = all.filter(|it| it.0 >= since_ns && self.times_ns.contains(&it.0));
            events.extend(in_time.map(|(time_ns, event, code)| (pid, time_ns, event, code)));
        }
        events.sort_by_key(|it| it.1);
        events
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
