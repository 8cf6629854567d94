//! The second matrix: our workloads on real runtimes. `docs/reference/verify.md` has the method.

mod file;
mod run;
mod workload;

pub(crate) use file::Runtime;
pub(crate) use run::Runner;
