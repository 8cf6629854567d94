//! A recording together with all that names its samples.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use crate::jit::{Announced, Search, is_named_like_jit_file};
use crate::naming::Regions;
use crate::read::file::{base_name, read_at_most};
use crate::run::{EventTotals, MAX_RECORDING_BYTES, Run};
use crate::text::{self, counted};
use crate::timeline::Detail;
use crate::{Damage, ReadError, Sample};

/// How to open a [`Profile`].
#[derive(Clone, Debug, Default)]
pub struct ProfileOptions {
    /// Jitdumps, perf maps and journals, or folders to search for them. They go before any others.
    pub jit: Vec<PathBuf>,
    /// Leaves out the samples before this time, counted from the first sample.
    pub from: Duration,
    /// Leaves out the samples from this time on.
    pub until: Option<Duration>,
    /// The event for views that show only one. By default it is the first that has samples.
    pub event: Option<String>,
    /// Whether to hold each code's bytes in memory, which [`Annotation`](crate::view::Annotation) needs.
    pub keep_code: bool,
    /// Whether to pass over a jitdump's line tables, which is faster. Its code then has no lines.
    pub skip_lines: bool,
}

/// A file that could not be used, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {error}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// Why. One of kind `InvalidData` holds a [`ReadError`](crate::ReadError), or a message.
    pub error: io::Error,
}

impl FileError {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self { path: path.into(), error }
    }
}

/// A recording or a perf.data, with the files that its JITs wrote. The [views](crate::view) show it.
pub struct Profile {
    pub(crate) run: Run,
    pub(crate) announced: Announced,
    pub(crate) regions: OnceLock<Regions>,
    /// The index of the event for views that show only one.
    pub(crate) lead_event: usize,
    /// The folder that the recording is in.
    pub(crate) folder: PathBuf,
    /// Listings that the recording kept, by path.
    pub(crate) listings: HashMap<Vec<u8>, Vec<u8>>,
    times_ns: RangeInclusive<u64>,
    warnings: Vec<String>,
}

impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Profile").field("events", &self.run.events).finish_non_exhaustive()
    }
}

/// `-` is standard input.
pub(crate) fn read_run(path: &Path) -> Result<(Run, Vec<Damage>), FileError> {
    let read = || {
        let bytes = match path.to_str() {
            Some("-") => crate::read::file::read_stream(io::stdin(), 0, MAX_RECORDING_BYTES)?,
            _ if path.is_dir() => return Err(io::Error::other("it is a folder, not a recording")),
            _ => read_at_most(File::open(path)?, MAX_RECORDING_BYTES)?,
        };
        Run::read(bytes).map_err(|error| match error {
            ReadError::WrongKind { .. } => io::Error::new(
                io::ErrorKind::InvalidData,
                format!("{error}; make one with `jitproof record` or `perf record -k mono`"),
            ),
            _ => error.into(),
        })
    };
    read().map_err(FileError::at(path))
}

impl Profile {
    /// Opens a recording or a perf.data; `-` is standard input. `docs/report.md` says where JIT
    /// files are looked for. Damage is no error, but a [warning](Self::warnings).
    pub fn open(path: impl AsRef<Path>, options: &ProfileOptions) -> Result<Self, FileError> {
        let path = path.as_ref();
        let (mut run, damage) = read_run(path)?;
        let lead_event =
            lead_event(&run.events, options.event.as_deref()).map_err(FileError::at(path))?;
        let mut warnings: Vec<_> =
            damage.iter().map(|it| format!("{}: {it}", path.display())).collect();
        if run.recording.lost > 0 {
            let lost = counted(run.recording.lost, "record");
            warnings
                .push(format!("{lost} found no room while recording; a lower rate loses fewer"));
        }

        let (kept, listings): (Vec<_>, Vec<_>) = std::mem::take(&mut run.recording.context.files)
            .into_iter()
            .partition(|file| is_named_like_jit_file(&text::of_bytes(base_name(&file.path))));
        let parent =
            path.parent().filter(|parent| path.is_file() && !parent.as_os_str().is_empty());
        let folder = parent.unwrap_or(Path::new(".")).to_owned();
        let (keeps_text, skips_lines) = (options.keep_code, options.skip_lines);
        let (files, more_warnings) =
            Search::new(&run, Detail { keeps_text, skips_lines, ..Detail::default() })
                .find(&options.jit, kept, &folder)
                .map_err(|(path, error)| FileError { path, error })?;
        warnings.extend(more_warnings);

        let time_ns = |since_first: Duration| {
            run.times_ns
                .start()
                .saturating_add(since_first.as_nanos().try_into().unwrap_or(u64::MAX))
        };
        if time_ns(options.from) > *run.times_ns.end() {
            let length = Duration::from_nanos(run.times_ns.end() - run.times_ns.start());
            let seconds = length.as_secs_f64();
            warnings.push(format!("the samples span only {seconds:.3} s; choose an earlier time"));
        }
        let last_ns = options.until.map_or(u64::MAX, |until| time_ns(until).saturating_sub(1));
        Ok(Self {
            times_ns: time_ns(options.from)..=last_ns,
            run,
            announced: Announced::new(files),
            regions: OnceLock::new(),
            lead_event,
            folder,
            listings: listings.into_iter().map(|file| (file.path, file.contents)).collect(),
            warnings,
        })
    }

    /// What the user should know. Ask after making a view, since files are read only as it needs
    /// them. They hold names of files: show them through [`printable`](crate::printable).
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        // The kernel's own, such as `[vdso]`, have no file.
        let files = self.run.processes.modules.iter().filter(|it| !it.path.starts_with(b"["));
        let mut unread =
            files.filter_map(|module| Some((text::of_bytes(&module.path), module.problem()?)));
        if let Some((path, why)) = unread.next() {
            let others = match unread.count() as u64 {
                0 => String::new(),
                count => format!("; nor for {}", counted(count, "other file")),
            };
            warnings.push(format!("there are no symbols for {path}: {why}{others}"));
        }
        let has_file = |&pid: &u32| {
            self.run.processes.ancestry(pid, u64::MAX).any(|it| self.announced.has_files_of(it.pid))
        };
        if let Some(pid) = self.regions.get().and_then(|it| it.pids().find(|pid| !has_file(pid))) {
            warnings.push(format!(
                "process {pid} ran generated code, but no jitdump, perf map or journal of it was \
                 found. Have the runtime write one, or name it with --jit"
            ));
        }
        warnings
    }

    /// Those in the chosen time, of every event, and not in order.
    pub(crate) fn for_each_sample(&self, mut visit: impl FnMut(&Sample)) {
        self.run.for_each_sample(|sample| {
            if self.times_ns.contains(&sample.time_ns) {
                visit(sample);
            }
        });
    }

    pub(crate) fn for_each_lead_sample(&self, mut visit: impl FnMut(&Sample)) {
        self.for_each_sample(|sample| {
            if usize::from(sample.event) == self.lead_event {
                visit(sample);
            }
        });
    }

    pub(crate) fn lead(&self) -> &EventTotals {
        &self.run.events[self.lead_event]
    }

    /// The indexes of the events that get a column, the lead first.
    pub(crate) fn shown_events(&self) -> Vec<usize> {
        let is_shown = |&index: &usize| {
            let EventTotals { name, samples, .. } = &self.run.events[index];
            // perf adds one to carry mappings.
            index != self.lead_event && (*samples > 0 || !name.starts_with("dummy"))
        };
        [self.lead_event].into_iter().chain((0..self.run.events.len()).filter(is_shown)).collect()
    }
}

fn lead_event(events: &[EventTotals], wanted: Option<&str>) -> io::Result<usize> {
    let Some(wanted) = wanted else {
        return Ok(events.iter().position(|event| event.samples > 0).unwrap_or(0));
    };
    let names = || events.iter().map(|event| event.name.as_str());
    let exact = names().position(|name| name == wanted);
    exact.or(names().position(|name| EventTotals::without_modifiers(name) == wanted)).ok_or_else(
        || {
            let names = names().collect::<Vec<_>>().join(", ");
            io::Error::other(format!("it has no event `{wanted}`, only {names}"))
        },
    )
}
