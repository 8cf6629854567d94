//! A check's result, and the forms that it can be written in.

mod columns;
mod command;
mod format;
pub(crate) mod html;
mod json;
mod junit;
mod label;
mod markdown;
mod matrix;
mod merge;
mod prose;
mod results;
mod runtimes;
mod scores;
mod table;
#[cfg(test)]
mod tests;

pub use format::Format;
pub use results::{Report, Status};
