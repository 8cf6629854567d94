//! Operators. Integers stay doubled, so a machine overflow is exactly a toy overflow.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{self, InstBuilder};

use super::Lowering;
use crate::bytecode::{BinaryOperator, Comparison, Operand, UnaryOperator};
use crate::code::ExitCause;
use crate::opt::facts::Fact;
use crate::value::Value;

const FALSE: i64 = Value::FALSE.0 as i64;
const TRUE: i64 = Value::TRUE.0 as i64;

impl Lowering<'_> {
    pub(super) fn unary(&mut self, operator: UnaryOperator, booleans: bool) {
        let operand = self.inputs[0];
        let result = match operator {
            UnaryOperator::Negate => {
                self.require_integers(0..1, ExitCause::Error);
                let zero = self.word(0);
                let difference = self.builder.ins().ssub_overflow(zero, operand);
                self.unless_overflowed(difference)
            }
            UnaryOperator::Not => {
                let bits = self.by_bitwise_type(booleans, !1, TRUE ^ FALSE);
                self.builder.ins().bxor(operand, bits)
            }
        };
        self.define(result);
    }

    pub(super) fn binary(&mut self, operator: BinaryOperator, booleans: bool) {
        let (left, right) = (self.inputs[0], self.inputs[1]);
        let result = match operator {
            BinaryOperator::Compare(comparison) => {
                let holds = self.test(Some(comparison), true);
                let holds = self.builder.ins().uextend(I64, holds);
                let truth_bit = self.builder.ins().imul_imm_s(holds, TRUE - FALSE);
                self.builder.ins().iadd_imm_s(truth_bit, FALSE)
            }
            BinaryOperator::And | BinaryOperator::Or | BinaryOperator::Xor => {
                let tag = self.by_bitwise_type(booleans, 0, FALSE);
                let bits = match operator {
                    BinaryOperator::And => self.builder.ins().band(left, right),
                    BinaryOperator::Or => self.builder.ins().bor(left, right),
                    _ => self.builder.ins().bxor(left, right),
                };
                self.builder.ins().bor(bits, tag)
            }
            _ => {
                self.require_integers(0..2, ExitCause::Error);
                self.on_integers(operator, left, right)
            }
        };
        self.define(result);
    }

    /// Whether the comparison of the inputs, or else the one boolean input, `is` this.
    pub(super) fn test(&mut self, comparison: Option<Comparison>, is: bool) -> ir::Value {
        let Some(comparison) = comparison else {
            self.require_booleans();
            let wanted = if is { TRUE } else { FALSE };
            return self.builder.ins().icmp_imm_s(IntCC::Equal, self.inputs[0], wanted);
        };
        if comparison.needs_integers() {
            self.require_integers(0..2, ExitCause::Error);
        }
        let condition = match if is { comparison } else { comparison.negated() } {
            Comparison::Equal => IntCC::Equal,
            Comparison::NotEqual => IntCC::NotEqual,
            Comparison::Less => IntCC::SignedLessThan,
            Comparison::LessOrEqual => IntCC::SignedLessThanOrEqual,
            Comparison::Greater => IntCC::SignedGreaterThan,
            Comparison::GreaterOrEqual => IntCC::SignedGreaterThanOrEqual,
        };
        self.builder.ins().icmp(condition, self.inputs[0], self.inputs[1])
    }

    fn on_integers(
        &mut self,
        operator: BinaryOperator,
        left: ir::Value,
        right: ir::Value,
    ) -> ir::Value {
        use BinaryOperator::*;
        let constant = match self.node.inputs[1] {
            Operand::Constant(value) => value.as_integer(),
            Operand::Register(_) => None,
        };
        if matches!(operator, Divide | Remainder) && constant.is_none_or(|divisor| divisor == 0) {
            let by_zero = self.builder.ins().icmp_imm_s(IntCC::Equal, right, 0);
            self.exit_if(by_zero, ExitCause::Error);
        }
        let plain_right = self.builder.ins().sshr_imm_s(right, 1);
        if matches!(operator, ShiftLeft | ShiftRight) {
            let too_far =
                self.builder.ins().icmp_imm_s(IntCC::UnsignedGreaterThan, plain_right, 63);
            self.exit_if(too_far, ExitCause::Error);
        }
        let ins = self.builder.ins();
        let checked = match (operator, constant) {
            // Cranelift branches on a comparison more cheaply than on an overflow flag.
            (Add | Subtract, Some(constant)) => {
                let result =
                    if operator == Add { ins.iadd(left, right) } else { ins.isub(left, right) };
                let grows = (operator == Add) == (constant > 0);
                let (lower, higher) = if grows { (left, result) } else { (result, left) };
                (result, self.builder.ins().icmp(IntCC::SignedGreaterThan, lower, higher))
            }
            (Add, _) => ins.sadd_overflow(left, right),
            (Subtract, _) => ins.ssub_overflow(left, right),
            (Multiply, _) => ins.smul_overflow(left, plain_right),
            (Divide, None | Some(-1)) => {
                let quotient = ins.sdiv(left, right);
                self.builder.ins().sadd_overflow(quotient, quotient)
            }
            (Divide, _) => {
                let quotient = ins.sdiv(left, right);
                return self.builder.ins().iadd(quotient, quotient);
            }
            (Remainder, _) => return ins.srem(left, right),
            (ShiftLeft, _) => {
                let result = ins.ishl(left, plain_right);
                let back = self.builder.ins().sshr(result, plain_right);
                (result, self.builder.ins().icmp(IntCC::NotEqual, back, left))
            }
            (ShiftRight, _) => {
                let shifted = ins.sshr(left, plain_right);
                return self.builder.ins().band_imm_s(shifted, !1);
            }
            (And | Or | Xor | Compare(_), _) => unreachable!("these take more than integers"),
        };
        self.unless_overflowed(checked)
    }

    fn unless_overflowed(&mut self, (result, overflowed): (ir::Value, ir::Value)) -> ir::Value {
        self.exit_if(overflowed, ExitCause::Error);
        result
    }

    /// Checks the inputs of one of `& | ^ !`, and picks one of two words by their type.
    fn by_bitwise_type(
        &mut self,
        booleans: bool,
        for_integers: i64,
        for_booleans: i64,
    ) -> ir::Value {
        let all = 0..self.inputs.len();
        let [for_integers, for_booleans] =
            [for_integers, for_booleans].map(|word| self.word(word as u64));
        match self.facts.of_bitwise(self.node) {
            Some(Fact::Boolean) => {
                self.require_booleans();
                return for_booleans;
            }
            Some(_) => self.require_integers(all, ExitCause::Error),
            None if !booleans => self.require_integers(all, ExitCause::WrongGuess),
            None => {
                let not_integers = self.any_not_integer(all).expect("the types are unknown");
                let not_booleans = self.any_not_boolean().expect("the types are unknown");
                let neither = self.builder.ins().band(not_integers, not_booleans);
                self.exit_if(neither, ExitCause::Error);
                return self.builder.ins().select(not_integers, for_booleans, for_integers);
            }
        }
        for_integers
    }

    pub(super) fn require_integers(&mut self, inputs: std::ops::Range<usize>, cause: ExitCause) {
        if let Some(unfit) = self.any_not_integer(inputs) {
            self.exit_if(unfit, cause);
        }
    }

    fn require_booleans(&mut self) {
        if let Some(unfit) = self.any_not_boolean() {
            self.exit_if(unfit, ExitCause::Error);
        }
    }

    /// `None` if all are known to be integers.
    fn any_not_integer(&mut self, inputs: std::ops::Range<usize>) -> Option<ir::Value> {
        let doubtful = self.not_known(inputs, Fact::Integer).into_iter();
        let bits = doubtful.reduce(|all, next| self.builder.ins().bor(all, next))?;
        let tag = self.builder.ins().band_imm_s(bits, 1);
        Some(self.builder.ins().icmp_imm_s(IntCC::NotEqual, tag, 0))
    }

    fn any_not_boolean(&mut self) -> Option<ir::Value> {
        let mut any = None;
        for value in self.not_known(0..self.inputs.len(), Fact::Boolean) {
            let as_true = self.builder.ins().bor_imm_s(value, TRUE ^ FALSE);
            let unfit = self.builder.ins().icmp_imm_s(IntCC::NotEqual, as_true, TRUE);
            any = Some(any.map_or(unfit, |earlier| self.builder.ins().bor(earlier, unfit)));
        }
        any
    }

    fn not_known(&self, inputs: std::ops::Range<usize>, fact: Fact) -> Vec<ir::Value> {
        inputs.filter(|&input| self.fact(input) != fact).map(|input| self.inputs[input]).collect()
    }
}
