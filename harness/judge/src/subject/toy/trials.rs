//! Short runs of the VM in this process, with no profiler.

use std::error::Error;
use std::io;
use std::path::Path;
use std::time::Instant;

use jitproof_agent::Backend;
use jitproof_vm::{Options, Program, ProgramError, Tier};

const STORM_FUNCTIONS: usize = 2000;

const STEADY: &str = "\
fn step(n) { if n % 2 == 0 { return n / 2; } return 3 * n + 1; }
fn main() {
  let start = 1;
  while start < 150000 {
    let n = start;
    while n != 1 { n = step(n); }
    start = start + 1;
  }
}";

pub(crate) struct Trial(Program, Tier);

impl Trial {
    /// It only shows that generated code can run.
    pub(crate) fn empty() -> Result<Self, ProgramError> {
        Ok(Self(Program::compile("empty.toy", "fn main() {}")?, Tier::Baseline))
    }

    /// It compiles little, and runs that for long.
    pub(crate) fn steady() -> Result<Self, ProgramError> {
        Ok(Self(Program::compile("steady.toy", STEADY)?, Tier::Auto))
    }

    /// It does little but compile.
    pub(crate) fn storm() -> Result<Self, ProgramError> {
        let functions =
            (0..STORM_FUNCTIONS).map(|it| format!("fn f{it}(n) {{ return n * {it} + 1; }}\n"));
        let calls: String = (0..STORM_FUNCTIONS).map(|it| format!("  f{it}(1);\n")).collect();
        let source = functions.collect::<String>() + &format!("fn main() {{\n{calls}}}\n");
        Ok(Self(Program::compile("storm.toy", &source)?, Tier::Baseline))
    }

    /// Times a whole run, with the start and the end of its agent.
    pub(crate) fn seconds(
        &self,
        emit: &[Backend],
        deferred: bool,
        dir: &Path,
    ) -> Result<f64, Box<dyn Error>> {
        let (emit, emit_dir) = (emit.into(), Some(dir.to_owned()));
        let options = Options { emit, deferred, emit_dir, tier: self.1, ..Default::default() };
        let start = Instant::now();
        let outcome = jitproof_vm::run(&self.0, options, &mut io::sink())?;
        match (outcome.error, outcome.dropped_events) {
            (None, 0) => Ok(start.elapsed().as_secs_f64()),
            (None, count) => Err(format!("{count} events could not be written").into()),
            (Some(mistake), _) => Err(mistake.into()),
        }
    }
}
