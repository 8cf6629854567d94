//! Joins what JITs announced with what the processes mapped.

use super::jit::{Announced, Found};
use super::lineage::Moment;
use super::memory::Backing;
use super::native::{Module, Symbol};
use super::run::Run;
use super::timeline::{Resolved, Span};
use super::unwind::{Step, unwind};
use crate::formats::recording::Sample;
use crate::formats::unwind::Frame;

pub(crate) struct Resolver {
    pub(crate) run: Run,
    pub(crate) announced: Announced,
}

#[derive(Clone, Copy)]
pub(crate) enum Site<'a> {
    Code(Resolved<'a>),
    /// Only files without times cover it: those of this process.
    Untimed(Moment),
    Native {
        module: &'a Module,
        offset: u64,
        symbol: Option<Symbol<'a>>,
    },
    /// Generated code that nothing names.
    Unannounced,
    /// As far as is known, no code was there.
    Unmapped,
}

impl<'a> Site<'a> {
    pub(crate) fn code(self) -> Option<Resolved<'a>> {
        if let Self::Code(code) = self { Some(code) } else { None }
    }

    /// How far into its code or native function it is.
    pub(crate) fn offset(self) -> Option<u64> {
        match self {
            Self::Code(code) => Some(code.offset()),
            Self::Native { offset, symbol, .. } => Some(offset - symbol.map_or(0, |it| it.start)),
            _ => None,
        }
    }
}

impl Resolver {
    /// Narrows `span` to times at which the answer is the same.
    pub(crate) fn site(&self, pid: u32, time_ns: u64, address: u64, span: &mut Span) -> Site<'_> {
        let processes = &self.run.processes;
        let memory = processes.memory_at(pid, time_ns, address, span);
        let found = self.announced.find_in(processes, memory, (pid, time_ns, address), span);
        let module = memory.and_then(|memory| match memory.backing {
            Backing::Module((module, offset)) => Some((module, offset, memory.mapped_ns)),
            _ => None,
        });
        match (found, module) {
            // V8 announces code that is part of its program.
            (Found::Code(code), Some((module, _, mapped_ns)))
                if code.loaded_ns() >= mapped_ns || module.location.is_generated() =>
            {
                Site::Code(code)
            }
            (_, Some((module, offset, _))) if let Some(symbol) = module.symbol_at(offset) => {
                Site::Native { module, offset, symbol: Some(symbol) }
            }
            (Found::Code(code), _) => Site::Code(code),
            (Found::Untimed(moment), _) => Site::Untimed(moment),
            (Found::Nothing, Some((module, offset, _))) => {
                Site::Native { module, offset, symbol: None }
            }
            _ if memory.is_some() || !processes.has_mappings() && address >> 63 == 0 => {
                Site::Unannounced
            }
            _ => Site::Unmapped,
        }
    }

    /// Replaces a sample's copy of the stack with the callers that it shows.
    pub(crate) fn unwind(&self, sample: &mut Sample) {
        let (pid, time_ns) = (sample.pid, sample.time_ns);
        unwind(sample, |address, _| {
            let step = match self.site(pid, time_ns, address, &mut Span::default()) {
                Site::Native { module, offset, .. } => module.step_at(offset),
                Site::Code(code) => code.frame().map(Step::Rule),
                Site::Untimed(_) | Site::Unannounced => None,
                Site::Unmapped => return Step::NoCode,
            };
            // Code that has no rules keeps a frame pointer, if it can be unwound at all.
            step.unwrap_or(Step::Rule(Frame::CHAINED))
        });
    }
}
