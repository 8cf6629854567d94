//! The events of the provider Microsoft-JScript, as its manifest has them. Payloads are packed and
//! little-endian, with 64-bit pointers.

use std::io;

use crate::code::Code;
use crate::formats::text;
use crate::piece::Piece;
use crate::sys::TraceEvent;

pub(super) const RUNTIME: u64 = 1;
pub(super) const START_RUNDOWN: u64 = 2;
pub(super) const END_RUNDOWN: u64 = 4;

/// ETW drops an event that is larger than a session's buffers, which can have as little as 4 KiB.
const MAX_TEXT_CHARACTERS: usize = 900;

/// The events that say one thing of sources and of methods.
pub(super) struct Family {
    pub(super) source: TraceEvent,
    pub(super) method: TraceEvent,
    /// What goes before and after a rundown.
    pub(super) brackets: Option<[TraceEvent; 2]>,
}

const fn event(id: u16, task: u16, opcode: u8, keyword: u64) -> TraceEvent {
    TraceEvent { id, task, opcode, keyword }
}

pub(super) const LOAD: Family =
    Family { source: event(41, 2, 12, RUNTIME), method: event(9, 1, 10, RUNTIME), brackets: None };
pub(super) const UNLOAD: Family =
    Family { source: event(42, 2, 13, RUNTIME), method: event(10, 1, 11, RUNTIME), brackets: None };
pub(super) const DC_START: Family = Family {
    source: event(39, 4, 12, START_RUNDOWN),
    method: event(5, 3, 10, START_RUNDOWN),
    brackets: Some([event(1, 3, 14, START_RUNDOWN), event(2, 3, 12, START_RUNDOWN)]),
};
pub(super) const DC_END: Family = Family {
    source: event(40, 4, 13, END_RUNDOWN),
    method: event(6, 3, 11, END_RUNDOWN),
    brackets: Some([event(3, 3, 15, END_RUNDOWN), event(4, 3, 13, END_RUNDOWN)]),
};

/// The FNV-1a hash of the path: samply keys sources by this alone, so a counter would collide with
/// another agent's. `None` for code without a source.
pub(super) fn source_id(code: &Code<'_>) -> Option<u64> {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let path = code.source_file;
    (!path.is_empty()).then(|| path.iter().fold(0xcbf2_9ce4_8422_2325, step))
}

pub(super) fn source(out: &mut Vec<u8>, context_id: u64, code: &Code<'_>) -> io::Result<()> {
    out.extend(source_id(code).unwrap_or(0).to_le_bytes());
    out.extend(context_id.to_le_bytes());
    out.extend(0u32.to_le_bytes()); // SourceFlags
    string(out, &text::c_file(code.source_file)?.to_string_lossy());
    Ok(())
}

pub(super) fn method(
    out: &mut Vec<u8>,
    context_id: u64,
    piece: &Piece<'_>,
    range_index: usize,
) -> io::Result<()> {
    let code = &piece.code;
    // An inlined line may be in another file.
    let first_line = code.lines.iter().find(|line| line.inline.is_none());
    let (line, column) = first_line.map_or((0, 0), |it| (it.line, it.column));
    out.extend(context_id.to_le_bytes());
    out.extend(piece.address.to_le_bytes());
    out.extend(u64::from(piece.size_bytes()).to_le_bytes());
    out.extend((piece.id.0 as u32).to_le_bytes());
    out.extend(0u16.to_le_bytes()); // MethodFlags
    out.extend((range_index as u16).to_le_bytes());
    out.extend(source_id(code).unwrap_or(0).to_le_bytes());
    out.extend(line.to_le_bytes());
    out.extend(column.to_le_bytes());
    string(out, &text::c_name(code.name)?.to_string_lossy());
    Ok(())
}

fn string(out: &mut Vec<u8>, text: &str) {
    let end = text.char_indices().nth(MAX_TEXT_CHARACTERS).map_or(text.len(), |(index, _)| index);
    out.extend(text[..end].encode_utf16().chain([0]).flat_map(u16::to_le_bytes));
}
