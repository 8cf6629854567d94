//! A right profiler, with a mistake made in its samples before it answers.

use std::time::Duration;

use jitproof_consumers::{
    About, Answer, Claim, Consumer, FREQUENCY_HZ, Failure, Form, Frame, Host, Kind, Needs,
    Obstacle, Question, Reader, Recorded, Total, Workdir, shipped,
};
use jitproof_profile::Sample;

/// Each sample with its frames, in the order of time.
pub(super) type Seen = Vec<(Sample, Vec<Frame>)>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Samples,
    Stops,
    OwnSamples,
    Totals,
}

pub(super) struct Profiler {
    pub(super) name: &'static str,
    pub(super) method: Method,
    pub(super) mistake: fn(&mut Seen),
}

impl Method {
    pub(super) fn name(self) -> &'static str {
        ["samples", "stops", "own-samples", "totals"][self as usize]
    }

    /// A consumer that can run wherever this method can be tested.
    pub(super) fn needs(self) -> &'static str {
        if self == Self::Stops { "gdb" } else { "perf-map" }
    }

    fn right_profiler(self) -> &'static dyn Consumer {
        let name = if self == Self::Stops { "gdb" } else { "builtin" };
        shipped().find(|it| it.about().name == name).expect("it is shipped")
    }
}

fn interval() -> Duration {
    Duration::from_secs(1) / FREQUENCY_HZ
}

impl Consumer for Profiler {
    fn about(&self) -> About<'_> {
        let form = match self.method {
            Method::Samples => Form::Samples,
            Method::Stops => Form::Stops,
            Method::OwnSamples => Form::OwnSamples,
            Method::Totals => Form::Totals(interval()),
        };
        About { form, ..About::new(self.name, "", Kind::Model) }
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        self.method.right_profiler().needs(question)
    }

    fn version(&self, _: &Host) -> Result<String, Obstacle> {
        Ok("1".into())
    }

    fn open<'a>(&'a self, dir: &'a Workdir, recorded: &'a Recorded) -> Result<Reader<'a>, Failure> {
        let right = self.method.right_profiler().open(dir, recorded)?;
        Ok(Box::new(move |question| {
            let Answer::Stacks(mut stacks) = right(question)? else { panic!("it gives stacks") };
            let with_frames =
                |it: &Sample| Some((it.clone(), stacks.remove(&(it.tid, it.time_ns))?));
            let mut seen: Seen = recorded.samples.iter().filter_map(with_frames).collect();
            (self.mistake)(&mut seen);
            let stacks =
                seen.iter().map(|(it, frames)| ((it.tid, it.time_ns), frames.clone())).collect();
            Ok(match self.method {
                Method::Samples | Method::Stops => Answer::Stacks(stacks),
                Method::OwnSamples => {
                    Answer::OwnSamples(seen.into_iter().map(|it| it.0).collect(), stacks)
                }
                Method::Totals => Answer::Totals(seen.iter().map(|it| total(&it.1)).collect()),
            })
        }))
    }
}

/// As folded stacks give it, with nothing to say which code is generated.
fn total(frames: &[Frame]) -> Total {
    let Claim::Function(name) = Claim::of(Question::Function, frames) else { unreachable!() };
    // No scenario here has unannounced code. The judge's own consumers read no native symbols.
    let name = name.map_or("native".into(), |name| String::from_utf8_lossy(&name).into_owned());
    Total { is_native: true, name: Some(name), seconds: interval().as_secs_f64() }
}
