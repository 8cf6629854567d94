//! x86-64 with the System V calling convention.
//!
//! | Register | Holds |
//! |---|---|
//! | `rdi`, `rsi`, `edx`, `rcx` | arguments: frame, context, number, call path |
//! | `rbx`, `r14` | in a baseline function, its frame and the context |
//! | `r15` | the witness, or whatever the host left there |

/// [`dynasmrt::dynasm`] on an [`Emitter`](emitter::Emitter).
macro_rules! asm {
    ($emitter:expr; $($code:tt)*) => {{
        #[allow(unused_imports, reason = "only code with labels needs the second trait")]
        use dynasmrt::{DynasmApi, DynasmLabelApi};
        let assembler = &mut $emitter.assembler;
        dynasmrt::dynasm!(assembler; .arch x64; $($code)*)
    }};
}

/// The displacement of one of the context's fields.
macro_rules! context {
    ($field:ident) => {
        std::mem::offset_of!(crate::runtime::Context, $field) as i32
    };
}

mod baseline;
mod cranelift;
mod emitter;
mod fast_paths;
mod stubs;

use super::{Architecture, FieldCache, Settings};
use crate::bytecode::{Bytecode, FunctionId};
use crate::code::{FrameRule, MachineCode, Stub};

pub(super) struct X86_64;

impl Architecture for X86_64 {
    fn baseline(&self, settings: Settings<'_>, code: &Bytecode, id: FunctionId) -> MachineCode {
        baseline::compile(settings, code, id)
    }

    fn stub(&self, settings: Settings<'_>, stub: Stub) -> MachineCode {
        stubs::stub(settings, stub)
    }

    fn field_cache(&self, settings: Settings<'_>, cache: FieldCache) -> MachineCode {
        stubs::field_cache(settings, cache)
    }

    fn relocate(&self, field: &mut [u8], address: u64, target: u64) {
        let distance = i32::try_from(target.wrapping_sub(address + 4) as i64);
        field[..4].copy_from_slice(&distance.expect("the cache is under 2 GiB").to_le_bytes());
    }

    fn cranelift_frame_rules(&self, bytes: &[u8], epilogue_ends: &[u32]) -> Vec<FrameRule> {
        cranelift::frame_rules(bytes, epilogue_ends)
    }

    fn witness_write_bytes(&self, bytes: &[u8]) -> u32 {
        cranelift::witness_write_bytes(bytes)
    }

    fn trap_byte(&self) -> u8 {
        0xcc
    }

    fn outer_exit_frame_bytes(&self) -> u64 {
        stubs::OUTER_EXIT_FRAME_BYTES
    }
}
