//! What is known of each slot's type, so that a check which has passed is not made again.

use std::collections::BTreeMap;

use super::plan::{Access, Action, Node, Plan};
use crate::bytecode::{BinaryOperator, Bytecode, FunctionId, Operand, ShapeId, UnaryOperator};
use crate::value::Unpacked;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fact {
    Unknown,
    Integer,
    Boolean,
    Array,
    Record(ShapeId),
    Function(FunctionId),
}

/// A fact for each slot, at one point in a plan.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Facts(Vec<Fact>);

/// The facts at each node that a reachable jump leads to.
pub(super) fn at_jump_targets(plan: &Plan<'_>) -> BTreeMap<usize, Facts> {
    let mut known = BTreeMap::<usize, Facts>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut current = Some(Facts::none(plan));
        for (index, node) in plan.nodes.iter().enumerate() {
            if let Some(here) = known.get_mut(&index) {
                changed |= current.is_some_and(|arriving| here.keep_common(&arriving));
                current = Some(here.clone());
            }
            let Some(facts) = &mut current else { continue };
            facts.learn(plan.bytecode, node);
            if let Some(target) = node.target {
                changed |= match known.get_mut(&target) {
                    Some(there) => there.keep_common(facts),
                    None => known.insert(target, facts.clone()).is_none(),
                };
            }
            current = current.filter(|_| node.falls_through());
        }
    }
    known
}

impl Facts {
    pub(super) fn none(plan: &Plan<'_>) -> Self {
        Self(vec![Fact::Unknown; plan.slot_count])
    }

    pub(super) fn of(&self, operand: Operand) -> Fact {
        match operand {
            Operand::Register(register) => self.0[usize::from(register.0)],
            Operand::Constant(value) => match value.unpack() {
                Unpacked::Integer(_) => Fact::Integer,
                Unpacked::Boolean(_) => Fact::Boolean,
                Unpacked::Function(id) => Fact::Function(id),
                _ => Fact::Unknown,
            },
        }
    }

    /// The type that the operands of `& | ^ !` must have, if that is known. It may still be wrong.
    pub(super) fn of_bitwise(&self, node: &Node) -> Option<Fact> {
        let mut facts = node.inputs.iter().map(|&input| self.of(input));
        facts.find(|fact| matches!(fact, Fact::Integer | Fact::Boolean))
    }

    /// The shape that a field access is compiled for, and where the field is in it.
    pub(super) fn layout(
        &self,
        code: &Bytecode,
        node: &Node,
        access: Access,
    ) -> Option<(ShapeId, usize)> {
        let shape = match self.of(node.inputs[0]) {
            Fact::Record(shape) => shape,
            _ => access.shape?,
        };
        Some((shape, code.field_index(shape, access.field)?))
    }

    /// Moves on to after `node`, whose checks have then passed.
    pub(super) fn learn(&mut self, bytecode: &Bytecode, node: &Node) {
        use BinaryOperator::{And, Compare, Or, Xor};
        use Fact::{Array, Boolean, Function, Integer, Record, Unknown};
        let (inputs, output): (&[Fact], Fact) = match node.action {
            Action::Move => (&[], self.of(node.inputs[0])),
            Action::Unary { operator: UnaryOperator::Not, booleans }
            | Action::Binary { operator: And | Or | Xor, booleans } => {
                let fact =
                    self.of_bitwise(node).unwrap_or(if booleans { Unknown } else { Integer });
                (&[fact, fact], fact)
            }
            Action::Binary { operator: Compare(comparison), .. }
            | Action::JumpIf { comparison: Some(comparison), .. } => {
                (if comparison.needs_integers() { &[Integer, Integer] } else { &[] }, Boolean)
            }
            Action::Unary { .. } | Action::Binary { .. } => (&[Integer, Integer], Integer),
            Action::JumpIf { .. } => (&[Boolean], Unknown),
            Action::Length { strings } => (if strings { &[] } else { &[Array] }, Integer),
            Action::GetElement | Action::SetElement => (&[Array, Integer], Unknown),
            Action::NewRecord(shape) => (&[], Record(shape)),
            Action::GetField(access) | Action::SetField(access) => {
                let layout = self.layout(bytecode, node, access);
                (&[layout.map_or(Unknown, |(shape, _)| Record(shape))], Unknown)
            }
            Action::Expect(id) => (&[Function(id)], Unknown),
            _ => (&[], Unknown),
        };
        for (input, &fact) in node.inputs.iter().zip(inputs).filter(|(_, fact)| **fact != Unknown) {
            if let Operand::Register(register) = input {
                self.0[usize::from(register.0)] = fact;
            }
        }
        if let Some(register) = node.output {
            self.0[usize::from(register.0)] = output;
        }
    }

    /// Forgets what does not also hold in `other`. True if that was anything.
    fn keep_common(&mut self, other: &Self) -> bool {
        let differing = self.0.iter_mut().zip(&other.0).filter(|(own, other)| *own != *other);
        let forgotten = differing.map(|(own, _)| std::mem::replace(own, Fact::Unknown));
        forgotten.filter(|&fact| fact != Fact::Unknown).count() > 0
    }
}
