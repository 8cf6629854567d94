//! The syntax tree.
//!
//! Chains (`a + b + c`, `a.b[c]`, `else if`) are lists, so the tree is only as deep as the source
//! is nested. The parser limits that, which keeps every walk of the tree off the end of the stack.

use super::Position;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Name<'s> {
    pub text: &'s str,
    pub position: Position,
}

#[derive(Debug)]
pub(crate) struct Function<'s> {
    pub name: Name<'s>,
    pub parameters: Vec<Name<'s>>,
    pub body: Block<'s>,
}

#[derive(Debug)]
pub(crate) struct Block<'s> {
    pub statements: Vec<Statement<'s>>,
    pub closing_brace: Position,
}

#[derive(Debug)]
pub(crate) enum Statement<'s> {
    Let(Name<'s>, Expression<'s>),
    Assign(Place<'s>, Expression<'s>),
    Evaluate(Expression<'s>),
    If { arms: Vec<(Expression<'s>, Block<'s>)>, otherwise: Option<Block<'s>> },
    While { position: Position, condition: Expression<'s>, body: Block<'s> },
    Block(Block<'s>),
    Break(Position),
    Continue(Position),
    Return(Position, Option<Expression<'s>>),
}

/// The left side of an assignment.
#[derive(Debug)]
pub(crate) enum Place<'s> {
    Variable(Name<'s>),
    Element { array: Expression<'s>, bracket: Position, index: Expression<'s> },
    Field { record: Expression<'s>, field: Name<'s> },
}

#[derive(Debug)]
pub(crate) struct Expression<'s> {
    /// Where it starts.
    pub position: Position,
    pub form: Form<'s>,
}

#[derive(Debug)]
pub(crate) enum Form<'s> {
    Nil,
    Boolean(bool),
    /// Not yet checked against the range of integers.
    Integer(i128),
    String(String),
    Variable(&'s str),
    Record(Vec<(Name<'s>, Expression<'s>)>),
    Unary(UnaryOperator, Box<Expression<'s>>),
    /// Applied from left to right.
    Binary(Box<Expression<'s>>, Vec<(BinaryOperator, Position, Expression<'s>)>),
    /// Operands joined by `||` (which `true` decides) or by `&&` (which `false` decides).
    Logical {
        decided_by: bool,
        operands: Vec<Expression<'s>>,
    },
    Postfix(Box<Expression<'s>>, Vec<Suffix<'s>>),
}

#[derive(Debug)]
pub(crate) enum Suffix<'s> {
    Call(Position, Vec<Expression<'s>>),
    Element(Position, Expression<'s>),
    Field(Name<'s>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnaryOperator {
    Negate,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinaryOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Compare(Comparison),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl UnaryOperator {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Negate => "-",
            Self::Not => "!",
        }
    }
}

impl BinaryOperator {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::And => "&",
            Self::Or => "|",
            Self::Xor => "^",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::Compare(comparison) => comparison.symbol(),
        }
    }
}

impl Comparison {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }

    /// The comparison that holds exactly when this one does not.
    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }

    /// Equality takes any two values; order takes integers.
    pub(crate) fn needs_integers(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual)
    }
}
