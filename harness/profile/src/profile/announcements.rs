//! What each kind of JIT file in a recording says of an address, for holding against the truth.

use std::fs;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use memchr::memmem;

use crate::formats::file::{FileError, base_name, path_from_bytes};
use crate::formats::kind::Format;
use crate::formats::magic::START_BYTES;
use crate::formats::recording::Sample;
use crate::formats::unwind::Frame;
use crate::resolve::jit::{Announced, Found, JitFile, Search, Timing};
use crate::resolve::memory::Backing;
use crate::resolve::run::Run;
use crate::resolve::timeline::{Detail, Event, Resolved, Span};

/// The fullest comes first.
const FORMATS: [Format; 3] = [Format::Journal, Format::Jitdump, Format::PerfMap];

/// The JIT files that a recording holds.
pub struct Announcements {
    run: Run,
    /// As `FORMATS` has them.
    by_format: [Announced; 3],
}

/// What one file says of one address.
#[derive(Clone, Debug)]
pub struct Announcement<'a> {
    /// The file's.
    pub format: Format,
    /// The code, and the place in it.
    pub code: Resolved<'a>,
    /// Those of the code's range that has the address.
    pub addresses: Range<u64>,
    /// While it holds, if the file has times that can be used.
    pub times_ns: Option<Range<u64>>,
    /// Those of `addresses`, if the file has them.
    pub bytes: Option<&'a [u8]>,
    /// The unwind rule at the address.
    pub rule: Option<Frame>,
    /// The file has no times, and other code at this address too.
    pub is_ambiguous: bool,
}

/// A JIT file that has been written out.
#[derive(Clone, Debug)]
pub struct SavedFile {
    /// Whose it is.
    pub pid: u32,
    /// What it is.
    pub format: Format,
    /// Where it is now.
    pub path: std::path::PathBuf,
}

impl Announcements {
    /// It looks for no other files.
    pub fn open(recording: &Path) -> Result<Self, FileError> {
        let mut run = Run::open(recording)?;
        // That has the files' unwind rules read.
        run.has_stack_copies = true;
        let (mut files, _) =
            Search::new(&run, Detail { keeps_text: true, ..Detail::default() }).find(&[], None)?;
        let of = |format| Announced::new(files.extract_if(.., |it| it.format == format).collect());
        Ok(Self { by_format: FORMATS.map(of), run })
    }

    /// The recording's, in no order.
    pub fn samples(&self) -> Vec<Sample> {
        let mut samples = Vec::new();
        self.run.for_each_sample(|it| samples.extend((!it.is_in_kernel).then(|| it.clone())));
        samples
    }

    /// `None` if no code is known to have been mapped there.
    pub fn is_generated(&self, pid: u32, time_ns: u64, address: u64) -> Option<bool> {
        let memory = self.run.processes.memory_at(pid, time_ns, address, &mut Span::default())?;
        Some(!matches!(memory.backing, Backing::Module(_)))
    }

    /// Those in which this process, or one that it was forked from, announced any code.
    pub fn formats(&self, pid: u32, time_ns: u64) -> Vec<Format> {
        let has_it = |announced: &Announced| {
            self.run.processes.ancestry(pid, time_ns).any(|it| announced.has_files_of(it.pid))
        };
        FORMATS.into_iter().filter(|&format| has_it(self.of(format))).collect()
    }

    /// What covers `address` at `time_ns`.
    pub fn at(
        &self,
        format: Format,
        pid: u32,
        time_ns: u64,
        address: u64,
    ) -> Option<Announcement<'_>> {
        let (processes, announced, mut span) =
            (&self.run.processes, self.of(format), Span::default());
        let memory = processes.memory_at(pid, time_ns, address, &mut Span::default());
        match announced.find_in(processes, memory, (pid, time_ns, address), &mut span) {
            Found::Code(code) => {
                let times_ns = span.first_ns()..span.next_ns().unwrap_or(u64::MAX);
                Some(Announcement {
                    times_ns: Some(times_ns),
                    ..Announcement::new(format, code, time_ns, address)
                })
            }
            Found::Untimed(moment) => {
                let mut all = announced.untimed(moment, address);
                let (code, is_alone) = all.next()?;
                let is_ambiguous = all.next().is_some() || !is_alone && format != Format::PerfMap;
                Some(Announcement {
                    is_ambiguous,
                    ..Announcement::new(format, code, time_ns, address)
                })
            }
            Found::Nothing => None,
        }
    }

    /// What is announced there next, by the file's own stamps.
    pub fn next_at(
        &self,
        format: Format,
        pid: u32,
        time_ns: u64,
        address: u64,
    ) -> Option<Announcement<'_>> {
        let life = self.run.processes.lineage.moment(pid, time_ns);
        let has_nanoseconds = |(file, _): &(&JitFile, u32)| {
            !matches!(
                file.timing,
                Timing::Absent | Timing::UnknownTicks | Timing::RecordingOnOtherClock
            )
        };
        let nexts =
            self.files_of(format, pid).filter(has_nanoseconds).filter_map(|(file, own_pid)| {
                let next = file.timeline.next_at(own_pid, time_ns, address)?;
                (life.is_in_life(next.0) || !file.timing.is_usable()).then_some(next)
            });
        let (next_ns, code) = nexts.min_by_key(|it| it.0)?;
        Some(Announcement {
            times_ns: Some(next_ns..u64::MAX),
            ..Announcement::new(format, code, next_ns, address)
        })
    }

    /// The name and the address of the first code that a process announced with this part of
    /// `memory` in it, and with nine tenths of the rest as far as the code reaches.
    pub fn with_bytes(&self, pid: u32, memory: &[u8], part: Range<usize>) -> Option<(&[u8], u64)> {
        let finder = memmem::Finder::new(memory.get(part.clone())?);
        let is_alike = |piece: &[u8]| {
            finder.find_iter(piece).any(|at| {
                let shared = at.min(part.start);
                let pairs = piece[at - shared..].iter().zip(&memory[part.start - shared..]);
                10 * pairs.clone().filter(|(a, b)| a != b).count() <= pairs.len()
            })
        };
        let files = FORMATS.into_iter().flat_map(|format| self.files_of(format, pid));
        files.flat_map(|(file, own_pid)| file.timeline.events(own_pid)).find_map(
            |(_, event, code)| {
                let Event::Load(address) = event else { return None };
                let pieces = &code.text()?.version_at(0, &mut Span::default()).pieces;
                pieces.iter().any(|it| is_alike(&it.1)).then(|| (code.name(), address))
            },
        )
    }

    /// Writes each file into a folder of its own in `folder`. A dump that is still at its path is
    /// taken from there, since the recording's copy also has what a buffer held back.
    pub fn save_files(&self, folder: &Path) -> io::Result<Vec<SavedFile>> {
        let mut saved = Vec::new();
        for (kept, number) in
            self.run.recording.context.files.iter().filter(|it| !it.is_source).zip(0..)
        {
            let (contents, name) =
                (self.run.contents(kept.contents), path_from_bytes(base_name(&kept.path)));
            let start = contents.start(START_BYTES as u64);
            let Ok(format) = Format::of(&start, &name.to_string_lossy()) else { continue };
            let (original, path) =
                (path_from_bytes(&kept.path), folder.join(format!("{number}")).join(name));
            fs::create_dir(folder.join(format!("{number}")))?;
            let mut start_there = Vec::new();
            let there = crate::formats::file::open_regular(&original);
            let is_there = there.and_then(|it| it.take(64).read_to_end(&mut start_there)).is_ok();
            if format == Format::Jitdump && is_there && start.starts_with(&start_there) {
                fs::copy(original, &path)?;
            } else {
                io::copy(&mut contents.reader(), &mut fs::File::create(&path)?)?;
            }
            saved.push(SavedFile { pid: kept.pid, format, path });
        }
        Ok(saved)
    }

    fn of(&self, format: Format) -> &Announced {
        &self.by_format[FORMATS.iter().position(|&it| it == format).expect("each is listed")]
    }

    fn files_of(&self, format: Format, pid: u32) -> impl Iterator<Item = (&JitFile, u32)> {
        let announced = self.of(format);
        announced.files_of(pid, true).chain(announced.files_of(pid, false))
    }
}

impl<'a> Announcement<'a> {
    fn new(format: Format, code: Resolved<'a>, time_ns: u64, address: u64) -> Self {
        let pieces = code.text().map(|it| &it.version_at(time_ns, &mut Span::default()).pieces);
        let (mut offset, mut bytes) = (code.offset(), None);
        for (_, piece) in pieces.into_iter().flatten() {
            if offset < piece.len() as u64 {
                bytes = Some(&**piece);
                break;
            }
            offset -= piece.len() as u64;
        }
        let (start, size_bytes) =
            (address - offset, bytes.map_or(code.size_bytes(), |it| it.len() as u64));
        let addresses = start..start.saturating_add(size_bytes.max(offset + 1));
        Self {
            format,
            code,
            addresses,
            times_ns: None,
            bytes,
            rule: code.frame(),
            is_ambiguous: false,
        }
    }

    /// It is the same for every place in one load.
    pub fn id(&self) -> (Format, u64, u64) {
        (self.format, self.code.position(), self.code.loaded_ns())
    }
}
