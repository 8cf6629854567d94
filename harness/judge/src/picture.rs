//! The code cache of one recording, laid out with time across and addresses down.
//!
//! Its size has a bound however long the recording is. Addresses whose code was never sampled are
//! left out, since the hot code would otherwise be too thin to see.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::truth::{Place, Stay, Truth};

/// Places are whole points, and a bin is a square of this many.
pub(crate) const BIN: u32 = 12;
pub(crate) const WIDTH: u32 = 60 * BIN;
pub(crate) const HEIGHT: u32 = 28 * BIN;

/// Smaller blocks, and those beyond the largest `MAX_BLOCKS`, only mark their bins as crowded.
const MIN_BLOCK_SIDE: u32 = 3;
const MAX_BLOCKS: usize = 150;
/// A gap between functions that is no more than padding stays in the picture.
const MAX_GAP_BYTES: u64 = 64;

/// (row, column)
pub(crate) type Bin = (u32, u32);

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Picture {
    /// From the first sample to just after the last.
    pub(crate) times_ns: Range<u64>,
    /// By process, then by address.
    pub(crate) bands: Vec<Band>,
    /// The largest first.
    pub(crate) blocks: Vec<Block>,
    pub(crate) crowded: BTreeSet<Bin>,
    /// (where it starts, its name).
    pub(crate) phases: Vec<(u32, String)>,
    /// By y, the offset in the code cache at which sampled code starts.
    pub(crate) offsets: BTreeMap<u32, u64>,
}

/// Addresses that are shown without a break.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Band {
    pub(crate) pid: u32,
    addresses: Range<u64>,
    /// The size of all the bands above it.
    bytes_above: u64,
}

/// Where one piece of code stood, and for how long.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub(crate) x: Range<u32>,
    pub(crate) y: Range<u32>,
    pub(crate) id: u32,
    pub(crate) name: String,
}

impl Picture {
    /// `None` if there is no sample to show.
    pub(crate) fn new(Truth { hits, stays, phases: starts, .. }: &Truth) -> Option<Self> {
        let samples: Vec<_> = hits.iter().map(|hit| &hit.place).collect();
        let times_ns = samples.first()?.time_ns..samples.last()?.time_ns + 1;
        let mut sampled: Vec<_> = stays.iter().filter(|stay| is_sampled(stay, &samples)).collect();
        sampled.sort_by_key(|stay| (stay.pid, stay.addresses.start));

        let (blocks, crowded, phases, offsets) = Default::default();
        let mut picture =
            Self { times_ns, bands: bands(&sampled), blocks, crowded, phases, offsets };
        for stay in sampled {
            let y = picture.y(picture.band(stay.pid, stay.addresses.start), stay.addresses.start);
            picture.offsets.entry(y).or_insert(stay.cache_offset);
        }
        picture.place(stays);
        let phases = starts.iter().map(|(time_ns, name)| (picture.x(*time_ns), name.clone()));
        // Of those that start at one point, the last one holds.
        picture.phases = phases.collect::<BTreeMap<_, _>>().into_iter().collect();
        Some(picture)
    }

    /// The bin of one of the samples that the picture was made for.
    pub(crate) fn bin(&self, sample: &Place) -> Bin {
        let y = self.y(self.band(sample.pid, sample.address), sample.address);
        (y / BIN, self.x(sample.time_ns) / BIN)
    }

    pub(crate) fn x(&self, time_ns: u64) -> u32 {
        let Range { start, end } = self.times_ns;
        scale(time_ns.clamp(start, end) - start, end - start, WIDTH)
    }

    pub(crate) fn top(&self, band: &Band) -> u32 {
        self.y(band, band.addresses.start)
    }

    fn y(&self, band: &Band, address: u64) -> u32 {
        let Range { start, end } = band.addresses;
        let all_bytes = self.bands.last().map_or(1, Band::bytes_through);
        scale(band.bytes_above + address.clamp(start, end) - start, all_bytes, HEIGHT)
    }

    fn band(&self, pid: u32, sampled_address: u64) -> &Band {
        &self.bands_from(pid, sampled_address)[0]
    }

    fn bands_from(&self, pid: u32, address: u64) -> &[Band] {
        let is_above = |band: &Band| (band.pid, band.addresses.end) <= (pid, address);
        &self.bands[self.bands.partition_point(is_above)..]
    }

    fn place(&mut self, stays: &[Stay]) {
        let mut pieces = Vec::new();
        for Stay { pid, code, addresses, times_ns, .. } in stays {
            if times_ns.end <= self.times_ns.start || self.times_ns.end <= times_ns.start {
                continue;
            }
            let overlaps = |band: &&Band| band.pid == *pid && band.addresses.start < addresses.end;
            for band in self.bands_from(*pid, addresses.start).iter().take_while(overlaps) {
                let x = self.x(times_ns.start)..self.x(times_ns.end);
                pieces.push((x, self.y(band, addresses.start)..self.y(band, addresses.end), code));
            }
        }
        pieces.sort_by_key(|(x, y, _)| Reverse(x.len() * y.len()));
        for (x, y, code) in pieces {
            if self.blocks.len() < MAX_BLOCKS && x.len().min(y.len()) >= MIN_BLOCK_SIDE as usize {
                self.blocks.push(Block { x, y, id: code.id, name: code.name.clone() });
            } else {
                let bins = |at: &Range<u32>| at.start / BIN..at.end.max(at.start + 1).div_ceil(BIN);
                self.crowded.extend(bins(&y).flat_map(|row| bins(&x).map(move |col| (row, col))));
            }
        }
    }
}

impl Band {
    fn bytes_through(&self) -> u64 {
        self.bytes_above + (self.addresses.end - self.addresses.start)
    }
}

/// `samples` are in the order of time.
fn is_sampled(stay: &Stay, samples: &[&Place]) -> bool {
    let first = samples.partition_point(|sample| sample.time_ns < stay.times_ns.start);
    let mut during = samples[first..].iter().take_while(|it| it.time_ns < stay.times_ns.end);
    during.any(|sample| sample.pid == stay.pid && stay.addresses.contains(&sample.address))
}

/// `stays` are by process, then by address.
fn bands(stays: &[&Stay]) -> Vec<Band> {
    let mut bands: Vec<Band> = Vec::new();
    for &Stay { pid, addresses, .. } in stays {
        match bands.last_mut() {
            Some(last)
                if last.pid == *pid && addresses.start <= last.addresses.end + MAX_GAP_BYTES =>
            {
                last.addresses.end = last.addresses.end.max(addresses.end);
            }
            last => {
                let bytes_above = last.map_or(0, |last| last.bytes_through());
                bands.push(Band { pid: *pid, addresses: addresses.clone(), bytes_above });
            }
        }
    }
    bands
}

fn scale(part: u64, whole: u64, points: u32) -> u32 {
    (u128::from(part) * u128::from(points) / u128::from(whole)) as u32
}

#[cfg(test)]
mod tests {
    use jitproof_profile::Sample;
    use serde_json::{Value, json};

    use super::*;
    use crate::subject::toy::ledgers::tests::{establish, ledger, load, phase, sample};

    fn draw(changes: &[Value], samples: &[Sample]) -> Option<Picture> {
        Picture::new(&establish(&ledger(changes), samples).unwrap())
    }

    fn free(time_ns: u64, id: u32) -> Value {
        json!({"entry": "free", "time_ns": time_ns, "id": id})
    }

    #[test]
    fn moved_code_is_two_blocks_and_what_was_never_sampled_is_left_out() {
        let changes = [
            load(0, 1, &[(0x1000, 0x1100)]),
            load(0, 2, &[(0x1100, 0x1f00)]),
            phase(0, "before"),
            json!({"entry": "move", "time_ns": 35, "id": 1, "ranges": [{"start": 0x1f00, "end": 0x2000}]}),
            phase(35, "after"),
        ];
        let samples = [sample(10, 0x1000, 1), sample(109, 0x1fff, 1)];
        let picture = draw(&changes, &samples).unwrap();
        let blocks: Vec<_> = picture.blocks.iter().map(|b| (&*b.name, &b.x, &b.y)).collect();
        assert_eq!(blocks, [("f1", &(180..720), &(168..336)), ("f1", &(0..180), &(0..168))]);
        assert_eq!(picture.offsets, [(0, 0), (168, 0xf00)].into());
        assert_eq!(picture.phases, [(0, "before".into()), (180, "after".into())]);
        assert_eq!(samples.map(|sample| picture.bin(&Place::of(&sample))), [(0, 0), (27, 59)]);
    }

    #[test]
    fn thousands_of_generations_are_a_crowd_and_not_thousands_of_blocks() {
        let generation =
            |id: u64| [load(id * 10, id as u32, &[(0x1000, 0x1100)]), free(id * 10 + 9, id as u32)];
        let changes: Vec<_> = (1..=2000).flat_map(generation).collect();
        let picture =
            draw(&changes, &[sample(10, 0x1010, 1), sample(20_000, 0x1010, 2000)]).unwrap();
        assert_eq!((picture.blocks.len(), picture.crowded.len()), (0, 60 * 28));
    }

    #[test]
    fn one_sample_makes_a_picture_and_none_makes_none() {
        let changes = [load(0, 1, &[(0x1000, 0x1100)])];
        assert_eq!(draw(&changes, &[sample(5, 0x1010, 1)]).unwrap().blocks[0].x, 0..WIDTH);
        assert_eq!(draw(&changes, &[]), None);
    }
}
