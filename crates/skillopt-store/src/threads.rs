//! Helpers for threads. There is no pool, which would outlive a call in a host's process.

use std::panic::resume_unwind;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Each holds all that it reads in memory, so there are few.
const READERS: usize = 4;

/// `work` on each of `items`, in their order.
pub fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let each = |share: &[T]| share.iter().map(&work).collect::<Vec<_>>();
    if items.len() < 2 {
        return each(items);
    }
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(READERS));
        let readers: Vec<_> = shares.map(|share| scope.spawn(move || each(share))).collect();
        let done = readers.into_iter().map(|reader| reader.join());
        done.flat_map(|done| done.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}

/// Locks a mutex whose data no panic can leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
