//! `jitproof verify`

use std::ffi::OsString;
use std::path::PathBuf;

use jitproof_consumers::Tool;
use jitproof_judge::{Status, Switchable, Verify};
use jitproof_profile::{Purpose, Switches};

use crate::result_file::ResultFile;
use crate::{Result, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  jitproof verify -- ./my-vm bench.js
  jitproof verify --consumer perf-jitdump,samply --html verify.html -- node app.js

The command's stdout goes to stderr. Ctrl-C ends the command, and gives the verdict so far.
Exit status: 0 no error, 1 an error, 2 no probe met generated code.")]
pub(crate) struct Args {
    /// Also score this profiler's names on this VM; may be repeated
    #[arg(long = "consumer", value_name = "NAME", value_delimiter = ',')]
    consumers: Vec<String>,
    /// Use this program for a consumer's tool, such as perf=/opt/perf
    #[arg(long = "tool", value_name = "NAME=PATH")]
    tools: Vec<Tool>,
    /// The form of the report on stdout
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Also write the report to FILE, as a web page with the probes by address and time
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Set no variables: leave the command's runtimes as they are
    #[arg(long)]
    as_is: bool,
    /// Run this command, and probe it with its threads and children
    #[arg(value_name = "COMMAND", trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
}

pub(crate) fn main(args: Args) -> Result<Status> {
    let page = args.html.as_deref().map(ResultFile::reserve).transpose()?;
    let signals = jitproof_consumers::sys::CaughtSignals::catch()?;
    let command = Switchable::new(args.command, jitproof_collector::LIBRARY);
    let mut program = command.program((!args.as_is).then_some(Purpose::Announce))?;
    signals.pass_on_ignored(&mut program.0);
    program.1.iter().flat_map(Switches::notes).for_each(|note| output::note(note));
    let found =
        Verify { consumers: args.consumers, tools: args.tools }.run(program, &signals.stop)?;

    found.warnings.iter().for_each(|warning| output::warning(warning));
    if let Some(status) = found.exit_status.filter(|status| !status.success()) {
        output::warning(&format!("the command failed ({status})"));
    }
    let printed = output::result(&match args.format {
        Format::Text => found.text(),
        Format::Json => found.json(),
        Format::Junit => found.junit(),
    });
    page.map_or(Ok(()), |page| page.write(&found.html()))?;
    printed.map(|()| found.status())
}
