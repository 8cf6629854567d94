//! Finds the source text that a body was compiled from, and never a later one.

use std::path::PathBuf;

use super::body::Body;
use crate::formats::file::{base_name, modified_ns, open_regular, path_from_bytes, read_at_most};
use crate::formats::kind::{MAX_SOURCE_BYTES, is_named_like_listing, source_path};
use crate::profile::Profile;
use crate::resolve::resolver::Site;

/// For a recording that does not say what the wall clock read.
const ESTIMATE_SLACK_NS: u64 = 1_000_000_000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// The number of the recording's copy.
    Kept(u32),
    OnDisk(PathBuf),
    /// There is only a file that is newer than the code.
    Changed(PathBuf),
    Missing,
}

pub(super) fn find(profile: &Profile, body: &Body<'_>, file: &[u8]) -> Source {
    let run = &profile.resolver.run;
    let lives = Vec::from_iter(run.processes.ancestry(body.pid, body.time_ns));
    let (kept, compiled_ns) = match body.site {
        Site::Native { module, .. } => (None, Some(module.location.built_by_ns())),
        site => {
            let mut copies =
                run.recording.context.files.iter().filter(|it| it.is_source && it.path == file);
            let kept = copies.find(|copy| {
                lives.iter().any(|life| {
                    life.pid == copy.pid && copy.life_ns.is_none_or(|it| life.is_in_life(it))
                })
            });
            // A runtime may read its source long before it compiles it.
            let started_ns = lives.last().map(|it| it.since_ns).filter(|&it| it > 0);
            let read_ns = started_ns.unwrap_or(site.code().map_or(0, |it| it.loaded_ns()));
            let estimate =
                || Some(run.estimated_wall_ns(read_ns)?.saturating_add(ESTIMATE_SLACK_NS));
            (kept.map(|it| it.contents), run.wall_ns(read_ns).or_else(estimate))
        }
    };
    if let Some(number) = kept {
        return Source::Kept(number);
    }
    let path = source_path(file);
    let places =
        [profile.folder.join(&path), path, profile.folder.join(path_from_bytes(base_name(file)))];
    let mut found = places.into_iter().filter_map(|path| {
        Some((modified_ns(&path.metadata().ok().filter(|it| it.is_file())?), path))
    });
    let is_unchanged = |modified_ns| {
        is_named_like_listing(file) || compiled_ns.is_some_and(|it| modified_ns <= it)
    };
    match found.clone().find(|&(modified_ns, _)| is_unchanged(modified_ns)) {
        // What `record` left out of generated code's source, it had reason to.
        Some((_, path)) if !run.recording.context.keeps_sources || body.site.code().is_none() => {
            Source::OnDisk(path)
        }
        _ => found.next().map_or(Source::Missing, |(_, path)| Source::Changed(path)),
    }
}

impl Source {
    pub(super) fn read(&self, profile: &Profile) -> Vec<u8> {
        match self {
            Self::Kept(number) => profile.resolver.run.contents(*number).start(MAX_SOURCE_BYTES),
            Self::OnDisk(path) => open_regular(path)
                .and_then(|it| read_at_most(it, MAX_SOURCE_BYTES))
                .unwrap_or_default(),
            Self::Changed(_) | Self::Missing => Vec::new(),
        }
    }
}
