//! The options that say which samples to show, and what names them.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jitproof_profile::{Profile, ProfileOptions};

use crate::{Result, output};

pub(crate) const DEFAULT_RECORDING: &str = "jitproof.samples";

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// A jitdump, perf map or journal, or a folder to search for them; may be repeated
    #[arg(long, value_name = "FILE_OR_DIR")]
    pub(crate) jit: Vec<PathBuf>,
    /// Only the samples in this time, in seconds from the first; either end may be left out
    #[arg(long, value_name = "FROM..TO", value_parser = time_range)]
    time: Option<(Duration, Option<Duration>)>,
    /// The event to go by [default: the first that has samples]
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
}

impl Args {
    pub(crate) fn options(&self) -> ProfileOptions {
        let mut options = ProfileOptions { jit: self.jit.clone(), ..Default::default() };
        (options.from, options.until) = self.time.unwrap_or_default();
        options.event = self.event.clone();
        options
    }
}

/// Shows its warnings too.
pub(crate) fn open(recording: &Path, options: &ProfileOptions) -> Result<ManuallyDrop<Profile>> {
    if recording == Path::new(DEFAULT_RECORDING) && !recording.exists() {
        return Err(format!("there is no {DEFAULT_RECORDING} here; make one with `jitproof record`, or name a recording").into());
    }
    let profile = Profile::open(recording, options)?;
    profile.warnings().iter().for_each(|warning| output::warning(warning));
    // To free it piece by piece would only delay the exit.
    Ok(ManuallyDrop::new(profile))
}

pub(crate) fn seconds(text: &str) -> std::result::Result<Duration, String> {
    let duration = text.trim().parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    duration.ok_or_else(|| "give seconds, such as 2 or 0.5".into())
}

fn time_range(text: &str) -> std::result::Result<(Duration, Option<Duration>), String> {
    let (from, until) = text.split_once("..").ok_or("give a range of seconds, such as 0.5..2")?;
    let end = |text: &str| (!text.is_empty()).then(|| seconds(text)).transpose();
    match (end(from)?.unwrap_or_default(), end(until)?) {
        (from, Some(until)) if until <= from => Err("it must end after it starts".into()),
        range => Ok(range),
    }
}
