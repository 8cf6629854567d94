//! Measures the thread CPU time of each function's code, for profilers that give only totals.
//!
//! Under [`Options::measure_cpu_time`](crate::Options::measure_cpu_time), generated code calls
//! [`mark`] as a function begins and ends, and around each call into the runtime. Stubs and inline
//! caches make no marks, so their time goes to the function that they serve.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;

use crate::code::CodeId;
use crate::sys;

/// The mark that enters the runtime, whose time goes to no function. Any other mark but [`LEAVE`]
/// is the id of the code that is entered.
pub(crate) const ENTER_RUNTIME: u32 = 0;
/// The mark that ends the latest entry.
pub(crate) const LEAVE: u32 = u32::MAX;

thread_local! {
    static METER: RefCell<Meter> = RefCell::default();
}

#[derive(Default)]
struct Meter {
    entered: Vec<CodeId>,
    since_ns: i64,
    /// Signed, since the cost that is taken off one short stretch can exceed it.
    totals_ns: BTreeMap<CodeId, i64>,
}

pub(crate) extern "C" fn mark(mark: u32) {
    let now_ns = || sys::thread_cpu_time().as_nanos() as i64;
    let ended_ns = now_ns();
    // Reading this clock is a system call, and each stretch holds the halves of two. Two readings
    // in a row have just that between them.
    let reading_ns = now_ns() - ended_ns;
    METER.with_borrow_mut(|meter| {
        if let Some(&id) = meter.entered.last().filter(|&&id| id != ENTER_RUNTIME) {
            *meter.totals_ns.entry(id).or_default() += ended_ns - meter.since_ns - reading_ns;
        }
        match mark {
            LEAVE => _ = meter.entered.pop(),
            id => meter.entered.push(id),
        }
        meter.since_ns = now_ns();
    });
}

/// The nanoseconds of each piece of code on this thread since the last call.
pub(super) fn take() -> impl Iterator<Item = (CodeId, u64)> {
    let totals_ns = METER.with_borrow_mut(|meter| mem::take(&mut meter.totals_ns));
    totals_ns.into_iter().map(|(id, total_ns)| (id, total_ns.try_into().unwrap_or(0)))
}
