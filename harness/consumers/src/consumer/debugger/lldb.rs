//! What LLDB is told, and how its answers are read.

use super::stop::{MAX_FRAMES, PROBE, Stop, hex};
use crate::Frame;
use crate::sys::ARGUMENTS;

pub(super) const TRIAL: &str = "version\nsettings set target.disable-aslr false\nprocess launch\n";

pub(super) fn version(answer: &str) -> Option<&str> {
    answer.lines().find_map(|line| line.split_once("lldb version "))?.1.split_whitespace().next()
}

/// The name comes last in a frame's line, since it may hold anything.
const FRAME_FORMAT: &str =
    r"frame|${frame.pc}|${frame.sp}|{${line.file.basename}}|{${line.number}}|{${function.name}}\n";

pub(super) fn script() -> String {
    let registers = ARGUMENTS.join(" ");
    format!(
        r#"settings set target.disable-aslr false
settings set target.preload-symbols false
settings set use-color false
settings set frame-format "{FRAME_FORMAT}"
breakpoint set --name {PROBE} --skip-prologue false --auto-continue true --command "register read {registers}" --command "thread backtrace --count {MAX_FRAMES}"
process launch
"#
    )
}

/// Fails with a line that is not understood.
pub(super) fn stops(transcript: &str) -> Result<Vec<Stop>, &str> {
    let mut stops: Vec<Stop> = Vec::new();
    for line in transcript.lines() {
        let text = line.trim_start_matches([' ', '*']);
        if let Some(fields) = text.strip_prefix("frame|") {
            stops.last_mut().ok_or(line)?.frames.push(frame(fields).ok_or(line)?);
        } else if let Some((register, value)) = text.split_once(" = ")
            && ARGUMENTS.contains(&register)
        {
            stops.extend((register == ARGUMENTS[0]).then(Stop::default));
            let value = value.split(' ').next().and_then(hex).ok_or(line)?;
            stops.last_mut().ok_or(line)?.arguments.push(value);
        }
    }
    Ok(stops)
}

fn frame(text: &str) -> Option<(u64, u64, Frame)> {
    let fields: Vec<_> = text.splitn(5, '|').collect();
    let &[address, stack_pointer, file, line, name] = &fields[..] else { return None };
    let name = name.rsplit_once(" [inlined] ").map_or(name, |(_, inlined)| inlined);
    let name = (!name.is_empty()).then(|| name.into());
    let line = line.parse().ok().filter(|&line| line != 0).map(|line| (file.into(), line));
    Some((hex(address)?, hex(stack_pointer)?, Frame { name, line, is_inlined: false }))
}

#[cfg(test)]
mod tests {
    use super::super::stop::tests::frame;
    use super::*;

    #[test]
    fn a_name_is_the_rest_of_its_line_without_the_function_that_it_is_inlined_in() {
        let [tid, time, address] = ARGUMENTS;
        let transcript = format!(
            "(lldb) register read\n {tid} = 0x01\n {time} = 0x02\n {address} = 0x0a  JIT(0x1)`f + 4\n  \
             * frame|0x0a|0x50|a.toy|3|f [inlined] a|b \n    frame|0x0b|0x60|||\n"
        );
        let frames = vec![(0xa, 0x50, frame("a|b ", 3)), (0xb, 0x60, frame("", 0))];
        assert_eq!(stops(&transcript).unwrap(), [Stop { arguments: vec![1, 2, 0xa], frames }]);
        assert_eq!(stops(&transcript.replace("0x60|", "")), Err("    frame|0x0b|||"));
    }
}
