//! Reads the samples that `perf script` prints, and that a consumer file may print in its manner.
//! Output that is not understood is an error, never a dropped sample.
//!
//! ```text
//! PID/TID SECONDS.NANOSECONDS: ADDRESS NAME
//!   FILE:LINE
//! TID SECONDS.NANOSECONDS: witness=REGISTER
//! <tab>ADDRESS NAME
//!   FILE:LINE (inlined)
//! <tab>ADDRESS NAME
//! ```

use crate::text::excerpt;
use crate::{Frame, SampleKey};

const INLINED: &[u8] = b" (inlined)";

/// A sample, with all that was printed of it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Printed {
    pub(super) pid: Option<u32>,
    pub(super) key: SampleKey,
    /// That of the innermost frame.
    pub(super) address: Option<u64>,
    pub(super) witness: Option<u64>,
    /// Innermost first.
    pub(super) frames: Vec<Frame>,
}

pub(super) fn samples(output: &[u8]) -> Result<Vec<Printed>, String> {
    let mut samples: Vec<Printed> = Vec::new();
    each_line(output, "a sample", |line| {
        if let Some(frame) = line.strip_prefix(b"\t") {
            samples.last_mut()?.add_frame(frame)
        } else if let Some((sample, frame)) = heading(line) {
            let sample = samples.push_mut(sample);
            if frame.trim_ascii().is_empty() { Some(()) } else { sample.add_frame(frame) }
        } else {
            add_place(samples.last_mut()?.frames.last_mut()?, line)
        }
    })?;
    Ok(samples)
}

/// Frames that belong to no sample, each with its address.
pub(super) fn frames(output: &[u8]) -> Result<Vec<(u64, Frame)>, String> {
    let mut frames: Vec<(u64, Frame)> = Vec::new();
    each_line(output, "a frame", |line| match line.starts_with(b"  ") {
        true => add_place(&mut frames.last_mut()?.1, line),
        false => frame(line).map(|frame| frames.push(frame)),
    })?;
    Ok(frames)
}

/// `add` gives `None` for a line that is not understood.
fn each_line(
    output: &[u8],
    what: &str,
    mut add: impl FnMut(&[u8]) -> Option<()>,
) -> Result<(), String> {
    for (line, number) in output.split(|&byte| byte == b'\n').zip(1_usize..) {
        if !line.trim_ascii().is_empty() && add(line).is_none() {
            let line = excerpt(&String::from_utf8_lossy(line));
            return Err(format!("line {number} is not part of {what}: `{line}`"));
        }
    }
    Ok(())
}

impl Printed {
    fn add_frame(&mut self, text: &[u8]) -> Option<()> {
        let (address, frame) = frame(text)?;
        self.address.get_or_insert(address);
        self.frames.push(frame);
        Some(())
    }
}

/// `   ADDRESS NAME`, where the name is all of the rest.
fn frame(text: &[u8]) -> Option<(u64, Frame)> {
    let (address, name) = word(text)?;
    let address = u64::from_str_radix(address.trim_start_matches("0x"), 16).ok()?;
    let (name, is_inlined) = name.strip_suffix(INLINED).map_or((name, false), |it| (it, true));
    Some((address, Frame { name: is_name(name).then(|| name.into()), line: None, is_inlined }))
}

/// `  FILE:LINE`
fn add_place(frame: &mut Frame, line: &[u8]) -> Option<()> {
    let place = line.strip_prefix(b"  ")?;
    frame.line = file_and_line(place.strip_suffix(INLINED).unwrap_or(place));
    frame.is_inlined |= place.ends_with(INLINED);
    Some(())
}

/// A sample without frames, and what follows its time.
fn heading(line: &[u8]) -> Option<(Printed, &[u8])> {
    let (thread, rest) = word(line)?;
    let (pid, tid) = match thread.split_once('/') {
        Some((pid, tid)) => (Some(pid.parse().ok()?), tid),
        None => (None, thread),
    };
    let (time, rest) = word(rest)?;
    let (seconds, nanoseconds) = time.strip_suffix(':')?.split_once('.')?;
    if nanoseconds.len() != 9 {
        return None;
    }
    let key = (tid.parse().ok()?, format!("{seconds}{nanoseconds}").parse().ok()?);
    let (witness, rest) = match rest.trim_ascii_start().strip_prefix(b"witness=").and_then(word) {
        Some((number, rest)) => match number.strip_prefix("0x") {
            Some(hex) => (Some(u64::from_str_radix(hex, 16).ok()?), rest),
            // Some tools know only signed numbers.
            None => (Some(number.parse::<i128>().ok()? as u64), rest),
        },
        None => (None, rest),
    };
    Some((Printed { pid, key, address: None, witness, frames: Vec::new() }, rest))
}

/// Whether it is more than a tool's way of saying that it has none.
pub(super) fn is_name(text: &[u8]) -> bool {
    let is_address =
        text.strip_prefix(b"0x").is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
    !text.is_empty() && text != b"[unknown]" && !is_address
}

/// Without a line, perf prints `FILE[ADDRESS]`, `SYMBOL+OFFSET` or line 0.
fn file_and_line(text: &[u8]) -> Option<(Vec<u8>, u32)> {
    let colon = text.iter().rposition(|&byte| byte == b':')?;
    let line = str::from_utf8(&text[colon + 1..]).ok()?.parse().ok().filter(|&line| line != 0)?;
    Some((text[..colon].to_owned(), line))
}

/// The next word, and what follows the one space after it.
fn word(text: &[u8]) -> Option<(&str, &[u8])> {
    let mut parts = text.trim_ascii_start().splitn(2, |&byte| byte == b' ');
    Some((str::from_utf8(parts.next()?).ok()?, parts.next().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Claim, Question};

    fn claims(question: Question, output: impl AsRef<[u8]>) -> Vec<Claim> {
        samples(output.as_ref())
            .unwrap()
            .iter()
            .map(|sample| Claim::of(question, &sample.frames))
            .collect()
    }

    #[test]
    fn a_name_is_the_whole_rest_of_its_line() {
        for name in [&b"fib#3"[..], b"JS: a  b (c.js:1)", b" padded ", b"12 3.4: ff x", b"\xff\r"] {
            let line = [b" 5579   748.011668508:      7fb1528f3c47 ", name, b"\n"].concat();
            assert_eq!(samples(&line).unwrap()[0].key, (5579, 748_011_668_508));
            assert_eq!(claims(Question::Function, line), [Claim::Function(Some(name.into()))]);
        }
    }

    #[test]
    fn unknown_and_a_bare_address_are_no_names() {
        for output in ["1 0.000000002: ff [unknown]\n", "1 0.000000002: ff 0x7fff\n"] {
            assert_eq!(claims(Question::Function, output), [Claim::Function(None)]);
        }
    }

    #[test]
    fn a_witness_may_come_before_the_frames() {
        let output = b"1 0.000000001: witness=0x1f a f\n1 0.000000002: witness=-1\n\tb g\n";
        let found = samples(output).unwrap().into_iter().map(|it| (it.witness, it.address));
        assert_eq!(Vec::from_iter(found), [(Some(31), Some(0xa)), (Some(u64::MAX), Some(0xb))]);
    }

    #[test]
    fn only_a_file_with_a_line_is_a_line() {
        let claim = |place: &str| {
            let output = format!("1 0.000000002:  ff\n{place}\n1 0.000000003:  ff\n  b.toy:9\n");
            claims(Question::Line, output).remove(0)
        };
        assert_eq!(claim("  a: b.toy:12"), Claim::Line(Some((b"a: b.toy".into(), 12))));
        for place in ["", "  ??:0", "  jitted-1-2.so[9f]", "  stub:entry#1+12", "  :?"] {
            assert_eq!(claim(place), Claim::Line(None), "{place}");
        }
    }

    #[test]
    fn a_stack_is_the_indented_lines_under_its_sample() {
        let output = "1 0.000000002: \n\t  12 1.000000000: x\n\tff [unknown]\n\n1 0.000000003: \n";
        assert_eq!(
            claims(Question::StackFp, output),
            [Claim::Stack(vec![Some(b"1.000000000: x".into()), None]), Claim::Stack(vec![])]
        );
    }

    #[test]
    fn an_inlined_call_is_on_the_line_of_the_function_around_it() {
        let output = "1 0.000000002: \n\tff inner\n  a.toy:1 (inlined)\n\tff work\n  a.toy:7\n";
        let calls = vec![("inner".into(), 7)];
        assert_eq!(claims(Question::Inline, output), [Claim::Inlined(Some(calls))]);
        assert_eq!(claims(Question::Function, output), [Claim::Function(Some(b"work".into()))]);
    }

    #[test]
    fn a_sample_may_have_a_process_and_has_the_address_of_its_first_frame() {
        let output = b" 7/8     0.000000002: a f\n8 0.000000003:\n\tb [unknown]\n\tc g/h\n";
        let found = samples(output).unwrap().into_iter().map(|it| (it.pid, it.key, it.address));
        assert_eq!(
            Vec::from_iter(found),
            [(Some(7), (8, 2), Some(0xa)), (None, (8, 3), Some(0xb))]
        );
    }

    #[test]
    fn output_that_is_not_understood_is_an_error_and_not_a_dropped_sample() {
        for line in ["Segmentation fault", "1 748.511668: ff f", "1 0.000000002: name only", "1"] {
            let error = samples(format!("1 0.000000001: ff f\n\n{line}").as_bytes()).unwrap_err();
            assert_eq!(error, format!("line 3 is not part of a sample: `{line}`"));
        }
    }
}
