//! The rules for journals.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::findings::{Findings, Place};
use super::records::{self, Clock};
use super::rules;
use crate::formats::ReadError;
use crate::formats::input::Contents;
use crate::formats::journal::{self, Body, Header, Pieces};

pub(super) fn check(
    file: &dyn Contents,
    findings: &mut Findings,
) -> Result<Vec<(&'static str, u64)>, ReadError> {
    let mut state = State::default();
    if let Some((Header { machine, .. }, frames)) =
        records::opened(journal::open(file), file, findings)?
    {
        let mut clock = Clock::default();
        records::walk(frames, findings, |frame, findings| {
            let place = Place::at(frame.offset);
            match journal::parse(frame, machine) {
                Ok(record) => {
                    if !matches!(record.body, Body::Unknown) {
                        clock.advance(record.time_ns, place, findings);
                    }
                    state.apply(record.body, place, findings);
                }
                Err(why) => {
                    findings.add(&rules::BAD_RECORD, place, why);
                    state.has_gap = true;
                }
            }
        });
        if state.loads == 0 {
            findings.add(&rules::NO_CODE, Place::at(0), "the journal loads no code");
        }
    }
    Ok(vec![
        ("load", state.loads),
        ("move", state.moves),
        ("debug", state.loads_with_lines),
        ("unwind", state.loads_with_rules),
        ("close", 0),
        ("update", state.updates),
        ("free", state.frees),
    ])
}

#[derive(Default)]
struct State {
    live: HashMap<u64, Vec<Range<u64>>>,
    used_ids: HashSet<u64>,
    /// Once a load may be missing, records about unknown code are no news.
    has_gap: bool,
    loads: u64,
    loads_with_lines: u64,
    loads_with_rules: u64,
    moves: u64,
    updates: u64,
    frees: u64,
}

impl State {
    fn apply(&mut self, body: Body<'_>, place: Place, findings: &mut Findings) {
        let (code_id, is_live) = match body {
            Body::Load(load) => {
                self.loads += 1;
                self.loads_with_lines += u64::from(!load.lines.is_empty());
                self.loads_with_rules += u64::from(!load.unwind.is_empty());
                if !self.used_ids.insert(load.code_id) {
                    findings.add(
                        &rules::REPEATED_INDEX,
                        place,
                        format_args!("code id {} was used before", load.code_id),
                    );
                }
                self.live.insert(load.code_id, load.pieces.ranges);
                return;
            }
            Body::Move { code_id, pieces: Pieces { ranges, .. } } => {
                self.moves += 1;
                let size = |range: &Range<u64>| range.end - range.start;
                let loaded = self.live.get(&code_id);
                if loaded.is_some_and(|loaded| !loaded.iter().map(size).eq(ranges.iter().map(size)))
                {
                    findings.add(
                        &rules::MOVE_MISMATCH,
                        place,
                        format_args!("the move changes the size of code {code_id}"),
                    );
                }
                (code_id, loaded.is_some())
            }
            Body::Update { code_id, .. } => {
                self.updates += 1;
                (code_id, self.live.contains_key(&code_id))
            }
            Body::Free { code_id } => {
                self.frees += 1;
                (code_id, self.live.remove(&code_id).is_some())
            }
            Body::Lost { events } => {
                self.has_gap = true;
                return findings.add_loss(place, events);
            }
            Body::Unknown => {
                return findings.add(
                    &rules::UNKNOWN_RECORD,
                    place,
                    "the record's type is not known",
                );
            }
        };
        if !is_live && !self.has_gap {
            findings.add(&rules::UNKNOWN_CODE, place, format_args!("code {code_id} is not loaded"));
        }
    }
}
