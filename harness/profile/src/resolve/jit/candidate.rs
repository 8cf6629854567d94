//! A file that may be a JIT's, and what its first bytes tell.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::formats::file::{open_regular, path_from_bytes};
use crate::formats::input::{Contents, Input};
use crate::formats::jitdump::{self, Body, Header};
use crate::formats::kind::{Format, pid_in, without_compression_suffix};
use crate::formats::magic::START_BYTES;
use crate::formats::recording::KeptFile;
use crate::formats::unpack::unpack_start;
use crate::formats::{Damage, ReadError, journal, recover};
use crate::resolve::run::Run;
use crate::resolve::timeline::Timeline;

/// A block of zstd can be half of this, and gives nothing until it is whole.
const PACKED_START_BYTES: u64 = 256 << 10;
/// A header and the first record's time, which no other file shares.
const IDENTITY_BYTES: usize = 56;

/// Where a file was found. The earlier is the more trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Given,
    InGivenFolder,
    /// In the recording, as a file of this process.
    Kept(u32),
    /// In the container where this process still runs.
    InContainer(u32),
    /// At the path from which a process mapped it.
    Mapped,
    Beside,
    /// Where perf looks for a map.
    Temporary,
}

impl Origin {
    /// The process that it is sure to be of.
    pub(super) fn pid(self) -> Option<u32> {
        if let Self::Kept(pid) | Self::InContainer(pid) = self { Some(pid) } else { None }
    }
}

pub(crate) struct Candidate {
    pub(super) path: PathBuf,
    pub(super) origin: Origin,
    /// Without a compression suffix.
    pub(super) name: String,
    pub(super) format: Format,
    /// The writer, as it saw itself.
    pub(super) pid: Option<u32>,
    pub(super) first_time: Option<u64>,
    pub(super) jitdump_header: Option<Header>,
    pub(super) identity: Vec<u8>,
    /// A time in the life that wrote it, if that is known.
    pub(super) life_ns: Option<u64>,
    /// Why the ring beside it is not used.
    pub(super) ring_error: Option<io::Error>,
    source: Source,
}

enum Source {
    /// A folder can have more files than may be open.
    Path,
    Open(Input),
    /// The number of its contents in the recording.
    Kept(u32),
}

impl Candidate {
    /// Keeps it open, since it may be a pipe.
    pub(super) fn given(path: &Path) -> io::Result<Self> {
        Self::with_its_ring(path, Origin::Given, File::open(path)?)
    }

    pub(crate) fn of_input(path: &Path, input: Input) -> Result<Self, ReadError> {
        let candidate = Self::starting_with(path, Origin::Given, &input.start(START_BYTES as u64))?;
        Ok(Self { source: Source::Open(input), ..candidate })
    }

    /// If it `may_look` at the file's path, the same dump there is taken where it has grown since.
    pub(super) fn kept(file: &KeptFile, run: &Run, may_look: bool) -> Option<Self> {
        let start = Some(run.contents(file.contents).start(START_BYTES as u64))
            .filter(|it| !it.is_empty())?;
        let candidate =
            Self::starting_with(&path_from_bytes(&file.path), Origin::Kept(file.pid), &start)
                .ok()?;
        let Self { path, format, identity, origin, .. } = &candidate;
        let has_grown = may_look
            && *format == Format::Jitdump
            && identity.len() == IDENTITY_BYTES
            && path.metadata().is_ok_and(|it| it.len() > run.contents_bytes(file.contents))
            && Self::at(path, *origin).is_some_and(|it| it.identity == *identity)
            && continues(path, file, run).unwrap_or(false);
        let source = if has_grown { Source::Path } else { Source::Kept(file.contents) };
        Some(Self { life_ns: file.life_ns, source, ..candidate })
    }

    /// `None` if it cannot be read, or is something else.
    pub(super) fn at(path: &Path, origin: Origin) -> Option<Self> {
        let file = open_regular(path).ok()?;
        if recover::has_ring(path) {
            return Self::with_its_ring(path, origin, file).ok();
        }
        let mut start = Vec::new();
        file.take(PACKED_START_BYTES).read_to_end(&mut start).ok()?;
        Self::starting_with(path, origin, &unpack_start(&start, START_BYTES as u64)).ok()
    }

    fn with_its_ring(path: &Path, origin: Origin, file: File) -> io::Result<Self> {
        let left = recover::left_in_ring(path, &file);
        let mut input = Input::of(file)?;
        let ring_error = left.map(|left| input.append(&left)).err();
        Ok(Self { origin, ring_error, ..Self::of_input(path, input)? })
    }

    fn starting_with(path: &Path, origin: Origin, start: &[u8]) -> Result<Self, ReadError> {
        let start = &start[..start.len().min(START_BYTES)];
        let name = path.to_string_lossy();
        let name = without_compression_suffix(name.rsplit(['/', '\\']).next().unwrap_or_default());
        let format = Format::of(start, name)?;
        let jitdump_header = Header::read(start).ok();
        let first_event = match format {
            Format::Jitdump => jitdump_header.and_then(|header| first_load(header, start)),
            Format::Journal => journal::read_header(start).ok().map(|it| (it.pid, it.time_ns)),
            Format::PerfMap => None,
        };
        let stated_pid = jitdump_header.map(|header| header.pid).or(pid_in(name, "perf-", ".map"));
        Ok(Self {
            path: path.into(),
            origin,
            name: name.into(),
            format,
            pid: first_event.map(|(pid, _)| pid).or(stated_pid),
            first_time: first_event.map(|(_, time)| time),
            jitdump_header,
            identity: start[..start.len().min(IDENTITY_BYTES)].into(),
            life_ns: None,
            ring_error: None,
            source: Source::Path,
        })
    }

    /// Gives what in it could not be used.
    pub(super) fn add_to(&self, timeline: &mut Timeline, run: &Run) -> io::Result<Vec<Damage>> {
        let mut add = |input: &Input| {
            Ok(timeline.add(self.format, input)?.into_iter().chain(input.damage.clone()).collect())
        };
        match &self.source {
            Source::Path => add(&Input::of(open_regular(&self.path)?)?),
            Source::Open(input) => add(input),
            Source::Kept(number) => timeline.add(self.format, &*run.contents(*number)),
        }
    }
}

fn first_load(header: Header, start: &[u8]) -> Option<(u32, u64)> {
    let frames = header.layout().frames(start.get(header.real_size_bytes(start) as usize..)?, 0);
    frames.flat_map(|frame| jitdump::parse(&frame)).find_map(|record| match record.body {
        Body::Load { pid, .. } => Some((pid, record.time_ns)),
        _ => None,
    })
}

/// Whether the file at `path` has the end of its copy in the same place. It does not if the copy
/// leaves out damage.
fn continues(path: &Path, copy: &KeptFile, run: &Run) -> io::Result<bool> {
    let size_bytes = run.contents_bytes(copy.contents);
    let (offset, contents) = (size_bytes.saturating_sub(4096), run.contents(copy.contents));
    let (mut reader, mut end) = (contents.reader(), Vec::new());
    io::copy(&mut reader.by_ref().take(offset), &mut io::sink())?;
    reader.read_to_end(&mut end)?;
    Ok(Input::of(open_regular(path)?)?.part(offset, size_bytes - offset) == Some(end))
}
