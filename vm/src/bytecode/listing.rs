//! Bytecode as text, for profilers that annotate by it.

use super::{Bytecode, Callee, FunctionId, Op, Operand, Register, Test};
use crate::value::Unpacked;

impl Bytecode {
    /// One line for each of the function's ops.
    pub(crate) fn listing(&self, id: FunctionId) -> String {
        let function = self.function(id);
        let lines = function.pcs.clone().map(|pc| {
            let (op, line) = (self.describe(self.op(pc)), self.position(pc).line);
            format!("{pc:>5}  {op:<32} // {}, line {line}\n", function.name)
        });
        lines.collect()
    }

    fn describe(&self, op: &Op) -> String {
        let show = |operand: &Operand| self.describe_operand(*operand);
        let list = |operands: &[Operand]| operands.iter().map(show).collect::<Vec<_>>().join(", ");
        let assign = |to: &Register, value: String| format!("r{} = {value}", to.0);
        match op {
            Op::Move { to, from } => assign(to, show(from)),
            Op::Unary { operator, to, operand } => {
                assign(to, format!("{}{}", operator.symbol(), show(operand)))
            }
            Op::Binary { operator, to, left, right } => {
                assign(to, format!("{} {} {}", show(left), operator.symbol(), show(right)))
            }
            Op::Length { to, of } => assign(to, format!("len({})", show(of))),
            Op::GetElement { to, array, index } => {
                assign(to, format!("{}[{}]", show(array), show(index)))
            }
            Op::SetElement { array, index, value } => {
                format!("{}[{}] = {}", show(array), show(index), show(value))
            }
            Op::NewRecord { to, shape, values } => {
                let fields = self.shape(*shape).iter().zip(values);
                let fields: Vec<_> = fields
                    .map(|(&name, value)| format!("{}: {}", self.string(name), show(value)))
                    .collect();
                assign(to, format!("{{{}}}", fields.join(", ")))
            }
            Op::GetField { to, record, field } => {
                assign(to, format!("{}.{}", show(record), self.string(*field)))
            }
            Op::SetField { record, field, value } => {
                format!("{}.{} = {}", show(record), self.string(*field), show(value))
            }
            Op::Builtin { to, builtin, arguments } => {
                assign(to, format!("{}({})", builtin.name(), list(arguments)))
            }
            Op::Call { to, callee, arguments } => {
                let callee = match callee {
                    Callee::Known(id) => self.function(*id).name.clone(),
                    Callee::Value(operand) => show(operand),
                };
                assign(to, format!("{callee}({})", list(arguments)))
            }
            Op::Return { value } => format!("return {}", show(value)),
            Op::Jump { target } => format!("jump {target}"),
            Op::JumpIf { test, is, target } => {
                let test = match test {
                    Test::Boolean(operand) => show(operand),
                    Test::Compare(comparison, left, right) => {
                        format!("{} {} {}", show(left), comparison.symbol(), show(right))
                    }
                };
                format!("jump {target} {} {test}", if *is { "if" } else { "unless" })
            }
            Op::LoopHead => "loop".to_owned(),
        }
    }

    fn describe_operand(&self, operand: Operand) -> String {
        match operand {
            Operand::Register(register) => format!("r{}", register.0),
            Operand::Constant(value) => match value.unpack() {
                Unpacked::Integer(value) => value.to_string(),
                Unpacked::Boolean(value) => value.to_string(),
                Unpacked::String(id) => format!("{:?}", self.string(id)),
                Unpacked::Function(id) => self.function(id).name.clone(),
                _ => value.type_name().to_owned(),
            },
        }
    }
}
