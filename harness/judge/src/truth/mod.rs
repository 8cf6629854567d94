//! What was really running, whatever the subject. No consumer's crate can see it.

mod hit;
mod run;

pub(crate) use hit::{Code, Hit, Place, Stack, inlining};
pub use run::Oracle;
pub(crate) use run::{Control, Names, Stay, Truth};
