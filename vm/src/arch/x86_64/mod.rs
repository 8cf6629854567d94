//! x86-64, with the System V or the Windows calling convention.
//!
//! | System V | Windows | Name in `asm!` | Holds |
//! |---|---|---|---|
//! | `rdi` | `rcx` | `frame_arg` | the first argument: a frame, or an object |
//! | `rsi` | `rdx` | `context_arg` | the second |
//! | `rdx` | `r8` | `number_arg` | the third |
//! | `rcx` | `r9` | `path_arg` | the fourth |
//! | `rsi` | `r8` | `spare` | a temporary beside `rax`, `rcx` and `rdx` |
//!
//! A baseline function keeps its frame in `rbx` and the context in `r14`. `r15` is the witness, or
//! whatever the host left there. Windows also has a callee keep `rsi`, `rdi` and `xmm6` up, and
//! there no template changes them.

/// [`dynasmrt::dynasm`] on an [`Emitter`](emitter::Emitter). Registers have names, and are not
/// values, because dynasm gives an instruction with a variable register its longest encoding.
macro_rules! asm {
    ($emitter:expr; $($code:tt)*) => {{
        #[allow(unused_imports, reason = "only code with labels needs the second trait")]
        use dynasmrt::{DynasmApi, DynasmLabelApi};
        let (abi, assembler) = ($emitter.isa.abi, &mut $emitter.assembler);
        match abi {
            crate::sys::Abi::Unix => dynasmrt::dynasm!(assembler; .arch x64
                ; .alias frame_arg, rdi; .alias frame_arg32, edi; .alias context_arg, rsi
                ; .alias number_arg, rdx; .alias number_arg32, edx; .alias path_arg, rcx
                ; .alias spare, rsi
                ; $($code)*
            ),
            crate::sys::Abi::Windows => dynasmrt::dynasm!(assembler; .arch x64
                ; .alias frame_arg, rcx; .alias frame_arg32, ecx; .alias context_arg, rdx
                ; .alias number_arg, r8; .alias number_arg32, r8d; .alias path_arg, r9
                ; .alias spare, r8
                ; $($code)*
            ),
        }
    }};
}

mod baseline;
mod cranelift;
mod emitter;
mod fast_paths;
mod stubs;
#[cfg(test)]
mod tests;
mod windows;

use baseline::Baseline;
use emitter::{Emitter, Isa, REACH_BYTES};

use super::{Architecture, CraneliftFrame, FieldCache, Settings};
use crate::bytecode::{Bytecode, FunctionId};
use crate::code::{MachineCode, Stub};
use crate::sys::Abi;

pub(super) struct X86_64(pub Abi);

impl Architecture for X86_64 {
    fn baseline(&self, settings: Settings<'_>, code: &Bytecode, id: FunctionId) -> MachineCode {
        Baseline::compile(Emitter::new(Isa::new(self.0), settings), code, id)
    }

    fn stub(&self, settings: Settings<'_>, stub: Stub) -> MachineCode {
        stubs::stub(Emitter::new(Isa::new(self.0), settings), stub)
    }

    fn field_cache(&self, settings: Settings<'_>, cache: FieldCache) -> MachineCode {
        stubs::field_cache(Emitter::new(Isa::new(self.0), settings), cache)
    }

    fn reach_bytes(&self) -> u32 {
        REACH_BYTES
    }

    fn relocate(&self, field: &mut [u8], address: u64, target: u64) {
        let distance = i32::try_from(target.wrapping_sub(address + 4) as i64);
        field[..4].copy_from_slice(&distance.expect("the cache is under 2 GiB").to_le_bytes());
    }

    fn cranelift_flags(&self) -> &'static [(&'static str, &'static str)] {
        if self.0 == Abi::Windows { cranelift::WINDOWS_FLAGS } else { &[] }
    }

    fn cranelift_isa_flags(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn describe_cranelift_frame(&self, code: &mut MachineCode, frame: &CraneliftFrame<'_>) {
        code.frame_rules = cranelift::frame_rules(&code.bytes, frame.epilogue_ends);
        if self.0 == Abi::Windows {
            cranelift::adapt_to_windows(code, frame);
        }
    }

    fn witness_write_end(&self, bytes: &[u8]) -> Option<u32> {
        Some(cranelift::witness_write_bytes(bytes))
    }

    fn reorders_stores(&self) -> bool {
        false
    }

    fn flush_probes(&self) -> Option<[Vec<u8>; 2]> {
        None
    }

    fn trap_byte(&self) -> u8 {
        0xcc
    }

    fn outer_exit_frame_bytes(&self) -> u64 {
        stubs::OUTER_EXIT_FRAME_BYTES
    }
}
