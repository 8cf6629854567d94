//! The ordinary case of each op in the baseline tier. Every other case goes to a slow path, with
//! the frame as it was before the op. An op works on `x0` and `x1`, and leaves its result in `x0`.

use dynasmrt::DynamicLabel;

use super::baseline::{Baseline, FRAME};
use super::emitter::Condition;
use crate::arch::baseline::{SlowPath, Templates};
use crate::bytecode::{
    BinaryOperator, Callee, Comparison, Op, Operand, Pc, ShapeId, Test, UnaryOperator,
};
use crate::code::{Link, Service, Stub};
use crate::value::Value;

const ARRAY_TAG: i32 = Value::ARRAY_TAG as i32;
const FINISH: SlowPath = SlowPath::Finish(Service::Step);

impl Baseline<'_> {
    pub(super) fn fast_path(&mut self, pc: Pc, op: &Op) {
        let to = match *op {
            Op::Move { to, from } => {
                self.load(0, from);
                to
            }
            Op::Unary { operator, to, operand } => {
                self.unary(pc, operator, operand);
                to
            }
            Op::Binary { operator, to, left, right } => {
                self.binary(pc, operator, left, right);
                to
            }
            Op::Length { to, of } => {
                let slow = self.slow_path(pc, FINISH);
                self.load_object(of, Value::ARRAY_TAG, slow);
                asm!(self.emitter; ldur x0, [x0, -ARRAY_TAG]);
                to
            }
            Op::GetElement { to, array, index } => {
                self.find_element(pc, array, index);
                asm!(self.emitter; ldur x0, [x0, 8 - ARRAY_TAG]);
                to
            }
            Op::SetElement { array, index, value } => {
                self.find_element(pc, array, index);
                self.load(1, value);
                return asm!(self.emitter; stur x1, [x0, 8 - ARRAY_TAG]);
            }
            Op::NewRecord { to, shape, ref values } => {
                self.new_record(pc, shape, values);
                to
            }
            Op::GetField { to, record, .. } => {
                self.find_field(pc, record);
                asm!(self.emitter; ldr x0, [x0]);
                to
            }
            Op::SetField { record, value, .. } => {
                self.find_field(pc, record);
                self.load(1, value);
                return asm!(self.emitter; str x1, [x0]);
            }
            Op::Builtin { .. } => return self.ask_runtime(Service::Step, pc),
            Op::Call { to, callee, ref arguments } => {
                self.call_function(pc, callee, arguments);
                to
            }
            Op::Return { value } => {
                self.load(0, value);
                return self.leave(pc);
            }
            Op::Jump { target } => return self.jump(self.label_of(target)),
            Op::JumpIf { test, is, target } => {
                return self.branch(pc, test, is, self.label_of(target));
            }
            Op::LoopHead => {
                self.count_heat(pc, 1, SlowPath::Leave);
                let safepoint = self.slow_path(pc, FINISH);
                return self.check_stack_limit(FRAME, safepoint);
            }
        };
        self.emitter.store_word(0, FRAME, to.0.into());
    }

    fn load(&mut self, into: u8, operand: Operand) {
        match operand {
            Operand::Register(register) => self.emitter.load_word(into, FRAME, register.0.into()),
            Operand::Constant(Value(word)) => self.emitter.constant(into, word),
        }
    }

    fn load_integer(&mut self, into: u8, operand: Operand, otherwise: DynamicLabel) {
        self.load(into, operand);
        if !matches!(operand, Operand::Constant(value) if value.as_integer().is_some()) {
            // It skips a plain branch, as `jump_if` does.
            asm!(self.emitter; tbz W(into), 0, 8);
            self.jump(otherwise);
        }
    }

    /// Into `x0`.
    fn load_object(&mut self, operand: Operand, tag: u8, otherwise: DynamicLabel) {
        self.load(0, operand);
        asm!(self.emitter; and w9, w0, u32::from(Value::TAG_MASK); cmp w9, u32::from(tag));
        self.emitter.jump_if(Condition::NotEqual, otherwise);
    }

    fn check_stack_limit(&mut self, frame: u8, beyond: DynamicLabel) {
        asm!(self.emitter; ldr x9, [x20, context!(stack_limit) as u32]; cmp X(frame), x9);
        self.emitter.jump_if(Condition::Above, beyond);
    }

    fn unary(&mut self, pc: Pc, operator: UnaryOperator, operand: Operand) {
        match operator {
            UnaryOperator::Negate => {
                let fail = self.slow_path(pc, SlowPath::Fail);
                self.load_integer(0, operand, fail);
                asm!(self.emitter; negs x0, x0);
                self.emitter.jump_if(Condition::Overflow, fail);
            }
            UnaryOperator::Not => {
                let (not_boolean, inverted) = self.inversion(pc);
                let truth_bit = Value::TRUE.0 ^ Value::FALSE.0;
                self.load(0, operand);
                asm!(self.emitter
                    ; orr x9, x0, truth_bit
                    ; eor x0, x0, truth_bit
                    ; cmp x9, Value::TRUE.0 as u32
                );
                self.emitter.jump_if(Condition::NotEqual, not_boolean);
                asm!(self.emitter; =>inverted);
            }
        }
    }

    /// Integers are doubled, so a machine overflow is exactly a toy overflow.
    fn binary(&mut self, pc: Pc, operator: BinaryOperator, left: Operand, right: Operand) {
        use BinaryOperator::*;
        let slow = match operator {
            Compare(comparison) => {
                self.compare(pc, comparison, left, right);
                self.emitter.set_x0_if(condition(comparison));
                return asm!(self.emitter; lsl x0, x0, 3; add x0, x0, Value::FALSE.0 as u32);
            }
            And | Or | Xor => self.slow_path(pc, FINISH),
            _ => self.slow_path(pc, SlowPath::Fail),
        };
        self.load_integer(0, left, slow);
        self.load_integer(1, right, slow);
        let emitter = &mut self.emitter;
        if let Divide | Remainder = operator {
            asm!(emitter; cmp x1, 0);
            emitter.jump_if(Condition::Equal, slow);
            asm!(emitter; sdiv x9, x0, x1);
        } else if let ShiftLeft | ShiftRight = operator {
            asm!(emitter; asr x1, x1, 1; cmp x1, 63);
            emitter.jump_if(Condition::Above, slow);
        }
        match operator {
            Add => asm!(emitter; adds x0, x0, x1),
            Subtract => asm!(emitter; subs x0, x0, x1),
            // The product fits if its high half only repeats the sign of the low one.
            Multiply => {
                asm!(emitter; asr x9, x0, 1; mul x0, x9, x1; smulh x9, x9, x1; cmp x9, x0, asr 63)
            }
            Divide => asm!(emitter; adds x0, x9, x9),
            Remainder => asm!(emitter; msub x0, x9, x1, x0),
            And => asm!(emitter; and x0, x0, x1),
            Or => asm!(emitter; orr x0, x0, x1),
            Xor => asm!(emitter; eor x0, x0, x1),
            ShiftLeft => asm!(emitter; mov x9, x0; lsl x0, x0, x1; asr x10, x0, x1; cmp x10, x9),
            ShiftRight => asm!(emitter; asr x0, x0, x1; and x0, x0, !1_u64),
            Compare(_) => {}
        }
        match operator {
            Add | Subtract | Divide => emitter.jump_if(Condition::Overflow, slow),
            Multiply | ShiftLeft => emitter.jump_if(Condition::NotEqual, slow),
            _ => {}
        }
    }

    /// Sets the flags.
    fn compare(&mut self, pc: Pc, comparison: Comparison, left: Operand, right: Operand) {
        let fail = comparison.needs_integers().then(|| self.slow_path(pc, SlowPath::Fail));
        for (into, operand) in [(0, left), (1, right)] {
            match fail {
                Some(fail) => self.load_integer(into, operand, fail),
                None => self.load(into, operand),
            }
        }
        asm!(self.emitter; cmp x0, x1);
    }

    fn branch(&mut self, pc: Pc, test: Test, is: bool, target: DynamicLabel) {
        match test {
            Test::Compare(comparison, left, right) => {
                self.compare(pc, comparison, left, right);
                let taken_if = if is { comparison } else { comparison.negated() };
                self.emitter.jump_if(condition(taken_if), target);
            }
            Test::Boolean(operand) => {
                let fail = self.slow_path(pc, SlowPath::Fail);
                self.load(0, operand);
                asm!(self.emitter; cmp x0, Value::boolean(is).0 as u32);
                self.emitter.jump_if(Condition::Equal, target);
                asm!(self.emitter; cmp x0, Value::boolean(!is).0 as u32);
                self.emitter.jump_if(Condition::NotEqual, fail);
            }
        }
    }

    /// Leaves the array in `x0`, moved up so that the element is where its first one was.
    fn find_element(&mut self, pc: Pc, array: Operand, index: Operand) {
        let fail = self.slow_path(pc, SlowPath::Fail);
        self.load_object(array, Value::ARRAY_TAG, fail);
        self.load_integer(1, index, fail);
        asm!(self.emitter; ldur x9, [x0, -ARRAY_TAG]; cmp x1, x9);
        self.emitter.jump_if(Condition::AboveOrEqual, fail);
        asm!(self.emitter; add x0, x0, x1, lsl 2);
    }

    /// Leaves the field's address in `x0`.
    fn find_field(&mut self, pc: Pc, record: Operand) {
        let miss = self.slow_path(pc, SlowPath::Finish(Service::FieldMiss));
        self.load_object(record, Value::RECORD_TAG, miss);
        self.call(Link::FieldCache { pc, position: 0 });
        asm!(self.emitter; cbnz x0, 8);
        self.jump(miss);
    }

    fn new_record(&mut self, pc: Pc, shape: ShapeId, values: &[Operand]) {
        let chunk_is_full = self.slow_path(pc, FINISH);
        asm!(self.emitter; ldr x0, [x20, context!(heap_cursor) as u32]);
        self.emitter.add(1, 0, 8 * (1 + values.len() as u32));
        asm!(self.emitter; ldr x9, [x20, context!(heap_end) as u32]; cmp x1, x9);
        self.emitter.jump_if(Condition::Above, chunk_is_full);
        asm!(self.emitter; str x1, [x20, context!(heap_cursor) as u32]);
        self.emitter.constant(1, shape.0.into());
        self.emitter.store_word(1, 0, 0);
        for (&value, word) in values.iter().zip(1..) {
            self.load(1, value);
            self.emitter.store_word(1, 0, word);
        }
        // No other thread may see the record before its shape and fields.
        asm!(self.emitter; dmb ishst; add x0, x0, u32::from(Value::RECORD_TAG));
    }

    fn call_function(&mut self, pc: Pc, callee: Callee, arguments: &[Operand]) {
        let check = self.slow_path(pc, SlowPath::Retry);
        let link = match callee {
            Callee::Known(id) => {
                self.set_number(id.0);
                Link::Function(id)
            }
            Callee::Value(operand) => {
                self.load(2, operand);
                self.emitter.compare_low(2, Value::function_low_bits(arguments.len()));
                self.emitter.jump_if(Condition::NotEqual, check);
                asm!(self.emitter; lsr x2, x2, 32);
                Link::Stub(Stub::Dispatch)
            }
        };
        self.emitter.add(0, FRAME, 8 * self.function.frame_slots);
        self.check_stack_limit(0, check);
        for (&argument, slot) in arguments.iter().zip(0..) {
            self.load(1, argument);
            self.emitter.store_word(1, 0, slot);
        }
        asm!(self.emitter; mov x1, x20);
        self.call(link);
        self.await_value(pc);
    }
}

fn condition(comparison: Comparison) -> Condition {
    match comparison {
        Comparison::Equal => Condition::Equal,
        Comparison::NotEqual => Condition::NotEqual,
        Comparison::Less => Condition::Less,
        Comparison::LessOrEqual => Condition::LessOrEqual,
        Comparison::Greater => Condition::Greater,
        Comparison::GreaterOrEqual => Condition::GreaterOrEqual,
    }
}
