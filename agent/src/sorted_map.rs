//! An ordered map from ids or addresses. Unlike `BTreeMap` it reports a lack of memory, and takes
//! rising keys, which is how both usually come, without a search.

use std::mem;

use crate::memory::Fallible;

const CHUNK_ENTRIES: usize = 128;

type Chunk<V> = Vec<(u64, V)>;

pub(crate) struct SortedMap<V> {
    /// In order, and none empty.
    chunks: Vec<Chunk<V>>,
    /// So that a map of steady size does not allocate.
    spare: Chunk<V>,
}

impl<V> Default for SortedMap<V> {
    fn default() -> Self {
        Self { chunks: Vec::new(), spare: Vec::new() }
    }
}

impl<V> SortedMap<V> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// The chunk and index just after the last key below `key`.
    #[inline]
    fn place(&self, key: u64) -> (usize, usize) {
        match self.chunks.last().map(Vec::as_slice) {
            None => (0, 0),
            Some(last @ [.., (highest, _)]) if *highest < key => {
                (self.chunks.len() - 1, last.len())
            }
            _ => self.search(key),
        }
    }

    fn search(&self, key: u64) -> (usize, usize) {
        let chunk = self.chunks.partition_point(|chunk| chunk[0].0 < key).saturating_sub(1);
        (chunk, self.chunks[chunk].partition_point(|entry| entry.0 < key))
    }

    #[inline]
    fn find_at(&self, key: u64, (chunk, index): (usize, usize)) -> Option<(usize, usize)> {
        let is_inside = index < self.chunks.get(chunk)?.len();
        let (chunk, index) = if is_inside { (chunk, index) } else { (chunk + 1, 0) };
        (self.chunks.get(chunk)?[index].0 == key).then_some((chunk, index))
    }

    pub(crate) fn get(&self, key: u64) -> Option<&V> {
        self.find_at(key, self.place(key)).map(|(chunk, index)| &self.chunks[chunk][index].1)
    }

    pub(crate) fn get_mut(&mut self, key: u64) -> Option<&mut V> {
        self.find_at(key, self.place(key)).map(|(chunk, index)| &mut self.chunks[chunk][index].1)
    }

    /// The entry with the highest key below `key`.
    #[inline]
    pub(crate) fn below(&self, key: u64) -> Option<&(u64, V)> {
        let (chunk, index) = self.place(key);
        self.chunks.get(chunk)?.get(index.checked_sub(1)?)
    }

    /// In order, starting at `key`.
    pub(crate) fn iter_from(&self, key: u64) -> impl Iterator<Item = &(u64, V)> {
        let (chunk, index) = self.place(key);
        let first = self.chunks.get(chunk).map_or(&[][..], |entries| &entries[index..]);
        first.iter().chain(self.chunks.iter().skip(chunk + 1).flatten())
    }

    /// Replaces any value that the key has.
    #[inline]
    pub(crate) fn insert(&mut self, key: u64, value: V) -> Fallible {
        match self.chunks.last_mut() {
            Some(last) if last.len() < CHUNK_ENTRIES && last[last.len() - 1].0 < key => {
                last.push((key, value));
                Ok(())
            }
            _ => self.insert_anywhere(key, value),
        }
    }

    #[inline(never)]
    fn insert_anywhere(&mut self, key: u64, value: V) -> Fallible {
        let (chunk, index) = self.place(key);
        if let Some((chunk, index)) = self.find_at(key, (chunk, index)) {
            self.chunks[chunk][index].1 = value;
            return Ok(());
        }
        if let Some(entries) = self.chunks.get_mut(chunk).filter(|it| it.len() < CHUNK_ENTRIES) {
            entries.insert(index, (key, value));
            return Ok(());
        }
        self.chunks.try_reserve(1)?;
        self.spare.try_reserve_exact(CHUNK_ENTRIES)?;
        let (mut upper, is_last) = (mem::take(&mut self.spare), chunk + 1 >= self.chunks.len());
        match self.chunks.get_mut(chunk) {
            // Rising keys leave full chunks behind them.
            Some(lower) if index < CHUNK_ENTRIES || !is_last => {
                upper.extend(lower.drain(CHUNK_ENTRIES / 2..));
                match index.checked_sub(CHUNK_ENTRIES / 2) {
                    Some(index) => upper.insert(index, (key, value)),
                    None => lower.insert(index, (key, value)),
                }
            }
            _ => upper.push((key, value)),
        }
        self.chunks.insert((chunk + 1).min(self.chunks.len()), upper);
        Ok(())
    }

    pub(crate) fn remove(&mut self, key: u64) -> Option<V> {
        let (chunk, index) = self.find_at(key, self.place(key))?;
        let (_, value) = self.chunks[chunk].remove(index);
        if self.chunks[chunk].is_empty() {
            self.spare = self.chunks.remove(chunk);
        }
        // Neighbours that are both nearly empty join, so that memory follows the entries.
        for lower in [chunk, chunk.wrapping_sub(1)] {
            if let Some([low, high, ..]) = self.chunks.get_mut(lower..) {
                if low.len() + high.len() <= CHUNK_ENTRIES / 2 {
                    low.append(high);
                    self.spare = self.chunks.remove(lower + 1);
                }
            }
        }
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;

    #[test]
    fn it_agrees_with_the_standard_map_and_wastes_little() {
        let mut random = TestRng::deterministic_rng(RngAlgorithm::default());
        let (mut ours, mut model) = (SortedMap::default(), BTreeMap::new());
        for step in 0..60_000u64 {
            let any = random.next_u64() % 4000;
            match step / 4000 % 5 {
                phase @ 0..3 => {
                    let key = [step % 4000, any, 4000 - step % 4000][phase as usize];
                    ours.insert(key, step).unwrap();
                    model.insert(key, step);
                }
                _ => assert_eq!(ours.remove(any), model.remove(&any)),
            }
            let key = random.next_u64() % 4100;
            let pair = |(&key, &value)| (key, value);
            assert_eq!(ours.get(key), model.get(&key));
            assert_eq!(ours.below(key).copied(), model.range(..key).next_back().map(pair));
            assert!(ours.iter_from(key).take(3).copied().eq(model.range(key..).take(3).map(pair)));
            assert!(ours.chunks.len() <= 2 + model.len() * 5 / CHUNK_ENTRIES);
        }
    }
}
