//! A check's result, and the forms that it can be written in.

mod columns;
mod command;
mod format;
mod html;
mod json;
mod junit;
mod label;
mod markdown;
mod matrix;
mod merge;
mod prose;
mod results;
mod scores;
mod table;
#[cfg(test)]
mod tests;

pub use format::Format;
pub use results::{Report, Status};
