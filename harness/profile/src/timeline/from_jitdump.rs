//! What a jitdump's records mean.

use std::ops::Range;
use std::{ptr, slice};

use super::code::{Code, Line};
use super::history::History;
use super::text::{CodeText, Version};
use super::warnings::Warnings;
use crate::by_index::ByIndex;
use crate::read::HeaderError;
use crate::read::jitdump::{self, Body, DebugEntry, Header, Record, VERSION};
use crate::read::line_shift::{LineShift, OLD_PERF_SHIFT_BYTES};
use crate::read::marks::{TOMBSTONE, lost_events};

pub(super) fn add(
    file: &[u8],
    history: &mut History,
    warnings: &mut Warnings,
) -> Result<(), HeaderError> {
    let header @ Header { version, size_bytes, .. } = Header::read(file)?;
    let (frames, size_is_right) = header.frames(file)?;
    // Runtimes get both wrong, and there is only one layout of records.
    if version > VERSION {
        let message = format_args!("the version is {version}; it is read as version {VERSION}");
        warnings.push(jitdump::VERSION_OFFSET, message);
    }
    if !size_is_right {
        let message = format_args!("the header's size is not {size_bytes}, as it says");
        warnings.push(jitdump::HEADER_SIZE_OFFSET, message);
    }
    let (mut loaded, mut shift) = (ByIndex::default(), LineShift::default());
    let (mut lines_for_next_load, mut unwind_for_next_load) = (None, None);
    for frame in frames {
        let Ok(frame) = frame.map_err(|damage| warnings.broke_off(damage)) else { break };
        match jitdump::type_of(&frame) {
            jitdump::JIT_CODE_DEBUG_INFO if history.detail.skips_lines => continue,
            jitdump::JIT_CODE_UNWINDING_INFO if history.detail.skips_unwinding => continue,
            _ => {}
        }
        let Record { time_ns, body } = match jitdump::parse(&frame) {
            Ok(record) => record,
            Err(why) => {
                warnings.skipped(frame.offset, why);
                (lines_for_next_load, unwind_for_next_load) = (None, None);
                continue;
            }
        };
        match body {
            Body::DebugInfo { code_address, entries, .. } => {
                lines_for_next_load = Some((frame.offset, code_address, entries));
            }
            Body::UnwindingInfo { eh_frame, .. } => {
                unwind_for_next_load = Some((frame.offset, eh_frame))
            }
            Body::Load { range, name, .. } if let Some(events) = lost_events(&range, name) => {
                (lines_for_next_load, unwind_for_next_load) = (None, None);
                warnings.lost(frame.offset, events);
            }
            Body::Load { pid, range, name: TOMBSTONE, .. } => {
                (lines_for_next_load, unwind_for_next_load) = (None, None);
                history.place(pid, time_ns, None, &[range]);
            }
            Body::Load { pid, code_index, range, name, bytes, .. } => {
                let lines = match lines_for_next_load.take() {
                    Some((_, address, mut entries)) if address == range.start => {
                        if shift.is_in(&entries, &range) {
                            entries.iter_mut().for_each(|it| it.address -= OLD_PERF_SHIFT_BYTES);
                        }
                        line_table(entries, &range, history)
                    }
                    Some((offset, ..)) => {
                        warnings
                            .skipped(offset, "its lines are not for the code that is loaded next");
                        Box::default()
                    }
                    None => Box::default(),
                };
                let unwind = unwind_for_next_load.take().and_then(|(offset, eh_frame)| {
                    let rules = header.target.rules(eh_frame, &range);
                    rules.map_err(|why| warnings.skipped(offset, why)).ok()
                });
                let text = history.detail.keeps_text.then(|| {
                    let version = Version::new(time_ns, slice::from_ref(&range), &[bytes]);
                    CodeText::new(header.target.machine, version)
                });
                let code = Code {
                    name: name.into(),
                    loaded_ns: time_ns,
                    position: frame.offset as u64,
                    text,
                    lines,
                    unwind: unwind.unwrap_or_default(),
                    ..Code::default()
                };
                let code = history.add_code(code);
                loaded.insert((pid, code_index), (code, range.end - range.start));
                history.place(pid, time_ns, Some(code), &[range]);
            }
            Body::Move { pid, code_index, new_range, .. } => {
                match loaded.get_mut((pid, code_index)).copied() {
                    Some((code, size_bytes)) if size_bytes == new_range.end - new_range.start => {
                        history.place(pid, time_ns, Some(code), &[new_range]);
                    }
                    Some(_) => warnings.skipped(frame.offset, "the move changes its code's size"),
                    None if warnings.has_losses() => {}
                    None => warnings
                        .skipped(frame.offset, format_args!("code {code_index} is not loaded")),
                }
            }
            Body::Other => {}
        }
    }
    Ok(())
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
