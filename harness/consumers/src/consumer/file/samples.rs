//! Reads the outputs that have an answer for each sample.

use std::collections::HashMap;

use jitproof_profile::Sample;

use crate::consumer::script::{self, Printed};
use crate::{Answer, Level, Question, Stacks};

/// For the samples of jitproof's recording.
pub(super) fn recorded(output: &[u8]) -> Result<Answer, String> {
    stacks(script::samples(&as_on_unix(output))?).map(Answer::Stacks)
}

/// For samples that the tool took itself.
pub(super) fn own(output: &[u8], levels: &[Question]) -> Result<Answer, String> {
    let printed = script::samples(&as_on_unix(output))?;
    let has_stacks = levels.iter().any(|question| question.level() == Level::Stack);
    let mut samples = Vec::new();
    for &Printed { pid, key: (tid, time_ns), address, witness, .. } in &printed {
        let pid = pid.ok_or("with `record`, each sample must start with PID/TID")?;
        if has_stacks && witness.is_none() {
            return Err("with `record`, a stack needs `witness=` after its time".into());
        }
        samples.extend(address.map(|address| {
            let mut sample = Sample::new(pid, tid, time_ns, address);
            sample.register = witness;
            sample
        }));
    }
    Ok(Answer::OwnSamples(samples, stacks(printed)?))
}

/// For a tool that names addresses, whatever their time.
pub(super) fn by_address(output: &[u8], samples: &[Sample]) -> Result<Answer, String> {
    let mut known: HashMap<_, Vec<_>> = HashMap::new();
    for (address, frame) in script::frames(&as_on_unix(output))? {
        let frames = known.entry(address).or_default();
        if frames.last().is_some_and(|it: &crate::Frame| !it.is_inlined) {
            return Err(format!("it names the address {address:#x} twice"));
        }
        frames.push(frame);
    }
    let frames_at =
        |address| known.get(&address).cloned().unwrap_or_else(|| vec![Default::default()]);
    let stack = |it: &Sample| ((it.tid, it.time_ns), addresses(it).flat_map(frames_at).collect());
    Ok(Answer::Stacks(samples.iter().map(stack).collect()))
}

/// That of each frame. A caller's is inside its call.
pub(super) fn addresses(sample: &Sample) -> impl Iterator<Item = u64> {
    [sample.address].into_iter().chain(sample.callers.iter().map(|it| it.wrapping_sub(1)))
}

fn stacks(printed: Vec<Printed>) -> Result<Stacks, String> {
    let mut stacks = Stacks::new();
    for Printed { key: (tid, time_ns), frames, .. } in printed {
        if stacks.insert((tid, time_ns), frames).is_some() {
            return Err(format!("it has the sample of thread {tid} at {time_ns} ns twice"));
        }
    }
    Ok(stacks)
}

/// In UTF-8, and without the carriage returns that a tool on Windows may write.
fn as_on_unix(output: &[u8]) -> Vec<u8> {
    let text = jitproof_profile::decoded(output);
    let lines = text.split(|&byte| byte == b'\n');
    let lines: Vec<_> = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
    lines.join(&b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Claim;

    #[test]
    fn only_a_carriage_return_that_ends_a_line_is_dropped() {
        assert_eq!(as_on_unix(b"\xef\xbb\xbfa\rb\r\n\r\nc"), b"a\rb\n\nc");
    }

    #[test]
    fn an_address_names_every_frame_that_is_at_it() {
        let mut sample = Sample::new(1, 1, 5, 0xa0);
        sample.callers = vec![0xb1, 0xc1];
        let output = b"0xa0 inner (inlined)\n  a.toy:3\na0 f\n  a.toy:7\n\nb0 g\n";
        let Ok(Answer::Stacks(stacks)) = by_address(output, &[sample]) else { panic!() };
        let claim = |question| Claim::of(question, &stacks[&(1, 5)]);
        assert_eq!(claim(Question::Inline), Claim::Inlined(Some(vec![("inner".into(), 7)])));
        let names = vec![Some(b"f".into()), Some(b"g".into()), None];
        assert_eq!(claim(Question::StackFp), Claim::Stack(names));
        assert!(by_address(b"a0 f\na0 g\n", &[]).unwrap_err().contains("0xa0 twice"));
    }

    #[test]
    fn a_tools_own_stacks_need_the_witness() {
        let output = b"1/1 1.000000000: a f\n";
        assert!(own(output, &[Question::Line]).is_ok());
        assert!(own(output, &[Question::StackFp]).unwrap_err().contains("`witness=`"));
    }
}
