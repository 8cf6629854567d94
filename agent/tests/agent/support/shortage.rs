//! Every call of an agent, with each amount of free memory from none to enough.

use jitproof_agent::{Agent, Backend, Code, Error, LineTarget};

use super::allocator::with_memory;
use super::{Files, split, with_full_code};

/// An allocation that the agent does not expect to fail aborts the process.
pub(crate) fn call_with_little_memory(backend: Backend) {
    let (files, mut shortages) = (Files::new(), Vec::new());
    let builder = || files.builder(&[backend]).line_target(LineTarget::Ir);
    let pages = region::alloc(1, region::Protection::READ_EXECUTE).unwrap();
    for free_bytes in (0..40).map(|step| step * step * 100) {
        let unbuilt = builder();
        drop(with_memory(free_bytes, || unbuilt.build()));
        let agent = builder().build().unwrap();
        let is_refused = with_memory(free_bytes, || every_call(&agent, &pages)).is_err();
        shortages.push(is_refused || agent.stats().dropped_events > 0);
        with_memory(0, || drop(agent));
    }
    assert!(shortages[0] && !shortages[shortages.len() - 1], "{backend}: {shortages:?}");
}

#[allow(unsafe_code)]
fn every_call(agent: &Agent, pages: &region::Allocation) -> Result<(), Error> {
    agent.load(&Code::new("no ranges", &[])).unwrap_err();
    let start = pages.as_ptr::<u8>().addr() as u64;
    let id = with_full_code(start, start + 0x100, |code| agent.load(code))?;
    agent.update(id, &split(start, start + 0x100, &[1; 20]))?;
    agent.batch(|batch| batch.moved(id, &split(start + 0x200, start + 0x300, &[2; 20])))?;
    with_full_code(start + 0x400, start + 0x500, |code| agent.load(code))?;
    if cfg!(unix) {
        // SAFETY: the pages are a private mapping of ours, which nothing writes to.
        unsafe { agent.publish(std::slice::from_raw_parts(pages.as_ptr(), pages.len())) }?;
    }
    agent.stats();
    agent.free(id)
}
