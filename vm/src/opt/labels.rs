//! Follows each IR instruction through Cranelift, to learn what each machine instruction is for.
//!
//! An instruction's source location, which Cranelift carries along, is its line in the IR listing.

use std::fmt::Write;

use cranelift_codegen::ir::{Function, Opcode, SourceLoc};
use cranelift_codegen::{Final, MachBufferFinalized};
use jitproof_agent::ListingKind;

use super::plan::{Node, Plan};
use crate::arch::{Architecture, CraneliftFrame};
use crate::code::{Listing, MachineCode, Origin};
use crate::ledger::{HandOver, Holder};

pub(super) struct Labels<'p> {
    /// For each line of the listing that is an instruction, its opcode and its node.
    lines: Vec<Option<(Opcode, &'p Node)>>,
    text: Option<String>,
}

impl<'p> Labels<'p> {
    /// Until now, each instruction's source location is the index of its node.
    pub(super) fn attach(function: &mut Function, plan: &'p Plan<'_>, list: bool) -> Self {
        function.dfg.resolve_all_aliases();
        let (mut lines, mut text) = (Vec::new(), list.then(String::new));
        for block in function.layout.blocks().collect::<Vec<_>>() {
            lines.push(None);
            if let Some(text) = &mut text {
                _ = cranelift_codegen::write::write_block_header(text, function, block, 4);
            }
            for inst in function.layout.block_insts(block).collect::<Vec<_>>() {
                let node = &plan.nodes[function.srcloc(inst).bits() as usize];
                let opcode = function.dfg.insts[inst].opcode();
                lines.push(Some((opcode, node)));
                // One constant serves many lines, so it counts as part of whatever uses it.
                let line = (opcode != Opcode::Iconst).then(|| SourceLoc::new(lines.len() as u32));
                function.set_srcloc(inst, line.unwrap_or_default());
                if let Some(text) = &mut text {
                    let (code, inst) = (plan.bytecode, function.dfg.display_inst(inst).to_string());
                    let name = &code.function(code.function_at(node.pc)).name;
                    _ = writeln!(
                        text,
                        "    {inst:<48} ; {name}, line {}",
                        code.position(node.pc).line
                    );
                }
            }
        }
        Self { lines, text }
    }

    /// Fills in the origins, hand-overs and frame rules, and gives the listing if one was asked for.
    pub(super) fn describe(
        self,
        architecture: &dyn Architecture,
        compiled: &MachBufferFinalized<Final>,
        machine: &mut MachineCode,
    ) -> Option<Listing> {
        let return_addresses: Vec<_> = compiled.call_sites().map(|call| call.ret_addr).collect();
        let (mut lines, mut epilogue_ends, mut offset) = (Vec::new(), Vec::new(), 0);
        // What Cranelift makes up or rewrites has no location. It is computed just before its first
        // use, so it goes with the instruction that follows.
        for span in compiled.get_srclocs_sorted().iter().filter(|span| !span.loc.is_default()) {
            let line = span.loc.bits();
            let (opcode, node) =
                self.lines[line as usize - 1].expect("only instructions are labelled");
            lines.push((offset, line));
            if machine
                .origins
                .last()
                .is_none_or(|last| (last.pc, last.inline) != (node.pc, node.inline))
            {
                machine.origins.push(Origin { offset, pc: node.pc, inline: node.inline });
            }
            offset = span.end;
            if opcode == Opcode::Return {
                epilogue_ends.push(span.end);
            } else if opcode == Opcode::SetPinnedReg
                && let Some(write_end) = architecture
                    .witness_write_end(&machine.bytes[span.start as usize..span.end as usize])
            {
                let end = span.start + write_end;
                let calls_before =
                    return_addresses.partition_point(|&address| address <= span.start);
                machine.hand_overs.push(match return_addresses[..calls_before].last() {
                    Some(&start) => HandOver { offsets: start..end, holder: Holder::Callee },
                    None => HandOver { offsets: 0..end, holder: Holder::Caller },
                });
            }
        }
        let (size_bytes, unwind) = (frame_bytes(compiled), &compiled.unwind_info);
        let frame = CraneliftFrame { size_bytes, epilogue_ends: &epilogue_ends, unwind };
        architecture.describe_cranelift_frame(machine, &frame);
        self.text.map(|text| Listing { kind: ListingKind::Ir, text, lines })
    }
}

pub(super) fn frame_bytes(compiled: &MachBufferFinalized<Final>) -> u32 {
    compiled.frame_layout().map_or(0, |frame| frame.frame_to_fp_offset)
}
