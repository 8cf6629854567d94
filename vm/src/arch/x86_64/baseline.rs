//! The baseline tier's frames, calls and slow paths. The ops themselves are in `fast_paths`.
//!
//! Values stay in the frame between ops, so the interpreter can enter at any loop, and a slow path
//! is just the interpreter doing one op.

use std::mem;

use dynasmrt::DynamicLabel;

use super::emitter::{Condition, Emitter};
use crate::arch::{HEAT_PER_CALL, Settings};
use crate::bytecode::{Bytecode, Function, FunctionId, Op, Pc};
use crate::code::{
    Exit, ExitCause, ExitId, FrameShape, Link, LoopEntry, MachineCode, Service, Stub,
};
use crate::ledger::Holder;
use crate::runtime::{PATH_CACHE_BITS, PATH_HASH_FACTOR, meter};
use crate::value::Value;

/// With the witness on, the frame ends in the function's own witness and its call path.
const WITNESS_SLOT: i32 = 0;
const PATH_SLOT: i32 = 8;

/// The end of the frame: those slots, and padding that keeps the stack aligned.
fn scratch_bytes(settings: Settings<'_>) -> i32 {
    16 * i32::from(settings.witness) + 8 * i32::from(!settings.frame_pointers)
}

pub(super) fn compile(settings: Settings<'_>, bytecode: &Bytecode, id: FunctionId) -> MachineCode {
    let function = bytecode.function(id);
    let mut emitter = Emitter::new(settings);
    let labels = function.pcs.clone().map(|_| emitter.label()).collect();
    let exit = emitter.label();
    let (slow_paths, path_misses) = (Vec::new(), Vec::new());
    let mut compiler = Baseline { emitter, id, function, labels, exit, slow_paths, path_misses };

    compiler.emitter.origin(function.pcs.start);
    compiler.prologue();
    compiler.count_heat(function.pcs.start, HEAT_PER_CALL, SlowPath::TierUp);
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
    id: FunctionId,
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
    /// The callee has left at an exit: the runtime finishes it, and the call goes on at this label.
    Resume(DynamicLabel),
    /// The function is hot: have it optimised for later calls, and go on.
    TierUp,
    /// The loop is hot: leave the rest of this call to optimised code.
    Leave,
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

    /// Counts towards the optimising tier, and takes `path` when that is due.
    pub(super) fn count_heat(&mut self, pc: Pc, amount: i32, path: SlowPath) {
        let Some(table) = self.emitter.settings.runtime.heat else { return };
        let (counter, hot) = (table + 4 * u64::from(self.id.0), self.slow_path(pc, path));
        asm!(self.emitter; mov rax, QWORD counter as i64; sub DWORD [rax], amount);
        self.emitter.jump_if(Condition::Sign, hot);
    }

    /// The frame or record is in `rdi` already.
    pub(super) fn call(&mut self, link: Link) {
        let witness = self.emitter.settings.witness;
        if witness {
            asm!(self.emitter; mov rcx, [rsp + PATH_SLOT]);
        }
        self.emitter.call(link);
        if witness {
            self.emitter
                .hand_over(Holder::Callee, |emitter| asm!(emitter; mov r15, [rsp + WITNESS_SLOT]));
        }
    }

    /// Jumps if a callee has returned [`Value::STOPPED`] or an exit.
    pub(super) fn jump_if_no_value(&mut self, label: DynamicLabel) {
        asm!(self.emitter; cmp al, Value::STOPPED.0 as i8);
        self.emitter.jump_if(Condition::Equal, label);
    }

    pub(super) fn ask_runtime(&mut self, service: Service, number: u32) {
        asm!(self.emitter; mov edx, number as i32);
        self.call_wrapper(service);
        self.jump_if_no_value(self.exit);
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
        emitter.mark(emitter.settings.id);
        if !emitter.settings.witness {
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
        emitter.mark(meter::LEAVE);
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
                SlowPath::Resume(returned) => {
                    let callee_frame = 8 * self.function.frame_slots as i32;
                    asm!(self.emitter; lea rdi, [rbx + callee_frame]; mov rsi, r14; mov rdx, rax);
                    self.call(Link::Stub(Stub::Wrapper(Service::Resume)));
                    self.jump_if_no_value(self.exit);
                    returned
                }
                SlowPath::TierUp => {
                    self.ask_runtime(Service::TierUp, self.id.0);
                    self.label_of(pc)
                }
                SlowPath::Leave => {
                    let exits = &mut self.emitter.code.exits;
                    let id = ExitId { code: self.emitter.settings.id, index: exits.len() as u32 };
                    exits.push(Exit { pc, inline: None, cause: ExitCause::HotLoop });
                    asm!(self.emitter; mov rax, QWORD id.to_word() as i64);
                    self.exit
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
