//! A register bytecode: what the interpreter runs and the JIT compiles.
//!
//! A function's registers are slots on a stack of values, apart from the machine's stack. Every
//! tier lays that stack out alike, so a running function can change tier, and recursion meets its
//! limit at the same call in all of them.

mod builtin;
mod compiler;
mod expression;
mod listing;
mod tables;

use std::ops::Range;

pub(crate) use builtin::Builtin;
pub(crate) use compiler::compile;

use crate::syntax::Position;
pub(crate) use crate::syntax::ast::{BinaryOperator, Comparison, UnaryOperator};
use crate::value::Value;
pub(crate) use crate::value::{FunctionId, StringId};

/// Even the smallest frame takes this many slots, which bounds the depth of recursion.
pub(crate) const MIN_FRAME_SLOTS: u32 = 8;
pub(crate) const MAX_FRAME_SLOTS: u32 = u16::MAX as u32;

/// An index into [`Bytecode::ops`], which holds the ops of all functions.
pub(crate) type Pc = u32;

/// A list of field names, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ShapeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register(pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Register(Register),
    Constant(Value),
}

/// An op reads all of its operands before it writes `to`.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    Move {
        to: Register,
        from: Operand,
    },
    Unary {
        operator: UnaryOperator,
        to: Register,
        operand: Operand,
    },
    Binary {
        operator: BinaryOperator,
        to: Register,
        left: Operand,
        right: Operand,
    },
    Length {
        to: Register,
        of: Operand,
    },
    GetElement {
        to: Register,
        array: Operand,
        index: Operand,
    },
    SetElement {
        array: Operand,
        index: Operand,
        value: Operand,
    },
    NewRecord {
        to: Register,
        shape: ShapeId,
        values: Box<[Operand]>,
    },
    GetField {
        to: Register,
        record: Operand,
        field: StringId,
    },
    SetField {
        record: Operand,
        field: StringId,
        value: Operand,
    },
    Builtin {
        to: Register,
        builtin: Builtin,
        arguments: Box<[Operand]>,
    },
    Call {
        to: Register,
        callee: Callee,
        arguments: Box<[Operand]>,
    },
    Return {
        value: Operand,
    },
    Jump {
        target: Pc,
    },
    JumpIf {
        test: Test,
        is: bool,
        target: Pc,
    },
    /// The target of every backward jump: a safepoint, and a way into generated code.
    LoopHead,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    /// Its arity has been checked.
    Known(FunctionId),
    Value(Operand),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Test {
    Boolean(Operand),
    Compare(Comparison, Operand, Operand),
}

#[derive(Debug)]
pub(crate) struct Function {
    pub name: String,
    pub position: Position,
    /// The arguments arrive in the first registers.
    pub arity: usize,
    /// A callee's frame starts this many slots after its caller's.
    pub frame_slots: u32,
    pub pcs: Range<Pc>,
}

#[derive(Debug)]
pub(crate) struct Bytecode {
    pub functions: Vec<Function>,
    pub main: FunctionId,
    pub ops: Vec<Op>,
    /// One for each op.
    pub positions: Vec<Position>,
    /// String constants and field names.
    pub strings: Vec<String>,
    pub shapes: Vec<Vec<StringId>>,
}

impl Bytecode {
    pub(crate) fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    pub(crate) fn function_ids(&self) -> impl Iterator<Item = FunctionId> + use<> {
        (0..self.functions.len() as u32).map(FunctionId)
    }

    pub(crate) fn function_at(&self, pc: Pc) -> FunctionId {
        FunctionId(self.functions.partition_point(|function| function.pcs.end <= pc) as u32)
    }

    pub(crate) fn loop_heads(&self, id: FunctionId) -> impl Iterator<Item = Pc> {
        self.function(id).pcs.clone().filter(|&pc| matches!(self.op(pc), Op::LoopHead))
    }

    pub(crate) fn op(&self, pc: Pc) -> &Op {
        &self.ops[pc as usize]
    }

    pub(crate) fn position(&self, pc: Pc) -> Position {
        self.positions[pc as usize]
    }

    pub(crate) fn string(&self, id: StringId) -> &str {
        &self.strings[id.0 as usize]
    }

    pub(crate) fn shape(&self, id: ShapeId) -> &[StringId] {
        &self.shapes[id.0 as usize]
    }

    /// Which of a record's fields `field` is.
    pub(crate) fn field_index(&self, shape: ShapeId, field: StringId) -> Option<usize> {
        self.shape(shape).iter().position(|&name| name == field)
    }
}

/// The message for a call with the wrong number of arguments.
pub(crate) fn arity_mismatch(name: &str, arity: usize, given: usize) -> String {
    let plural = if arity == 1 { "" } else { "s" };
    format!("`{name}` takes {arity} argument{plural}, not {given}")
}
