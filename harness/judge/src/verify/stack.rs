//! Holds one frame's unwind rule, or its frame pointer, against the way that it really returns.

use jitproof_profile::probe::{Announcement, Base, Exit, Probe, UnwindRule, Walk};

use super::rules::Kind;

const USUAL_EPILOGUE_STEPS: u32 = 4;
/// One that restores many registers.
const LONG_EPILOGUE_STEPS: u32 = 12;
const MAX_STUB_BYTES: u64 = 256;
/// AArch64 signs a return address in the bits above these.
const ADDRESS_MASK: u64 = u64::MAX >> 16;

/// What a frame gives for its caller. One that is not known is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Caller {
    pub(super) return_address: Option<u64>,
    pub(super) stack_pointer: Option<u64>,
    pub(super) frame_pointer: Option<u64>,
}

impl Caller {
    pub(super) fn actual(exit: &Exit) -> Self {
        Self {
            return_address: Some(exit.return_address),
            stack_pointer: exit.pointers.stack,
            frame_pointer: exit.pointers.frame,
        }
    }

    /// By `rule`, or else by the frame pointer. `None` if the register that it starts from is not known.
    pub(super) fn claimed(rule: Option<UnwindRule>, walk: &Walk, probe: &Probe) -> Option<Self> {
        let UnwindRule { cfa_base, cfa_offset, saved_frame_pointer, return_address } =
            rule.unwrap_or(UnwindRule::CHAINED);
        let base =
            if cfa_base == Base::StackPointer { walk.pointers.stack } else { walk.pointers.frame };
        let cfa = base?.wrapping_add_signed(cfa_offset);
        let saved = |offset| probe.stack_word(cfa.wrapping_add_signed(offset));
        Some(Self {
            return_address: return_address
                .map_or(walk.pointers.link, saved)
                .map(|it| it & ADDRESS_MASK),
            // A frame pointer does not say where its frame ends.
            stack_pointer: rule.map(|_| cfa),
            frame_pointer: saved_frame_pointer.map_or(walk.pointers.frame, saved),
        })
    }

    pub(super) fn agrees_with(self, actual: Self) -> bool {
        let may_be_equal = |a: Option<u64>, b: Option<u64>| a.zip(b).is_none_or(|(a, b)| a == b);
        self.return_address == actual.return_address
            && may_be_equal(self.stack_pointer, actual.stack_pointer)
            && may_be_equal(self.frame_pointer, actual.frame_pointer)
    }
}

/// What it is if this frame does not lead to its caller. Few VMs describe a frame that is being
/// built or left, or a stub's.
pub(super) fn kind_of_mistake(
    walk: &Walk,
    exit: &Exit,
    code: &Announcement,
    is_running: bool,
) -> Kind {
    let [in_body, near_return, at_edge] = match code.rule {
        Some(_) => {
            [Kind::WrongUnwindRule, Kind::WrongUnwindRuleNearReturn, Kind::WrongUnwindRuleAtEdge]
        }
        None => [Kind::NoFrame, Kind::NoFrameInStub, Kind::NoFrameAtEdge],
    };
    let is_stub =
        code.rule.is_none() && code.addresses.end - code.addresses.start <= MAX_STUB_BYTES;
    match exit.steps {
        _ if !is_running || walk.is_in_loop => in_body,
        _ if walk.is_in_prologue => at_edge,
        _ if exit.follows_call => in_body,
        ..=USUAL_EPILOGUE_STEPS => at_edge,
        steps if is_stub || steps <= LONG_EPILOGUE_STEPS => near_return,
        _ => in_body,
    }
}
