//! What the VM asks of an architecture.

use cranelift_codegen::isa::unwind::UnwindInst;

use crate::bytecode::{Bytecode, FunctionId, Pc, ShapeId};
use crate::code::{CodeId, MachineCode, Stub};

pub(super) const HEAT_PER_CALL: i32 = 5;
pub(super) const CRANELIFT_CHANGED: &str =
    "Cranelift generates other instructions than this version of the VM knows";

/// What every piece of code is generated with.
#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    pub id: CodeId,
    pub witness: bool,
    /// Whether baseline functions keep one. All other code that has a frame does.
    pub frame_pointers: bool,
    pub runtime: &'a RuntimeAddresses,
}

/// What generated code needs to reach outside the code cache.
pub(crate) struct RuntimeAddresses {
    /// The table of each function's address, or zero.
    pub entries: u64,
    /// The table of each function's 32-bit countdown to the optimising tier, if baseline code is to
    /// keep it. A turn of a loop takes off 1, and a call [`HEAT_PER_CALL`].
    pub heat: Option<u64>,
    /// Takes a function's number, and returns the address to jump to for it.
    pub resolve: u64,
    /// Takes the context and a witness, and returns the call path that ends with it, shifted.
    pub extend_path: u64,
    pub service: fn(crate::code::Service) -> u64,
}

/// One shape that one field access has met.
#[derive(Clone, Copy)]
pub(crate) struct FieldCache {
    pub pc: Pc,
    pub position: u8,
    pub shape: ShapeId,
    pub field_index: usize,
}

/// What Cranelift tells of the frame of a function that it has compiled.
pub(crate) struct CraneliftFrame<'a> {
    /// Below the frame pointer.
    pub size_bytes: u32,
    pub epilogue_ends: &'a [u32],
    /// Empty unless [`Architecture::cranelift_flags`] asks for it.
    pub unwind: &'a [(u32, UnwindInst)],
}

pub(crate) trait Architecture: Sync {
    fn baseline(&self, settings: Settings<'_>, code: &Bytecode, id: FunctionId) -> MachineCode;

    fn stub(&self, settings: Settings<'_>, stub: Stub) -> MachineCode;

    /// On a miss, it jumps to the next position in its chain.
    fn field_cache(&self, settings: Settings<'_>, cache: FieldCache) -> MachineCode;

    /// How far a relocation reaches, and so how large a code cache can be.
    fn reach_bytes(&self) -> u32;

    /// Points a relocation at `target`. `field` starts at the relocation, which is at `address`.
    fn relocate(&self, field: &mut [u8], address: u64, target: u64);

    /// Cranelift's settings, beyond those for every machine.
    fn cranelift_flags(&self) -> &'static [(&'static str, &'static str)];

    /// Settings of Cranelift's for this machine alone, which override those that it detects.
    fn cranelift_isa_flags(&self) -> &'static [(&'static str, &'static str)];

    /// Fills in the frame rules and function entries of a function from Cranelift.
    fn describe_cranelift_frame(&self, code: &mut MachineCode, frame: &CraneliftFrame<'_>);

    /// Where the write to the witness register ends, in bytes that Cranelift attributes to it.
    /// `None` if they are only a jump over an island.
    fn witness_write_end(&self, bytes: &[u8]) -> Option<u32>;

    /// Whether other threads may see stores out of order, so that a new object needs a fence.
    fn reorders_stores(&self) -> bool;

    /// Functions that return 0 and 1, on a machine where changed code has to be flushed.
    fn flush_probes(&self) -> Option<[Vec<u8>; 2]>;

    /// Fills vacated memory, so that a stale jump traps at once.
    fn trap_byte(&self) -> u8;

    /// How far below its frame pointer the entry trampoline keeps the outer `exit_frame`.
    fn outer_exit_frame_bytes(&self) -> u64;
}
