//! What samples a program.

mod builtin;
mod excerpt;
mod interface;
mod perf;
mod perf_data;

pub(crate) use builtin::{BUILTIN, SAMPLES};
pub use builtin::{join_recordings, sampler_config, timer_samples_name};
pub use excerpt::Excerpt;
pub use interface::{FREQUENCY_HZ, Launch, PROBES, Recorded, Recorder, Sampling, WAITING};
pub(crate) use perf::{PERF, PERF_DWARF, perf_options};
pub(crate) use perf_data::{PERF_DATA, first_sample_time_ns, read_samples};
