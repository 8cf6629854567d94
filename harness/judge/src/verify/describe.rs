//! Puts one fault into words, with its evidence.

use std::iter::successors;

use jitproof_consumers::text::excerpt;
use jitproof_profile::probe::{
    Announcement, Announcements, Flow, Instruction, InstructionSet, Probe,
};
use jitproof_profile::{demangled, of_bytes};

use super::bytes::Window;
use super::examine::{Detail, Fault, covering};
use super::rules::{Kind, Rule};
use super::stack::Caller;

const SHOWN_INSTRUCTIONS: usize = 5;
/// How far before unannounced code its own announced start is looked for.
const MAX_SHORTFALL_BYTES: u64 = 16 << 10;
/// Code that has moved is looked for by so many bytes.
const LIKE_BYTES: usize = 16;

/// One fault, with all that it takes to describe it.
pub(super) struct Case<'a> {
    pub(super) announcements: &'a Announcements,
    pub(super) probe: &'a Probe,
    pub(super) fault: &'a Fault<'a>,
}

/// What code that has no announcement seems to be.
enum Origin<'a> {
    RestOf(Announcement<'a>),
    /// With the name and the address that its bytes were announced under.
    CopyOf(&'a [u8], u64),
    Unknown,
}

impl Case<'_> {
    /// The announced name of the code at fault, or else its address.
    pub(super) fn name(&self) -> String {
        match (&self.fault.code, self.origin()) {
            (Some(code), _) => of_bytes(code.code.name()).into(),
            (_, Origin::RestOf(code)) => of_bytes(code.code.name()).into(),
            (_, Origin::CopyOf(name, _)) => of_bytes(name).into(),
            (_, Origin::Unknown) => format!("{:#x}", self.fault.address),
        }
    }

    pub(super) fn sentence(&self) -> String {
        let Fault { address, code, detail, .. } = self.fault;
        let place = self.place(*address, code.clone());
        match (detail, self.origin()) {
            (Detail::LateNs(ns @ ..1_000_000_000_000), _) => {
                format!("{place} ran {:.3} ms before its time stamp", *ns as f64 / 1e6)
            }
            (Detail::LateNs(_), _) => format!("{place} is stamped by another clock"),
            (Detail::MissingFrom(format), _) => format!("{place} is not in the {}", format.name()),
            _ if code.is_some() => format!("at {place}"),
            (_, Origin::RestOf(code)) => format!(
                "{place} is past the end of {}, whose announced size cuts it short",
                quoted(code.code.name())
            ),
            (_, Origin::CopyOf(name, at)) => format!(
                "{place} has bytes of {}, which was announced at {at:#x} and may have moved",
                quoted(name)
            ),
            _ if self
                .announcements
                .formats(self.probe.sample.pid, self.probe.sample.time_ns)
                .is_empty() =>
            {
                format!("at {place}. Its process wrote no jitdump, perf map or journal")
            }
            _ => {
                let neighbour = match self.fault.kind {
                    Kind::UnannouncedCaller => Some(("calls", self.probe.sample.address)),
                    _ => self.probe.frames[0].exit.map(|it| ("was called from", it.return_address)),
                };
                let neighbour = neighbour
                    .map(|(verb, address)| format!(", which {verb} {}", self.place(address, None)));
                format!("at {place}{}", neighbour.unwrap_or_default())
            }
        }
    }

    /// Rows of columns, under a row of headings.
    pub(super) fn evidence(&self) -> Vec<Vec<String>> {
        let Fault { kind, address, code, detail } = self.fault;
        let row = |texts: &[&str]| texts.iter().map(|&it| it.into()).collect();
        match (kind.rule(), detail, code.as_ref().and_then(|it| Window::of(it, self.probe))) {
            (_, &Detail::Callers { claimed, actual }, _) => {
                let source = if code.as_ref().is_some_and(|it| it.rule.is_some()) {
                    "by the unwind rule"
                } else {
                    "by the frame pointer"
                };
                let hex =
                    |pointer: Option<u64>| pointer.map_or("-".into(), |it| format!("{it:#x}"));
                let side = |label, it: Caller| {
                    let caller = it
                        .return_address
                        .map_or("no return address".into(), |it| self.place(it, None));
                    row(&[label, &hex(it.stack_pointer), &hex(it.frame_pointer), &caller])
                };
                vec![
                    row(&["", "stack pointer", "frame pointer", "caller"]),
                    side(source, claimed),
                    side("true", actual),
                ]
            }
            // The patch is not on the way that this probe would run.
            (_, _, Some(window))
                if *kind == Kind::Patched
                    && window.at(*address).is_none_or(|[a, b]| a.bytes == b.bytes) =>
            {
                Vec::new()
            }
            (Rule::WrongBytes, _, Some(window)) => {
                let [announced, actual] = [window.announced, window.actual]
                    .map(|bytes| listing(window.start, bytes, *address));
                let rows = announced
                    .iter()
                    .zip(&actual)
                    .map(|(announced, actual)| row(&[announced, actual]));
                [row(&["announced", "actual"])].into_iter().chain(rows).collect()
            }
            _ if *address == self.probe.sample.address => {
                let running = listing(self.probe.code.0, &self.probe.code.1, *address);
                ["running".into()].into_iter().chain(running).map(|it| vec![it]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// `fib`+0x12 (0x7f0000001012), or only the address.
    fn place(&self, address: u64, code: Option<Announcement>) -> String {
        let sample = &self.probe.sample;
        match code.or_else(|| covering(self.announcements, sample, address).next()) {
            Some(code) => format!(
                "{}+{:#x} ({address:#x})",
                quoted(code.code.name()),
                address.wrapping_sub(code.addresses.start)
            ),
            None if self.announcements.is_generated(sample.pid, sample.time_ns, address)
                == Some(false) =>
            {
                format!("native code ({address:#x})")
            }
            None => format!("{address:#x}"),
        }
    }

    fn origin(&self) -> Origin<'_> {
        let (sample, (start, bytes)) = (&self.probe.sample, &self.probe.code);
        if self.fault.code.is_some() || self.fault.kind == Kind::UnannouncedCaller {
            return Origin::Unknown;
        }
        let distances = successors(Some(1), |it| Some(it + it / 8 + 1))
            .take_while(|&it| it <= MAX_SHORTFALL_BYTES);
        let before = distances
            .filter_map(|it| {
                covering(self.announcements, sample, sample.address.checked_sub(it)?).next()
            })
            .next();
        if let Some(code) = before.filter(runs_past_its_end) {
            return Origin::RestOf(code);
        }
        let ends = ((sample.address - start) as usize..).step_by(4).take(LIKE_BYTES / 4 + 1);
        let mut copies = ends.filter_map(|end| {
            self.announcements.with_bytes(sample.pid, bytes, end.checked_sub(LIKE_BYTES)?..end)
        });
        copies.next().map_or(Origin::Unknown, |(name, at)| Origin::CopyOf(name, at))
    }
}

/// Whole code has a return or a jump out. Without one, its announced bytes are only its start.
fn runs_past_its_end(code: &Announcement) -> bool {
    let leaves = |it: Instruction| match it.flow {
        Flow::Jump(Some(target)) => {
            target < code.addresses.start || target > code.addresses.end + MAX_SHORTFALL_BYTES
        }
        flow => matches!(flow, Flow::Return | Flow::Jump(None) | Flow::Trap | Flow::Blank),
    };
    code.bytes.is_some_and(|bytes| {
        !instructions(code.addresses.start, bytes, code.addresses.start).any(leaves)
    })
}

/// From `address` on, in `bytes` that stand at `start`.
fn instructions(start: u64, bytes: &[u8], address: u64) -> impl Iterator<Item = Instruction<'_>> {
    let rest = address.checked_sub(start).and_then(|it| bytes.get(it as usize..));
    Instruction::each(InstructionSet::HOST, rest.unwrap_or_default(), address)
}

fn listing(start: u64, bytes: &[u8], address: u64) -> Vec<String> {
    let lines = instructions(start, bytes, address)
        .take_while(|it| it.flow != Flow::Blank || bytes.iter().all(|&byte| byte == 0))
        .map(|it| format!("{:04x}  {}", it.address & 0xffff, it.text()));
    lines.take(SHOWN_INSTRUCTIONS).collect()
}

fn quoted(name: &[u8]) -> String {
    format!("`{}`", excerpt(&demangled(name).unwrap_or_else(|| of_bytes(name).into())))
}
