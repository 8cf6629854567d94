//! Linux perf, with a perf map or with a jitdump.

use jitproof_agent::Backend;

use super::{Consumer, ConsumerInfo, Needs};
use crate::error::Failure;
use crate::host::{Host, Lack, Obstacle};
use crate::record::{PERF_DATA, Recorded, Recorder};
use crate::score::{Claim, Claims};
use crate::text::excerpt;
use crate::{Kind, Level};

pub(super) struct WithMap;

impl Consumer for WithMap {
    fn info(&self) -> ConsumerInfo {
        ConsumerInfo {
            name: "perf-map",
            description: "perf record and perf script, with /tmp/perf-PID.map",
            kind: Kind::Real,
            levels: &[Level::Function],
        }
    }

    fn needs(&self) -> Needs {
        Needs { recorder: Recorder::Perf, backends: &[Backend::PerfMap] }
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        Ok(host.perf()?.version.clone())
    }

    fn claims(&self, host: &Host, recorded: &Recorded) -> Result<Claims, Failure> {
        script(host, recorded, PERF_DATA)
    }
}

pub(super) struct WithJitdump;

impl Consumer for WithJitdump {
    fn info(&self) -> ConsumerInfo {
        ConsumerInfo {
            name: "perf-jitdump",
            description: "perf record, perf inject --jit and perf script, with a jitdump",
            kind: Kind::Real,
            levels: &[Level::Function],
        }
    }

    fn needs(&self) -> Needs {
        Needs { recorder: Recorder::Perf, backends: &[Backend::Jitdump] }
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        let perf = host.perf()?;
        if !perf.has_libelf {
            let problem = format!(
                "{} was built without libelf, so it has no `inject --jit`; put one that was built \
                 with it first on PATH",
                perf.path.display()
            );
            return Err(Obstacle::Lack(Lack { problem, fix: None }));
        }
        Ok(perf.version.clone())
    }

    fn claims(&self, host: &Host, recorded: &Recorded) -> Result<Claims, Failure> {
        const INJECTED: &str = "injected.data";
        let inject = ["inject", "--jit", "-i", PERF_DATA, "-o", INJECTED];
        host.perf()?.run("perf inject", &inject, recorded.dir)?;
        script(host, recorded, INJECTED)
    }
}

fn script(host: &Host, recorded: &Recorded, input: &str) -> Result<Claims, Failure> {
    let script = ["script", "-i", input, "--ns", "-F", "tid,time,ip,sym"];
    Ok(parse_script(&host.perf()?.run("perf script", &script, recorded.dir)?)?)
}

fn parse_script(output: &[u8]) -> Result<Claims, String> {
    let lines = output.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    let claims = lines.map(|line| {
        parse_line(line).ok_or_else(|| {
            let line = excerpt(&String::from_utf8_lossy(line));
            format!("perf script printed a line that is not a sample: `{line}`")
        })
    });
    claims.collect()
}

/// `   TID SECONDS.NANOSECONDS:   ADDRESS NAME`, where the name is all of the rest.
fn parse_line(line: &[u8]) -> Option<((u32, u64), Claim)> {
    let (tid, rest) = word(line)?;
    let (time, rest) = word(rest)?;
    let (address, name) = word(rest)?;
    u64::from_str_radix(address, 16).ok()?;
    let (seconds, nanoseconds) = time.strip_suffix(':')?.split_once('.')?;
    if nanoseconds.len() != 9 {
        return None;
    }
    let time_ns = format!("{seconds}{nanoseconds}").parse().ok()?;
    let function = (name != b"[unknown]").then(|| name.to_owned());
    Some(((tid.parse().ok()?, time_ns), Claim { function }))
}

/// The next word, and what follows the one space after it.
fn word(text: &[u8]) -> Option<(&str, &[u8])> {
    let mut parts = text.trim_ascii_start().splitn(2, |&byte| byte == b' ');
    Some((str::from_utf8(parts.next()?).ok()?, parts.next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_the_whole_rest_of_its_line() {
        for name in [&b"fib#3"[..], b"JS: a  b (c.js:1)", b" padded ", b"12 3.4: ff x", b"\xff\r"] {
            let line = [b" 5579   748.011668508:      7fb1528f3c47 ", name, b"\n"].concat();
            let claims = parse_script(&line).unwrap();
            assert_eq!(claims[&(5579, 748_011_668_508)].function.as_deref(), Some(name));
        }
    }

    #[test]
    fn unknown_is_no_name() {
        let claims = parse_script(b"1 0.000000002: ff [unknown]\n").unwrap();
        assert_eq!(claims[&(1, 2)], Claim::default());
    }

    #[test]
    fn output_that_is_not_understood_is_an_error_and_not_a_dropped_sample() {
        for line in ["Segmentation fault", "1 748.511668: ff f", "1 0.000000002: name only", "1"] {
            assert!(parse_script(line.as_bytes()).unwrap_err().contains(line));
        }
    }
}
