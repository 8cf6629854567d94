//! Reads the Firefox Profiler's format, as samply writes it: tables of indices into other tables.

use serde::Deserialize;

use super::clock::SampleTimes;
use crate::SampleKey;

pub(super) struct Imported {
    pub(super) libraries: Vec<Library>,
    /// By (tid, time in ns), and innermost first.
    pub(super) stacks: Vec<(SampleKey, Vec<Saved>)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Library {
    pub(super) debug_name: String,
    pub(super) breakpad_id: String,
}

/// A frame, as the profile has it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Saved {
    pub(super) name: Option<String>,
    pub(super) place: Option<Place>,
}

/// (index of the library, address within it)
pub(super) type Place = (usize, u32);

#[derive(Deserialize)]
struct File {
    libs: Vec<Library>,
    threads: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread {
    /// Such as `18997.1`, once the number has been used again.
    tid: String,
    samples: Samples,
    stack_table: Stacks,
    frame_table: Frames,
    func_table: Functions,
    resource_table: Resources,
    string_array: Vec<String>,
}

#[derive(Deserialize)]
struct Samples {
    stack: Vec<Option<usize>>,
    /// In milliseconds.
    time: Vec<f64>,
}

#[derive(Deserialize)]
struct Stacks {
    prefix: Vec<Option<usize>>,
    frame: Vec<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Frames {
    /// -1 outside any library.
    address: Vec<i64>,
    func: Vec<usize>,
    native_symbol: Vec<Option<usize>>,
}

#[derive(Deserialize)]
struct Functions {
    name: Vec<usize>,
    /// -1 outside any library.
    resource: Vec<i64>,
}

#[derive(Deserialize)]
struct Resources {
    lib: Vec<usize>,
}

/// The profile's times count from `origin_ns`.
pub(super) fn read(json: &[u8], origin_ns: u64, times: &SampleTimes) -> Result<Imported, String> {
    let File { libs, threads } = serde_json::from_slice(json).map_err(|e| e.to_string())?;
    let mut stacks = Vec::new();
    for thread in &threads {
        let tid = thread.tid.split('.').next().and_then(|number| number.parse().ok());
        let tid = tid.ok_or_else(|| format!("{:?} is not a thread id", thread.tid))?;
        for (&stack, time_ms) in thread.samples.stack.iter().zip(&thread.samples.time) {
            let time_ns = origin_ns.saturating_add((time_ms * 1e6).round() as u64);
            let key = times.nearest(tid, time_ns);
            let key = key.ok_or_else(|| format!("thread {tid} had no sample at {time_ms} ms"))?;
            let frames = thread.frames(stack);
            stacks.push((key, frames.ok_or_else(|| format!("thread {tid} has a broken stack"))?));
        }
    }
    Ok(Imported { libraries: libs, stacks })
}

impl Thread {
    fn frames(&self, mut stack: Option<usize>) -> Option<Vec<Saved>> {
        let mut frames = Vec::new();
        while let Some(index) = stack {
            frames.push(self.frame(*self.stack_table.frame.get(index)?)?);
            stack = *self.stack_table.prefix.get(index)?;
            if stack >= Some(index) {
                return None;
            }
        }
        Some(frames)
    }

    fn frame(&self, index: usize) -> Option<Saved> {
        let function = *self.frame_table.func.get(index)?;
        let name = self.string_array.get(*self.func_table.name.get(function)?)?;
        let library = match usize::try_from(*self.func_table.resource.get(function)?) {
            Ok(resource) => Some(*self.resource_table.lib.get(resource)?),
            Err(_) => None,
        };
        Some(Saved {
            // A frame without a symbol is named after its address.
            name: self.frame_table.native_symbol.get(index)?.map(|_| name.clone()),
            place: library.zip(u32::try_from(*self.frame_table.address.get(index)?).ok()),
        })
    }
}

#[cfg(test)]
mod tests {
    use jitproof_profile::Sample;

    use super::*;

    const JSON: &str = r#"{"libs": [{"debugName": "jit-7.dump", "breakpadId": "0"}], "threads": [{
        "tid": "7.1", "samples": {"stack": [1], "time": [0.125]},
        "stackTable": {"prefix": [null, 0], "frame": [0, 1]},
        "frameTable": {"address": [-1, 32], "func": [0, 1], "nativeSymbol": [null, 0]},
        "funcTable": {"name": [0, 1], "resource": [-1, 0]}, "resourceTable": {"lib": [0]},
        "stringArray": ["0x7f00", "0xname"]}]}"#;

    fn parse(json: &str) -> Result<Imported, String> {
        read(json.as_bytes(), 1_000_000, &SampleTimes::of(&[Sample::new(7, 7, 1_125_000, 0)]))
    }

    #[test]
    fn only_a_frame_with_a_symbol_has_a_name() {
        let frames = vec![
            Saved { name: Some("0xname".into()), place: Some((0, 32)) },
            Saved { name: None, place: None },
        ];
        assert_eq!(parse(JSON).unwrap().stacks, [((7, 1_125_000), frames)]);
    }

    #[test]
    fn a_profile_that_is_not_understood_is_an_error_and_not_a_dropped_sample() {
        for (from, to, cause) in [
            ("0.125", "9", "no sample at 9 ms"),
            ("[null, 0], \"frame\"", "[1, 0], \"frame\"", "broken stack"),
            ("\"stack\": [1]", "\"stack\": [2]", "broken stack"),
            ("\"time\"", "\"timeDeltas\"", "missing field `time`"),
        ] {
            assert!(parse(&JSON.replace(from, to)).err().unwrap().contains(cause), "{cause}");
        }
    }
}
