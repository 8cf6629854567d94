//! Locking a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic ends the run when its thread is joined, so poisoning has nothing to add.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
