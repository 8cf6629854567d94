//! One open file of records, written at once or by way of a ring.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::Path;

use super::claim::{self, History};
use super::descriptor::Descriptor;
use super::file::Layout;
use super::ring::Ring;
use super::ring_file;
use super::stored::Span;
use crate::error::Error;
use crate::formats::cursor::Cursor;
use crate::formats::encoder::Encoder;
use crate::formats::stamp::Stamp;
use crate::sys::{self, FileKind};

pub(super) struct LogFile {
    descriptor: Descriptor,
    layout: Layout,
    /// The position of the next byte.
    pub(super) end: u64,
    history: History,
    pub(super) ring: Option<Ring>,
    /// perf finds a jitdump by this.
    marker: Option<sys::Marker>,
}

impl LogFile {
    /// Opens the file at `path`, unless the host has `given` one. An empty file gets the header.
    pub(super) fn open(
        path: &Path,
        given: Option<File>,
        encoder: &mut Encoder,
        (at, parent_pid): (&Stamp, u32),
        position: u64,
    ) -> Result<Self, Error> {
        let header = Cursor::collect(|out| encoder.header(out, at, parent_pid))?;
        let claimed = Self::claim(path, given, encoder.magic(), position);
        let mut file = claimed.map_err(|cause| Error::io(path, cause))?;
        if let Err(cause) = file.begin(&header, matches!(encoder, Encoder::Jitdump(_))) {
            file.abandon();
            return Err(Error::io(path, cause));
        }
        if file.history != History::New {
            // Writers cannot see each other's counters, so each latecomer draws 2^40 ids by lot.
            encoder.count_from(((RandomState::new().hash_one(at.time_ns) >> 42) | 1) << 40);
        }
        Ok(file)
    }

    fn claim(path: &Path, given: Option<File>, magic: &[u8], end: u64) -> io::Result<Self> {
        let (descriptor, history) = match given {
            Some(file) => {
                let state = sys::state_of(&file)?;
                if state.kind != FileKind::File || !sys::prepare_to_append(&file) {
                    return Err(io::Error::other(
                        "it must be a file that is open to read and write",
                    ));
                }
                let history = if state.size_bytes == 0 { History::New } else { History::Earlier };
                (Descriptor::new(file, None)?, history)
            }
            None => {
                let (file, history) = claim::open(path, magic)?;
                (Descriptor::new(file, Some(path))?, history)
            }
        };
        Ok(Self { descriptor, layout: Layout::default(), end, history, ring: None, marker: None })
    }

    fn begin(&mut self, header: &[u8], needs_marker: bool) -> io::Result<()> {
        let ring_path = self.path().map(ring_file::path_beside);
        if let Some(path) = ring_path.filter(|_| self.history == History::New) {
            // An earlier process with this pid has left it, and `recover` would mix the two.
            let _ = sys::remove_file(&path);
        }
        self.take_over_ring()?;
        let file = self.descriptor.file()?;
        sys::mark_in_use(file);
        // Against another library that starts at this moment.
        let size_bytes = sys::in_turn(file, || {
            if sys::state_of(file)?.size_bytes == 0 {
                Layout::default().append(file, 0, [header], false)?;
            }
            sys::state_of(file).map(|it| it.size_bytes)
        });
        self.layout = Layout::new(self.end, size_bytes?);
        // The marker is last, since a live reader opens the file as soon as it sees the mapping.
        self.marker = needs_marker.then(|| sys::Marker::map(file)).transpose()?;
        Ok(())
    }

    /// See [`ring_file::take_over`].
    pub(super) fn take_over_ring(&mut self) -> io::Result<()> {
        let Some(path) = self.path().map(ring_file::path_beside) else { return Ok(()) };
        let (file, state) = self.descriptor.check()?;
        let append =
            |parts: [&[u8]; 2]| Layout::new(0, state.size_bytes).append(file, 0, parts, false);
        ring_file::take_over(&path, state.size_bytes, append)
    }

    /// Takes back an `open`, and removes a file that has nothing to offer.
    pub(super) fn abandon(self) {
        // Once a recording has the mapping, `perf inject` fails without the file.
        let is_unneeded = self.history == History::New && self.marker.is_none();
        let path = self.path().filter(|_| is_unneeded).map(Path::to_owned);
        self.ring.into_iter().for_each(|ring| ring.close(true));
        // On Windows, an open file can keep its name.
        drop(self.descriptor);
        path.into_iter().for_each(|path| _ = sys::remove_file(&path));
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.descriptor.path()
    }

    /// Whether others append too, so that we cannot tell where our records will be.
    #[inline]
    pub(super) fn is_shared(&self) -> bool {
        self.history == History::Shared || self.layout.is_shared()
    }

    pub(super) fn is_deleted(&mut self) -> bool {
        self.ring.iter().for_each(Ring::clear_news);
        self.learn_layout();
        self.layout.is_deleted(&mut self.descriptor)
    }

    fn learn_layout(&mut self) {
        self.layout = self.ring.as_ref().and_then(Ring::layout).unwrap_or(self.layout);
    }

    /// Appends all of `bytes`, or nothing.
    #[inline(always)]
    pub(super) fn append(&mut self, bytes: &[u8], is_event: bool) -> io::Result<()> {
        match &mut self.ring {
            Some(ring) => ring.append(&mut self.descriptor, bytes, is_event)?,
            None => {
                let file = self.layout.locate(&mut self.descriptor, self.end)?;
                self.layout.append(file, self.end, [bytes], is_event)?;
            }
        }
        self.end += bytes.len() as u64;
        Ok(())
    }

    /// Fills `records`, and returns whether they are those of `span`.
    pub(super) fn read(&mut self, span: Span, records: &mut [u8]) -> bool {
        if self.read_from_ring(span, records) {
            return true;
        }
        self.learn_layout();
        self.layout.read(&mut self.descriptor, span.position, records, |it| span.holds(it))
    }

    pub(super) fn read_from_ring(&self, span: Span, records: &mut [u8]) -> bool {
        self.ring.as_ref().is_some_and(|ring| ring.read(span.position, records))
            && span.holds(records)
    }

    pub(super) fn start_ring(&mut self, header_bytes: usize) -> io::Result<()> {
        let fingerprint = &mut [0; 64][..header_bytes];
        sys::read_at(self.layout.locate(&mut self.descriptor, self.end)?, fingerprint, 0)?;
        self.ring = Some(Ring::start(&self.descriptor, self.layout, self.end, fingerprint)?);
        Ok(())
    }

    pub(super) fn empty_ring(&mut self) -> io::Result<()> {
        let emptied = self.ring.as_ref().map_or(Ok(()), |ring| ring.empty(&mut self.descriptor));
        self.learn_layout();
        emptied
    }

    /// A ring that cannot be emptied stays on disk. Unless `is_final`, it also stays in use, or later
    /// events would overtake it.
    pub(super) fn stop_ring(&mut self, is_final: bool) {
        let emptied = self.empty_ring().map_err(|error| error.kind());
        let is_done = matches!(emptied, Ok(()) | Err(ErrorKind::NotFound));
        self.ring.take_if(|_| is_done || is_final).into_iter().for_each(|ring| ring.close(is_done));
    }

    /// In a forked child, which from here on only reads the file.
    pub(super) fn leave_to_parent(&mut self) {
        self.ring.take().into_iter().for_each(Ring::leave_to_parent);
        self.marker = None;
        // The inherited one would keep the file marked as in use when the parent has gone.
        if let Ok(own) = self.descriptor.duplicate() {
            self.descriptor = own;
        }
    }
}
