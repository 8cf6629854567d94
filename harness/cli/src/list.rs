//! `jitproof list`

use jitproof_agent::Backend;
use jitproof_consumers::shipped;
use jitproof_judge::Status;
use jitproof_profile::Event;
use jitproof_vm::Fault;

use crate::Result;
use crate::output::{self, BOLD};

pub(crate) fn main() -> Result<Status> {
    let suite = crate::suite()?;
    let scenarios = suite.scenarios().iter().map(|scenario| (scenario.name(), scenario.summary()));
    let consumers = shipped().map(|it| (it.about().name, it.about().description));
    let faults = Fault::ALL.iter().map(|fault| (fault.name(), fault.description()));
    let backends = Backend::ALL.iter().map(|&backend| (backend.name(), backend.description()));
    let events = Event::ALL.iter().map(|&event| (event.name(), needs(event)));
    let sections = [
        section("Scenarios", "check --scenario", scenarios),
        section("Runtimes", "check --runtime", suite.runtimes()),
        section("Consumers", "check --consumer", consumers),
        section("Faults", "check --fault", faults),
        section("Back ends", "run --emit", backends),
        section("Events", "check --event", events),
    ];
    output::result(&sections.join("\n"))?;
    Ok(Status::AsExpected)
}

fn section<'a>(title: &str, flag: &str, rows: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let rows: Vec<_> = rows.collect();
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let rows =
        rows.iter().map(|(name, about)| output::hanging(&format!("  {name:width$}  "), about));
    format!("{BOLD}{title}{BOLD:#} ({flag})\n{}", rows.collect::<String>())
}

fn needs(event: Event) -> &'static str {
    match event {
        _ if event == Event::default() => "works everywhere; the default",
        _ if event.is_clock() => "works everywhere",
        _ if event.is_hardware() => "needs perf_event_open and a PMU",
        _ => "needs perf_event_open",
    }
}
