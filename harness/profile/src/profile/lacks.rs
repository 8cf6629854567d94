//! Says what a profile lacks, why, and what to do about it.

use foldhash::HashMap;

use super::tables::{Kind, Tables};
use crate::formats::kind::Format;
use crate::resolve::native::Module;
use crate::resolve::resolver::Resolver;
use crate::text::{counted, of_bytes};

/// A few are cut in any recording, as where a process starts and ends.
const MIN_CUT_PERCENT: usize = 5;
const MIN_UNNAMED_PERCENT: usize = 2;

pub(super) const NO_CALLERS: &str = "the recording has no callers; record with -g";

pub(super) fn missing_symbols(modules: &[Module]) -> Option<String> {
    let mut unread = modules
        .iter()
        .filter_map(|module| Some((of_bytes(&module.location.path), module.problem()?)));
    let (path, why) = unread.next()?;
    let others = match unread.count() as u64 {
        0 => String::new(),
        count => format!("; nor for {}", counted(count, "other file")),
    };
    Some(format!("there are no symbols for {path}: {why}{others}"))
}

pub(super) fn missing_files(resolver: &Resolver, pids: &[u32]) -> Option<String> {
    let has_file = |pid| {
        resolver
            .run
            .processes
            .ancestry(pid, u64::MAX)
            .any(|it| resolver.announced.has_files_of(it.pid))
    };
    let pid = pids.iter().find(|&&pid| !has_file(pid))?;
    Some(format!(
        "process {pid} ran generated code, but no jitdump, perf map or journal of it was found, so \
         its rows go by address. For names, have the runtime write one, or name it with --jit"
    ))
}

pub(super) fn cut_stacks(tables: &Tables) -> Option<String> {
    let mut is_cut = Vec::<bool>::with_capacity(tables.stacks.len());
    for stack in &tables.stacks {
        let is_mark = || tables[tables[stack.frame].function].kind == Kind::Cut;
        is_cut.push(stack.parent.map_or_else(is_mark, |parent| is_cut[parent.index()]));
    }
    let percent = 100 * tables.samples.iter().filter(|it| is_cut[it.stack.index()]).count()
        / tables.samples.len().max(1);
    (percent >= MIN_CUT_PERCENT).then(|| {
        format!(
            "{percent}% of the stacks lack their outer callers, and stand under `[cut]`: they are too \
             deep, or pass through code that has neither unwind rules nor a frame pointer"
        )
    })
}

/// Samples that follow the last record of their process, as when its runtime buffers them.
pub(super) fn missing_records(tables: &Tables, resolver: &Resolver) -> Option<String> {
    let mut last_ns_by_pid = HashMap::<u32, u64>::default();
    for file in resolver
        .announced
        .files
        .iter()
        .filter(|it| it.format == Format::Jitdump && it.timing.is_usable())
    {
        let last_ns = last_ns_by_pid.entry(file.owners[0].0).or_default();
        *last_ns = file.timeline.times_ns().map_or(0, |it| *it.end()).max(*last_ns);
    }
    tables.functions.iter().find(|it| it.kind == Kind::Unnamed)?;
    let is_late = |it: &&super::tables::Sample| {
        tables[tables.sampled_function(it)].kind == Kind::Unnamed
            && last_ns_by_pid
                .get(&tables[it.thread].pid)
                .is_some_and(|&last_ns| it.time_ns > last_ns)
    };
    let count = tables.samples.iter().filter(is_late).count();
    (count >= 100 && 100 * count >= MIN_UNNAMED_PERCENT * tables.samples.len()).then(|| {
        format!(
            "{} in unnamed code came after the jitdump's last record. If the runtime still had records \
             in its buffer, let it exit by itself, and name its whole file with --jit",
            counted(count as u64, "sample")
        )
    })
}

/// Why code of this kind has no lines.
pub(super) fn why_no_lines(kind: Kind, resolver: &Resolver) -> Option<&'static str> {
    Some(match kind {
        Kind::Named | Kind::Ambiguous
            if resolver.announced.files.iter().all(|it| it.format == Format::PerfMap) =>
        {
            "a perf map has none. Have the runtime write a jitdump, if it can"
        }
        Kind::Named | Kind::Ambiguous => {
            "its runtime announced none for it. Look for a switch of the runtime's, or go by the instructions"
        }
        Kind::Unnamed => {
            "nothing announced the code. Have the runtime write a jitdump or a journal"
        }
        Kind::Native => {
            "its file has no debug data. Build it with -g, or install its debug package, and record again"
        }
        Kind::Kernel | Kind::Cut => return None,
    })
}
