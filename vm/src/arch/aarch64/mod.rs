//! AArch64, as Linux and macOS call functions on it.
//!
//! | Register | Holds |
//! |---|---|
//! | `x0`, `x1`, `x2`, `x3` | arguments: frame, context, number, call path. `x0` is also the result |
//! | `x9`, `x10` | temporaries |
//! | `x16` | a constant or an address that an instruction cannot hold itself |
//! | `x18` | nothing: some systems keep it for themselves |
//! | `x19`, `x20` | in a baseline function, its frame and the context |
//! | `x21` | the witness, or whatever the host left there |
//!
//! Every frame starts with `x29` and the link register, so the return address is where x86-64 has it.
#![allow(clippy::useless_conversion, reason = "dynasm converts each variable register")]

/// [`dynasmrt::dynasm`] on an [`Emitter`](emitter::Emitter).
macro_rules! asm {
    ($emitter:expr; $($code:tt)*) => {{
        #[allow(unused_imports, reason = "only code with labels needs the second trait")]
        use dynasmrt::{DynasmApi, DynasmLabelApi};
        let assembler = &mut $emitter.assembler;
        dynasmrt::dynasm!(assembler; .arch aarch64; $($code)*)
    }};
}

mod baseline;
mod cranelift;
mod emitter;
mod fast_paths;
mod stubs;
#[cfg(test)]
mod tests;

use baseline::Baseline;
use emitter::{Emitter, Isa, REACH_BYTES};

use super::{Architecture, CraneliftFrame, FieldCache, Settings};
use crate::bytecode::{Bytecode, FunctionId};
use crate::code::{MachineCode, Stub};

/// Their distance, in instructions.
const DISTANCE_MASK: u32 = (1 << 26) - 1;

pub(super) struct Aarch64;

impl Architecture for Aarch64 {
    fn baseline(&self, settings: Settings<'_>, code: &Bytecode, id: FunctionId) -> MachineCode {
        Baseline::compile(Emitter::new(Isa, settings), code, id)
    }

    fn stub(&self, settings: Settings<'_>, stub: Stub) -> MachineCode {
        stubs::stub(Emitter::new(Isa, settings), stub)
    }

    fn field_cache(&self, settings: Settings<'_>, cache: FieldCache) -> MachineCode {
        stubs::field_cache(Emitter::new(Isa, settings), cache)
    }

    fn reach_bytes(&self) -> u32 {
        REACH_BYTES
    }

    fn relocate(&self, field: &mut [u8], address: u64, target: u64) {
        let (distance, reach) = (target.wrapping_sub(address) as i64, i64::from(REACH_BYTES));
        assert!((-reach..reach).contains(&distance), "the cache is within a branch's reach");
        let field = field.first_chunk_mut().expect("a relocation is at an instruction");
        let opcode = u32::from_le_bytes(*field) & !DISTANCE_MASK;
        *field = (opcode | (distance >> 2) as u32 & DISTANCE_MASK).to_le_bytes();
    }

    fn cranelift_flags(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Cranelift would sign them on macOS, and a move could then not patch them.
    fn cranelift_isa_flags(&self) -> &'static [(&'static str, &'static str)] {
        &[("sign_return_address", "false")]
    }

    fn describe_cranelift_frame(&self, code: &mut MachineCode, _: &CraneliftFrame<'_>) {
        code.frame_rules = cranelift::frame_rules(&code.bytes);
    }

    fn witness_write_end(&self, bytes: &[u8]) -> Option<u32> {
        cranelift::witness_write_end(bytes)
    }

    fn reorders_stores(&self) -> bool {
        true
    }

    fn flush_probes(&self) -> Option<[Vec<u8>; 2]> {
        // `mov x0, NUMBER; ret`
        Some(
            [0, 1].map(|number| {
                [0xd280_0000 | number << 5, 0xd65f_03c0].map(u32::to_le_bytes).concat()
            }),
        )
    }

    /// Four make `udf #0`.
    fn trap_byte(&self) -> u8 {
        0
    }

    fn outer_exit_frame_bytes(&self) -> u64 {
        stubs::OUTER_EXIT_FRAME_BYTES
    }
}
