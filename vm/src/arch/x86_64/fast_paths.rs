//! The ordinary case of each op in the baseline tier. Every other case goes to a slow path, with
//! the frame as it was before the op.

use dynasmrt::DynamicLabel;
use dynasmrt::x64::Rq::{self, RAX, RCX};

use super::baseline::Baseline;
use super::emitter::Condition;
use crate::arch::baseline::{SlowPath, Templates};
use crate::bytecode::{
    BinaryOperator, Callee, Comparison, Op, Operand, Pc, Register, ShapeId, Test, UnaryOperator,
};
use crate::code::{Link, Service, Stub};
use crate::value::Value;

const ARRAY_TAG: i32 = Value::ARRAY_TAG as i32;
const FINISH: SlowPath = SlowPath::Finish(Service::Step);

impl Baseline<'_> {
    pub(super) fn fast_path(&mut self, pc: Pc, op: &Op) {
        match *op {
            Op::Move { to, from } => {
                self.load(RAX, from);
                self.store(to);
            }
            Op::Unary { operator, to, operand } => {
                self.unary(pc, operator, operand);
                self.store(to);
            }
            Op::Binary { operator, to, left, right } => {
                self.binary(pc, operator, left, right);
                self.store(to);
            }
            Op::Length { to, of } => {
                let slow = self.slow_path(pc, FINISH);
                self.load_object(of, Value::ARRAY_TAG, slow);
                asm!(self.emitter; mov rax, [frame_arg - ARRAY_TAG]);
                self.store(to);
            }
            Op::GetElement { to, array, index } => {
                self.find_element(pc, array, index);
                asm!(self.emitter; mov rax, [frame_arg + path_arg * 4 + 8 - ARRAY_TAG]);
                self.store(to);
            }
            Op::SetElement { array, index, value } => {
                self.find_element(pc, array, index);
                self.load(RAX, value);
                asm!(self.emitter; mov [frame_arg + path_arg * 4 + 8 - ARRAY_TAG], rax);
            }
            Op::NewRecord { to, shape, ref values } => {
                self.new_record(pc, shape, values);
                self.store(to);
            }
            Op::GetField { to, record, .. } => {
                self.find_field(pc, record);
                asm!(self.emitter; mov rax, [rax]);
                self.store(to);
            }
            Op::SetField { record, value, .. } => {
                self.find_field(pc, record);
                self.load(RCX, value);
                asm!(self.emitter; mov [rax], rcx);
            }
            Op::Builtin { .. } => self.ask_runtime(Service::Step, pc),
            Op::Call { to, callee, ref arguments } => {
                self.call_function(pc, callee, arguments);
                self.store(to);
            }
            Op::Return { value } => {
                self.load(RAX, value);
                self.leave(pc);
            }
            Op::Jump { target } => self.emitter.jump(self.label_of(target)),
            Op::JumpIf { test, is, target } => self.branch(pc, test, is, self.label_of(target)),
            Op::LoopHead => {
                self.count_heat(pc, 1, SlowPath::Leave);
                let safepoint = self.slow_path(pc, FINISH);
                asm!(self.emitter; cmp rbx, [r14 + context!(stack_limit)]);
                self.emitter.jump_if(Condition::Above, safepoint);
            }
        }
    }

    fn load(&mut self, into: Rq, operand: Operand) {
        match operand {
            Operand::Register(register) => {
                asm!(self.emitter; mov Rq(into), [rbx + displacement(register)]);
            }
            Operand::Constant(Value(word)) => match i32::try_from(word as i64) {
                Ok(small) => asm!(self.emitter; mov Rq(into), DWORD small),
                Err(_) => asm!(self.emitter; mov Rq(into), QWORD word as i64),
            },
        }
    }

    fn store(&mut self, to: Register) {
        asm!(self.emitter; mov [rbx + displacement(to)], rax);
    }

    fn load_integer(&mut self, into: Rq, operand: Operand, otherwise: DynamicLabel) {
        self.load(into, operand);
        if !matches!(operand, Operand::Constant(value) if value.as_integer().is_some()) {
            asm!(self.emitter; test Rb(into), 1);
            self.emitter.jump_if(Condition::NotEqual, otherwise);
        }
    }

    /// Into `frame_arg`.
    fn load_object(&mut self, operand: Operand, tag: u8, otherwise: DynamicLabel) {
        self.load(self.emitter.isa.arguments()[0], operand);
        asm!(self.emitter; lea eax, [frame_arg - i32::from(tag)]; test al, Value::TAG_MASK as i8);
        self.emitter.jump_if(Condition::NotEqual, otherwise);
    }

    fn unary(&mut self, pc: Pc, operator: UnaryOperator, operand: Operand) {
        match operator {
            UnaryOperator::Negate => {
                let fail = self.slow_path(pc, SlowPath::Fail);
                self.load_integer(RAX, operand, fail);
                asm!(self.emitter; neg rax);
                self.emitter.jump_if(Condition::Overflow, fail);
            }
            UnaryOperator::Not => {
                let (not_boolean, inverted) = self.inversion(pc);
                let truth_bit = (Value::TRUE.0 ^ Value::FALSE.0) as i8;
                self.load(RAX, operand);
                asm!(self.emitter
                    ; mov rcx, rax
                    ; xor rax, BYTE truth_bit
                    ; or rcx, BYTE truth_bit
                    ; cmp rcx, Value::TRUE.0 as i32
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
                self.emitter.set_al_if(condition(comparison));
                return asm!(self.emitter; movzx eax, al; lea eax, [rax * 8 + Value::FALSE.0 as i32]);
            }
            And | Or | Xor => self.slow_path(pc, FINISH),
            _ => self.slow_path(pc, SlowPath::Fail),
        };
        self.load_integer(RAX, left, slow);
        self.load_integer(RCX, right, slow);
        let emitter = &mut self.emitter;
        if let Divide | Remainder = operator {
            asm!(emitter; test rcx, rcx);
            emitter.jump_if(Condition::Equal, slow);
            // An even divisor is never -1, so this cannot trap.
            asm!(emitter; cqo; idiv rcx);
        } else if let ShiftLeft | ShiftRight = operator {
            asm!(emitter; sar rcx, 1; cmp rcx, BYTE 63);
            emitter.jump_if(Condition::Above, slow);
        }
        match operator {
            Add => asm!(emitter; add rax, rcx),
            Subtract => asm!(emitter; sub rax, rcx),
            Multiply => asm!(emitter; sar rax, 1; imul rax, rcx),
            Divide => asm!(emitter; add rax, rax),
            Remainder => asm!(emitter; mov rax, rdx),
            And => asm!(emitter; and rax, rcx),
            Or => asm!(emitter; or rax, rcx),
            Xor => asm!(emitter; xor rax, rcx),
            ShiftLeft => {
                asm!(emitter; mov rdx, rax; shl rax, cl; mov spare, rax; sar spare, cl; cmp spare, rdx)
            }
            ShiftRight => asm!(emitter; sar rax, cl; and rax, BYTE -2),
            Compare(_) => {}
        }
        match operator {
            Add | Subtract | Multiply | Divide => emitter.jump_if(Condition::Overflow, slow),
            ShiftLeft => emitter.jump_if(Condition::NotEqual, slow),
            _ => {}
        }
    }

    /// Sets the flags.
    fn compare(&mut self, pc: Pc, comparison: Comparison, left: Operand, right: Operand) {
        if comparison.needs_integers() {
            let fail = self.slow_path(pc, SlowPath::Fail);
            self.load_integer(RAX, left, fail);
            self.load_integer(RCX, right, fail);
        } else {
            self.load(RAX, left);
            self.load(RCX, right);
        }
        asm!(self.emitter; cmp rax, rcx);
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
                self.load(RAX, operand);
                asm!(self.emitter; cmp rax, Value::boolean(is).0 as i32);
                self.emitter.jump_if(Condition::Equal, target);
                asm!(self.emitter; cmp rax, Value::boolean(!is).0 as i32);
                self.emitter.jump_if(Condition::NotEqual, fail);
            }
        }
    }

    /// Leaves the array in `frame_arg` and the index, within its bounds, in `path_arg`.
    fn find_element(&mut self, pc: Pc, array: Operand, index: Operand) {
        let fail = self.slow_path(pc, SlowPath::Fail);
        self.load_object(array, Value::ARRAY_TAG, fail);
        self.load_integer(self.emitter.isa.arguments()[3], index, fail);
        asm!(self.emitter; cmp path_arg, [frame_arg - ARRAY_TAG]);
        self.emitter.jump_if(Condition::AboveOrEqual, fail);
    }

    /// Leaves the field's address in `rax`.
    fn find_field(&mut self, pc: Pc, record: Operand) {
        let miss = self.slow_path(pc, SlowPath::Finish(Service::FieldMiss));
        self.load_object(record, Value::RECORD_TAG, miss);
        self.call(Link::FieldCache { pc, position: 0 });
        asm!(self.emitter; test rax, rax);
        self.emitter.jump_if(Condition::Equal, miss);
    }

    fn new_record(&mut self, pc: Pc, shape: ShapeId, values: &[Operand]) {
        let chunk_is_full = self.slow_path(pc, FINISH);
        asm!(self.emitter
            ; mov rax, [r14 + context!(heap_cursor)]
            ; lea rcx, [rax + 8 * (1 + values.len() as i32)]
            ; cmp rcx, [r14 + context!(heap_end)]
        );
        self.emitter.jump_if(Condition::Above, chunk_is_full);
        asm!(self.emitter; mov [r14 + context!(heap_cursor)], rcx; mov QWORD [rax], shape.0 as i32);
        for (&value, word) in values.iter().zip(1..) {
            self.load(RCX, value);
            asm!(self.emitter; mov [rax + 8 * word], rcx);
        }
        asm!(self.emitter; or rax, BYTE Value::RECORD_TAG as i8);
    }

    fn call_function(&mut self, pc: Pc, callee: Callee, arguments: &[Operand]) {
        let check = self.slow_path(pc, SlowPath::Retry);
        let link = match callee {
            Callee::Known(id) => {
                self.set_number(id.0);
                Link::Function(id)
            }
            Callee::Value(operand) => {
                self.load(self.emitter.isa.arguments()[2], operand);
                asm!(self.emitter; cmp number_arg32, Value::function_low_bits(arguments.len()) as i32);
                self.emitter.jump_if(Condition::NotEqual, check);
                asm!(self.emitter; shr number_arg, 32);
                Link::Stub(Stub::Dispatch)
            }
        };
        asm!(self.emitter
            ; lea frame_arg, [rbx + 8 * self.function.frame_slots as i32]
            ; cmp frame_arg, [r14 + context!(stack_limit)]
        );
        self.emitter.jump_if(Condition::Above, check);
        for (&argument, slot) in arguments.iter().zip(0..) {
            self.load(RAX, argument);
            asm!(self.emitter; mov [frame_arg + 8 * slot], rax);
        }
        asm!(self.emitter; mov context_arg, r14);
        self.call(link);
        self.await_value(pc);
    }
}

fn displacement(register: Register) -> i32 {
    8 * i32::from(register.0)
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
