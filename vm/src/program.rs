//! A toy program, checked and compiled to bytecode.

use std::{str, thread};

use crate::ProgramError;
use crate::bytecode::{self, Bytecode};
use crate::syntax::{self, Position, SourceError};

/// Enough for the deepest nesting that the parser accepts, in an unoptimised build too.
const COMPILER_STACK_BYTES: usize = 32 << 20;

/// A toy program, ready to [`run`](crate::run).
#[derive(Debug)]
pub struct Program {
    pub(crate) file_name: String,
    /// Boxed, as a forked child loses the stack on which the caller may keep the program.
    pub(crate) bytecode: Box<Bytecode>,
}

impl Program {
    /// Longer sources are refused.
    pub const MAX_SOURCE_BYTES: usize = 16 << 20;

    /// Compiles `source`. Errors and profilers will call it `file_name`.
    pub fn compile(file_name: &str, source: &str) -> Result<Self, ProgramError> {
        Self::from_bytes(file_name, source.as_bytes())
    }

    /// Compiles a file's content, which must be UTF-8.
    pub fn from_bytes(file_name: &str, source: &[u8]) -> Result<Self, ProgramError> {
        let compile = || bytecode::compile(&syntax::parse(decode(source)?)?);
        // The caller's stack may be of any size, so it serves only where no thread can be had.
        let compiled = thread::scope(|scope| {
            let builder = thread::Builder::new().stack_size(COMPILER_STACK_BYTES);
            match builder.spawn_scoped(scope, compile) {
                Ok(thread) => {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                }
                Err(_) => compile(),
            }
        });
        match compiled {
            Ok(bytecode) => {
                Ok(Self { file_name: file_name.to_owned(), bytecode: Box::new(bytecode) })
            }
            Err(error) => Err(ProgramError::new(file_name, error)),
        }
    }

    /// The same program, starting at another function. `None` unless it has one of that name with
    /// no parameters.
    pub fn starting_at(mut self, function: &str) -> Option<Self> {
        let bytecode = &self.bytecode;
        let fits = |it: &bytecode::Function| it.name == function && it.arity == 0;
        let start = bytecode.function_ids().find(|&id| fits(bytecode.function(id)))?;
        self.bytecode.main = start;
        Some(self)
    }
}

fn decode(source: &[u8]) -> Result<&str, SourceError> {
    if source.len() > Program::MAX_SOURCE_BYTES {
        let limit_mib = Program::MAX_SOURCE_BYTES >> 20;
        return Err(Position::START.error(format!("the file is over the limit of {limit_mib} MiB")));
    }
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, 1..=255, ..] | [1..=255, 0, ..] = source {
        return Err(Position::START.error("the file seems to be UTF-16; save it as UTF-8"));
    }
    str::from_utf8(source).map_err(|error| {
        let valid = String::from_utf8_lossy(&source[..error.valid_up_to()]);
        syntax::end_of(&valid).error("this is not UTF-8 text; save the file as UTF-8")
    })
}
