//! A plan to Cranelift's IR: the blocks, and the way from one node to the next.

mod arithmetic;
mod calls;
mod exits;
mod objects;
mod signature;

use std::collections::{BTreeMap, HashMap};
use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, Block, FuncRef, InstBuilder, MemFlagsData, SourceLoc};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{FinalizedMachReloc, FinalizedRelocTarget};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use fixedbitset::FixedBitSet;

use super::facts::{self, Fact, Facts};
use super::liveness::live_slots;
use super::plan::{Action, Node, Plan};
use crate::arch::{Architecture, Settings};
use crate::bytecode::{Operand, Register};
use crate::code::{Exit, ExitCause, Link, Relocation, Service, Target};
use crate::threads::Context;
use crate::value::Value;

/// Every access is checked first, so none can trap.
const CHECKED: MemFlagsData = MemFlagsData::trusted();

pub(super) struct Lowered {
    pub exits: Vec<Exit>,
    links: HashMap<ir::UserExternalNameRef, Link>,
}

impl Lowered {
    /// The cache links the code, and again at each move.
    pub(super) fn relocations(&self, all: &[FinalizedMachReloc]) -> Vec<Relocation> {
        let relocations = all.iter().map(|relocation| {
            let FinalizedRelocTarget::ExternalName(ir::ExternalName::User(name)) =
                relocation.target
            else {
                unreachable!("the code refers only to its links")
            };
            let target = Target::Link(self.links[&name]);
            Relocation { offset: relocation.offset, target }
        });
        relocations.collect()
    }
}

struct Lowering<'a> {
    builder: FunctionBuilder<'a>,
    isa: &'a dyn TargetIsa,
    architecture: &'a dyn Architecture,
    settings: Settings<'a>,
    plan: &'a Plan<'a>,
    lowered: Lowered,
    callees: HashMap<Link, FuncRef>,
    slots: Vec<Variable>,
    labels: BTreeMap<usize, Block>,
    /// The cold block that returns its parameter, once something jumps there.
    way_out: Option<Block>,
    frame: ir::Value,
    context: ir::Value,
    /// This code's own witness, and the call path that it passes on.
    witness: Option<(ir::Value, ir::Value)>,

    node: &'a Node,
    /// The values of the node's inputs.
    inputs: Vec<ir::Value>,
    /// What holds, and what is live, before the node.
    facts: Facts,
    live: &'a FixedBitSet,
    /// The node's exits so far.
    exit_blocks: Vec<(ExitCause, Block)>,
}

pub(super) fn lower(
    isa: &dyn TargetIsa,
    function: &mut ir::Function,
    architecture: &dyn Architecture,
    settings: Settings<'_>,
    plan: &Plan<'_>,
) -> Lowered {
    let (live, known) = (live_slots(plan), facts::at_jump_targets(plan));
    function.signature = signature::signature(isa, signature::ARGUMENT_COUNT, true);
    let mut scratch = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(function, &mut scratch);
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    builder.seal_block(entry);
    let &[frame, context, _, callers_path] = builder.block_params(entry) else {
        unreachable!("the signature has these parameters")
    };
    let mut lowering = Lowering {
        slots: (0..plan.slot_count).map(|_| builder.declare_var(I64)).collect(),
        labels: known.keys().map(|&index| (index, builder.create_block())).collect(),
        builder,
        isa,
        architecture,
        settings,
        plan,
        lowered: Lowered { exits: Vec::new(), links: HashMap::new() },
        callees: HashMap::new(),
        way_out: None,
        frame,
        context,
        witness: None,
        node: &plan.nodes[0],
        inputs: Vec::new(),
        facts: Facts::none(plan),
        live: &live[0],
        exit_blocks: Vec::new(),
    };
    lowering.builder.set_srcloc(SourceLoc::new(0));
    lowering.claim_witness(callers_path);

    let mut reachable = true;
    for (index, node) in plan.nodes.iter().enumerate() {
        if let Some(&label) = lowering.labels.get(&index) {
            if reachable {
                lowering.builder.ins().jump(label, &[]);
            }
            lowering.builder.switch_to_block(label);
            (reachable, lowering.facts) = (true, known[&index].clone());
        }
        if reachable {
            lowering.builder.set_srcloc(SourceLoc::new(index as u32));
            (lowering.node, lowering.live) = (node, &live[index]);
            lowering.node();
            reachable = node.falls_through();
        }
    }
    lowering.finish()
}

impl Lowering<'_> {
    fn node(&mut self) {
        let node = self.node;
        self.exit_blocks.clear();
        self.inputs = node.inputs.iter().map(|&input| self.read(input)).collect();
        let target = node.target.map(|index| self.labels[&index]);
        let target = || target.expect("a jump has a target");
        match node.action {
            Action::Entry => self.entry(target()),
            Action::Move => self.define(self.inputs[0]),
            Action::Unary { operator, booleans } => self.unary(operator, booleans),
            Action::Binary { operator, booleans } => self.binary(operator, booleans),
            Action::Length { strings } => self.length(strings),
            Action::GetElement | Action::SetElement => self.element(),
            Action::NewRecord(shape) => self.new_record(shape),
            Action::GetField(access) | Action::SetField(access) => self.field(access),
            Action::Step => self.ask_runtime(Service::Step),
            Action::Call { callee, callee_base } => self.call_function(callee, callee_base),
            Action::Expect(id) => self.expect_function(id),
            Action::Return => _ = self.builder.ins().return_(&self.inputs[..1]),
            Action::Jump => _ = self.builder.ins().jump(target(), &[]),
            Action::JumpIf { comparison, is } => {
                let taken = self.test(comparison, is);
                self.jump_if(taken, target());
            }
            Action::LoopHead => self.loop_head(),
        }
        self.facts.learn(self.plan.bytecode, node);
    }

    /// One check covers every call, inlined or not, and is the safepoint that recursion needs. If
    /// the stack may overflow, the interpreter finds out just where.
    fn entry(&mut self, start: Block) {
        if self.plan.furthest_callee > 0 {
            let overflows = |this: &mut Self| {
                let furthest = this.slot_address(this.plan.furthest_callee);
                let limit = this.load_context(offset_of!(Context, stack_limit));
                this.builder.ins().icmp(IntCC::UnsignedGreaterThan, furthest, limit)
            };
            let suspect = overflows(self);
            self.rarely(
                suspect,
                |_| {},
                |this| {
                    this.poll();
                    let still = overflows(this);
                    this.exit_if(still, ExitCause::NearLimit);
                },
            );
        }
        for slot in self.live.ones() {
            let value = self.load_slot(Register(slot as u16));
            self.builder.def_var(self.slots[slot], value);
        }
        self.builder.ins().jump(start, &[]);
    }

    fn loop_head(&mut self) {
        let limit = self.load_context(offset_of!(Context, stack_limit));
        let interrupted = self.builder.ins().icmp_imm_s(IntCC::Equal, limit, 0);
        self.rarely(
            interrupted,
            |_| {},
            |this| {
                this.poll();
                let stopped = this.load_context(offset_of!(Context, stopped));
                this.stop_if(stopped);
            },
        );
    }

    fn finish(mut self) -> Lowered {
        if let Some(way_out) = self.way_out {
            self.builder.switch_to_block(way_out);
            self.builder.set_srcloc(SourceLoc::new(0));
            let word = self.builder.block_params(way_out)[0];
            self.builder.ins().return_(&[word]);
        }
        self.builder.seal_all_blocks();
        self.builder.finalize(self.isa.frontend_config());
        self.lowered
    }

    /// Goes on in a new block unless `condition` holds.
    fn jump_if(&mut self, condition: ir::Value, target: Block) {
        let next = self.builder.create_block();
        self.builder.ins().brif(condition, target, &[], next, &[]);
        self.enter(next);
    }

    /// Does `usual`, or out of line `rare` if `condition` holds.
    fn rarely(
        &mut self,
        condition: ir::Value,
        usual: impl FnOnce(&mut Self),
        rare: impl FnOnce(&mut Self),
    ) {
        let (cold, done) = (self.cold_block(), self.builder.create_block());
        self.jump_if(condition, cold);
        usual(self);
        self.builder.ins().jump(done, &[]);
        self.enter(cold);
        rare(self);
        // Its checks have put the end of the rare case in a block of its own.
        self.builder.set_cold_block(self.builder.current_block().expect("entered above"));
        self.builder.ins().jump(done, &[]);
        self.enter(done);
    }

    fn cold_block(&mut self) -> Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    /// Goes on in a block to which every jump has been made.
    fn enter(&mut self, block: Block) {
        self.builder.seal_block(block);
        self.builder.switch_to_block(block);
    }

    fn fact(&self, input: usize) -> Fact {
        self.facts.of(self.node.inputs[input])
    }

    fn read(&mut self, operand: Operand) -> ir::Value {
        match operand {
            Operand::Register(register) => {
                self.builder.use_var(self.slots[usize::from(register.0)])
            }
            Operand::Constant(Value(word)) => self.word(word),
        }
    }

    /// Sets the node's output.
    fn define(&mut self, value: ir::Value) {
        let output = self.node.output.expect("the node has an output");
        self.builder.def_var(self.slots[usize::from(output.0)], value);
    }

    fn word(&mut self, word: u64) -> ir::Value {
        self.builder.ins().iconst(I64, word as i64)
    }

    fn slot_address(&mut self, slot: u32) -> ir::Value {
        self.builder.ins().iadd_imm_s(self.frame, 8 * i64::from(slot))
    }

    fn load_slot(&mut self, register: Register) -> ir::Value {
        self.builder.ins().load(I64, CHECKED, self.frame, 8 * i32::from(register.0))
    }

    fn store_slot(&mut self, slot: u32, value: ir::Value) {
        self.builder.ins().store(CHECKED, value, self.frame, 8 * slot as i32);
    }

    /// Puts the node's inputs where the runtime will look for them.
    fn store_inputs(&mut self) {
        for (index, input) in self.node.inputs.iter().enumerate() {
            if let Operand::Register(register) = input {
                self.store_slot(register.0.into(), self.inputs[index]);
            }
        }
    }

    fn load_context(&mut self, offset: usize) -> ir::Value {
        self.builder.ins().load(I64, CHECKED, self.context, offset as i32)
    }
}
