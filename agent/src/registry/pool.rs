//! Keeps the vectors of freed code for later loads, sorted by capacity.
//!
//! Reusing a freed entry's own vectors would be simpler, but each would grow to the largest code
//! that it ever held, and memory would follow history.

use crate::Error;

/// Beyond this, storage goes back to the allocator.
const MAX_SPARE_BYTES: usize = 4 << 20;
const MIN_CAPACITY: usize = 4;

pub(super) struct Pool<T> {
    /// `classes[n]` holds empty vectors with room for `1 << n` items.
    classes: [Vec<Vec<T>>; usize::BITS as usize],
    spare_bytes: usize,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { classes: std::array::from_fn(|_| Vec::new()), spare_bytes: 0 }
    }
}

impl<T> Pool<T> {
    /// An empty vector with room for `count` items.
    pub(super) fn take(&mut self, count: usize) -> Result<Vec<T>, Error> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let capacity = count.max(MIN_CAPACITY).next_power_of_two();
        match self.classes[capacity.ilog2() as usize].pop() {
            Some(items) => {
                self.spare_bytes -= Self::footprint_bytes(&items);
                Ok(items)
            }
            None => {
                let mut items = Vec::new();
                items.try_reserve_exact(capacity).map_err(Error::out_of_memory)?;
                Ok(items)
            }
        }
    }

    pub(super) fn give_back(&mut self, mut items: Vec<T>) {
        let Some(class) = items.capacity().checked_ilog2() else { return };
        let footprint_bytes = Self::footprint_bytes(&items);
        if footprint_bytes > MAX_SPARE_BYTES {
            return;
        }
        self.spare_bytes += footprint_bytes;
        if self.spare_bytes > MAX_SPARE_BYTES {
            self.make_room(class as usize);
        }
        if self.spare_bytes > MAX_SPARE_BYTES {
            self.spare_bytes -= footprint_bytes;
            return;
        }
        items.clear();
        self.classes[class as usize].push(items);
    }

    /// Drops vectors of other sizes, so that those the VM has stopped using cannot fill the pool.
    fn make_room(&mut self, wanted_class: usize) {
        for (class, spares) in self.classes.iter_mut().enumerate().rev() {
            while class != wanted_class
                && self.spare_bytes > MAX_SPARE_BYTES
                && let Some(items) = spares.pop()
            {
                self.spare_bytes -= Self::footprint_bytes(&items);
            }
        }
    }

    fn footprint_bytes(items: &Vec<T>) -> usize {
        size_of::<Vec<T>>() + items.capacity() * size_of::<T>()
    }
}
