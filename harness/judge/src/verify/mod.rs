//! Holds what any VM announces against what its stopped threads show. `docs/reference/verify.md` has the rules.

mod audit;
mod bytes;
mod consumers;
mod describe;
mod examine;
mod findings;
mod page;
mod render;
mod rules;
mod run;
mod stack;
mod truth;

pub use audit::Audit;
pub use findings::Problem;
pub(crate) use run::ProbedCode;
pub use run::{Program, Verification, Verify};
