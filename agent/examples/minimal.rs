//! A complete small JIT that loads, moves and frees code, and tells profilers.
//!
//! ```sh
//! cargo build -p jitproof-agent --features image --example minimal
//! JITPROOF_EMIT=image JITPROOF_DIR=jit perf record target/debug/examples/minimal && perf report
//! ```

#![allow(unsafe_code)]

use std::error::Error;
use std::time::{Duration, Instant};
use std::{mem, slice};

use dynasmrt::cache_control::synchronize_icache;
use jitproof_agent::{Agent, Cfa, Code, CodeId, CodeRange, Line, UnwindRule};
use region::{Allocation, Protection};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

jitproof_agent::define_gdb_symbols!();

/// All that this JIT can compile: a function that counts its argument down to zero. With it, how
/// far the stack pointer is from the caller's, as it sets up no frame.
const COUNT_DOWN: (&[u8], Cfa) = if cfg!(target_arch = "aarch64") {
    (b"\x00\x04\x00\xf1\xe1\xff\xff\x54\xc0\x03\x5f\xd6", Cfa::Sp(0)) // subs x0, x0, 1; b.ne; ret
} else if cfg!(windows) {
    (b"\x48\xff\xc9\x75\xfb\xc3", Cfa::Sp(8)) // dec rcx; jnz; ret
} else {
    (b"\x48\xff\xcf\x75\xfb\xc3", Cfa::Sp(8)) // dec rdi; jnz; ret
};

/// A slot also holds the gap that an unwind rule needs behind its code.
const SLOT_BYTES: usize = 256;

pub(crate) fn main() -> Result<()> {
    // JITPROOF_EMIT chooses the back ends, and JITPROOF_DIR where their files go.
    let mut jit = Jit { agent: Agent::from_env()?, cache: region::alloc(1, Protection::READ)? };

    let alpha = jit.load("alpha", 0)?;
    let beta = jit.load("beta", 1)?;
    jit.run_for_a_quarter_second(0)?;
    jit.run_for_a_quarter_second(1)?;

    let moved = jit.emit(2)?;
    jit.agent.moved(alpha, &[moved])?;
    jit.run_for_a_quarter_second(2)?;

    // gamma takes the addresses that beta had.
    jit.agent.free(beta)?;
    jit.load("gamma", 1)?;
    jit.run_for_a_quarter_second(1)
}

struct Jit {
    agent: Agent,
    cache: Allocation,
}

impl Jit {
    fn load(&mut self, name: &str, slot: usize) -> Result<CodeId> {
        let ranges = [self.emit(slot)?];
        // The rest is optional.
        let (lines, rules) = ([Line::new(0, line!())], [UnwindRule::new(0, COUNT_DOWN.1)]);
        let code = Code::new(name, &ranges).source_file(file!()).lines(&lines).unwind(&rules);
        Ok(self.agent.load(&code)?)
    }

    /// Writes the function into a slot. The cache is never writable and executable at once.
    fn emit(&mut self, slot: usize) -> Result<CodeRange<'static>> {
        let (start, size_bytes) = (self.cache.as_mut_ptr::<u8>(), self.cache.len());
        // SAFETY: the cache is ours and this long, nothing runs in it, and it is writable meanwhile.
        unsafe {
            region::protect(start, size_bytes, Protection::READ_WRITE)?;
            let code = &mut slice::from_raw_parts_mut(start, size_bytes)[slot * SLOT_BYTES..];
            code[..COUNT_DOWN.0.len()].copy_from_slice(COUNT_DOWN.0);
            region::protect(start, size_bytes, Protection::READ_EXECUTE)?;
            synchronize_icache(code);
            Ok(CodeRange::new(code.as_ptr() as u64, COUNT_DOWN.0))
        }
    }

    fn run_for_a_quarter_second(&self, slot: usize) -> Result<()> {
        // SAFETY: the cache is a private mapping of ours that only `emit` makes writable, and that
        // has put a function of this type in the slot.
        let function = unsafe {
            let cache = slice::from_raw_parts(self.cache.as_ptr::<u8>(), self.cache.len());
            // Only the image back end needs this, between announcing a change and running the code.
            self.agent.publish(cache)?;
            mem::transmute::<*const u8, extern "C" fn(u64)>(cache[slot * SLOT_BYTES..].as_ptr())
        };
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(250) {
            function(1_000_000);
        }
        Ok(())
    }
}
