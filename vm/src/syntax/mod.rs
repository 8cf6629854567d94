//! Source text to syntax tree.

pub(crate) mod ast;
mod expression;
mod lexer;
mod parser;

pub(crate) use lexer::end_of;
pub(crate) use parser::parse;

/// A place in the source. Both count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    pub(crate) fn error(self, message: impl Into<String>) -> SourceError {
        SourceError { position: self, message: message.into() }
    }
}

/// A mistake in a program whose file name is not at hand.
#[derive(Clone, Debug)]
pub(crate) struct SourceError {
    pub position: Position,
    pub message: String,
}
