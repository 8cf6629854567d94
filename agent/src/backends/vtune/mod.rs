//! `vtune`: Intel's JIT profiling API.
//!
//! The API has no move, and what its unload does is not documented. What is documented is that a
//! load ends whatever it covers. So a free is an unload and then a tombstone, and a move is a free
//! and then a load under a new id: with the old id, it would add a region to the old method.

pub(super) mod stub;

use std::ffi::CString;
use std::io;

use stub::{Method, Region};

use super::emitter::Emitter;
use crate::code::{Code, CodeId, CodeRange};
use crate::formats::text;
use crate::memory::Fallible;
use crate::piece::{Piece, SourceFiles};
use crate::sorted_map::SortedMap;
use crate::{inlining, sys};

pub(super) struct Vtune {
    module: CString,
    /// By our id. Loads that share one are the regions of one method.
    method_ids: SortedMap<u32>,
}

impl Vtune {
    /// `None` without a collector, which cannot be attached later.
    pub(super) fn start(module: &str) -> Fallible<Option<Self>> {
        let module = text::c_name(module.as_bytes())?;
        // The stub loads whatever library the environment names.
        let is_listening = !sys::is_privileged() && stub::is_listening();
        Ok(is_listening.then_some(Self { module, method_ids: SortedMap::default() }))
    }
}

impl Emitter for Vtune {
    fn add(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        let (method_id, files) = (stub::new_id()?, SourceFiles::new(code)?);
        self.method_ids.insert(id.0, method_id)?;
        for piece in Piece::all_of(id, code) {
            let mut ids = Vec::new();
            for frame in inlining::frames(&piece) {
                let inline = frame.call.map(|(index, _)| index);
                let name =
                    text::c_name(inline.map_or(code.name, |it| code.inlines[it as usize].name))?;
                // A method's file comes from its first region, which may have no lines itself.
                let has_file = !files.of(inline).is_empty() || !code.shown_lines().is_empty();
                let file = has_file.then(|| text::c_file(files.of(inline))).transpose()?;
                // An inlined method has one region, so each stretch of a call is a method.
                let id = if inline.is_some() { stub::new_id()? } else { method_id };
                ids.push(id);
                let address = piece.address + u64::from(frame.offsets.start);
                let region = Region { id, address, size_bytes: frame.offsets.len() as u32 };
                let method =
                    Method { name: &name, file: file.as_deref(), line_ends: &frame.line_ends };
                match frame.call {
                    None => stub::load(region, &method, &self.module),
                    Some((_, caller)) => stub::load_inlined(region, &method, ids[caller]),
                }
            }
        }
        Ok(())
    }

    fn update(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        let (name, id) =
            (text::c_name(code.name)?, self.method_ids.get(id.0).copied().unwrap_or(0));
        code.ranges.iter().for_each(|range| stub::update(region(id, range), &name));
        Ok(())
    }

    fn remove(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        let (name, id) = (text::c_name(code.name)?, self.method_ids.remove(id.0).unwrap_or(0));
        code.ranges.iter().for_each(|range| stub::unload(region(id, range), &name));
        let tombstone = Method { name: text::TOMBSTONE, file: None, line_ends: &[] };
        for range in code.ranges {
            // An id each, or covering one range might end the tombstones of the others.
            stub::load(region(stub::new_id()?, range), &tombstone, &self.module);
        }
        Ok(())
    }
}

fn region(id: u32, range: &CodeRange<'_>) -> Region {
    Region { id, address: range.address, size_bytes: range.bytes.len() as u32 }
}
