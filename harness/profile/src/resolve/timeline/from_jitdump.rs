//! What a jitdump's records mean.

use std::ops::Range;
use std::{ptr, slice};

use super::code::{Code, Line};
use super::history::{CodeId, History};
use super::text::{CodeText, Version};
use super::warnings::Warnings;
use crate::formats::by_index::ByIndex;
use crate::formats::framing::HeldFrame;
use crate::formats::input::Contents;
use crate::formats::jitdump::{self, Body, DebugEntry, Header, Record, Target, VERSION};
use crate::formats::line_shift::{LineShift, OLD_PERF_SHIFT_BYTES};
use crate::formats::marks::{TOMBSTONE, lost_events};
use crate::formats::unwind::Rule;
use crate::formats::{Frame, HeaderError};
use crate::runtime::Name;

pub(super) fn add(
    file: &dyn Contents,
    history: &mut History,
    warnings: &mut Warnings,
) -> Result<(), HeaderError> {
    let (Header { version, size_bytes, target, .. }, frames, size_is_right) = jitdump::open(file)?;
    // Runtimes get both wrong, and there is only one layout of records.
    if version > VERSION {
        let message = format_args!("the version is {version}; it is read as version {VERSION}");
        warnings.push(jitdump::VERSION_OFFSET, message);
    }
    if !size_is_right {
        let message = format_args!("the header's size is not {size_bytes}, as it says");
        warnings.push(jitdump::HEADER_SIZE_OFFSET, message);
    }
    let mut reader = Reader::default();
    let ending = frames.walk(|frame| match jitdump::type_of(frame) {
        jitdump::JIT_CODE_DEBUG_INFO if history.detail.skips_lines => {}
        jitdump::JIT_CODE_UNWINDING_INFO if history.detail.skips_unwinding => {}
        jitdump::JIT_CODE_DEBUG_INFO => reader.lines_for_next_load.hold(frame),
        jitdump::JIT_CODE_UNWINDING_INFO => reader.rules_for_next_load.hold(frame),
        _ => reader.add(frame, target, history, warnings),
    });
    reader.drop_tables(warnings);
    warnings.ended(ending);
    Ok(())
}

#[derive(Default)]
struct Reader {
    /// Each code, and its size.
    loaded: ByIndex<(CodeId, u64)>,
    shift: LineShift,
    lines_for_next_load: HeldFrame,
    rules_for_next_load: HeldFrame,
}

impl Reader {
    fn add(
        &mut self,
        frame: &Frame<'_>,
        target: Target,
        history: &mut History,
        warnings: &mut Warnings,
    ) {
        let Some(Record { time_ns, body }) = parse(frame, warnings) else {
            return self.drop_tables(warnings);
        };
        match body {
            Body::Load { range, name, .. } if let Some(events) = lost_events(&range, name) => {
                self.drop_tables(warnings);
                warnings.lost(frame.offset, events);
            }
            Body::Load { pid, range, name: TOMBSTONE, .. } => {
                self.drop_tables(warnings);
                history.place(pid, time_ns, None, &[range]);
            }
            Body::Load { pid, code_index, range, name, bytes, .. } => {
                let text = history.detail.keeps_text.then(|| {
                    CodeText::new(
                        target.machine,
                        Version::new(time_ns, slice::from_ref(&range), &[bytes]),
                    )
                });
                let code = Code {
                    name: name.into(),
                    loaded_ns: time_ns,
                    size_bytes: bytes.len() as u32,
                    position: frame.offset as u64,
                    text,
                    lines: self.take_lines(&range, name, history, warnings).unwrap_or_default(),
                    unwind: self.take_rules(&range, target, warnings).unwrap_or_default(),
                    ..Code::default()
                };
                let code = history.add_code(code);
                self.loaded.insert((pid, code_index), (code, range.end - range.start));
                history.place(pid, time_ns, Some(code), &[range]);
            }
            Body::Move { pid, code_index, new_range, .. } => {
                match self.loaded.get_mut((pid, code_index)).copied() {
                    Some((code, size_bytes)) if size_bytes == new_range.end - new_range.start => {
                        history.place(pid, time_ns, Some(code), &[new_range]);
                    }
                    Some(_) => warnings.skipped(frame.offset, "the move changes its code's size"),
                    None if warnings.has_losses() => {}
                    None => warnings
                        .skipped(frame.offset, format_args!("code {code_index} is not loaded")),
                }
            }
            Body::DebugInfo { .. } | Body::UnwindingInfo { .. } | Body::Other => {}
        }
    }

    fn drop_tables(&mut self, warnings: &mut Warnings) {
        let held = [self.lines_for_next_load.take(), self.rules_for_next_load.take()];
        held.iter().flatten().for_each(|frame| _ = parse(frame, warnings));
    }

    fn take_lines(
        &mut self,
        code: &Range<u64>,
        name: &[u8],
        history: &mut History,
        warnings: &mut Warnings,
    ) -> Option<Box<[Line]>> {
        let frame = self.lines_for_next_load.take()?;
        let lines = jitdump::lines_for(&frame, Name::of_bytes(name).file.map(str::as_bytes));
        let (code_address, mut entries) =
            lines.map_err(|why| warnings.skipped(frame.offset, why)).ok()?;
        if code_address != code.start {
            warnings.skipped(frame.offset, "its lines are not for the code that is loaded next");
            return None;
        }
        if self.shift.is_in(jitdump::span_of(&entries)?, code) {
            entries.iter_mut().for_each(|it| it.address -= OLD_PERF_SHIFT_BYTES);
        }
        Some(line_table(entries, code, history))
    }

    fn take_rules(
        &mut self,
        code: &Range<u64>,
        target: Target,
        warnings: &mut Warnings,
    ) -> Option<Box<[Rule]>> {
        let frame = self.rules_for_next_load.take()?;
        let Body::UnwindingInfo { eh_frame, .. } = parse(&frame, warnings)?.body else {
            return None;
        };
        target.rules(eh_frame, code).map_err(|why| warnings.skipped(frame.offset, why)).ok()
    }
}

fn parse<'a>(frame: &Frame<'a>, warnings: &mut Warnings) -> Option<Record<'a>> {
    jitdump::parse(frame).map_err(|why| warnings.skipped(frame.offset, why)).ok()
}

/// Some runtimes start a table before the code, and a table may end with an entry just past it.
fn line_table(
    mut entries: Vec<DebugEntry<'_>>,
    code: &Range<u64>,
    history: &mut History,
) -> Box<[Line]> {
    entries.retain(|entry| entry.address < code.end);
    // Looking up each repeat of a long name would take time out of proportion to the file.
    let (mut last_name, mut source_file) = (&[][..], None);
    let mut lines = Vec::with_capacity(entries.len());
    for entry in entries {
        if !ptr::eq(entry.file, last_name) {
            (last_name, source_file) = (entry.file, history.shared_name(entry.file));
        }
        // The code is inside its record, whose size is a u32.
        let offset = entry.address.saturating_sub(code.start) as u32;
        lines.push(Line {
            offset,
            number: entry.line,
            inline: None,
            source_file: source_file.clone(),
        });
    }
    lines.into()
}
