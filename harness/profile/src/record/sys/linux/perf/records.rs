//! What is asked of the kernel's records, and what is kept of them.

use crate::formats::cursor::{ByteOrder, Cursor, Malformed};
use crate::formats::perf_event::{self as abi, Frame, Layout, RegisterNumbers};
use crate::formats::recording::{Recording, Sample};
use crate::record::config::SamplerConfig;
use crate::record::sys::chosen::arch::Registers;

const NATIVE_ORDER: ByteOrder =
    if cfg!(target_endian = "big") { ByteOrder::Big } else { ByteOrder::Little };

/// The size of the largest sample that `config` can cause.
pub(super) fn max_sample_bytes(config: &SamplerConfig) -> usize {
    let callchain_words = if config.capture_callers { 3 + Sample::MAX_CALLERS } else { 0 };
    let register_words = 1 + register_mask(config).count_ones() as usize;
    let stack_words = if config.stack_bytes > 0 { 2 + config.stack_bytes as usize / 8 } else { 0 };
    (5 + callchain_words + register_words + stack_words) * size_of::<u64>()
}

/// Enough for any one record, with the notice of a loss that may go before it.
pub(super) fn max_record_bytes(config: &SamplerConfig) -> usize {
    const FIXED_FIELDS_BYTES: usize = 128;
    FIXED_FIELDS_BYTES + max_sample_bytes(config).max(libc::PATH_MAX as usize)
}

pub(super) fn layout(config: &SamplerConfig) -> Layout {
    let register_mask = register_mask(config);
    let fields = [
        (abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME, true),
        (abi::PERF_SAMPLE_PERIOD, true),
        (abi::PERF_SAMPLE_CALLCHAIN, config.capture_callers),
        (abi::PERF_SAMPLE_REGS_USER, register_mask != 0),
        (abi::PERF_SAMPLE_STACK_USER, config.stack_bytes > 0),
    ];
    Layout {
        sample_type: fields.iter().filter(|(_, is_wanted)| *is_wanted).map(|(bits, _)| bits).sum(),
        register_mask,
        registers: Some(Registers::PERF),
        // A mapping has no time without them.
        has_trailers: config.capture_mappings,
        ..Layout::default()
    }
}

/// A bit for each register that `config` needs.
fn register_mask(config: &SamplerConfig) -> u64 {
    let RegisterNumbers {
        instruction_pointer,
        stack_pointer,
        frame_pointer,
        link_register,
        captured,
    } = Registers::PERF;
    let for_stack =
        [instruction_pointer, stack_pointer, frame_pointer].into_iter().chain(link_register);
    let for_stack = for_stack.filter(|_| config.stack_bytes > 0);
    for_stack.chain(config.capture_register.then_some(captured)).map(|index| 1 << index).sum()
}

pub(super) fn decode(
    bytes: &[u8],
    config: &SamplerConfig,
    into: &mut Recording,
) -> Result<(), Malformed> {
    let (mut records, layout) = (Cursor::new(bytes, NATIVE_ORDER), layout(config));
    while !records.rest().is_empty() {
        let (mut frame, mut sample) = (Frame::take(&mut records)?, Sample::default());
        match frame.kind {
            abi::PERF_RECORD_SAMPLE => {
                layout.read_sample(&frame, &mut sample)?;
                sample.callers.truncate(Sample::MAX_CALLERS);
                // A hardware event can skid into the kernel, though only user space was asked for.
                into.samples
                    .extend(Some(sample).filter(|it| config.counts_kernel || !it.is_in_kernel));
            }
            abi::PERF_RECORD_LOST_SAMPLES => into.lost += frame.body.u64("lost count")?,
            _ => layout.add_record(&frame, into)?,
        }
    }
    Ok(())
}
