//! Windows.

mod clock;
mod function_table;
mod memory;
mod process;

pub(crate) use clock::{monotonic_ns, process_cpu_time, thread_cpu_time};
pub(crate) use function_table::FunctionTable;
pub(crate) use memory::{SharedMemory, flush_instructions};
pub(crate) use process::*;

use super::{Abi, WriteSwitch};
use crate::Feature;

pub(crate) const ABI: Abi = Abi::Windows;
pub(crate) const WRITE_SWITCH: Option<WriteSwitch> = None;

pub(crate) fn why_unsupported(feature: Feature) -> Option<&'static str> {
    match feature {
        Feature::Fork => Some("Windows has no fork"),
        Feature::Image | Feature::Memory(_) => None,
    }
}
