//! Expressions to bytecode.
//!
//! No expression assigns to a variable, so a variable's register can serve as an operand while
//! later operands are still being evaluated.

use std::collections::HashSet;

use super::compiler::{Compiled, Compiler, UNKNOWN_TARGET};
use super::{
    BinaryOperator, Builtin, Callee, MAX_FRAME_SLOTS, Op, Operand, Pc, Register, ShapeId, Test,
    arity_mismatch,
};
use crate::syntax::Position;
use crate::syntax::ast::{Expression, Form, Name, Suffix};
use crate::value::{Unpacked, Value};

impl<'s> Compiler<'_, 's> {
    /// The result is a constant, a variable, or a new temporary.
    pub(super) fn evaluate(&mut self, expression: &Expression<'s>) -> Compiled<Operand> {
        if let Some(operand) = self.simple_operand(expression)? {
            return Ok(operand);
        }
        let temporary = self.new_register(expression.position)?;
        self.evaluate_into(temporary, expression)?;
        Ok(Operand::Register(temporary))
    }

    /// Writes `to` last, since the expression may read it.
    pub(super) fn evaluate_into(&mut self, to: Register, expression: &Expression<'s>) -> Compiled {
        let (position, registers) = (expression.position, self.registers_in_use);
        match &expression.form {
            Form::Record(fields) => self.record(to, position, fields)?,
            &Form::Unary(operator, ref operand) => {
                let operand = self.evaluate(operand)?;
                self.emit(position, Op::Unary { operator, to, operand });
            }
            Form::Binary(first, rest) => {
                let first = self.evaluate(first)?;
                self.chain(to, position, first, rest, |compiler, to, left, step| {
                    let (operator, position, right) = step;
                    let right = compiler.evaluate(right)?;
                    compiler.emit(*position, Op::Binary { operator: *operator, to, left, right });
                    Ok(())
                })?;
            }
            Form::Logical { .. } => {
                let if_false = self.jump_if(expression, false)?;
                self.emit(position, Op::Move { to, from: Operand::Constant(Value::TRUE) });
                let to_end = self.emit(position, Op::Jump { target: UNKNOWN_TARGET });
                self.land(&if_false);
                self.emit(position, Op::Move { to, from: Operand::Constant(Value::FALSE) });
                self.land(&[to_end]);
            }
            Form::Postfix(base, suffixes) => self.postfix(to, base, suffixes)?,
            Form::Nil
            | Form::Boolean(_)
            | Form::Integer(_)
            | Form::String(_)
            | Form::Variable(_) => {
                let from = self.evaluate(expression)?;
                self.emit(position, Op::Move { to, from });
            }
        }
        self.registers_in_use = registers;
        Ok(())
    }

    /// Falls through unless the condition's value `is` this; returns the jumps taken when it is.
    pub(super) fn jump_if(&mut self, condition: &Expression<'s>, is: bool) -> Compiled<Vec<Pc>> {
        let registers = self.registers_in_use;
        let (position, test) = match &condition.form {
            Form::Logical { decided_by, operands } => {
                return self.jump_if_logical(*decided_by, operands, is);
            }
            Form::Binary(left, rest)
                if let [(BinaryOperator::Compare(comparison), position, right)] = &rest[..] =>
            {
                (*position, Test::Compare(*comparison, self.evaluate(left)?, self.evaluate(right)?))
            }
            _ => (condition.position, Test::Boolean(self.evaluate(condition)?)),
        };
        self.registers_in_use = registers;
        Ok(vec![self.emit(position, Op::JumpIf { test, is, target: UNKNOWN_TARGET })])
    }

    fn jump_if_logical(
        &mut self,
        decided_by: bool,
        operands: &[Expression<'s>],
        is: bool,
    ) -> Compiled<Vec<Pc>> {
        let (last, earlier) = operands.split_last().expect("a chain has operands");
        let mut decided = Vec::new();
        for operand in earlier {
            decided.extend(self.jump_if(operand, decided_by)?);
        }
        let mut taken = self.jump_if(last, is)?;
        if decided_by == is {
            taken.append(&mut decided);
        }
        self.land(&decided);
        Ok(taken)
    }

    /// The operand for an expression that needs no op.
    fn simple_operand(&mut self, expression: &Expression<'s>) -> Compiled<Option<Operand>> {
        let position = expression.position;
        let constant = match expression.form {
            Form::Nil => Value::NIL,
            Form::Boolean(value) => Value::boolean(value),
            Form::String(ref text) => Value::string(self.tables.string(text)),
            Form::Integer(value) => {
                i64::try_from(value).ok().and_then(Value::integer).ok_or_else(|| {
                    let (min, max) = (Value::MIN_INTEGER, Value::MAX_INTEGER);
                    position.error(format!("integer overflow: the range is {min} to {max}"))
                })?
            }
            Form::Variable(name) => return self.look_up(name, position).map(Some),
            _ => return Ok(None),
        };
        Ok(Some(Operand::Constant(constant)))
    }

    fn look_up(&self, name: &str, position: Position) -> Compiled<Operand> {
        if let Some(&register) = self.variables.get(name) {
            Ok(Operand::Register(register))
        } else if let Some(&(id, arity)) = self.tables.functions.get(name) {
            Ok(Operand::Constant(Value::function(id, arity)))
        } else if Builtin::find(name).is_some() {
            Err(position.error(format!("`{name}` is built in, and can only be called")))
        } else {
            Err(position.error(format!("there is no variable or function `{name}`")))
        }
    }

    /// Applies each step to the result of the one before. Only the last writes `to`.
    fn chain<S>(
        &mut self,
        to: Register,
        position: Position,
        first: Operand,
        steps: &[S],
        apply: impl Fn(&mut Self, Register, Operand, &S) -> Compiled,
    ) -> Compiled {
        let (last, earlier) = steps.split_last().expect("a chain has steps");
        let mut so_far = first;
        if !earlier.is_empty() {
            let temporary = self.new_register(position)?;
            let registers = self.registers_in_use;
            for step in earlier {
                apply(self, temporary, so_far, step)?;
                self.registers_in_use = registers;
                so_far = Operand::Register(temporary);
            }
        }
        apply(self, to, so_far, last)
    }

    fn postfix(&mut self, to: Register, base: &Expression<'s>, all: &[Suffix<'s>]) -> Compiled {
        let (Form::Variable(name), [Suffix::Call(_, arguments), rest @ ..]) = (&base.form, all)
        else {
            let first = self.evaluate(base)?;
            return self.chain(to, base.position, first, all, Self::suffix);
        };
        let name = Name { text: name, position: base.position };
        if rest.is_empty() {
            return self.call_by_name(to, name, arguments);
        }
        let result = self.new_register(base.position)?;
        self.call_by_name(result, name, arguments)?;
        self.chain(to, base.position, Operand::Register(result), rest, Self::suffix)
    }

    fn suffix(&mut self, to: Register, operand: Operand, suffix: &Suffix<'s>) -> Compiled {
        let (position, op) = match suffix {
            Suffix::Call(position, arguments) => {
                let arguments = self.arguments(*position, arguments)?;
                (*position, Op::Call { to, callee: Callee::Value(operand), arguments })
            }
            Suffix::Element(position, index) => {
                (*position, Op::GetElement { to, array: operand, index: self.evaluate(index)? })
            }
            Suffix::Field(name) => {
                let field = self.tables.string(name.text);
                (name.position, Op::GetField { to, record: operand, field })
            }
        };
        self.emit(position, op);
        Ok(())
    }

    fn call_by_name(&mut self, to: Register, name: Name<'s>, given: &[Expression<'s>]) -> Compiled {
        let Name { text, position } = name;
        let check_arity = |arity| match given.len() {
            count if count == arity => Ok(()),
            count => Err(position.error(arity_mismatch(text, arity, count))),
        };
        let op = match (self.look_up(text, position), Builtin::find(text)) {
            (Ok(Operand::Constant(value)), _) if let Unpacked::Function(id) = value.unpack() => {
                check_arity(self.tables.functions[text].1)?;
                let arguments = self.arguments(position, given)?;
                Op::Call { to, callee: Callee::Known(id), arguments }
            }
            (Ok(variable), _) => {
                let arguments = self.arguments(position, given)?;
                Op::Call { to, callee: Callee::Value(variable), arguments }
            }
            (Err(_), Some((builtin, arity))) => {
                check_arity(arity)?;
                let arguments = self.arguments(position, given)?;
                match builtin {
                    Builtin::Length => Op::Length { to, of: arguments[0] },
                    _ => Op::Builtin { to, builtin, arguments },
                }
            }
            (Err(unknown), None) => return Err(unknown),
        };
        self.emit(position, op);
        Ok(())
    }

    fn arguments(&mut self, call: Position, given: &[Expression<'s>]) -> Compiled<Box<[Operand]>> {
        if given.len() > MAX_FRAME_SLOTS as usize {
            return Err(call.error(format!("a call has at most {MAX_FRAME_SLOTS} arguments")));
        }
        given.iter().map(|argument| self.evaluate(argument)).collect()
    }

    fn record(
        &mut self,
        to: Register,
        position: Position,
        fields: &[(Name<'s>, Expression<'s>)],
    ) -> Compiled {
        let mut seen = HashSet::new();
        if let Some((name, _)) = fields.iter().find(|(name, _)| !seen.insert(name.text)) {
            return Err(name
                .position
                .error(format!("there are two fields called `{}`", name.text)));
        }
        let names = fields.iter().map(|(name, _)| self.tables.string(name.text)).collect();
        let shape = ShapeId(self.tables.shapes.intern(names));
        let values =
            fields.iter().map(|(_, value)| self.evaluate(value)).collect::<Compiled<_>>()?;
        self.emit(position, Op::NewRecord { to, shape, values });
        Ok(())
    }
}
