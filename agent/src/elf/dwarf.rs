//! Lines and inlining as DWARF 4, with a compilation unit for each piece.

use std::collections::BTreeMap;

use gimli::write::{
    Address, AttributeValue as Value, Dwarf, EndianVec, FileId, LineProgram, LineString, Range,
    RangeList, Result, Sections, Unit, UnitEntryId,
};
use gimli::{Encoding, Format, LineEncoding, NativeEndian, constants as dw};

use crate::formats::text;
use crate::registry::{Piece, frames};

const ENCODING: Encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 4 };

/// Passes each section's name and contents to `add`. Addresses in them are relative to `base`.
pub(super) fn write(
    pieces: &[Piece<'_>],
    base: u64,
    mut add: impl FnMut(&str, &[u8]),
) -> Result<()> {
    let mut dwarf = Dwarf::new();
    for piece in pieces {
        dwarf.units.add(UnitWriter::write(piece, piece.address.wrapping_sub(base)));
    }
    let mut sections = Sections::new(EndianVec::new(NativeEndian::default()));
    dwarf.write(&mut sections)?;
    sections.for_each(|id, data| {
        if !data.slice().is_empty() {
            add(id.name(), data.slice());
        }
        Ok(())
    })
}

struct UnitWriter<'a> {
    piece: &'a Piece<'a>,
    unit: Unit,
    /// By inlined call.
    files: BTreeMap<Option<u32>, FileId>,
}

impl<'a> UnitWriter<'a> {
    fn write(piece: &'a Piece<'a>, address: u64) -> Unit {
        let mut writer =
            Self { piece, unit: Unit::new(ENCODING, LineProgram::none()), files: BTreeMap::new() };
        let root = writer.unit.root();
        let function = writer.unit.add(root, dw::DW_TAG_subprogram);
        let file = text::c_file(piece.code.shown_file(None)).into_bytes();
        writer.set(root, dw::DW_AT_name, Value::String(file.clone()));
        // In C, a debugger takes a name as it is.
        writer.set(root, dw::DW_AT_language, Value::Language(dw::DW_LANG_C99));
        writer.set(function, dw::DW_AT_name, name(piece.code.name()));
        writer.set(function, dw::DW_AT_external, Value::FlagPresent);
        for entry in [root, function] {
            writer.set(entry, dw::DW_AT_low_pc, Value::Address(Address::Constant(address)));
            writer.set(entry, dw::DW_AT_high_pc, Value::Udata(piece.size_bytes().into()));
        }
        if piece.lines().next().is_some() {
            let (dir, file) = (LineString::String(Vec::new()), LineString::String(file));
            writer.unit.line_program =
                LineProgram::new(ENCODING, LineEncoding::default(), dir, None, file, None);
            writer.lines(address);
            writer.inlined_calls(function);
        }
        writer.unit
    }

    fn lines(&mut self, address: u64) {
        self.unit.line_program.begin_sequence(Some(Address::Constant(address)));
        for (offset, line) in self.piece.lines() {
            let file = self.file(line.inline);
            let row = self.unit.line_program.row();
            (row.address_offset, row.file) = (offset.into(), file);
            (row.line, row.column) = (line.line.into(), line.column.into());
            self.unit.line_program.generate_row();
        }
        self.unit.line_program.end_sequence(self.piece.size_bytes().into());
    }

    fn inlined_calls(&mut self, function: UnitEntryId) {
        // A caller's index is below its callees', so this order has it first.
        let mut ranges: BTreeMap<u32, Vec<Range>> = BTreeMap::new();
        for frame in frames::of(self.piece) {
            if let Some((index, _)) = frame.call {
                let (begin, end) = (frame.offsets.start.into(), frame.offsets.end.into());
                ranges.entry(index).or_default().push(Range::OffsetPair { begin, end });
            }
        }
        let mut entries = BTreeMap::new();
        for (index, ranges) in ranges {
            let call = self.piece.code.inline(index);
            let callee = self.unit.add(self.unit.root(), dw::DW_TAG_subprogram);
            self.set(callee, dw::DW_AT_name, name(call.name));
            self.set(callee, dw::DW_AT_inline, Value::Inline(dw::DW_INL_inlined));

            let caller = call.parent.map_or(function, |parent| entries[&parent]);
            let entry = self.unit.add(caller, dw::DW_TAG_inlined_subroutine);
            let (ranges, file) = (self.unit.ranges.add(RangeList(ranges)), self.file(call.parent));
            self.set(entry, dw::DW_AT_abstract_origin, Value::UnitRef(callee));
            self.set(entry, dw::DW_AT_ranges, Value::RangeListRef(ranges));
            self.set(entry, dw::DW_AT_call_file, Value::FileIndex(Some(file)));
            self.set(entry, dw::DW_AT_call_line, Value::Udata(call.call_line.into()));
            entries.insert(index, entry);
        }
    }

    fn file(&mut self, inline: Option<u32>) -> FileId {
        let program = &mut self.unit.line_program;
        *self.files.entry(inline).or_insert_with(|| {
            let path = text::c_file(self.piece.code.shown_file(inline)).into_bytes();
            program.add_file(LineString::String(path), program.default_directory(), None)
        })
    }

    fn set(&mut self, entry: UnitEntryId, attribute: dw::DwAt, value: Value) {
        self.unit.get_mut(entry).set(attribute, value);
    }
}

fn name(name: &[u8]) -> Value {
    Value::String(text::c_name(name).into_bytes())
}
