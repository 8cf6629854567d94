//! A made-up run in which code lands at random in a small cache, each function with its own name.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use jitproof_profile::{Mapping, Recording, Sample};

use crate::Result;

const PID: u32 = 4242;
const CACHE: Range<u64> = 0x7f00_0000_0000..0x7f00_0040_0000;
const SIZES_BYTES: Range<u64> = 64..512;
const LOAD_INTERVAL_NS: u64 = 100_000;
/// A sample is in one of so many latest functions, unless another has taken its place.
const HOT_FUNCTIONS: usize = 1000;

/// Writes a jitdump and `run.samples` into the new folder `dir`.
pub(crate) fn write(dir: &Path, loads: usize, samples: usize) -> Result<()> {
    fs::create_dir(dir)?;
    let mut dump = BufWriter::new(File::create(dir.join(format!("jit-{PID}.dump")))?);
    let (magic, version, header_bytes, x86_64) = (0x4A69_5444, 1, 40, 62);
    put(&mut dump, &[magic, version, header_bytes, x86_64, 0, PID], &[1, 0])?;

    let mut random = fastrand::Rng::with_seed(1);
    let (mut recording, mut placed) = (Recording::default(), Vec::new());
    recording.mappings.push(Mapping {
        pid: PID,
        time_ns: 0,
        addresses: CACHE,
        file_offset: 0,
        path: b"//anon".into(),
        ..Default::default()
    });
    for index in 0..loads as u64 {
        let (time_ns, size_bytes) = ((index + 1) * LOAD_INTERVAL_NS, random.u64(SIZES_BYTES));
        let start = random.u64(CACHE.start..CACHE.end - size_bytes) & !15;
        let name = format!("JS:*function_{index} app.js:{}\0", index % 5000);
        put(&mut dump, &[0, (56 + name.len() as u64 + size_bytes) as u32], &[time_ns])?;
        put(&mut dump, &[PID, PID], &[start, start, size_bytes, index])?;
        dump.write_all(name.as_bytes())?;
        dump.write_all(&[0x90; SIZES_BYTES.end as usize][..size_bytes as usize])?;

        placed.push(start..start + size_bytes);
        let hot = &placed[placed.len().saturating_sub(HOT_FUNCTIONS)..];
        for later_ns in 0..(samples / loads) as u64 {
            let code = hot[random.usize(..hot.len())].clone();
            recording.samples.push(Sample::new(PID, PID, time_ns + later_ns, random.u64(code)));
        }
    }
    dump.flush()?;
    Ok(recording.write_to(dir.join("run.samples"))?)
}

fn put(out: &mut impl Write, halves: &[u32], words: &[u64]) -> Result<()> {
    halves.iter().try_for_each(|half| out.write_all(&half.to_le_bytes()))?;
    Ok(words.iter().try_for_each(|word| out.write_all(&word.to_le_bytes()))?)
}
