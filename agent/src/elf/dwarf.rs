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
    add(".debug_aranges", &address_ranges(sections.debug_info.slice(), pieces, base));
    sections.for_each(|id, data| {
        if !data.slice().is_empty() {
            add(id.name(), data.slice());
        }
        Ok(())
    })
}

/// Says which unit has which piece. elfutils finds no line without it.
fn address_ranges(debug_info: &[u8], pieces: &[Piece<'_>], base: u64) -> Vec<u8> {
    let (mut out, mut unit) = (Vec::new(), 0);
    for piece in pieces {
        // The length, the version, the unit, the size of an address, and padding.
        out.extend(44u32.to_ne_bytes());
        out.extend(2u16.to_ne_bytes());
        out.extend((unit as u32).to_ne_bytes());
        out.extend([8, 0, 0, 0, 0, 0]);
        let ranges = [piece.address.wrapping_sub(base), piece.size_bytes().into(), 0, 0];
        out.extend(ranges.map(u64::to_ne_bytes).as_flattened());
        unit += 4 + u32::from_ne_bytes(std::array::from_fn(|at| debug_info[unit + at])) as usize;
    }
    out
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
            writer.inlined_calls(function, address);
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

    fn inlined_calls(&mut self, function: UnitEntryId, address: u64) {
        // A caller's index is below its callees', so this order has it first.
        let mut ranges: BTreeMap<u32, (u64, Vec<Range>)> = BTreeMap::new();
        for frame in frames::of(self.piece) {
            if let Some((index, _)) = frame.call {
                let (begin, end) = (frame.offsets.start.into(), frame.offsets.end.into());
                let (_, ranges) = ranges.entry(index).or_insert((address + begin, Vec::new()));
                ranges.push(Range::OffsetPair { begin, end });
            }
        }
        let mut entries = BTreeMap::new();
        for (index, (start, ranges)) in ranges {
            let call = self.piece.code.inline(index);
            let callee = self.unit.add(self.unit.root(), dw::DW_TAG_subprogram);
            self.set(callee, dw::DW_AT_name, name(call.name));
            self.set(callee, dw::DW_AT_inline, Value::Inline(dw::DW_INL_inlined));

            let caller = call.parent.map_or(function, |parent| entries[&parent]);
            let entry = self.unit.add(caller, dw::DW_TAG_inlined_subroutine);
            let (ranges, file) = (self.unit.ranges.add(RangeList(ranges)), self.file(call.parent));
            self.set(entry, dw::DW_AT_abstract_origin, Value::UnitRef(callee));
            // Hotspot tells inlined calls apart by this.
            self.set(entry, dw::DW_AT_entry_pc, Value::Address(Address::Constant(start)));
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
