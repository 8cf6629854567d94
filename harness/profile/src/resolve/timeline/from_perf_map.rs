//! What a perf map's lines mean. It has neither pids nor times, so both are 0.

use std::io;

use super::code::Code;
use super::history::History;
use super::warnings::Warnings;
use crate::formats::input::Contents;
use crate::formats::marks::{TOMBSTONE, lost_events};
use crate::formats::perf_map;
use crate::text::decoded;

pub(super) fn add(
    file: &dyn Contents,
    history: &mut History,
    warnings: &mut Warnings,
) -> io::Result<()> {
    for line in perf_map::lines(&decoded(&file.whole()?)) {
        match line.entry() {
            Ok(entry) if entry.name == TOMBSTONE => {}
            Ok(entry) if let Some(events) = lost_events(&entry.range, entry.name) => {
                warnings.lost(line.number as usize, events);
            }
            Ok(entry) => {
                // Blanks are no part of a name: writers align with them, and pad what perf would skip.
                let name = entry.name.trim_ascii().into();
                let code =
                    history.add_code(Code { name, position: line.number, ..Code::default() });
                history.place(0, 0, Some(code), &[entry.range]);
            }
            Err(why) => {
                warnings.push(line.number as usize, format_args!("it {why}, and was skipped"))
            }
        }
    }
    Ok(())
}
