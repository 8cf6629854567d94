//! One resolved profile, and the views over it.

mod build;
mod children;
mod frames;
pub(crate) mod lint;
mod names;
mod open;
mod options;
mod roots;
mod tables;
mod tier;
pub mod view;

pub use self::open::{Profile, StackFrame};
pub use self::options::{Detail, ProfileOptions};
