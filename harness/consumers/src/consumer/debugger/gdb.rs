//! What GDB is told, and how its answers are read. They are in its machine interface, in which a
//! name cannot be mistaken for the text around it.

use super::stop::{MAX_FRAMES, PROBE, Stop, hex};
use crate::Frame;
use crate::sys::ARGUMENTS;

pub(super) const TRIAL: &str = "show version\nrun\n";

pub(super) fn version(answer: &str) -> Option<&str> {
    // Such as `GNU gdb (Debian 13.1-3) 13.1`.
    answer.lines().find(|line| line.starts_with("GNU gdb"))?.split_whitespace().last()
}

pub(super) fn script() -> String {
    let ([tid, time, address], last) = (ARGUMENTS, MAX_FRAMES - 1);
    format!(
        r#"set language c
set disable-randomization off
set print thread-events off
set print sevenbit-strings on
starti
# By address: a name would be looked up again at each load.
eval "break *%#lx", &{PROBE}
commands
  silent
  printf "\nstop %#lx %#lx %#lx\n", ${tid}, ${time}, ${address}
  frame apply {MAX_FRAMES} -q printf "sp %#lx\n", $sp
  interpreter-exec mi "-stack-list-frames 0 {last}"
  continue
end
continue
"#
    )
}

/// Fails with a line that is not understood.
pub(super) fn stops(transcript: &str) -> Result<Vec<Stop>, &str> {
    let (mut stops, mut stack_pointers) = (Vec::<Stop>::new(), Vec::new());
    for line in transcript.lines() {
        if let Some(arguments) = line.strip_prefix("stop ") {
            let arguments = arguments.split(' ').map(hex).collect::<Option<_>>().ok_or(line)?;
            stops.push(Stop { arguments, frames: Vec::new() });
            stack_pointers.clear();
        } else if let Some(pointer) = line.strip_prefix("sp ") {
            // printf gives zero no prefix.
            stack_pointers.push(hex(pointer).unwrap_or(0));
        } else if let Some(list) = line.strip_prefix("^done,stack=[") {
            let frames = frames(list).ok_or(line)?.into_iter().zip(&stack_pointers);
            let frames = frames.map(|((address, frame), &pointer)| (address, pointer, frame));
            stops.last_mut().ok_or(line)?.frames = frames.collect();
        }
    }
    Ok(stops)
}

/// `frame={level="0",addr="0x1",func="f",file="a.toy",line="3"},...]`
fn frames(mut list: &str) -> Option<Vec<(u64, Frame)>> {
    let mut frames = Vec::new();
    while let Some(fields) = list.trim_start_matches(',').strip_prefix("frame={") {
        let (mut address, mut name, mut file, mut line) = (0, None, None, None);
        list = fields;
        while !list.starts_with('}') {
            let (key, rest) = list.trim_start_matches(',').split_once("=\"")?;
            let value;
            (value, list) = string(rest)?;
            match key {
                "addr" => address = hex(str::from_utf8(&value).ok()?).unwrap_or(0),
                "func" => name = (value != b"??").then_some(value),
                "file" => file = Some(value),
                "line" => line = str::from_utf8(&value).ok()?.parse().ok(),
                _ => {}
            }
        }
        list = &list[1..];
        frames.push((address, Frame { name, line: file.zip(line), is_inlined: false }));
    }
    (list == "]").then_some(frames)
}

/// A C string's value, from after its opening quote; and what follows its closing one.
fn string(text: &str) -> Option<(Vec<u8>, &str)> {
    let (mut value, mut rest) = (Vec::new(), text.as_bytes());
    loop {
        let (byte, length) = match rest {
            [b'"', after @ ..] => return Some((value, &text[text.len() - after.len()..])),
            [b'\\', b'0'..=b'3', _, _, ..] => {
                (u8::from_str_radix(str::from_utf8(&rest[1..4]).ok()?, 8).ok()?, 4)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', byte, ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
            [] => return None,
        };
        value.push(byte);
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::super::stop::tests::frame;
    use super::*;

    const TRANSCRIPT: &str = r#"Breakpoint 1 at 0x10
stop 0x1 0x2 0xa
sp 0x50
sp 0x60
^done,stack=[frame={level="0",addr="0x0a",func="\303\251 \"},x=\"",file="a.toy",line="3"},frame={addr="0xb",func="??"}]
"#;

    #[test]
    fn a_name_is_whatever_its_string_holds() {
        let frames = vec![(0xa, 0x50, frame("é \"},x=\"", 3)), (0xb, 0x60, frame("", 0))];
        assert_eq!(stops(TRANSCRIPT).unwrap(), [Stop { arguments: vec![1, 2, 0xa], frames }]);
    }

    #[test]
    fn a_list_that_is_cut_short_is_an_error() {
        assert!(stops(&TRANSCRIPT[..TRANSCRIPT.len() - 4]).unwrap_err().starts_with("^done"));
    }
}
