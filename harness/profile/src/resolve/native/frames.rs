//! How to unwind a file's code.

use super::binary::{Parsed, Segments, instruction_set, section};
use crate::formats::unwind::InstructionSet;
use crate::resolve::unwind::{Sections, Step, Table};

pub(super) struct Frames {
    pub(super) instruction_set: InstructionSet,
    segments: Segments,
    /// A file can have both kinds, each for some of its code.
    tables: Vec<Table>,
}

impl Frames {
    pub(super) fn of(file: &Parsed<'_>, debug_file: Option<&Parsed<'_>>) -> Option<Self> {
        let (instruction_set, segments) = (instruction_set(file)?, Segments::of(file));
        let none = || Sections { base_svma: segments.first_address(), ..Default::default() };
        let (eh_frame_hdr_svma, eh_frame_hdr) = section(file, ".eh_frame_hdr").unzip();
        let eh_frame = section(file, ".eh_frame").map(|(addresses, contents)| Sections {
            eh_frame_svma: Some(addresses),
            eh_frame: Some(contents),
            eh_frame_hdr_svma,
            eh_frame_hdr,
            ..none()
        });
        let debug_frame = section(debug_file.unwrap_or(file), ".debug_frame");
        let debug_frame =
            debug_frame.map(|(_, contents)| Sections { debug_frame: Some(contents), ..none() });
        let tables = eh_frame
            .into_iter()
            .chain(debug_frame)
            .map(|it| Table::new(instruction_set, it))
            .collect();
        Some(Self { instruction_set, segments, tables })
    }

    pub(super) fn step_at(&self, offset: u64) -> Option<Step<'_>> {
        let address = self.segments.address_of(offset)?;
        self.tables.iter().find_map(|table| match table.is_signal_return(address)? {
            true => Some(Step::Signal(self.instruction_set)),
            false => Some(Step::Table(table, address)),
        })
    }
}
