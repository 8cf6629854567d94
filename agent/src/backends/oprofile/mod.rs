//! `oprofile`: loads, lines and unloads through libopagent.
//!
//! A patch is left out. Samples have no times, so of two loads at one address only the longer-lived
//! keeps them, and under a changed name.

pub(super) mod library;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;

use library::Library;

use super::emitter::Emitter;
use crate::code::{Code, CodeId};
use crate::formats::text;
use crate::piece::{Piece, SourceFiles};

pub(super) struct Oprofile(pub(super) Library);

impl Emitter for Oprofile {
    fn add(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        let (name, files, mut paths) =
            (text::c_name(code.name)?, SourceFiles::new(code)?, BTreeMap::new());
        for line in code.shown_lines() {
            if let Entry::Vacant(path) = paths.entry(line.inline) {
                path.insert(text::c_file(files.of(line.inline))?);
            }
        }
        Piece::all_of(id, code).try_for_each(|piece| {
            self.0.load(&name, piece.address, piece.bytes)?;
            let lines = piece.lines_with_end().map(|(offset, line)| {
                (piece.address + u64::from(offset), line.line, &*paths[&line.inline])
            });
            self.0.lines(piece.address, lines)
        })
    }

    fn remove(&mut self, _: CodeId, code: &Code<'_>) -> io::Result<()> {
        code.ranges.iter().try_for_each(|range| self.0.unload(range.address))
    }
}
