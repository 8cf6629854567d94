//! What one probe notes of a stopped thread.

use super::snapshot::Snapshot;
use super::walk::{Pointers, Walk, walk};
use crate::formats::recording::Sample;
use crate::formats::unwind::InstructionSet;

const CODE_REACH_BYTES: u64 = 128;
const MAX_FRAMES: usize = 4;
/// From the top of each frame, where a wrong rule most often looks for a return address.
const KEPT_WORDS: u64 = 8;

/// One thread at one moment.
#[derive(Clone, Debug)]
pub struct Probe {
    /// Where and when it was stopped.
    pub sample: Sample,
    /// The address of some memory around the instruction, and its bytes. None are read in native code.
    pub code: (u64, Vec<u8>),
    /// From the running one outwards, for as long as they are in generated code.
    pub frames: Vec<Walk>,
    words: Vec<(u64, u64)>,
}

impl Probe {
    /// Only a few near each frame's pointers are kept.
    pub fn stack_word(&self, address: u64) -> Option<u64> {
        self.words.iter().find(|it| it.0 == address).map(|it| it.1)
    }

    pub(super) fn take(
        sample: Sample,
        pointers: Pointers,
        memory: &mut Snapshot,
        is_native: impl Fn(u64) -> bool,
    ) -> Self {
        let (mut frames, mut words, address) = (Vec::new(), Vec::new(), sample.address);
        let mut next = Some(((address, pointers), 0));
        while let Some((start, freed_bytes)) =
            next.filter(|it| !is_native(it.0.0) && frames.len() < MAX_FRAMES)
        {
            let walk = walk(InstructionSet::HOST, memory, start, freed_bytes);
            let below_caller = walk.exit.and_then(|it| it.pointers.stack?.checked_sub(16));
            let runs =
                [(walk.pointers.stack, KEPT_WORDS), (walk.pointers.frame, 2), (below_caller, 2)];
            for (start, count) in
                runs.into_iter().filter_map(|(start, count)| Some((start?, count)))
            {
                let addresses = (0..count).map(|index| start.wrapping_add(8 * index));
                words.extend(addresses.filter_map(|it| Some((it, memory.word(it)?))));
            }
            frames.push(walk);
            next = walk.exit.map(|it| ((it.return_address, it.pointers), it.freed_bytes));
        }
        let code = if frames.is_empty() {
            Default::default()
        } else {
            memory.around(address, CODE_REACH_BYTES)
        };
        Self { sample, code, frames, words }
    }
}
