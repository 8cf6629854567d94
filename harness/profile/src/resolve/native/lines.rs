//! Lines and inlined calls, from a file's DWARF.

use std::rc::Rc;

use gimli::{Dwarf, EndianRcSlice, Reader, RunTimeEndian};
use object::{Object, ObjectSection};

use super::binary::{Parsed, Segments};
use crate::formats::recording::SourceFrame;

pub(super) struct Lines {
    context: addr2line::Context<EndianRcSlice<RunTimeEndian>>,
    segments: Segments,
}

impl Lines {
    /// `dwarf` is `file` itself, or its debug file.
    pub(super) fn of(file: &Parsed<'_>, dwarf: &Parsed<'_>) -> Option<Self> {
        let endian =
            if dwarf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
        let load = |id: gimli::SectionId| {
            // These are large, and are for variables.
            let section =
                dwarf.section_by_name(id.name()).filter(|_| !id.name().starts_with(".debug_loc"));
            let contents = section.and_then(|it| it.uncompressed_data().ok()).unwrap_or_default();
            Ok::<_, gimli::Error>(EndianRcSlice::new(Rc::from(&*contents), endian))
        };
        let context = addr2line::Context::from_dwarf(Dwarf::load(load).ok()?).ok()?;
        Some(Self { context, segments: Segments::of(file) })
    }

    /// Innermost first.
    pub(super) fn at(&self, offset: u64) -> Option<Vec<SourceFrame>> {
        let mut found =
            self.context.find_frames(self.segments.address_of(offset)?).skip_all_loads().ok()?;
        let mut frames = Vec::new();
        while let Some(addr2line::Frame { function, location, .. }) = found.next().ok()? {
            let (file, line) = location.map_or((None, None), |it| (it.file, it.line));
            let inlined_name = function.and_then(|it| Some(it.name.to_slice().ok()?.to_vec()));
            frames.push(SourceFrame {
                inlined_name: inlined_name.unwrap_or(b"[inlined]".into()),
                file: file.unwrap_or_default().into(),
                line: line.unwrap_or(0),
            });
        }
        frames.last_mut()?.inlined_name.clear();
        Some(frames)
    }
}
