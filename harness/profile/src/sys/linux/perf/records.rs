//! Decodes the records that the kernel puts in a ring.

use perf_event_open_sys::bindings as abi;

use crate::read::cursor::{ByteOrder, Cursor, Malformed};
use crate::{Recording, Sample, SamplerConfig};

const HEADER_BYTES: u16 = 8;

/// The size of the largest sample that `config` can cause.
pub(super) fn max_sample_bytes(config: &SamplerConfig) -> usize {
    let callchain_words = if config.capture_callers { 3 + Sample::MAX_CALLERS } else { 0 };
    let register_words = if config.capture_register { 2 } else { 0 };
    (4 + callchain_words + register_words) * size_of::<u64>()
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
        let chain = body.list(count, |body| body.u64("call chain"))?;
        // The chain has context markers, and starts with the sampled address itself.
        let frames = chain.iter().copied().filter(|&entry| entry < abi::PERF_CONTEXT_MAX);
        sample.callers = frames.skip(1).take(Sample::MAX_CALLERS).collect();
    }
    if config.capture_register && body.u64("register ABI")? != abi::PERF_SAMPLE_REGS_ABI_NONE.into()
    {
        sample.register = Some(body.u64("register")?);
    }
    Ok(sample)
}
