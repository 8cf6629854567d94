//! A function with its small callees inlined, and a guess chosen for each op.
//!
//! An inlined callee's registers are the very slots that it would have had if it were called. So
//! a plan's registers count from the outermost frame, and an exit has only to store them.

use super::Feedback;
use crate::bytecode::{
    BinaryOperator, Bytecode, Callee, Comparison, Function, FunctionId, Op, Operand, Pc, Register,
    ShapeId, StringId, Test, UnaryOperator,
};
use crate::code::InlinedCall;

/// Larger functions stay in the baseline tier: compile time grows with the product of these.
const MAX_OPS: usize = 10_000;
const MAX_SLOTS: u32 = 512;

const MAX_CALLEE_OPS: usize = 48;
const MAX_INLINED_OPS: usize = 300;
const MAX_INLINE_DEPTH: usize = 4;
/// How often a function may be inlined into itself.
const MAX_RECURSION: usize = 2;

pub(super) struct Plan<'a> {
    pub bytecode: &'a Bytecode,
    pub function: &'a Function,
    /// The first is the [`Action::Entry`].
    pub nodes: Vec<Node>,
    pub inlined_calls: Vec<InlinedCall>,
    pub slot_count: usize,
    /// The slot at which the furthest callee's frame starts, inlined or not; 0 if there is no call.
    pub furthest_callee: u32,
}

pub(super) struct Node {
    pub pc: Pc,
    pub inline: Option<u32>,
    /// The first slot of the frame that the op runs in.
    pub base: u32,
    pub action: Action,
    pub inputs: Vec<Operand>,
    pub output: Option<Register>,
    /// An index into the nodes.
    pub target: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Entry,
    Move,
    /// `booleans` says whether the op has met any. If not, integers are guessed.
    Unary {
        operator: UnaryOperator,
        booleans: bool,
    },
    Binary {
        operator: BinaryOperator,
        booleans: bool,
    },
    /// Without `strings`, an array is guessed.
    Length {
        strings: bool,
    },
    GetElement,
    SetElement,
    NewRecord(ShapeId),
    GetField(Access),
    SetField(Access),
    /// The runtime does the op.
    Step,
    /// Without a known callee, the last input is the callee.
    Call {
        callee: Option<FunctionId>,
        callee_base: u32,
    },
    /// Guesses which function the input is, ahead of that function's inlined body.
    Expect(FunctionId),
    Return,
    Jump,
    JumpIf {
        comparison: Option<Comparison>,
        is: bool,
    },
    LoopHead,
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub field: StringId,
    /// Without one, the access goes through its inline caches.
    pub shape: Option<ShapeId>,
    /// Whether another shape has the field too, so that `shape` is a guess.
    pub contested: bool,
}

impl Node {
    pub(super) fn falls_through(&self) -> bool {
        !matches!(self.action, Action::Entry | Action::Jump | Action::Return)
    }
}

impl<'a> Plan<'a> {
    /// `None` if the function is too large.
    pub(super) fn new(
        bytecode: &'a Bytecode,
        feedback: &Feedback,
        start: Pc,
        inline: bool,
    ) -> Option<Self> {
        let id = bytecode.function_at(start);
        let function = bytecode.function(id);
        if function.pcs.len() > MAX_OPS || function.frame_slots > MAX_SLOTS {
            return None;
        }
        let (nodes, inlined_calls) = (Vec::new(), Vec::new());
        let plan =
            Self { bytecode, function, nodes, inlined_calls, slot_count: 0, furthest_callee: 0 };
        let budget_ops = if inline { MAX_INLINED_OPS } else { 0 };
        let mut planner = Planner { plan, feedback, budget_ops, open: Vec::new() };
        let outermost = Site { id, base: 0, inline: None, result: None };
        planner.push(outermost, start, Action::Entry, Vec::new(), None);
        let firsts = planner.body(outermost);
        planner.plan.nodes[0].target = Some(firsts[(start - function.pcs.start) as usize]);
        Some(planner.plan)
    }
}

struct Planner<'a, 'f> {
    plan: Plan<'a>,
    feedback: &'f Feedback,
    budget_ops: usize,
    /// The functions whose bodies are being planned, outermost first.
    open: Vec<FunctionId>,
}

/// One occurrence of a function's body in the plan.
#[derive(Clone, Copy)]
struct Site {
    id: FunctionId,
    base: u32,
    inline: Option<u32>,
    /// Where an inlined body puts what it returns.
    result: Option<Register>,
}

impl Site {
    fn register(self, register: Register) -> Register {
        Register(self.base as u16 + register.0)
    }

    fn operands<'o>(self, operands: impl IntoIterator<Item = &'o Operand>) -> Vec<Operand> {
        let shifted = operands.into_iter().map(|&operand| match operand {
            Operand::Register(register) => Operand::Register(self.register(register)),
            constant => constant,
        });
        shifted.collect()
    }
}

impl Planner<'_, '_> {
    /// Returns the first node of each op.
    fn body(&mut self, site: Site) -> Vec<usize> {
        let bytecode = self.plan.bytecode;
        let Function { pcs, frame_slots, .. } = bytecode.function(site.id);
        self.plan.slot_count = self.plan.slot_count.max((site.base + frame_slots) as usize);
        self.open.push(site.id);
        let (mut firsts, mut jumps) = (Vec::new(), Vec::new());
        for pc in pcs.clone() {
            firsts.push(self.plan.nodes.len());
            let target = self.op(site, pc, bytecode.op(pc));
            jumps.extend(target.map(|target| (self.plan.nodes.len() - 1, target)));
        }
        firsts.push(self.plan.nodes.len());
        for (node, target) in jumps {
            self.plan.nodes[node].target = Some(firsts[(target - pcs.start) as usize]);
        }
        self.open.pop();
        firsts
    }

    /// Returns where the last new node jumps to, if it does.
    fn op(&mut self, site: Site, pc: Pc, op: &Op) -> Option<Pc> {
        let varied = self.feedback.is_varied(pc);
        let (action, inputs, to): (_, Vec<&Operand>, _) = match op {
            Op::Move { to, from } => (Action::Move, vec![from], Some(to)),
            &Op::Unary { operator, ref to, ref operand } => {
                (Action::Unary { operator, booleans: varied }, vec![operand], Some(to))
            }
            &Op::Binary { operator, ref to, ref left, ref right } => {
                (Action::Binary { operator, booleans: varied }, vec![left, right], Some(to))
            }
            Op::Length { to, of } => (Action::Length { strings: varied }, vec![of], Some(to)),
            Op::GetElement { to, array, index } => {
                (Action::GetElement, vec![array, index], Some(to))
            }
            Op::SetElement { array, index, value } => {
                (Action::SetElement, vec![array, index, value], None)
            }
            Op::NewRecord { to, shape, values } => {
                (Action::NewRecord(*shape), values.iter().collect(), Some(to))
            }
            Op::GetField { to, record, field } => {
                (Action::GetField(self.access(pc, *field)), vec![record], Some(to))
            }
            Op::SetField { record, field, value } => {
                (Action::SetField(self.access(pc, *field)), vec![record, value], None)
            }
            Op::Builtin { to, arguments, .. } => {
                (Action::Step, arguments.iter().collect(), Some(to))
            }
            Op::Call { to, callee, arguments } => {
                self.call(site, pc, site.register(*to), *callee, site.operands(arguments));
                return None;
            }
            Op::Return { value } if site.result.is_some() => {
                self.push(site, pc, Action::Move, site.operands([value]), site.result);
                self.push(site, pc, Action::Jump, Vec::new(), None);
                return Some(self.plan.bytecode.function(site.id).pcs.end);
            }
            Op::Return { value } => (Action::Return, vec![value], None),
            Op::Jump { .. } => (Action::Jump, Vec::new(), None),
            &Op::JumpIf { test: Test::Boolean(ref operand), is, .. } => {
                (Action::JumpIf { comparison: None, is }, vec![operand], None)
            }
            &Op::JumpIf { test: Test::Compare(comparison, ref left, ref right), is, .. } => {
                (Action::JumpIf { comparison: Some(comparison), is }, vec![left, right], None)
            }
            Op::LoopHead => (Action::LoopHead, Vec::new(), None),
        };
        self.push(site, pc, action, site.operands(inputs), to.map(|&to| site.register(to)));
        match *op {
            Op::Jump { target } | Op::JumpIf { target, .. } => Some(target),
            _ => None,
        }
    }

    fn access(&self, pc: Pc, field: StringId) -> Access {
        let owner = self.feedback.only_owner(field);
        let seen = self.feedback.only_seen(pc).map(ShapeId);
        let seen = seen.filter(|&shape| self.plan.bytecode.field_index(shape, field).is_some());
        Access { field, shape: owner.or(seen), contested: owner.is_none() }
    }

    fn call(&mut self, site: Site, pc: Pc, to: Register, callee: Callee, arguments: Vec<Operand>) {
        let callee_base = site.base + self.plan.bytecode.function(site.id).frame_slots;
        self.plan.furthest_callee = self.plan.furthest_callee.max(callee_base);
        let (known, likely, value) = match callee {
            Callee::Known(id) => (Some(id), Some(id), Vec::new()),
            Callee::Value(value) => {
                (None, self.feedback.only_seen(pc).map(FunctionId), site.operands([&value]))
            }
        };
        let Some(id) = likely.filter(|&id| self.afford(id, callee_base)) else {
            let action = Action::Call { callee: known, callee_base };
            return self.push(site, pc, action, [arguments, value].concat(), Some(to));
        };

        if known.is_none() {
            self.push(site, pc, Action::Expect(id), value, None);
        }
        let inline = Some(self.plan.inlined_calls.len() as u32);
        self.plan.inlined_calls.push(InlinedCall { pc, callee: id, parent: site.inline });
        let inner = Site { id, base: callee_base, inline, result: Some(to) };
        for (argument, number) in arguments.into_iter().zip(0..) {
            let parameter = inner.register(Register(number));
            self.push(site, pc, Action::Move, vec![argument], Some(parameter));
        }
        self.body(inner);
    }

    /// Whether to inline this callee. If so, it is charged to the budget.
    fn afford(&mut self, id: FunctionId, base: u32) -> bool {
        let callee = self.plan.bytecode.function(id);
        let affordable = callee.pcs.len() <= MAX_CALLEE_OPS.min(self.budget_ops)
            && base + callee.frame_slots <= MAX_SLOTS
            && self.open.len() <= MAX_INLINE_DEPTH
            && self.open.iter().filter(|&&open| open == id).count() <= MAX_RECURSION;
        if affordable {
            self.budget_ops -= callee.pcs.len();
        }
        affordable
    }

    fn push(
        &mut self,
        site: Site,
        pc: Pc,
        action: Action,
        inputs: Vec<Operand>,
        output: Option<Register>,
    ) {
        let Site { inline, base, .. } = site;
        self.plan.nodes.push(Node { pc, inline, base, action, inputs, output, target: None });
    }
}
