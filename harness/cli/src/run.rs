//! `jitproof run`

use std::path::{Path, PathBuf};
use std::{fs, io};

use jitproof_agent::{Backend, LineTarget};
use jitproof_judge::Status;
use jitproof_vm::{CacheSize, Error, Fault, MemoryLayout, Options, Program, Tier};

use crate::result_file::{ResultFile, cannot_write, is_same_file};
use crate::source::Source;
use crate::{Result, one_of, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jitproof run fib.toy
  jitproof run fib.toy --tier baseline --code-cache 4k --emit jitdump --out profile")]
pub(crate) struct Args {
    /// The program
    #[arg(value_name = "FILE.toy")]
    file: PathBuf,
    /// Which code is compiled: hot functions, none, or all at one tier before their first call
    #[arg(long, default_value_t, value_parser = one_of(Tier::ALL, Tier::name))]
    tier: Tier,
    /// Room for generated code, in bytes or with k or m [default: 16m]
    #[arg(long, value_name = "SIZE")]
    code_cache: Option<CacheSize>,
    /// Announce generated code through these back ends [default: none]
    #[arg(long, value_name = "BACKEND,...", value_delimiter = ',')]
    #[arg(value_parser = one_of(Backend::ALL, Backend::name))]
    emit: Vec<Backend>,
    /// Leave the writing of perf-map, jitdump and journal to a thread of the agent
    #[arg(long)]
    deferred: bool,
    /// Where the back ends write; created if missing. The perf map always goes to /tmp, or %TMP%
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What line tables point at; a listing is written beside the back ends' files
    #[arg(long, value_name = "TARGET", default_value_t)]
    #[arg(value_parser = one_of(LineTarget::ALL, LineTarget::name))]
    lines: LineTarget,
    /// How the memory for generated code is mapped
    #[arg(long, value_name = "LAYOUT", default_value_t)]
    #[arg(value_parser = one_of(MemoryLayout::ALL, MemoryLayout::name))]
    memory: MemoryLayout,
    /// Compile baseline functions without frame pointers, so that stacks need unwind data
    #[arg(long)]
    no_frame_pointers: bool,
    /// Make generated code keep its id in a register; with --out, also write the ledger
    #[arg(long)]
    witness: bool,
    /// Plant a mistake between the VM and the agent, to see `verify` find it
    #[arg(long, value_name = "NAME", value_parser = one_of(Fault::ALL, Fault::name))]
    fault: Option<Fault>,
    /// Write the code cache's loads, moves, frees and reuses to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
}

pub(crate) fn main(args: Args) -> Result<Status> {
    let source = Source::read(&args.file)?;
    let program = match Program::from_bytes(&source.name, &source.bytes) {
        Ok(program) => program,
        Err(mistake) => return Ok(source.report(mistake)),
    };
    if let Some(dir) = &args.out {
        if dir.is_file() {
            return Err(format!("{} is a file; --out needs a folder", dir.display()).into());
        }
        fs::create_dir_all(dir).map_err(cannot_write(dir))?;
    }
    // Opened first, so that a bad path does not waste a long run.
    let stats = args.stats.as_deref().map(|path| create_stats(path, &args.file)).transpose()?;

    let options = Options {
        tier: args.tier,
        code_cache: args.code_cache,
        witness: args.witness,
        line_target: args.lines,
        memory: args.memory,
        omit_frame_pointers: args.no_frame_pointers,
        emit: args.emit,
        fault: args.fault,
        deferred: args.deferred,
        ledger_dir: args.out.clone().filter(|_| args.witness),
        emit_dir: args.out,
        ..Default::default()
    };
    let outcome = match jitproof_vm::run(&program, options, &mut io::stdout()) {
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            return Ok(Status::AsExpected);
        }
        outcome => outcome?,
    };

    if outcome.dropped_events > 0 {
        let count = outcome.dropped_events;
        output::warning(&format!("{count} events were not written; profiles will lack names"));
    }
    let status = outcome.error.map_or(Status::AsExpected, |mistake| source.report(mistake));
    if let Some(file) = stats {
        file.write(&(serde_json::to_string(&outcome.stats)? + "\n"))?;
    }
    Ok(status)
}

fn create_stats(path: &Path, program: &Path) -> Result<ResultFile> {
    if is_same_file(path, program) {
        return Err(format!("--stats would overwrite the program {}", path.display()).into());
    }
    ResultFile::reserve(path)
}
