//! What a journal's records mean.

use foldhash::HashMap;

use super::code::{Code, Inline, Line, SharedName};
use super::history::{CodeId, History};
use super::text::{CodeText, Listing, Version};
use super::warnings::Warnings;
use crate::formats::HeaderError;
use crate::formats::input::Contents;
use crate::formats::journal::{self, Body, Header, Load, Pieces, Record};
use crate::formats::unwind::Machine;

pub(super) fn add(
    file: &dyn Contents,
    history: &mut History,
    warnings: &mut Warnings,
) -> Result<(), HeaderError> {
    let mut live: HashMap<u64, (CodeId, Box<[usize]>)> = HashMap::default();
    // Once a load may be missing, records about unknown code are no news.
    let mut has_gap = false;
    let (Header { machine, .. }, frames) = journal::open(file)?;
    let ending = frames.walk(|frame| {
        let Record { time_ns, pid, body } = match journal::parse(frame, machine) {
            Ok(record) => record,
            Err(why) => {
                warnings.skipped(frame.offset, why);
                has_gap = true;
                return;
            }
        };
        match body {
            Body::Load(load) => {
                let code = Code {
                    loaded_ns: time_ns,
                    position: frame.offset as u64,
                    text: history.detail.keeps_text.then(|| text_of(&load, machine, time_ns)),
                    ..code_of(&load, history)
                };
                let code = history.add_code(code);
                history.place(pid, time_ns, Some(code), &load.pieces.ranges);
                if live.insert(load.code_id, (code, sizes(&load.pieces))).is_some() {
                    warnings
                        .push(frame.offset, format_args!("code {} is loaded twice", load.code_id));
                }
            }
            Body::Move { code_id, pieces } if let Some((code, loaded)) = live.get(&code_id) => {
                if sizes(&pieces) == *loaded {
                    history.place(pid, time_ns, Some(*code), &pieces.ranges);
                    add_version(history, *code, time_ns, &pieces);
                } else {
                    warnings.skipped(frame.offset, "the move changes its code's size");
                }
            }
            Body::Free { code_id } if let Some((code, _)) = live.remove(&code_id) => {
                history.place(pid, time_ns, Some(code), &[]);
            }
            Body::Update { code_id, pieces } if let Some((code, loaded)) = live.get(&code_id) => {
                if sizes(&pieces) == *loaded {
                    add_version(history, *code, time_ns, &pieces);
                }
            }
            Body::Move { code_id, .. } | Body::Free { code_id } | Body::Update { code_id, .. } => {
                if !has_gap {
                    warnings.skipped(frame.offset, format_args!("code {code_id} is not loaded"));
                }
            }
            Body::Lost { events } => {
                warnings.lost(frame.offset, events);
                has_gap = true;
            }
            Body::Unknown => {}
        }
    });
    warnings.ended(ending);
    Ok(())
}

fn sizes(pieces: &Pieces<'_>) -> Box<[usize]> {
    pieces.bytes.iter().map(|bytes| bytes.len()).collect()
}

fn add_version(history: &mut History, code: CodeId, time_ns: u64, pieces: &Pieces<'_>) {
    if let Some(text) = history.text_mut(code) {
        text.versions.push(Version::new(time_ns, &pieces.ranges, &pieces.bytes));
    }
}

fn text_of(load: &Load<'_>, machine: Option<Machine>, time_ns: u64) -> Box<CodeText> {
    let mut text =
        CodeText::new(machine, Version::new(time_ns, &load.pieces.ranges, &load.pieces.bytes));
    text.listings.extend(load.listings.iter().map(|listing| Listing {
        is_bytecode: listing.is_bytecode,
        text: listing.text.into(),
        lines: listing.lines.iter().map(|line| (line.offset, line.line)).collect(),
    }));
    text
}

fn code_of(load: &Load<'_>, history: &mut History) -> Code {
    let own_file = history.shared_name(load.source_file);
    let file_of = |inline: Option<u32>, inline_files: &[SharedName]| {
        inline.map_or(&own_file, |index| &inline_files[index as usize]).clone()
    };
    let mut inline_files = Vec::new();
    for call in &load.inlines {
        let file = history.shared_name(call.source_file);
        inline_files.push(file.or_else(|| file_of(call.parent, &inline_files)));
    }
    let lines = load.lines.iter().map(|line| Line {
        offset: line.offset,
        number: line.line,
        inline: line.inline,
        source_file: file_of(line.inline, &inline_files),
    });
    let inlines = load.inlines.iter().map(|call| Inline {
        name: call.name.into(),
        call_line: call.call_line,
        call_file: file_of(call.parent, &inline_files),
        parent: call.parent,
    });
    Code {
        name: load.name.into(),
        size_bytes: sizes(&load.pieces).iter().sum::<usize>() as u32,
        lines: lines.collect(),
        inlines: inlines.collect(),
        unwind: load.unwind.as_slice().into(),
        source_file: own_file,
        tier: history.shared_name(load.tier),
        ..Code::default()
    }
}
