//! The baseline tier's frames, calls and slow paths. The ops themselves are in `fast_paths`.
//!
//! Values stay in the frame between ops, so the interpreter can enter at any loop, and a slow path
//! is just the interpreter doing one op.

use std::mem;

use dynasmrt::DynamicLabel;

use super::emitter::{Condition, Emitter};
use crate::arch::Settings;
use crate::bytecode::{Bytecode, Function, FunctionId, Op, Pc};
use crate::code::{FrameShape, Link, LoopEntry, MachineCode, Service, Stub};
use crate::ledger::Holder;
use crate::runtime::{PATH_CACHE_BITS, PATH_HASH_FACTOR};
use crate::value::Value;

/// With the witness on, the frame ends in the function's own witness and its call path.
const WITNESS_SLOT: i32 = 0;
const PATH_SLOT: i32 = 8;

/// The end of the frame: those slots, and padding that keeps the stack aligned.
fn scratch_bytes(settings: Settings<'_>) -> i32 {
    16 * i32::from(settings.witness.is_some()) + 8 * i32::from(!settings.frame_pointers)
}

pub(super) fn compile(settings: Settings<'_>, bytecode: &Bytecode, id: FunctionId) -> MachineCode {
    let function = bytecode.function(id);
    let mut emitter = Emitter::new(settings);
    let labels = function.pcs.clone().map(|_| emitter.label()).collect();
    let exit = emitter.label();
    let (slow_paths, path_misses) = (Vec::new(), Vec::new());
    let mut compiler = Baseline { emitter, function, labels, exit, slow_paths, path_misses };

    compiler.emitter.origin(function.pcs.start);
    compiler.prologue();
    let mut heads = Vec::new();
    for pc in function.pcs.clone() {
        let (op, label) = (bytecode.op(pc), compiler.label_of(pc));
        compiler.emitter.origin(pc);
        asm!(compiler.emitter; =>label);
        if let Op::LoopHead = op {
            heads.push((pc, compiler.emitter.offset()));
        }
        compiler.op(pc, op);
    }
    let body_frame = compiler.emitter.current_frame();
    compiler.epilogue();

    compiler.emitter.start_cold_part();
    compiler.emitter.frame(body_frame);
    compiler.slow_paths();
    compiler.loop_entry(heads);
    compiler.path_misses();
    compiler.emitter.finish()
}

pub(super) struct Baseline<'a> {
    pub emitter: Emitter<'a>,
    pub function: &'a Function,
    labels: Vec<DynamicLabel>,
    /// The epilogue, which returns `rax`.
    pub exit: DynamicLabel,
    slow_paths: Vec<(DynamicLabel, Pc, SlowPath)>,
    /// Where each prologue goes when the path cache misses, and where it goes on.
    path_misses: Vec<(DynamicLabel, DynamicLabel)>,
}

#[derive(Clone, Copy)]
pub(super) enum SlowPath {
    /// The op is sure to end the program with an error.
    Fail,
    /// The runtime does the op; go on with the next.
    Finish(Service),
    /// The runtime does the op's checks; start it again.
    Retry,
}

impl Baseline<'_> {
    pub(super) fn label_of(&self, pc: Pc) -> DynamicLabel {
        self.labels[(pc - self.function.pcs.start) as usize]
    }

    pub(super) fn slow_path(&mut self, pc: Pc, path: SlowPath) -> DynamicLabel {
        let label = self.emitter.label();
        self.slow_paths.push((label, pc, path));
        label
    }

    /// The frame or record is in `rdi` already.
    pub(super) fn call(&mut self, link: Link) {
        let witness = self.emitter.settings.witness.is_some();
        if witness {
            asm!(self.emitter; mov rcx, [rsp + PATH_SLOT]);
        }
        self.emitter.call(link);
        if witness {
            self.emitter
                .hand_over(Holder::Callee, |emitter| asm!(emitter; mov r15, [rsp + WITNESS_SLOT]));
        }
    }

    pub(super) fn exit_if_stopped(&mut self) {
        asm!(self.emitter; cmp rax, Value::STOPPED.0 as i32);
        self.emitter.jump_if(Condition::Equal, self.exit);
    }

    pub(super) fn ask_runtime(&mut self, service: Service, pc: Pc) {
        asm!(self.emitter; mov edx, pc as i32);
        self.call_wrapper(service);
        self.exit_if_stopped();
    }

    fn call_wrapper(&mut self, service: Service) {
        asm!(self.emitter; mov rdi, rbx; mov rsi, r14);
        self.call(Link::Stub(Stub::Wrapper(service)));
    }

    fn prologue(&mut self) {
        let emitter = &mut self.emitter;
        emitter.frame(FrameShape::CALLED);
        emitter.claim_witness(Holder::Caller);
        if emitter.settings.frame_pointers {
            emitter.link_frame();
        }
        asm!(emitter; push rbx);
        emitter.pushed(8);
        asm!(emitter; push r14);
        emitter.pushed(8);
        if let bytes @ 1.. = scratch_bytes(emitter.settings) {
            asm!(emitter; sub rsp, bytes);
            emitter.pushed(bytes);
        }
        asm!(emitter; mov rbx, rdi; mov r14, rsi);
        if emitter.settings.witness.is_none() {
            return;
        }
        let (miss, found) = (emitter.label(), emitter.label());
        self.path_misses.push((miss, found));
        asm!(emitter
            ; mov [rsp + WITNESS_SLOT], r15
            ; mov rax, QWORD PATH_HASH_FACTOR as i64
            ; imul rax, r15
            ; shr rax, (u64::BITS - PATH_CACHE_BITS) as i8
            ; shl rax, 4
            ; cmp r15, [r14 + rax + context!(path_cache)]
        );
        emitter.jump_if(Condition::NotEqual, miss);
        asm!(emitter
            ; mov rax, [r14 + rax + context!(path_cache) + 8]
            ; =>found
            ; mov [rsp + PATH_SLOT], rax
        );
    }

    fn epilogue(&mut self) {
        let emitter = &mut self.emitter;
        asm!(emitter; =>self.exit);
        if let bytes @ 1.. = scratch_bytes(emitter.settings) {
            asm!(emitter; add rsp, bytes);
            emitter.pushed(-bytes);
        }
        asm!(emitter; pop r14);
        emitter.pushed(-8);
        asm!(emitter; pop rbx);
        emitter.pushed(-8);
        if emitter.settings.frame_pointers {
            emitter.unlink_frame();
        }
        asm!(emitter; ret);
    }

    fn slow_paths(&mut self) {
        let mut fail = None;
        for (label, pc, path) in mem::take(&mut self.slow_paths) {
            self.emitter.origin(pc);
            asm!(self.emitter; =>label);
            let next = match path {
                SlowPath::Fail => {
                    asm!(self.emitter; mov edx, pc as i32);
                    *fail.get_or_insert_with(|| self.emitter.label())
                }
                SlowPath::Finish(service) => {
                    self.ask_runtime(service, pc);
                    self.label_of(pc + 1)
                }
                SlowPath::Retry => {
                    self.ask_runtime(Service::Step, pc);
                    self.label_of(pc)
                }
            };
            self.emitter.jump(next);
        }
        self.emitter.origin(self.function.pcs.start);
        if let Some(fail) = fail {
            asm!(self.emitter; =>fail);
            self.call_wrapper(Service::Step);
            self.emitter.jump(self.exit);
        }
    }

    fn loop_entry(&mut self, heads: Vec<(Pc, u32)>) {
        if !heads.is_empty() {
            self.emitter.code.loop_entry = Some(LoopEntry { offset: self.emitter.offset(), heads });
            self.prologue();
            asm!(self.emitter; jmp QWORD [r14 + context!(loop_target)]);
        }
    }

    /// These call the runtime without a wrapper, which would itself need the path.
    fn path_misses(&mut self) {
        for (miss, found) in mem::take(&mut self.path_misses) {
            asm!(self.emitter; =>miss; mov rdi, r14; mov rsi, r15);
            self.emitter.call_host(self.emitter.settings.runtime.extend_path);
            self.emitter.jump(found);
        }
    }
}
