//! One agent's state: what each event does to the live code, and what the back ends hear of it.

use std::path::PathBuf;
use std::{env, fs};

use crate::code::Checker;
use crate::formats::{self, Format, Stamp};
use crate::output::{Output, OwnFiles, listing};
use crate::registry::Registry;
use crate::{Backend, Builder, Code, CodeId, CodeRange, Error, LineTarget, Stats, sys};

#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    Load(&'a Code<'a>),
    Move(CodeId, &'a [CodeRange<'a>]),
    Update(CodeId, &'a [CodeRange<'a>]),
    Free(CodeId),
}

pub(crate) struct Session {
    dir: PathBuf,
    line_target: LineTarget,
    outputs: Vec<Output>,
    registry: Registry,
    checker: Checker,
    /// Moves that have yet to arrive, each with the thread whose run of moves it is in.
    in_transit: Vec<(u32, CodeId)>,
    pub(crate) stats: Stats,
}

impl Session {
    pub(crate) fn open(options: &Builder, at: Stamp, files: &mut OwnFiles) -> Result<Self, Error> {
        let dir = prepare_dir(options)?;
        let mut outputs: Vec<Output> = Vec::new();
        let mut backends: Vec<_> = options.backends.iter().copied().collect();
        // A file that has been mapped cannot be taken back, so it waits until the others are open.
        backends.sort_by_key(|&backend| formats::select(backend, options).needs_marker());
        for backend in backends {
            let mut output = Output::new(backend, formats::select(backend, options));
            if let Err(error) = output.open(&dir, at, None, files) {
                outputs.iter_mut().for_each(Output::abandon);
                return Err(error);
            }
            outputs.push(output);
        }
        Ok(Self {
            dir,
            line_target: if options.backends.contains(&Backend::Jitdump) {
                options.line_target
            } else {
                LineTarget::Source
            },
            outputs,
            registry: Registry::default(),
            checker: Checker::default(),
            in_transit: Vec::new(),
            stats: Stats::default(),
        })
    }

    /// Encodes an event for the next [`flush`](Self::flush). A load takes the id after `last_id`.
    pub(crate) fn queue(
        &mut self,
        event: Event<'_>,
        at: Stamp,
        last_id: &mut CodeId,
    ) -> Result<CodeId, Error> {
        match event {
            Event::Load(code) => {
                self.checker.load(code)?;
                self.finish_moves(at);
                last_id.0 += 1;
                let code = self.registry.insert(*last_id, code);
                if let Err(error) = listing::show(code, self.line_target, &self.dir, at.pid) {
                    self.stats.dropped_events += 1;
                    self.stats.last_failure = Some(error);
                }
                push(&mut self.outputs, at, |format, out| format.load(out, at, code));
                Ok(code.id)
            }
            Event::Move(id, ranges) => {
                let code = self.registry.get(id)?;
                self.checker.moved(code.ranges(), ranges)?;
                push(&mut self.outputs, at, |format, out| format.depart(out, at, code, ranges));
                self.registry.place(id, ranges)?.in_transit = true;
                self.in_transit.push((at.tid, id));
                Ok(id)
            }
            Event::Update(id, ranges) => {
                self.checker.update(self.registry.get(id)?.ranges(), ranges)?;
                self.finish_moves(at);
                let code = self.registry.place(id, ranges)?;
                // If another thread is still moving it, this is its arrival.
                code.in_transit = false;
                push(&mut self.outputs, at, |format, out| format.update(out, at, code));
                Ok(id)
            }
            Event::Free(id) => {
                self.registry.get(id)?;
                self.finish_moves(at);
                let code = self.registry.get(id)?;
                push(&mut self.outputs, at, |format, out| format.free(out, at, code));
                self.registry.remove(id);
                Ok(id)
            }
        }
    }

    /// Ends this thread's run of moves. Arrivals wait until now, or the tombstone of a later move
    /// could cover an earlier one's new place.
    fn finish_moves(&mut self, at: Stamp) {
        for (_, id) in self.in_transit.extract_if(.., |(tid, _)| *tid == at.tid) {
            if let Ok(code) = self.registry.get(id)
                && code.in_transit
            {
                code.in_transit = false;
                for output in &mut self.outputs {
                    output.push_rest(at, |format, out| format.arrive(out, at, code));
                }
            }
        }
    }

    pub(crate) fn flush(&mut self, at: Stamp) {
        self.finish_moves(at);
        write(&mut self.outputs, &mut self.stats);
    }

    pub(crate) fn unwind_gap_bytes(&self, rule_count: usize) -> u32 {
        let gaps = self.outputs.iter().map(|output| output.format.unwind_gap_bytes(rule_count));
        gaps.max().unwrap_or(0)
    }

    /// Leaves the parent's files and unwritten events to the parent, and announces the live code in
    /// new files.
    pub(crate) fn restart_in_child(&mut self, at: Stamp, parent_pid: u32, files: &mut OwnFiles) {
        const CODES_PER_WRITE: usize = 64;

        self.stats = Stats::default();
        self.in_transit.clear();
        for output in &mut self.outputs {
            if let Err(error) = output.open(&self.dir, at, Some(parent_pid), files) {
                self.stats.last_failure = Some(error);
            }
        }
        for codes in self.registry.oldest_first().chunks_mut(CODES_PER_WRITE) {
            for code in codes {
                code.in_transit = false;
                push(&mut self.outputs, at, |format, out| format.load(out, at, code));
            }
            write(&mut self.outputs, &mut self.stats);
        }
    }
}

fn push(outputs: &mut [Output], at: Stamp, encode: impl Fn(&dyn Format, &mut Vec<u8>)) {
    outputs.iter_mut().for_each(|output| output.push(at, &encode));
}

fn write(outputs: &mut [Output], stats: &mut Stats) {
    if outputs.iter().any(Output::has_unwritten) {
        // Read every time: a remembered limit would let the host die of SIGXFSZ after lowering it.
        let limit_bytes = sys::file_size_limit_bytes();
        outputs.iter_mut().for_each(|output| output.flush(limit_bytes, stats));
    }
}

/// The directory's real path, which a later `chdir` does not change and which has one spelling.
fn prepare_dir(options: &Builder) -> Result<PathBuf, Error> {
    let dir = options.dir.clone().unwrap_or_else(env::temp_dir);
    if options.backends.iter().all(|&backend| backend == Backend::PerfMap) {
        return Ok(dir);
    }
    let real = sys::create_private_dir(&dir).and_then(|()| fs::canonicalize(&dir));
    real.map_err(|cause| Error::io(dir, cause))
}
