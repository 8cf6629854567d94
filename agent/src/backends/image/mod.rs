//! `image`: the code runs from ELF files, so any profiler names it as it names a library.
//!
//! A profiler resolves a sample through the mapping that held at its time, and reads the file much
//! later. So a file never changes: pages whose code has changed get a new one, mapped over them.

mod file;

use std::io::{self, Write};
use std::mem;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use file::pages_of;
use rangemap::{RangeMap, RangeSet};

use super::emitter::Emitter;
use crate::backend::Backend;
use crate::code::{Code, CodeId};
use crate::error::{Error, Stats};
use crate::formats::stamp::Stamp;
use crate::live_code::LiveCode;
use crate::output::numbered;
use crate::{memory, sys};

/// Changed pages that are further apart than this go to different files. In one file, the space
/// between them is a hole, which not every tool that copies the file keeps.
const MAX_HOLE_BYTES: u64 = 256 << 10;

/// Each can cost the process two more mappings, of the 65,530 that Linux allows by default.
const MAX_STRETCHES: usize = 4096;

pub(super) struct Image {
    dir: PathBuf,
    changed_pages: RangeSet<u64>,
    /// Since the last publication, whether it worked or not.
    new_events: u64,
    /// The stretches of pages that come from each file.
    published: RangeMap<u64, Source>,
}

/// Keeps a file's unwind data mapped for as long as any of its code is.
#[derive(Clone)]
struct Source(Arc<Option<sys::Mapping>>);

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Source {}

impl Image {
    pub(super) fn start(dir: &Path) -> Result<Self, Error> {
        // A directory that cannot be written or executed is reported now, while the VM can say so.
        let (path, ()) = numbered::create(dir, std::process::id(), "probe", 1, |file| {
            file.write_all(&[0]).and_then(|()| sys::Marker::map(file)).map(drop)
        })?;
        sys::remove_file(&path).map_err(|cause| Error::io(path, cause))?;
        Ok(Self {
            dir: dir.to_owned(),
            changed_pages: RangeSet::new(),
            new_events: 0,
            published: RangeMap::new(),
        })
    }

    /// The changed pages in `memory`, as the stretches of each file to write.
    fn plan(&self, memory: &Range<u64>) -> Vec<Vec<Range<u64>>> {
        let mut files: Vec<Vec<Range<u64>>> = Vec::new();
        for stretch in self.changed_pages.overlapping(memory).map(|it| clip(it, memory)) {
            let is_near = |last: &Range<u64>| stretch.start - last.end <= MAX_HOLE_BYTES;
            match files.last_mut() {
                Some(file) if file.last().is_some_and(is_near) => file.push(stretch),
                _ => files.push(vec![stretch]),
            }
        }
        files
    }

    /// Unreadable pages without code are given up, as when a VM has decommitted them after a free.
    /// Those with code are reported, and wait for the next publication.
    fn pass_over(
        &mut self,
        pages: Range<u64>,
        new_events: &mut u64,
        live: &LiveCode,
        stats: &mut Stats,
    ) {
        let pieces: Vec<_> = live.pieces(pages.clone()).collect();
        self.changed_pages.remove(pages.clone());
        self.changed_pages.extend(pieces.iter().map(|it| clip(&pages_of(it.addresses()), &pages)));
        if let Some(first) = pieces.first() {
            let events = (pieces.len() as u64).min(*new_events);
            *new_events -= events;
            let reason =
                format!("the code at {:#x} is in a page that cannot be read", first.address);
            stats.note(events, Error::Unavailable { backend: Backend::Image, reason });
        }
    }

    /// Marks all published pages in `memory` as changed, so that neighbours become one stretch.
    fn consolidate(&mut self, memory: &Range<u64>) {
        let stretches = self.published.overlapping(memory).map(|(pages, _)| clip(pages, memory));
        self.changed_pages.extend(stretches);
    }

    /// Whether [`consolidate`](Self::consolidate) is needed, and would at least halve the stretches.
    fn is_fragmented(&self, memory: &Range<u64>) -> bool {
        if self.published.len() <= MAX_STRETCHES {
            return false;
        }
        let stretches: Vec<_> = self.published.overlapping(memory).map(|it| it.0).collect();
        let joints = stretches.windows(2).filter(|pair| pair[0].end == pair[1].start).count();
        2 * joints >= stretches.len()
    }
}

fn clip(range: &Range<u64>, bounds: &Range<u64>) -> Range<u64> {
    range.start.max(bounds.start)..range.end.min(bounds.end)
}

/// A patch counts too: the file has the old bytes, which a profiler would disassemble.
impl Emitter for Image {
    fn add(&mut self, _: CodeId, code: &Code<'_>) -> io::Result<()> {
        self.changed_pages.extend(code.ranges.iter().map(|range| pages_of(range.addresses())));
        self.new_events += 1;
        Ok(())
    }

    fn remove(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        self.add(id, code)
    }

    fn update(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        self.add(id, code)
    }
}

impl Image {
    pub(super) fn publish(
        &mut self,
        memory: &sys::CodeMemory<'_>,
        live: &LiveCode,
        at: &Stamp,
        stats: &mut Stats,
    ) {
        let addresses = memory.addresses();
        if addresses.is_empty() || !self.changed_pages.overlaps(&addresses) {
            return;
        }
        // Each range may take a node or two in several collections.
        if let Err(error) =
            memory::ensure_free(256 * (self.published.len() + self.changed_pages.len()))
        {
            return stats.note(mem::take(&mut self.new_events), error.into());
        }
        if self.is_fragmented(&addresses) {
            self.consolidate(&addresses);
        }
        let mut new_events = mem::take(&mut self.new_events);
        for stretches in self.plan(&addresses) {
            let pieces = || stretches.iter().flat_map(|it| live.pieces(it.clone()));
            let mut progress = file::Progress::default();
            let has_memory = memory::ensure_free(pieces().map(|it| it.working_bytes()).sum());
            let result = has_memory.map_err(Error::from).and_then(|()| {
                file::publish(&self.dir, at, memory, &stretches, pieces().collect(), &mut progress)
            });
            if let Err(error) = result {
                stats.note(mem::take(&mut new_events), error);
            }
            let source = Source(Arc::new(progress.unwind_data));
            for pages in progress.mapped {
                self.changed_pages.remove(pages.clone());
                self.published.insert(pages, source.clone());
            }
            for pages in progress.unreadable {
                self.pass_over(pages, &mut new_events, live, stats);
            }
        }
    }
}
