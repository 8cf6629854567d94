//! Tells profilers about the VM's code. This is all that a VM needs to do with the agent.
//!
//! The one rule: announce a change before any thread runs the code that it affects. The code cache
//! calls [`Announcer::announce`] while every thread is still stopped.

use std::collections::HashMap;
use std::path::{self, PathBuf};

use jitproof_agent::{
    Agent, Batch, Cfa, Code, CodeId, CodeRange, DllMemory, Error, Inline, Kind, Line, Listing,
    UnwindRule,
};

use crate::cache::{CodeCache, Event, EventKind};
use crate::code::{self, FrameRule, FrameShape, Link, MachineCode, Place};
use crate::{Options, Program, ledger};

// Debuggers look for these.
jitproof_agent::define_gdb_symbols!();

pub(crate) struct Announcer {
    agent: Agent,
    /// Absolute, as a profiler may look for the source from anywhere.
    source_file: PathBuf,
    /// The agent's id for each of ours.
    ids: HashMap<code::CodeId, CodeId>,
}

impl Announcer {
    pub(crate) fn start(program: &Program, options: &Options) -> Result<Self, Error> {
        let mut builder = Agent::builder()
            .deferred(options.deferred)
            .line_target(options.line_target)
            .jitdump_move_records(options.move_records);
        for &backend in &options.emit {
            builder = builder.backend(backend);
        }
        if let Some(dir) = &options.emit_dir {
            builder = builder.dir(dir);
        }
        let file_name = &program.file_name;
        let source_file = path::absolute(file_name).unwrap_or_else(|_| file_name.into());
        Ok(Self { agent: builder.build()?, source_file, ids: HashMap::new() })
    }

    /// How much room to leave after each part of `code`: perf maps its unwind data there.
    pub(crate) fn gap_bytes(&self, code: &MachineCode) -> u32 {
        match &code.from_cranelift {
            Some(compiled) => self.agent.cranelift_gap_bytes(compiled),
            None => self.agent.unwind_gap_bytes(code.frame_rules.len()),
        }
    }

    /// Memory for the code cache, if the `image` back end is on and the system is Windows.
    pub(crate) fn reserve_dll(&self, size_bytes: u32) -> Result<Option<DllMemory>, Error> {
        self.agent.reserve_dll(size_bytes as usize)
    }

    pub(crate) fn dropped_events(&self) -> u64 {
        self.agent.stats().dropped_events
    }

    /// Announces one change to the cache.
    #[allow(unsafe_code)]
    pub(crate) fn announce(
        &mut self,
        events: &[Event],
        cache: &CodeCache<'_>,
    ) -> Result<(), Error> {
        if !self.agent.is_enabled() {
            return Ok(());
        }
        self.send(events)?;
        // Only the `image` back end needs the rest: it puts its files in place of the pages.
        if let Some(dll) = cache.dll() {
            // SAFETY: every thread is stopped outside generated code, the borrow of the cache keeps
            // writes out, and a panic never unwinds through that code.
            let published = unsafe { self.agent.publish_dll(dll) };
            // Frames return into this memory, so losing it leaves no way to go on.
            published.unwrap_or_else(|lost| panic!("{lost}"));
            return Ok(());
        }
        // SAFETY: the pages are a private mapping of our own, which is made writable for each
        // write, and the borrow of the cache keeps writes out.
        cache.private_pages().map_or(Ok(()), |pages| unsafe { self.agent.publish(pages) })
    }

    /// As a batch, a change costs one write for each file, and its moves count as simultaneous,
    /// which a compaction needs.
    fn send(&mut self, events: &[Event]) -> Result<(), Error> {
        self.agent.batch(|batch| {
            for Event { kind, code, parts } in events.iter().filter(|event| event.code.announced) {
                let ranges = parts.iter().map(|(address, bytes)| CodeRange::new(*address, bytes));
                let ranges: Vec<_> = ranges.collect();
                match kind {
                    EventKind::Load => {
                        let id = load(batch, &self.source_file, code, &ranges)?;
                        self.ids.insert(code.id, id);
                    }
                    EventKind::Move => batch.moved(self.ids[&code.id], &ranges)?,
                    EventKind::Patch => batch.update(self.ids[&code.id], &ranges)?,
                    EventKind::Free => {
                        batch.free(self.ids[&code.id])?;
                        self.ids.remove(&code.id);
                    }
                }
            }
            Ok(())
        })
    }
}

/// A name and ranges would do. All the rest is for lines, annotation and stacks.
fn load(
    batch: &mut Batch<'_>,
    source_file: &path::Path,
    code: &code::Code,
    ranges: &[CodeRange<'_>],
) -> Result<CodeId, Error> {
    let from_cranelift = code.machine.from_cranelift.as_deref();
    let unwind: Vec<_> =
        if from_cranelift.is_some() { Vec::new() } else { unwind_rules(&code.machine).collect() };
    let described = Code::new(&code.name, ranges).unwind(&unwind);
    let described = match code.link {
        Link::Stub(_) => return batch.load(&described.kind(Kind::Stub)),
        Link::FieldCache { .. } => described.kind(Kind::InlineCache),
        Link::Function(_) | Link::Loop(_) => {
            described.kind(Kind::Function).tier(if code.optimised { "opt" } else { "baseline" })
        }
    };

    let lines: Vec<_> = code.source.places.iter().map(line).collect();
    let inlines: Vec<_> = code.source.inlines.iter().map(inline).collect();
    let source_file = source_file.as_os_str().as_encoded_bytes();
    let mut described = described.source_file(source_file).lines(&lines).inlines(&inlines);

    let table = |listing: &code::Listing| -> Vec<_> {
        listing.lines.iter().map(|&(offset, line)| Line::new(offset, line)).collect()
    };
    let tables: Vec<_> = code.listings.iter().map(table).collect();
    for (listing, table) in code.listings.iter().zip(&tables) {
        described = described.listing(Listing::new(listing.kind, &listing.text, table));
    }
    match from_cranelift {
        // Our own lines stay: Cranelift's source locations know nothing of inlining.
        Some(compiled) => batch.load_cranelift(&described, compiled),
        None => batch.load(&described),
    }
}

fn line(&Place { offset, position, inline }: &Place) -> Line {
    let line = Line::new(offset, position.line).column(position.column);
    inline.map_or(line, |index| line.inline(index))
}

fn inline(call: &ledger::Inline) -> Inline<'_> {
    let inline = Inline::new(&call.name, call.call_line);
    call.parent.map_or(inline, |index| inline.parent(index))
}

fn unwind_rules(machine: &MachineCode) -> impl Iterator<Item = UnwindRule> {
    machine.frame_rules.iter().map(|&FrameRule { offset, frame }| {
        let rule = match frame {
            FrameShape::Frameless { size_bytes: 0 } => return UnwindRule::new(offset, Cfa::Sp(0)),
            FrameShape::Frameless { size_bytes } => UnwindRule::new(offset, Cfa::Sp(size_bytes)),
            FrameShape::Linked => UnwindRule::new(offset, Cfa::Fp(16)).saved_fp(-16),
        };
        // Unless it is told, the agent looks for the return address where the call left it.
        if machine.has_link_register() { rule.return_address(-8) } else { rule }
    })
}
