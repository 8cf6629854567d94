//! What the operators mean.

use crate::bytecode::{BinaryOperator, Comparison, UnaryOperator};
use crate::value::{Unpacked, Value};

pub(super) fn unary(operator: UnaryOperator, operand: Value) -> Result<Value, String> {
    let result = match (operator, operand.unpack()) {
        (UnaryOperator::Negate, Unpacked::Integer(value)) => Value::integer(-value),
        (UnaryOperator::Not, Unpacked::Integer(value)) => Value::integer(!value),
        (UnaryOperator::Not, Unpacked::Boolean(value)) => Some(Value::boolean(!value)),
        _ => {
            let (symbol, type_name) = (operator.symbol(), operand.type_name());
            return Err(format!("type error: `{symbol}` does not apply to {type_name}"));
        }
    };
    result.ok_or_else(|| format!("integer overflow: -({})", Value::MIN_INTEGER))
}

#[inline]
pub(super) fn binary(operator: BinaryOperator, left: Value, right: Value) -> Result<Value, String> {
    if let BinaryOperator::Compare(comparison) = operator {
        return compare(comparison, left, right).map(Value::boolean);
    }
    match (left.as_integer(), right.as_integer()) {
        (Some(left), Some(right)) => on_integers(operator, left, right)
            .and_then(Value::integer)
            .ok_or_else(|| why_undefined(operator, left, right)),
        _ => on_booleans(operator, left, right)
            .map(Value::boolean)
            .ok_or_else(|| wrong_types(operator.symbol(), left, right)),
    }
}

#[inline]
pub(super) fn compare(comparison: Comparison, left: Value, right: Value) -> Result<bool, String> {
    if comparison.needs_integers() && left.as_integer().and(right.as_integer()).is_none() {
        return Err(wrong_types(comparison.symbol(), left, right));
    }
    // Tagging keeps the order of integers.
    let (left, right) = (left.0 as i64, right.0 as i64);
    Ok(match comparison {
        Comparison::Equal => left == right,
        Comparison::NotEqual => left != right,
        Comparison::Less => left < right,
        Comparison::LessOrEqual => left <= right,
        Comparison::Greater => left > right,
        Comparison::GreaterOrEqual => left >= right,
    })
}

#[inline]
fn on_integers(operator: BinaryOperator, left: i64, right: i64) -> Option<i64> {
    let shift = || (0..64).contains(&right).then_some(right as u32);
    match operator {
        BinaryOperator::Add => left.checked_add(right),
        BinaryOperator::Subtract => left.checked_sub(right),
        BinaryOperator::Multiply => left.checked_mul(right),
        BinaryOperator::Divide => left.checked_div(right),
        BinaryOperator::Remainder => left.checked_rem(right),
        BinaryOperator::And => Some(left & right),
        BinaryOperator::Or => Some(left | right),
        BinaryOperator::Xor => Some(left ^ right),
        BinaryOperator::ShiftLeft => i64::try_from(i128::from(left) << shift()?).ok(),
        BinaryOperator::ShiftRight => Some(left >> shift()?),
        BinaryOperator::Compare(_) => None,
    }
}

fn on_booleans(operator: BinaryOperator, left: Value, right: Value) -> Option<bool> {
    let (Unpacked::Boolean(left), Unpacked::Boolean(right)) = (left.unpack(), right.unpack())
    else {
        return None;
    };
    match operator {
        BinaryOperator::And => Some(left & right),
        BinaryOperator::Or => Some(left | right),
        BinaryOperator::Xor => Some(left ^ right),
        _ => None,
    }
}

#[cold]
fn why_undefined(operator: BinaryOperator, left: i64, right: i64) -> String {
    use BinaryOperator::{Divide, Remainder, ShiftLeft, ShiftRight};
    let cause = match (operator, right) {
        (Divide | Remainder, 0) => "division by zero",
        (ShiftLeft | ShiftRight, ..0 | 64..) => "overflow: a shift is by 0 to 63 bits",
        _ => "integer overflow",
    };
    format!("{cause}: {left} {} {right}", operator.symbol())
}

#[cold]
fn wrong_types(symbol: &str, left: Value, right: Value) -> String {
    let (left, right) = (left.type_name(), right.type_name());
    format!("type error: `{symbol}` does not apply to {left} and {right}")
}
