//! Puts one probe to the four rules.

use jitproof_profile::lint::Format;
use jitproof_profile::probe::{
    Announcement, Announcements, Flow, Instruction, InstructionSet, Probe,
};
use jitproof_profile::{Recorded, Sample};

use super::bytes::{Likeness, Window};
use super::rules::{Kind, Rule};
use super::stack::{Caller, kind_of_mistake};

/// A later announcement that is not of the very same bytes is of other code, unless it comes this soon.
const MAX_LATENESS_NS: u64 = 1_000_000_000;

/// A probe in generated code.
pub(super) struct Examined<'a> {
    pub(super) probe: &'a Probe,
    /// What the fullest file has there.
    pub(super) code: Option<Announcement<'a>>,
    /// The rules that the files and the probe had enough for.
    pub(super) checked: Vec<Rule>,
    /// No two are of one kind.
    pub(super) faults: Vec<Fault<'a>>,
}

pub(super) struct Fault<'a> {
    pub(super) kind: Kind,
    pub(super) address: u64,
    /// The announcement that is at fault, if there is one.
    pub(super) code: Option<Announcement<'a>>,
    pub(super) detail: Detail,
}

#[derive(Clone, Copy)]
pub(super) enum Detail {
    None,
    MissingFrom(Format),
    LateNs(u64),
    Callers { claimed: Caller, actual: Caller },
}

/// What each of the process's files has at `address`, at the time of `sample`. The fullest is first.
pub(super) fn covering<'a>(
    announcements: &'a Announcements,
    sample: &Sample,
    address: u64,
) -> impl Iterator<Item = Announcement<'a>> + use<'a> {
    let &Sample { pid, time_ns, .. } = sample;
    announcements
        .formats(pid, time_ns)
        .into_iter()
        .filter_map(move |format| announcements.at(format, pid, time_ns, address))
}

/// `None` if it is in native code.
pub(super) fn examine<'a>(
    announcements: &'a Announcements,
    probe: &'a Probe,
    recorded: &Recorded,
) -> Option<Examined<'a>> {
    let Sample { pid, time_ns, address, .. } = probe.sample;
    let code = covering(announcements, &probe.sample, address).next();
    // The kernel tells of every new mapping of code, but not of one that `mremap` has moved.
    let is_generated = announcements
        .is_generated(pid, time_ns, address)
        .unwrap_or(code.is_some() || !recorded.was_polled);
    let mut examined = (is_generated && !probe.frames.is_empty()).then_some(Examined {
        probe,
        code,
        checked: vec![Rule::Unannounced],
        faults: Vec::new(),
    })?;
    let formats = announcements.formats(pid, time_ns);
    let lacking = Vec::from_iter(
        formats.iter().filter(|&&format| !examined.check_file(announcements, format)),
    );
    if lacking.len() == formats.len() {
        let (start, bytes) = &probe.code;
        let running = bytes
            .get((address - start) as usize..)
            .and_then(|it| Instruction::decode(InstructionSet::HOST, it, address));
        let is_jump = running.is_some_and(|it| matches!(it.flow, Flow::Jump(_)));
        examined.add(
            if is_jump { Kind::UnannouncedJump } else { Kind::Unannounced },
            address,
            None,
            Detail::None,
        );
    } else if let Some(&&format) = lacking.first() {
        examined.add(
            Kind::MissingFromOneFile,
            address,
            examined.code.clone(),
            Detail::MissingFrom(format),
        );
    }
    // A process that was ended by force could not have flushed.
    let mut buffers = recorded
        .unflushed
        .iter()
        .filter(|it| it.0 == pid && recorded.exit_status.is_some_and(|it| it.success()));
    if let Some(code) =
        examined.code.clone().filter(|code| buffers.any(|it| has_name(&it.1, code.code.name())))
    {
        examined.add(Kind::Unflushed, address, Some(code), Detail::None);
    }
    // The rules of other code say nothing about this.
    if !examined.faults.iter().any(|it| it.kind.refutes_name()) {
        examined.check_stack(announcements);
    }
    Some(examined)
}

/// A jitdump ends a name with NUL, and a map with a newline.
fn has_name(records: &[u8], name: &[u8]) -> bool {
    records
        .split(|byte| b"\0\n".contains(byte))
        .any(|it| it == name || it.strip_suffix(name).is_some_and(|start| start.ends_with(b" ")))
}

impl<'a> Examined<'a> {
    fn add(&mut self, kind: Kind, address: u64, code: Option<Announcement<'a>>, detail: Detail) {
        if !self.faults.iter().any(|it| it.kind == kind) {
            self.faults.push(Fault { kind, address, code, detail });
        }
    }

    /// Gives whether the file has the running code, however late.
    fn check_file(&mut self, announcements: &'a Announcements, format: Format) -> bool {
        let (probe, &Sample { pid, time_ns, address, .. }) = (self.probe, &self.probe.sample);
        let compare = |code: &Announcement<'a>| Some(Window::of(code, probe)?.compare(address));
        let code = announcements.at(format, pid, time_ns, address);
        let likeness = code.as_ref().filter(|it| !it.is_ambiguous).and_then(compare);
        let has_times = code.as_ref().is_some_and(|it| it.times_ns.is_some());
        let may_be_late = !has_times || likeness.is_some_and(|it| it != Likeness::Same);
        let next =
            may_be_late.then(|| announcements.next_at(format, pid, time_ns, address)).flatten();
        let late = next.and_then(|next| {
            let late_ns = next.times_ns.as_ref()?.start - time_ns;
            let is_it = match (&code, likeness, compare(&next)) {
                // The file's clock is another.
                (Some(_), ..) if !has_times => true,
                // A patch may be announced as a new load.
                (Some(code), Some(Likeness::Patched(_)), next_likeness) => {
                    next_likeness == Some(Likeness::Same) && code.code.name() != next.code.name()
                }
                (.., Some(Likeness::Same)) => true,
                (.., Some(Likeness::Other(_))) | (Some(_), _, None | Some(Likeness::Blank)) => {
                    false
                }
                _ => late_ns <= MAX_LATENESS_NS,
            };
            is_it.then_some((next, late_ns))
        });
        self.checked.extend((has_times || late.is_some()).then_some(Rule::Late));
        if let Some((next, late_ns)) = late {
            self.add(Kind::Late, address, Some(next), Detail::LateNs(late_ns));
            return true;
        }
        self.checked.extend(likeness.map(|_| Rule::WrongBytes));
        match likeness {
            Some(Likeness::Patched(at)) => self.add(Kind::Patched, at, code.clone(), Detail::None),
            Some(Likeness::Other(at)) => self.add(Kind::Replaced, at, code.clone(), Detail::None),
            Some(Likeness::Blank) => self.add(Kind::Blank, address, code.clone(), Detail::None),
            Some(Likeness::Same) | None => {}
        }
        code.is_some()
    }

    fn check_stack(&mut self, announcements: &'a Announcements) {
        let probe = self.probe;
        let Sample { pid, time_ns, .. } = probe.sample;
        for (depth, walk) in probe.frames.iter().enumerate() {
            // A return address can be just past its code.
            let address = walk.address - u64::from(depth > 0);
            let mut codes = Vec::from_iter(covering(announcements, &probe.sample, address));
            if codes.is_empty() {
                let is_late = announcements
                    .formats(pid, time_ns)
                    .into_iter()
                    .any(|it| announcements.next_at(it, pid, time_ns, address).is_some());
                if depth > 0
                    && !is_late
                    && announcements.is_generated(pid, time_ns, address) == Some(true)
                {
                    self.add(Kind::UnannouncedCaller, walk.address, None, Detail::None);
                }
                return;
            }
            // Past a call that never returns, the way may have led into the next function.
            let is_own = |address| {
                covering(announcements, &probe.sample, address).any(|it| it.id() == codes[0].id())
            };
            let Some(exit) = walk.exit.filter(|it| !it.follows_call || is_own(it.address)) else {
                return;
            };
            if codes.iter().any(|it| it.rule.is_some()) {
                codes.retain(|it| it.rule.is_some() && !it.is_ambiguous);
            }
            for code in codes {
                let (Some(claimed), actual) =
                    (Caller::claimed(code.rule, walk, probe), Caller::actual(&exit))
                else {
                    return;
                };
                self.checked.push(Rule::WrongStack);
                if !claimed.agrees_with(actual) {
                    let kind = kind_of_mistake(walk, &exit, &code, depth == 0);
                    return self.add(
                        kind,
                        walk.address,
                        Some(code),
                        Detail::Callers { claimed, actual },
                    );
                }
            }
        }
    }
}
