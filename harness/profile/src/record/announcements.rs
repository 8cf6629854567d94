//! What the recorder itself needs of a JIT's records: unwind rules, the names of source files, and
//! which code has its bytes in them.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use rangemap::RangeSet;

use super::jit_rules::Change;
use super::sys;
use super::unwinder::Job;
use crate::formats::framing::{HeldFrame, Layout};
use crate::formats::recording::ProcessFacts;
use crate::formats::{Frame, jitdump, journal};
use crate::runtime::Name;

/// Gaps that only align code are closed, so that [`Covered`] has few ranges.
const ALIGNMENT_BYTES: u64 = 64;

pub(super) struct Announcements {
    pub(super) layout: Layout,
    header: Header,
    lines_for_next_load: HeldFrame,
    rules_for_next_load: HeldFrame,
}

enum Header {
    Jitdump(jitdump::Header),
    Journal(journal::Header),
}

/// Where it goes.
pub(super) struct Learned<'a> {
    /// For unwind rules, if stacks are unwound.
    pub(super) jobs: Option<&'a mut Vec<Job>>,
    pub(super) covered: &'a mut Covered,
    /// The files that new line tables name.
    pub(super) source_paths: Vec<Vec<u8>>,
}

/// The addresses whose bytes a process has announced, more or less.
#[derive(Default)]
pub(super) struct Covered {
    /// A forked child shares them until either changes them.
    addresses: Rc<RangeSet<u64>>,
    ranges_by_id: HashMap<u64, Vec<Range<u64>>>,
}

impl Covered {
    pub(super) fn contains(&self, address: u64) -> bool {
        self.addresses.contains(&address)
    }

    pub(super) fn inherited(&self) -> Self {
        Self { addresses: self.addresses.clone(), ..Self::default() }
    }

    fn set(&mut self, ranges: &[Range<u64>], has_bytes: bool) {
        for Range { start, end } in ranges.iter().filter(|it| !it.is_empty()).cloned() {
            let addresses = Rc::make_mut(&mut self.addresses);
            if !has_bytes {
                addresses.remove(start..end);
                continue;
            }
            let has_gap =
                addresses.overlaps(&(start.saturating_sub(ALIGNMENT_BYTES)..start.max(1)));
            addresses.insert(start.saturating_sub(if has_gap { ALIGNMENT_BYTES } else { 0 })..end);
        }
    }

    fn apply(&mut self, change: &Change, has_bytes: bool) {
        let (id, ranges) = match change {
            Change::Load { id, ranges, .. } => (*id, ranges),
            Change::Move(id, ranges) => (Some(*id), ranges),
            Change::MoveFrom(_, to) => return self.set(std::slice::from_ref(to), true),
        };
        if let Some(earlier) = id.and_then(|id| self.ranges_by_id.remove(&id)) {
            self.set(&earlier, false);
        }
        self.set(ranges, has_bytes);
        self.ranges_by_id.extend(id.filter(|_| !ranges.is_empty()).map(|id| (id, ranges.clone())));
    }
}

impl Learned<'_> {
    fn name_source(&mut self, path: &[u8]) {
        if !path.is_empty() && self.source_paths.last().is_none_or(|last| last != path) {
            self.source_paths.push(path.into());
        }
    }
}

struct Event {
    pid: u32,
    time: u64,
    change: Change,
    has_bytes: bool,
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
        let (lines_for_next_load, rules_for_next_load) = Default::default();
        Some((
            Self { layout, header, lines_for_next_load, rules_for_next_load },
            size_bytes as usize,
        ))
    }

    pub(super) fn read(
        &mut self,
        frame: &Frame<'_>,
        process: ProcessFacts,
        learned: &mut Learned<'_>,
    ) {
        let event = match self.header {
            Header::Jitdump(header) => self.read_jitdump(frame, header, learned),
            Header::Journal(header) => read_journal(frame, header, learned),
        };
        // A child can write to the file that it inherited.
        let Some(Event { time, change, has_bytes, .. }) =
            event.filter(|it| it.pid == process.inner_pid)
        else {
            return;
        };
        learned.covered.apply(&change, has_bytes);
        if let Some(jobs) = &mut learned.jobs {
            // On another clock, all that is known is that it has happened.
            let time_ns = Some(time.saturating_sub_signed(process.clock_offset_ns))
                .filter(|&it| it <= sys::now_ns());
            jobs.push(Job::Rules(process.pid, time_ns.unwrap_or(0), change));
        }
    }

    fn read_jitdump(
        &mut self,
        frame: &Frame<'_>,
        header: jitdump::Header,
        learned: &mut Learned<'_>,
    ) -> Option<Event> {
        use jitdump::Body;
        let held = match jitdump::type_of(frame) {
            // A listing that the lines point at is whole only by the time of the load.
            jitdump::JIT_CODE_DEBUG_INFO => Some(&mut self.lines_for_next_load),
            jitdump::JIT_CODE_UNWINDING_INFO if learned.jobs.is_some() => {
                Some(&mut self.rules_for_next_load)
            }
            _ => None,
        };
        if let Some(held) = held {
            held.hold(frame);
            return None;
        }
        let jitdump::Record { time_ns: time, body } = jitdump::parse(frame).ok()?;
        match body {
            Body::Load { pid, range, name, bytes, .. } => {
                let Name { file, line_and_column: (line, _), .. } = Name::of_bytes(name);
                let file = file.filter(|_| line > 0).map(str::as_bytes);
                learned.name_source(file.unwrap_or_default());
                if let Some(Ok((_, entries))) =
                    self.lines_for_next_load.take().map(|it| jitdump::lines_for(&it, file))
                {
                    entries.iter().for_each(|entry| learned.name_source(entry.file));
                }
                let rules =
                    self.rules_for_next_load.take().and_then(|held| {
                        match jitdump::parse(&held).ok()?.body {
                            Body::UnwindingInfo { eh_frame, .. } => {
                                header.target.rules(eh_frame, &range).ok()
                            }
                            _ => None,
                        }
                    });
                let change = Change::Load {
                    id: None,
                    ranges: vec![range],
                    rules: rules.unwrap_or_default(),
                };
                Some(Event { pid, time, change, has_bytes: !jitdump::are_blank(bytes) })
            }
            Body::Move { pid, old_address, new_range, .. } => Some(Event {
                pid,
                time,
                change: Change::MoveFrom(old_address, new_range),
                has_bytes: true,
            }),
            _ => None,
        }
    }
}

fn read_journal(
    frame: &Frame<'_>,
    header: journal::Header,
    learned: &mut Learned<'_>,
) -> Option<Event> {
    use journal::Body;
    let journal::Record { time_ns: time, pid, body } =
        journal::parse(frame, header.machine).ok()?;
    let mut has_bytes = true;
    let change = match body {
        Body::Load(load) => {
            learned.name_source(load.source_file);
            load.inlines.iter().for_each(|call| learned.name_source(call.source_file));
            has_bytes = !load.pieces.bytes.iter().all(|it| jitdump::are_blank(it));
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
    Some(Event { pid, time, change, has_bytes })
}
