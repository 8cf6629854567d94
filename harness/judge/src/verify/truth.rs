//! Announcements as a [`Truth`], for the scores and the pictures that the reference VM has too.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jitproof_profile::probe::Announcement;
use jitproof_profile::{Sample, of_bytes};

use crate::truth::{Code, Hit, Place, Stay, Truth};

/// Code that nothing announced is drawn in pieces of this size.
const PIECE_BYTES: u64 = 64;

pub(super) fn truth_of<'a>(
    samples: impl Iterator<Item = (&'a Sample, Option<&'a Announcement<'a>>)>,
) -> Truth {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by_key(|(sample, _)| sample.time_ns);
    let extent = |&(sample, code): &(&Sample, Option<&Announcement>)| {
        let piece = sample.address - sample.address % PIECE_BYTES;
        code.map_or(piece..piece + PIECE_BYTES, |it| it.addresses.clone())
    };
    let lowest = samples.iter().map(|it| extent(it).start).min().unwrap_or(0);
    let (mut truth, mut codes, mut stays) = (Truth::default(), HashMap::new(), HashSet::new());
    for it @ (sample, announced) in samples {
        let (name, id) = (announced.map(|it| it.code.name()), codes.len() as u32);
        let code = codes.entry(name).or_insert_with(|| {
            Arc::new(Code {
                id,
                name: name.map_or("(not announced)".into(), |it| of_bytes(it).into()),
                is_announced: name.is_some(),
            })
        });
        let (addresses, times_ns) =
            (extent(&it), announced.and_then(|it| it.times_ns.clone()).unwrap_or(0..u64::MAX));
        if stays.insert((sample.pid, name, addresses.clone(), times_ns.clone())) {
            let cache_offset = addresses.start - lowest;
            truth.stays.push(Stay {
                pid: sample.pid,
                code: code.clone(),
                addresses,
                times_ns,
                cache_offset,
            });
        }
        truth.hits.push(Hit {
            place: Place::of(sample),
            cache_offset: sample.address - lowest,
            code: code.clone(),
            line: None,
            inlined: Vec::new(),
            is_frameless: false,
            is_cold: false,
            age_ns: 0,
            phase: None,
            stack: None,
        });
    }
    truth
}
