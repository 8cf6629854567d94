//! Lines and inlining as DWARF 4, with a compilation unit for each piece.
//!
//! gimli's writer takes as long for one unit as four writes to a file, which `gdb` cannot afford.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::formats::cursor::Cursor;
use crate::formats::eh_frame::leb128;
use crate::formats::text;
use crate::inlining;
use crate::memory::Fallible;
use crate::piece::{Piece, SourceFiles};

const UNIT: u8 = 1;
const UNIT_WITH_LINES: u8 = 2;
const FUNCTION: u8 = 3;
const INLINED_FUNCTION: u8 = 4;
const INLINED_CALL: u8 = 5;

/// Each row is a code, a tag, whether it has children, and pairs of an attribute and its form.
#[rustfmt::skip]
const ABBREVIATIONS: &[u8] = &[
    // compile_unit: name, language, low_pc, high_pc, and in the second stmt_list
    UNIT, 0x11, 1, 0x03, 0x08, 0x13, 0x0b, 0x11, 0x01, 0x12, 0x06, 0, 0,
    UNIT_WITH_LINES, 0x11, 1, 0x03, 0x08, 0x13, 0x0b, 0x11, 0x01, 0x12, 0x06, 0x10, 0x17, 0, 0,
    // subprogram: name, external, low_pc, high_pc
    FUNCTION, 0x2e, 1, 0x03, 0x08, 0x3f, 0x19, 0x11, 0x01, 0x12, 0x06, 0, 0,
    // subprogram: name, linkage_name, inline
    INLINED_FUNCTION, 0x2e, 0, 0x03, 0x08, 0x6e, 0x08, 0x20, 0x0b, 0, 0,
    // inlined_subroutine: entry_pc, abstract_origin, ranges, call_file, call_line
    INLINED_CALL, 0x1d, 1, 0x52, 0x01, 0x31, 0x13, 0x55, 0x17, 0x58, 0x06, 0x59, 0x06, 0, 0,
    0,
];

/// In C, a debugger takes a name as it is.
const DW_LANG_C99: u8 = 0x0c;
const DW_INL_INLINED: u8 = 1;

const DW_LNS_COPY: u8 = 1;
const DW_LNS_ADVANCE_PC: u8 = 2;
const DW_LNS_ADVANCE_LINE: u8 = 3;
const DW_LNS_SET_FILE: u8 = 4;
const DW_LNS_SET_COLUMN: u8 = 5;
const DW_LNE_SET_ADDRESS: [u8; 3] = [0, 9, 2];
const DW_LNE_END_SEQUENCE: [u8; 3] = [0, 1, 1];

/// The usual parameters of a line program, the arguments of each opcode, and no directories.
const LINE_PARAMETERS: &[u8] =
    &[1, 1, 1, -5i8 as u8, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0];

#[derive(Default)]
pub(super) struct Dwarf {
    info: Vec<u8>,
    /// Says which unit has which piece. elfutils finds no line without it.
    aranges: Vec<u8>,
    line: Vec<u8>,
    ranges: Vec<u8>,
}

/// An inlined call, as far as it is in one piece.
#[derive(Default)]
struct Call {
    /// Where the entry of its function is in the unit.
    function: u32,
    stretches: Vec<Range<u32>>,
}

struct Unit<'a> {
    piece: &'a Piece<'a>,
    address: u64,
    files: SourceFiles<'a>,
    file_numbers: BTreeMap<&'a [u8], u32>,
    /// By the caller's index and its own.
    calls: BTreeMap<(Option<u32>, u32), Call>,
}

impl Dwarf {
    pub(super) fn sections(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let names =
            [".debug_abbrev", ".debug_info", ".debug_aranges", ".debug_line", ".debug_ranges"];
        let contents = [ABBREVIATIONS, &self.info, &self.aranges, &self.line, &self.ranges];
        names.into_iter().zip(contents).filter(|(_, data)| !data.is_empty())
    }

    /// `address` is the piece's in the file.
    pub(super) fn add(&mut self, piece: &Piece<'_>, address: u64) -> Fallible {
        let (start, code, has_lines) =
            (self.info.len(), piece.code, piece.lines().next().is_some());
        Cursor::append(&mut self.aranges, |out| {
            // The length, the version, the unit, the size of an address, and padding.
            out.bytes(&[44, 0, 0, 0, 2, 0]);
            out.u32s([start as u32]);
            out.bytes(&[8, 0, 0, 0, 0, 0]);
            out.u64s([address, piece.size_bytes().into(), 0, 0]);
        });
        let extent = |out: &mut Cursor<'_>| {
            out.u64s([address]);
            out.u32s([piece.size_bytes()]);
        };
        Cursor::append(&mut self.info, |out| {
            // The length, the version, the abbreviations and the size of an address.
            out.bytes(&[
                0,
                0,
                0,
                0,
                4,
                0,
                0,
                0,
                0,
                0,
                8,
                if has_lines { UNIT_WITH_LINES } else { UNIT },
            ]);
            text::write_file(out, code.shown_file());
            out.bytes(&[0, DW_LANG_C99]);
            extent(out);
            has_lines.then(|| out.u32s([self.line.len() as u32]));
        });
        let mut unit = has_lines.then(|| Unit::new(piece, address)).transpose()?;
        for (&(_, index), call) in unit.iter_mut().flat_map(|unit| &mut unit.calls) {
            call.function = (self.info.len() - start) as u32;
            let name = code.inlines[index as usize].name;
            entry(&mut self.info, INLINED_FUNCTION, name, |out| {
                // Without a linkage name, Hotspot puts the caller's name before it.
                text::write_name(out, name);
                out.bytes(&[0, DW_INL_INLINED])
            });
        }
        entry(&mut self.info, FUNCTION, code.name, extent);
        if let Some(unit) = &unit {
            unit.write_calls(self, None);
            unit.write_lines(&mut self.line);
        }
        // The ends of the function's children, and of the unit's.
        self.info.extend([0, 0]);
        set_length(&mut self.info, start);
        Ok(())
    }
}

impl<'a> Unit<'a> {
    fn new(piece: &'a Piece<'a>, address: u64) -> Fallible<Self> {
        let (files, mut calls) = (SourceFiles::new(piece.code)?, BTreeMap::<_, Call>::new());
        for frame in
            if piece.code.inlines.is_empty() { Vec::new() } else { inlining::frames(piece) }
        {
            if let Some((index, _)) = frame.call {
                let caller = piece.code.inlines[index as usize].parent;
                calls.entry((caller, index)).or_default().stretches.push(frame.offsets);
            }
        }
        let functions = piece.lines().filter_map(|(_, line)| line.inline).map(Some);
        let mut file_numbers = BTreeMap::new();
        for function in [None].into_iter().chain(functions).chain(calls.keys().map(|key| key.0)) {
            let next = file_numbers.len() as u32 + 1;
            file_numbers.entry(files.of(function)).or_insert(next);
        }
        Ok(Self { piece, address, files, file_numbers, calls })
    }

    fn file_number(&self, function: Option<u32>) -> u32 {
        function.map_or(1, |_| self.file_numbers[self.files.of(function)])
    }

    fn write_calls(&self, dwarf: &mut Dwarf, caller: Option<u32>) {
        for (&(_, index), call) in self.calls.range((caller, 0)..=(caller, u32::MAX)) {
            let call_line = self.piece.code.inlines[index as usize].call_line;
            Cursor::append(&mut dwarf.info, |out| {
                out.bytes(&[INLINED_CALL]);
                // Hotspot tells inlined calls apart by this.
                out.u64s([self.address + u64::from(call.stretches[0].start)]);
                out.u32s([
                    call.function,
                    dwarf.ranges.len() as u32,
                    self.file_number(caller),
                    call_line,
                ]);
            });
            let ends = call.stretches.iter().flat_map(|it| [it.start, it.end]).chain([0, 0]);
            dwarf.ranges.extend(ends.flat_map(|offset| u64::from(offset).to_le_bytes()));
            self.write_calls(dwarf, Some(index));
            dwarf.info.push(0);
        }
    }

    fn write_lines(&self, out: &mut Vec<u8>) {
        let (start, mut files) = (out.len(), Vec::from_iter(&self.file_numbers));
        files.sort_unstable_by_key(|(_, number)| **number);
        Cursor::append(out, |out| {
            // The length, the version and the header's length.
            out.bytes(&[0, 0, 0, 0, 4, 0, 0, 0, 0, 0]);
            out.bytes(LINE_PARAMETERS);
            for (path, _) in &files {
                text::write_file(out, path);
                // No directory, time or size.
                out.bytes(&[0; 4]);
            }
            out.bytes(&[0]);
            out.set_size(6, 10);
            out.bytes(&DW_LNE_SET_ADDRESS);
            out.u64s([self.address]);
        });
        let step = |out: &mut Vec<u8>, opcode, operand| {
            out.push(opcode);
            leb128(out, operand);
        };
        let (mut last_offset, mut last_line) = (0, 1);
        for (offset, line) in self.piece.lines() {
            step(out, DW_LNS_ADVANCE_PC, (offset - last_offset).into());
            step(out, DW_LNS_ADVANCE_LINE, i64::from(line.line) - i64::from(last_line));
            step(out, DW_LNS_SET_FILE, self.file_number(line.inline).into());
            step(out, DW_LNS_SET_COLUMN, line.column.into());
            out.push(DW_LNS_COPY);
            (last_offset, last_line) = (offset, line.line);
        }
        step(out, DW_LNS_ADVANCE_PC, (self.piece.size_bytes() - last_offset).into());
        out.extend(DW_LNE_END_SEQUENCE);
        set_length(out, start);
    }
}

fn entry(info: &mut Vec<u8>, abbreviation: u8, name: &[u8], rest: impl Fn(&mut Cursor<'_>)) {
    Cursor::append(info, |out| {
        out.bytes(&[abbreviation]);
        text::write_name(out, name);
        out.bytes(&[0]);
        rest(out);
    });
}

/// Of a unit that begins at `start` and ends here.
fn set_length(section: &mut [u8], start: usize) {
    let length = (section.len() - start - 4) as u32;
    section[start..start + 4].copy_from_slice(&length.to_le_bytes());
}
