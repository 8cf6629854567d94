//! `etw`: the method and source events of the JScript provider, which WPA, PerfView and samply know.
//!
//! There is no move event, and PerfView gives a reused address to its first code unless that was
//! unloaded. So a move is an unload and then a load. Nothing here needs Windows but the sink.

mod events;
pub(crate) mod requests;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use events::{Family, LOAD, UNLOAD};
use requests::Rundowns;

use super::emitter::{Emitter, ensure_memory_for};
use crate::code::{Code, CodeId};
use crate::live_code::LiveCode;
use crate::piece::Piece;
use crate::sorted_map::SortedMap;
use crate::sys::{self, TraceEvent, TraceSink};

pub(super) struct Etw {
    sink: &'static dyn TraceSink,
    /// Each agent is a script context.
    context_id: u64,
    /// How many live codes each source has, whether a trace is listening or not.
    code_counts: SortedMap<u64>,
    payload: Vec<u8>,
}

impl Etw {
    pub(super) fn start(on_request: fn()) -> io::Result<Self> {
        static NEXT_CONTEXT_ID: AtomicU64 = AtomicU64::new(1);
        requests::send_to(on_request);
        let (code_counts, payload) = Default::default();
        #[cfg(test)]
        if let Some(sink) = tests::INJECTED.get() {
            return Ok(Self { sink, context_id: tests::CONTEXT_ID, code_counts, payload });
        }
        let sink = sys::trace_provider(requests::on_control)?;
        Ok(Self {
            sink,
            context_id: NEXT_CONTEXT_ID.fetch_add(1, Ordering::Relaxed),
            code_counts,
            payload,
        })
    }

    fn send(
        &mut self,
        event: TraceEvent,
        encode: impl FnOnce(&mut Vec<u8>, u64) -> io::Result<()>,
    ) -> io::Result<()> {
        if !self.sink.is_enabled(event) {
            return Ok(());
        }
        self.payload.clear();
        encode(&mut self.payload, self.context_id)?;
        self.sink.write(event, &self.payload)
    }

    fn source(&mut self, family: &Family, code: &Code<'_>, is_wanted: bool) -> io::Result<()> {
        let encode = |out: &mut _, context_id| events::source(out, context_id, code);
        if is_wanted { self.send(family.source, encode) } else { Ok(()) }
    }

    fn methods(&mut self, family: &Family, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        let mut sent = Ok(());
        for (index, piece) in Piece::all_of(id, code).enumerate() {
            let encode = |out: &mut _, context_id| events::method(out, context_id, &piece, index);
            sent = sent.and(self.send(family.method, encode));
        }
        sent
    }

    /// Lists the live code for a trace that has asked for it.
    pub(super) fn run_down(&mut self, rundowns: Rundowns, live: &LiveCode) -> io::Result<()> {
        let mut sent = Ok(());
        for family in rundowns.families() {
            let bracket = |etw: &mut Self, index: usize| {
                family.brackets.map_or(Ok(()), |it| etw.send(it[index], |_, _| Ok(())))
            };
            sent = sent.and(bracket(self, 0));
            let mut listed = HashSet::new();
            for (id, code) in live.placed_copies() {
                listed.try_reserve(1)?;
                ensure_memory_for(code)?;
                let is_new = events::source_id(code).is_some_and(|it| listed.insert(it));
                sent =
                    sent.and(self.source(family, code, is_new)).and(self.methods(family, id, code));
            }
            sent = sent.and(bracket(self, 1));
        }
        sent
    }

    /// Adds to the count of a code's source, and returns whether that was 0 or is now.
    fn count(&mut self, code: &Code<'_>, change: i64) -> io::Result<bool> {
        let Some(source) = events::source_id(code) else { return Ok(false) };
        let before = self.code_counts.remove(source).unwrap_or(0);
        let after = before.saturating_add_signed(change);
        if after > 0 {
            self.code_counts.insert(source, after)?;
        }
        Ok(before == 0 || after == 0)
    }
}

impl Emitter for Etw {
    fn add(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        let is_first = self.count(code, 1)?;
        self.source(&LOAD, code, is_first).and(self.methods(&LOAD, id, code))
    }

    fn remove(&mut self, id: CodeId, code: &Code<'_>) -> io::Result<()> {
        let is_last = self.count(code, -1)?;
        self.methods(&UNLOAD, id, code).and(self.source(&UNLOAD, code, is_last))
    }
}
