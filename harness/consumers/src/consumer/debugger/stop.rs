//! What a debugger printed at one stop.

use crate::{Frame, SampleKey};

/// The function that the signal handler calls, with the thread, the time and the address.
pub(super) const PROBE: &str = "jitproof_probe";
/// Room for the handler's frames, and for those that are judged with all that is inlined in them.
pub(super) const MAX_FRAMES: usize = 128;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Stop {
    /// The probe's arguments.
    pub(super) arguments: Vec<u64>,
    /// (address, stack pointer, what it says is there), innermost first.
    pub(super) frames: Vec<(u64, u64, Frame)>,
}

impl Stop {
    /// From the interrupted code outwards. It is empty if the debugger never got that far.
    pub(super) fn backtrace(&self) -> Option<(SampleKey, Vec<Frame>)> {
        let &[tid, time_ns, address] = &self.arguments[..] else { return None };
        let first = self.frames.iter().position(|&(at, ..)| at == address);
        // An inlined function has no stack of its own.
        let frames = self.frames[first.unwrap_or(self.frames.len())..].chunk_by(|a, b| a.1 == b.1);
        let frames = frames.flat_map(|at_address| {
            let mut frames: Vec<_> = at_address.iter().map(|(.., frame)| frame.clone()).collect();
            Frame::inline_in_last(&mut frames);
            frames
        });
        Some(((tid.try_into().ok()?, time_ns), frames.collect()))
    }
}

pub(super) fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::{Claim, Question};

    pub(crate) fn frame(name: &str, line: u32) -> Frame {
        let name = (!name.is_empty()).then(|| name.into());
        Frame { line: (line > 0).then(|| (b"a.toy".into(), line)), ..Frame::named(name) }
    }

    #[test]
    fn a_backtrace_starts_beyond_the_handler_and_tells_inlining_from_recursion() {
        let frames = vec![
            (0x1, 80, frame("handler", 0)),
            (0xa, 90, frame("inner", 3)),
            (0xa, 90, frame("f", 7)),
            (0xb, 98, frame("f", 9)),
            (0xb, 99, frame("f", 9)),
        ];
        let stop = Stop { arguments: vec![1, 2, 0xa], frames };
        let (_, frames) = stop.backtrace().unwrap();
        let claim = |question| Claim::of(question, &frames);
        assert_eq!(claim(Question::Function), Claim::Function(Some(b"f".into())));
        assert_eq!(claim(Question::Line), Claim::Line(Some((b"a.toy".into(), 3))));
        assert_eq!(claim(Question::Inline), Claim::Inlined(Some(vec![("inner".into(), 7)])));
        assert_eq!(claim(Question::StackDwarf), Claim::Stack(vec![Some(b"f".into()); 3]));
    }
}
