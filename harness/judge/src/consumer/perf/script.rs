//! Reads what `perf script` prints. Output that is not understood is an error, never a dropped
//! sample.

use crate::consumer::frame::Frame;
use crate::score::{Claim, Claims, Name, SampleKey};
use crate::text::excerpt;

/// Each sample is `TID TIME: ADDRESS NAME`.
pub(super) fn names(output: &[u8]) -> Result<Claims, String> {
    parse(output, |rest| frame(rest).map(Claim::Function), |_, _| None)
}

/// Each sample is `TID TIME: ADDRESS`, and may have a second line that says where it is.
pub(super) fn lines(output: &[u8]) -> Result<Claims, String> {
    parse(
        output,
        |rest| frame(rest).map(|_| Claim::Line(None)),
        |claim, line| {
            *claim = Claim::Line(file_and_line(line.strip_prefix(b"  ")?));
            Some(())
        },
    )
}

/// Each sample is `TID TIME:`, and then a line for each frame.
pub(super) fn stacks(output: &[u8]) -> Result<Claims, String> {
    parse(
        output,
        |rest| rest.trim_ascii().is_empty().then(|| Claim::Stack(Vec::new())),
        |claim, line| {
            let Claim::Stack(names) = claim else { return None };
            names.push(frame(line.strip_prefix(b"\t")?)?);
            Some(())
        },
    )
}

/// Each sample is `TID TIME: ADDRESS (FILE)`. This gives the file's base name.
pub(super) fn files(output: &[u8]) -> Result<Vec<(SampleKey, String)>, String> {
    let base_name = |rest: &[u8]| {
        let path = frame(rest)??;
        let name = path.strip_suffix(b")")?.rsplit(|byte| b"/(".contains(byte)).next()?;
        Some(String::from_utf8_lossy(name).into_owned())
    };
    parse(output, base_name, |_, _| None)
}

/// Like [`stacks`], cut at one frame. Each function in it has a second line that says where it is.
pub(super) fn inlined(output: &[u8]) -> Result<Claims, String> {
    let samples: Vec<(_, Vec<Frame>)> = parse(
        output,
        |rest| rest.trim_ascii().is_empty().then(Vec::new),
        |frames, line| match line.strip_prefix(b"\t") {
            Some(line) => frame(line).map(|name| frames.push(Frame { name, line: None })),
            None => {
                let place = line.strip_prefix(b"  ")?;
                let place = place.strip_suffix(b" (inlined)").unwrap_or(place);
                frames.last_mut().map(|frame| frame.line = file_and_line(place))
            }
        },
    )?;
    Ok(samples.into_iter().map(|(key, frames)| (key, Frame::inlined_calls(&frames))).collect())
}

/// A sample, with all that was printed of it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Printed {
    pub(crate) pid: Option<u32>,
    pub(crate) key: SampleKey,
    /// With their addresses, innermost first.
    pub(crate) frames: Vec<(u64, Frame)>,
}

/// Takes any of the forms above, with or without `PID/` before the thread.
pub(crate) fn samples(output: &[u8]) -> Result<Vec<Printed>, String> {
    let located = |text: &[u8]| {
        let address = u64::from_str_radix(word(text)?.0, 16).ok()?;
        Some((address, Frame { name: frame(text)?.filter(|name| !name.is_empty()), line: None }))
    };
    let mut samples: Vec<Printed> = Vec::new();
    let lines = output.strip_prefix(b"\xef\xbb\xbf").unwrap_or(output).split(|&byte| byte == b'\n');
    for (line, number) in lines.zip(1_usize..).filter(|(line, _)| !line.trim_ascii().is_empty()) {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let (pid, without_pid) = split_pid(line);
        let understood = if let Some((key, rest)) = heading(without_pid) {
            let frames = if rest.trim_ascii().is_empty() {
                Some(vec![])
            } else {
                located(rest).map(|top| vec![top])
            };
            frames.map(|frames| samples.push(Printed { pid, key, frames }))
        } else if let Some(text) = line.strip_prefix(b"\t") {
            samples.last_mut().zip(located(text)).map(|(sample, frame)| sample.frames.push(frame))
        } else {
            let last = samples.last_mut().and_then(|sample| sample.frames.last_mut());
            last.zip(line.strip_prefix(b"  "))
                .map(|((_, frame), place)| frame.line = file_and_line(place))
        };
        understood.ok_or_else(|| {
            format!(
                "line {number} is not part of a sample: `{}`",
                excerpt(&String::from_utf8_lossy(line))
            )
        })?;
    }
    Ok(samples)
}

fn split_pid(line: &[u8]) -> (Option<u32>, &[u8]) {
    let split = line.iter().position(|&byte| byte == b'/').and_then(|slash| {
        let pid = str::from_utf8(&line[..slash]).ok()?.trim_start_matches(' ').parse().ok()?;
        Some((Some(pid), &line[slash + 1..]))
    });
    split.unwrap_or((None, line))
}

/// `start` gets what follows a sample's time, and `extend` each line up to the next sample.
fn parse<T, All: FromIterator<(SampleKey, T)>>(
    output: &[u8],
    start: fn(&[u8]) -> Option<T>,
    extend: fn(&mut T, &[u8]) -> Option<()>,
) -> Result<All, String> {
    let mut claims = Vec::new();
    for line in output.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        let understood = match heading(line) {
            Some((key, rest)) => start(rest).map(|claim| claims.push((key, claim))),
            None => claims.last_mut().and_then(|(_, claim)| extend(claim, line)),
        };
        understood.ok_or_else(|| {
            let line = excerpt(&String::from_utf8_lossy(line));
            format!("perf script printed a line that is not a sample: `{line}`")
        })?;
    }
    Ok(claims.into_iter().collect())
}

/// `   TID SECONDS.NANOSECONDS: `, and the rest.
fn heading(line: &[u8]) -> Option<(SampleKey, &[u8])> {
    if line.starts_with(b"\t") {
        return None;
    }
    let (tid, rest) = word(line)?;
    let (time, rest) = word(rest)?;
    let (seconds, nanoseconds) = time.strip_suffix(':')?.split_once('.')?;
    if nanoseconds.len() != 9 {
        return None;
    }
    Some(((tid.parse().ok()?, format!("{seconds}{nanoseconds}").parse().ok()?), rest))
}

/// `   ADDRESS NAME`, where the name is all of the rest.
fn frame(text: &[u8]) -> Option<Name> {
    let (address, name) = word(text)?;
    u64::from_str_radix(address, 16).ok()?;
    Some((name != b"[unknown]").then(|| name.to_owned()))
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

    #[test]
    fn a_name_is_the_whole_rest_of_its_line() {
        for name in [&b"fib#3"[..], b"JS: a  b (c.js:1)", b" padded ", b"12 3.4: ff x", b"\xff\r"] {
            let line = [b" 5579   748.011668508:      7fb1528f3c47 ", name, b"\n"].concat();
            let claim = &names(&line).unwrap()[&(5579, 748_011_668_508)];
            assert_eq!(*claim, Claim::Function(Some(name.into())));
        }
    }

    #[test]
    fn unknown_is_no_name() {
        assert_eq!(
            names(b"1 0.000000002: ff [unknown]\n").unwrap()[&(1, 2)],
            Claim::Function(None)
        );
    }

    #[test]
    fn only_a_file_with_a_line_is_a_line() {
        let claim = |place: &str| {
            let output = format!("1 0.000000002:  ff\n{place}\n1 0.000000003:  ff\n  b.toy:9\n");
            lines(output.as_bytes()).unwrap()[&(1, 2)].clone()
        };
        assert_eq!(claim("  a: b.toy:12"), Claim::Line(Some((b"a: b.toy".into(), 12))));
        for place in ["", "  ??:0", "  jitted-1-2.so[9f]", "  stub:entry#1+12", "  :?"] {
            assert_eq!(claim(place), Claim::Line(None), "{place}");
        }
    }

    #[test]
    fn a_stack_is_the_indented_lines_under_its_sample() {
        let output = b"1 0.000000002: \n\t  12 1.000000000: x\n\tff [unknown]\n\n1 0.000000003: \n";
        let claims = stacks(output).unwrap();
        assert_eq!(claims[&(1, 2)], Claim::Stack(vec![Some(b"1.000000000: x".into()), None]));
        assert_eq!(claims[&(1, 3)], Claim::Stack(vec![]));
    }

    #[test]
    fn an_inlined_call_is_on_the_line_of_the_function_around_it() {
        let output = b"1 0.000000002: \n\tff inner\n  a.toy:1 (inlined)\n\tff work\n  a.toy:7\n";
        assert_eq!(
            inlined(output).unwrap()[&(1, 2)],
            Claim::Inlined(Some(vec![("inner".into(), 7)]))
        );
    }

    #[test]
    fn anyones_samples_may_have_a_process_a_stack_and_lines() {
        let output =
            b" 7/8     0.000000002: a f\r\n  a.toy:3\n8 0.000000003:\n\tb [unknown]\n\tc g/h\n";
        let frame = |name: Option<&str>, line| Frame { name: name.map(Into::into), line };
        let top = vec![(0xa, frame(Some("f"), Some((b"a.toy".into(), 3))))];
        let stack = vec![(0xb, frame(None, None)), (0xc, frame(Some("g/h"), None))];
        assert_eq!(
            samples(output).unwrap(),
            [
                Printed { pid: Some(7), key: (8, 2), frames: top },
                Printed { pid: None, key: (8, 3), frames: stack }
            ]
        );
        assert!(samples(b"\n8 0.000002: a f").unwrap_err().starts_with("line 2 is not"));
    }

    #[test]
    fn output_that_is_not_understood_is_an_error_and_not_a_dropped_sample() {
        for line in ["Segmentation fault", "1 748.511668: ff f", "1 0.000000002: name only", "1"] {
            for read in [names, lines, stacks] {
                assert!(read(line.as_bytes()).unwrap_err().contains(line));
            }
        }
    }
}
