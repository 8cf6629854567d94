//! Decodes the records that the kernel puts in a ring.

use perf_event_open_sys::bindings as abi;

use crate::read::cursor::{ByteOrder, Cursor, Malformed};
use crate::sys::chosen::arch::{PerfIndexes, Registers};
use crate::{Fork, Mapping, Recording, Sample, SamplerConfig, StackCopy};

const HEADER_BYTES: u16 = 8;

/// The size of the largest sample that `config` can cause.
pub(super) fn max_sample_bytes(config: &SamplerConfig) -> usize {
    let callchain_words = if config.capture_callers { 3 + Sample::MAX_CALLERS } else { 0 };
    let register_words = 1 + register_mask(config).count_ones() as usize;
    let stack_words = if config.stack_bytes > 0 { 2 + config.stack_bytes as usize / 8 } else { 0 };
    (4 + callchain_words + register_words + stack_words) * size_of::<u64>()
}

/// Enough for any one record, with the notice of a loss that may go before it.
pub(super) fn max_record_bytes(config: &SamplerConfig) -> usize {
    const FIXED_FIELDS_BYTES: usize = 128;
    FIXED_FIELDS_BYTES + max_sample_bytes(config).max(libc::PATH_MAX as usize)
}

/// A bit for each register that `config` needs.
pub(super) fn register_mask(config: &SamplerConfig) -> u64 {
    let PerfIndexes { stack_pointer, frame_pointer, link_register, captured } = Registers::PERF;
    let for_stack = [stack_pointer, frame_pointer].into_iter().chain(link_register);
    let for_stack = for_stack.filter(|_| config.stack_bytes > 0);
    for_stack.chain(config.capture_register.then_some(captured)).map(|index| 1 << index).sum()
}

pub(super) fn decode(
    bytes: &[u8],
    config: &SamplerConfig,
    into: &mut Recording,
) -> Result<(), Malformed> {
    let mut records = Cursor::new(bytes, ByteOrder::NATIVE);
    while !records.rest().is_empty() {
        let (kind, misc) = (records.u32("type")?, records.u16("flags")?);
        let size = records.u16("size")?;
        let body_bytes = size.checked_sub(HEADER_BYTES).ok_or(Malformed::Invalid("size"))?;
        let mut body = records.split(body_bytes.into(), "record")?;
        // A hardware event can skid into the kernel, where its address no longer matches the
        // user registers.
        let in_user_space =
            u32::from(misc) & abi::PERF_RECORD_MISC_CPUMODE_MASK == abi::PERF_RECORD_MISC_USER;
        match kind {
            abi::PERF_RECORD_SAMPLE if in_user_space => {
                into.samples.push(decode_sample(body, config)?);
            }
            abi::PERF_RECORD_MMAP => into.mappings.push(decode_mapping(body)?),
            abi::PERF_RECORD_FORK => into.forks.extend(decode_fork(body)?),
            abi::PERF_RECORD_LOST => {
                body.u64("event id")?;
                into.lost += body.u64("lost count")?;
            }
            abi::PERF_RECORD_LOST_SAMPLES => into.lost += body.u64("lost count")?,
            _ => {}
        }
    }
    Ok(())
}

fn decode_sample(mut body: Cursor<'_>, config: &SamplerConfig) -> Result<Sample, Malformed> {
    let address = body.u64("address")?;
    let mut sample = Sample::new(body.u32("pid")?, body.u32("tid")?, body.u64("time")?, address);
    if config.capture_callers {
        let count = body.u64("call chain")?;
        let chain = body.words(count, "call chain")?;
        // The chain has context markers, and starts with the sampled address itself.
        let frames = chain.iter().copied().filter(|&entry| entry < abi::PERF_CONTEXT_MAX);
        sample.callers = frames.skip(1).take(Sample::MAX_CALLERS).collect();
    }
    let mask = register_mask(config);
    if mask == 0 || body.u64("register ABI")? == abi::PERF_SAMPLE_REGS_ABI_NONE.into() {
        return Ok(sample);
    }
    // They come in the order of their bits.
    let values = body.words(mask.count_ones().into(), "registers")?;
    let register = |index: u32| values[(mask & ((1 << index) - 1)).count_ones() as usize];
    sample.register = config.capture_register.then(|| register(Registers::PERF.captured));
    if config.stack_bytes > 0 {
        sample.stack = Some(StackCopy {
            stack_pointer: register(Registers::PERF.stack_pointer),
            frame_pointer: register(Registers::PERF.frame_pointer),
            link_register: Registers::PERF.link_register.map_or(0, register),
            words: decode_stack(body)?,
        });
    }
    Ok(sample)
}

fn decode_mapping(mut body: Cursor<'_>) -> Result<Mapping, Malformed> {
    let (pid, _tid) = (body.u32("pid")?, body.u32("tid")?);
    let (start, size_bytes) = (body.u64("address")?, body.u64("length")?);
    let (file_offset, path) = (body.u64("file offset")?, body.until_nul("path")?.to_owned());
    // After the path's padding comes the thread again, and last the time.
    let time = body.rest().last_chunk().ok_or(Malformed::CutShort("time"))?;
    let addresses = start..start.saturating_add(size_bytes);
    Ok(Mapping::new(pid, u64::from_ne_bytes(*time), addresses, file_offset, path))
}

/// `None` for a new thread, which the kernel reports in the same way.
fn decode_fork(mut body: Cursor<'_>) -> Result<Option<Fork>, Malformed> {
    let (pid, parent_pid) = (body.u32("pid")?, body.u32("parent pid")?);
    body.bytes(8, "tids")?;
    Ok((pid != parent_pid).then_some(Fork::new(pid, parent_pid, body.u64("time")?)))
}

/// The room that was set aside, and then how much of it the kernel could fill.
fn decode_stack(mut body: Cursor<'_>) -> Result<Vec<u64>, Malformed> {
    match body.u64("stack size")? {
        0 => Ok(Vec::new()),
        room_bytes => body.split(room_bytes, "stack")?.words(body.u64("stack size")? / 8, "stack"),
    }
}
