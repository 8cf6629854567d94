//! One thread of a toy program, and its stack of values.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use super::Engine;
use super::child::Process;
use crate::bytecode::{FunctionId, MAX_FRAME_SLOTS, MIN_FRAME_SLOTS, Operand, Pc, Register};
use crate::jit::Order;
use crate::opt;
use crate::threads::{Context, Failure, Ran, Stopped};
use crate::value::Value;

/// The last slot at which a frame may start.
const STACK_SLOTS: usize = 1 << 20;
/// Beyond it there is room for the largest frame.
const SLACK_SLOTS: usize = MAX_FRAME_SLOTS as usize;

/// The most machine stack that one toy call takes, when it passes through every tier.
const NATIVE_BYTES_PER_CALL: usize = (opt::FRAME_BYTES_PER_SLOT * MIN_FRAME_SLOTS) as usize
    + if cfg!(debug_assertions) { 4096 } else { 1536 };
/// So large that the stack of values always overflows first. Only what is used gets memory.
pub(crate) const NATIVE_STACK_BYTES: usize =
    STACK_SLOTS / MIN_FRAME_SLOTS as usize * NATIVE_BYTES_PER_CALL + (16 << 20);

pub(crate) struct Thread<'a> {
    pub engine: &'a Engine<'a>,
    pub context: Arc<Context>,
    slots: Box<[Cell<u64>]>,
    pub(super) tasks: RefCell<Tasks>,
}

/// The tasks that one thread has started and not joined, by handle.
pub(super) type Tasks = BTreeMap<i64, Task>;

pub(super) enum Task {
    Thread(JoinHandle<Ran<Value>>),
    Process(Process),
}

/// It is made on the stack, and is larger than a profiler's copy of that. So its frame must not last.
#[inline(never)]
fn new_context(stack_limit: u64) -> Arc<Context> {
    Arc::new(Context::new(stack_limit))
}

impl<'a> Thread<'a> {
    /// Makes the calling thread, whose stack is of [`NATIVE_STACK_BYTES`], one of the program's.
    pub(crate) fn attach<R>(engine: &'a Engine<'a>, body: impl FnOnce(&Self) -> R) -> R {
        let _hooked = engine.thread_hook.as_ref().map(|hook| hook());
        let slots = bytemuck::zeroed_slice_box(STACK_SLOTS + SLACK_SLOTS);
        let context = new_context(Frame(&slots).limit());
        let thread = Thread { engine, context, slots, tasks: RefCell::default() };
        thread.context.thread.store(&raw const thread as u64, Relaxed);
        let _membership = engine.world.join(&thread.context);
        body(&thread)
    }

    pub(crate) fn run_main(&self) -> Ran<Value> {
        self.engine.heap.clear(&self.context);
        self.run(self.engine.bytecode.main, &[])
    }

    /// Calls a function at the bottom of the stack, and waits for the tasks that it leaves.
    pub(super) fn run(&self, function: FunctionId, arguments: &[Value]) -> Ran<Value> {
        self.stack().fill(arguments.iter().copied());
        let result = self.poll().and_then(|()| self.call(self.stack(), function));
        self.join_all().and(result)
    }

    fn stack(&self) -> Frame<'_> {
        Frame(&self.slots)
    }

    /// The frame that generated code knows by its address.
    pub(crate) fn frame_at(&self, address: u64) -> Frame<'_> {
        self.stack().after(((address - self.stack().address()) / size_of::<Value>() as u64) as u32)
    }

    /// A safepoint: any code may move or be freed before this returns.
    #[inline]
    pub(crate) fn poll(&self) -> Ran<()> {
        if self.context.stack_limit.load(Relaxed) == 0 { self.answer_interrupt() } else { Ok(()) }
    }

    #[cold]
    fn answer_interrupt(&self) -> Ran<()> {
        self.engine.world.pause(&self.context, self.stack().limit())?;
        if self.engine.world.take_stir_request() {
            self.order(Order::Stir);
        }
        Ok(())
    }

    /// Without a JIT, an order has no effect: none can change what a program computes.
    pub(crate) fn order(&self, order: Order) {
        if let Some(jit) = &self.engine.jit {
            jit.obey(&self.engine.world, order);
        }
    }

    /// Ends the program with an error at this op.
    #[cold]
    pub(super) fn fail(&self, pc: Pc, message: String) -> Stopped {
        self.engine.world.fail(Failure::Program(self.engine.bytecode.position(pc).error(message)))
    }
}

/// A function's registers, and the rest of the stack after them.
#[derive(Clone, Copy)]
pub(crate) struct Frame<'a>(&'a [Cell<u64>]);

impl Frame<'_> {
    #[inline]
    pub(crate) fn get(self, operand: Operand) -> Value {
        match operand {
            Operand::Register(register) => Value(self.0[usize::from(register.0)].get()),
            Operand::Constant(value) => value,
        }
    }

    #[inline]
    pub(crate) fn set(self, register: Register, value: Value) {
        self.0[usize::from(register.0)].set(value.0);
    }

    /// Sets the first registers.
    #[inline]
    pub(super) fn fill(self, values: impl Iterator<Item = Value>) {
        for (slot, value) in self.0.iter().zip(values) {
            slot.set(value.0);
        }
    }

    #[inline]
    pub(crate) fn after(self, slots: u32) -> Self {
        Self(&self.0[slots as usize..])
    }

    pub(crate) fn address(self) -> u64 {
        self.0.as_ptr() as u64
    }

    /// The last address at which a frame may start.
    fn limit(self) -> u64 {
        self.0.as_ptr_range().end as u64 - (SLACK_SLOTS * size_of::<Value>()) as u64
    }

    pub(super) fn overflows(self) -> bool {
        self.0.len() < SLACK_SLOTS
    }
}
