//! Turns a compiler's record of which op each instruction is for into what people read.

use std::collections::HashMap;

use jitproof_agent::ListingKind;

use crate::bytecode::Bytecode;
use crate::code::{InlinedCall, Listing, MachineCode, Origin, Place, SourceMap};
use crate::ledger::Inline;

pub(super) fn source_map(bytecode: &Bytecode, machine: &MachineCode) -> SourceMap {
    let place = |&Origin { offset, pc, inline }: &Origin| Place {
        offset,
        position: bytecode.position(pc),
        inline,
    };
    let inline = |&InlinedCall { pc, callee, parent }: &InlinedCall| Inline {
        name: bytecode.function(callee).name.clone(),
        call_line: bytecode.position(pc).line,
        parent,
    };
    SourceMap {
        places: machine.origins.iter().map(place).collect(),
        inlines: machine.inlined_calls.iter().map(inline).collect(),
    }
}

/// The function's bytecode, and then that of each function that was inlined into it.
pub(super) fn bytecode_listing(bytecode: &Bytecode, machine: &MachineCode) -> Listing {
    let (mut text, mut next_line, mut first_lines) = (String::new(), 1, HashMap::new());
    let lines = machine.origins.iter().map(|&Origin { offset, pc, .. }| {
        let id = bytecode.function_at(pc);
        let pcs = &bytecode.function(id).pcs;
        let first_line = *first_lines.entry(id).or_insert_with(|| {
            text += &bytecode.listing(id);
            next_line += pcs.len() as u32;
            next_line - pcs.len() as u32
        });
        (offset, first_line + pc - pcs.start)
    });
    let lines = lines.collect();
    Listing { kind: ListingKind::Bytecode, text, lines }
}
