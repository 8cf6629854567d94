//! What the recorder itself needs of a JIT's records: unwind rules, and the names of source files.

use super::jit_rules::Change;
use super::sys;
use super::unwinder::Job;
use crate::formats::framing::{HeldFrame, Layout};
use crate::formats::recording::ProcessFacts;
use crate::formats::{Frame, jitdump, journal};

pub(super) struct Announcements {
    pub(super) layout: Layout,
    header: Header,
    rules_for_next_load: HeldFrame,
}

enum Header {
    Jitdump(jitdump::Header),
    Journal(journal::Header),
}

impl Announcements {
    /// Also gives the size of the header. `None` until the first record has begun.
    pub(super) fn of(start: &[u8]) -> Option<(Self, usize)> {
        let (header, layout, size_bytes) =
            match (jitdump::Header::read(start), journal::read_header(start)) {
                (Ok(header), _) => {
                    (Header::Jitdump(header), header.layout(), header.real_size_bytes(start))
                }
                (_, Ok(header)) => (Header::Journal(header), journal::LAYOUT, header.size_bytes),
                _ => return None,
            };
        layout.size_of_first(start.get(size_bytes as usize..)?)?;
        Some((
            Self { layout, header, rules_for_next_load: HeldFrame::default() },
            size_bytes as usize,
        ))
    }

    pub(super) fn read(
        &mut self,
        frame: &Frame<'_>,
        process: ProcessFacts,
        jobs: Option<&mut Vec<Job>>,
        source_paths: &mut Vec<Vec<u8>>,
    ) {
        let mut name_source = |path: &[u8]| {
            if !path.is_empty() && source_paths.last().is_none_or(|last| last != path) {
                source_paths.push(path.into());
            }
        };
        let change = match self.header {
            Header::Jitdump(header) => {
                self.read_jitdump(frame, header, jobs.is_some(), &mut name_source)
            }
            Header::Journal(header) => read_journal(frame, header, &mut name_source),
        };
        // A child can write to the file that it inherited.
        if let (Some(jobs), Some((_, time, change))) =
            (jobs, change.filter(|&(pid, ..)| pid == process.inner_pid))
        {
            // On another clock, all that is known is that it has happened.
            let time_ns = Some(time.saturating_sub_signed(process.clock_offset_ns))
                .filter(|&it| it <= sys::now_ns());
            jobs.push(Job::Rules(process.pid, time_ns.unwrap_or(0), change));
        }
    }

    /// Gives the pid and the time too.
    fn read_jitdump(
        &mut self,
        frame: &Frame<'_>,
        header: jitdump::Header,
        wants_rules: bool,
        name_source: &mut impl FnMut(&[u8]),
    ) -> Option<(u32, u64, Change)> {
        use jitdump::Body;
        if !wants_rules && jitdump::type_of(frame) != jitdump::JIT_CODE_DEBUG_INFO {
            return None;
        }
        let jitdump::Record { time_ns, body } = jitdump::parse(frame).ok()?;
        match body {
            Body::DebugInfo { entries, .. } => {
                entries.iter().for_each(|entry| name_source(entry.file))
            }
            Body::UnwindingInfo { .. } => self.rules_for_next_load.hold(frame),
            Body::Load { pid, range, .. } => {
                let rules =
                    self.rules_for_next_load.take().and_then(|held| {
                        match jitdump::parse(&held).ok()?.body {
                            Body::UnwindingInfo { eh_frame, .. } => {
                                header.target.rules(eh_frame, &range).ok()
                            }
                            _ => None,
                        }
                    });
                return Some((
                    pid,
                    time_ns,
                    Change::Load {
                        id: None,
                        ranges: vec![range],
                        rules: rules.unwrap_or_default(),
                    },
                ));
            }
            Body::Move { pid, old_address, new_range, .. } => {
                return Some((pid, time_ns, Change::MoveFrom(old_address, new_range)));
            }
            Body::Other => {}
        }
        None
    }
}

fn read_journal(
    frame: &Frame<'_>,
    header: journal::Header,
    name_source: &mut impl FnMut(&[u8]),
) -> Option<(u32, u64, Change)> {
    use journal::Body;
    let journal::Record { time_ns, pid, body } = journal::parse(frame, header.machine).ok()?;
    let change = match body {
        Body::Load(load) => {
            name_source(load.source_file);
            load.inlines.iter().for_each(|call| name_source(call.source_file));
            Change::Load {
                id: Some(load.code_id),
                ranges: load.pieces.ranges,
                rules: load.unwind.into(),
            }
        }
        Body::Move { code_id, pieces } => Change::Move(code_id, pieces.ranges),
        Body::Free { code_id } => Change::Move(code_id, Vec::new()),
        Body::Update { .. } | Body::Lost { .. } | Body::Unknown => return None,
    };
    Some((pid, time_ns, change))
}
