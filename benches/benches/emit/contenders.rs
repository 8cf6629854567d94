//! The emitters that are measured, and the code that they announce.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::Mutex;

use jitproof_agent::{Agent, Backend, Cfa, Code, CodeId, CodeRange, Line, UnwindRule};
use rustix::time::{ClockId, clock_gettime};
use tempfile::TempDir;
use wasmtime_internal_jit_debug::perf_jitdump::JitDumpFile;

pub(crate) const BURST: usize = 1000;

pub(crate) fn now_ns(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Functions that follow each other in a code cache. Their names and sizes repeat with each burst.
pub(crate) struct Functions {
    names: Vec<String>,
    sizes: Vec<usize>,
    /// The same for all, and so in the processor's cache, as code is that has just been compiled.
    bytes: Vec<u8>,
    lines: Vec<Line>,
    rules: Vec<UnwindRule>,
    pub(crate) base_address: u64,
}

impl Functions {
    /// With tables, there is a line for each 16 bytes and four unwind rules.
    pub(crate) fn new(size_bytes: u32, has_tables: bool) -> Self {
        let lines = (0..size_bytes / 16).map(|index| Line::new(16 * index, 1 + index));
        let rules = [
            UnwindRule::new(0, Cfa::Sp(8)),
            UnwindRule::new(1, Cfa::Sp(16)).saved_fp(-16),
            UnwindRule::new(4, Cfa::Fp(16)).saved_fp(-16),
            UnwindRule::new(size_bytes - 1, Cfa::Sp(8)),
        ];
        Self {
            names: (0..BURST).map(|index| format!("wasm[0]::function[{index}]")).collect(),
            sizes: vec![size_bytes as usize; BURST],
            bytes: vec![0x90; size_bytes as usize],
            lines: lines.filter(|_| has_tables).collect(),
            rules: rules.into_iter().filter(|_| has_tables).collect(),
            base_address: 0x7f00_0000_0000,
        }
    }

    /// From 96 to 416 bytes, at random.
    #[allow(dead_code, reason = "only `emit_targets` has them")]
    pub(crate) fn mixed() -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        Self { sizes: (0..BURST).map(|_| random.usize(96..=416)).collect(), ..Self::new(416, false) }
    }

    pub(crate) fn name(&self, index: usize) -> &str {
        &self.names[index % BURST]
    }

    pub(crate) fn bytes(&self, index: usize) -> &[u8] {
        &self.bytes[..self.sizes[index % BURST]]
    }

    pub(crate) fn address(&self, index: usize) -> u64 {
        self.base_address + self.offset_bytes(index) as u64
    }

    pub(crate) fn place(&self, index: usize) -> [CodeRange<'_>; 1] {
        [CodeRange::new(self.address(index), self.bytes(index))]
    }

    pub(crate) fn offset_bytes(&self, place: usize) -> usize {
        const UNWIND_GAP_BYTES: usize = 192;
        place * (self.bytes.len() + if self.rules.is_empty() { 0 } else { UNWIND_GAP_BYTES })
    }

    #[inline]
    pub(crate) fn describe<R>(&self, index: usize, load: impl FnOnce(&Code<'_>) -> R) -> R {
        let ranges = self.place(index);
        let code = Code::new(self.name(index), &ranges);
        match self.lines.is_empty() {
            true => load(&code),
            false => load(&code.source_file("module.js").lines(&self.lines).unwind(&self.rules)),
        }
    }
}

pub(crate) struct Ours {
    pub(crate) agent: Agent,
    file: Option<PathBuf>,
    dir: TempDir,
}

impl Ours {
    pub(crate) fn new(backend: Backend, is_deferred: bool) -> Result<Self, jitproof_agent::Error> {
        let dir = tempfile::tempdir().expect("a temporary directory");
        let agent = Agent::builder().backend(backend).deferred(is_deferred).dir(dir.path()).build()?;
        Ok(Self { agent, file: backend.path(dir.path(), process::id()), dir })
    }

    #[inline]
    pub(crate) fn load(&self, functions: &Functions, index: usize) -> CodeId {
        functions.describe(index, |code| self.agent.load(code)).expect("valid code")
    }

    /// Checks that all has been written, and then frees the disk.
    pub(crate) fn tidy(&self) {
        let stats = self.agent.stats();
        assert!(stats.last_failure.is_none(), "{stats:?}");
        match &self.file {
            Some(file) => empty(file),
            None => {
                let images = fs::read_dir(self.dir.path()).expect("its directory").flatten();
                images.for_each(|image| _ = fs::remove_file(image.path()));
            }
        }
    }
}

impl Drop for Ours {
    fn drop(&mut self) {
        // The perf map is outside the directory.
        self.file.iter().for_each(|file| _ = fs::remove_file(file));
    }
}

pub(crate) fn empty(file: &Path) {
    File::options().write(true).open(file).and_then(|it| it.set_len(0)).expect("a file to empty");
}

/// The others. They know only of loads, and are given no tables.
pub(crate) trait Peer: Sync {
    fn load(&self, functions: &Functions, index: usize);

    fn tidy(&self) {}
}

/// Wasmtime's crate, under a lock and with a time and a thread id for each load, as Wasmtime has it.
pub(crate) struct WasmtimeJitdump {
    file: Mutex<JitDumpFile>,
    pid: u32,
    dir: TempDir,
}

impl WasmtimeJitdump {
    pub(crate) fn new() -> Self {
        let dir = tempfile::tempdir().expect("a temporary directory");
        let file = JitDumpFile::new(dir.path().join("dump"), 0).expect("a dump");
        Self { file: Mutex::new(file), pid: process::id(), dir }
    }
}

impl Peer for WasmtimeJitdump {
    fn load(&self, functions: &Functions, index: usize) {
        let mut file = self.file.lock().unwrap();
        let time_ns = file.get_time_stamp();
        let tid = rustix::thread::gettid().as_raw_pid().cast_unsigned();
        file.dump_code_load_record(functions.name(index), functions.bytes(index), time_ns, self.pid, tid)
            .expect("room for the dump");
    }

    fn tidy(&self) {
        empty(&self.dir.path().join("dump"));
    }
}

/// A model, as Wasmtime's map writer is in no crate of its own: a formatted line, flushed at once.
pub(crate) struct FlushedMap(Mutex<BufWriter<File>>);

impl FlushedMap {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(BufWriter::new(tempfile::tempfile().expect("a temporary file"))))
    }
}

impl Peer for FlushedMap {
    fn load(&self, functions: &Functions, index: usize) {
        let mut file = self.0.lock().unwrap();
        let (address, size_bytes) = (functions.address(index), functions.bytes(index).len());
        writeln!(file, "{address:x} {size_bytes:x} {}", functions.name(index))
            .and_then(|()| file.flush())
            .expect("room for the map");
    }
}

/// Intel's crate, under a lock and with three new strings for each load, as Wasmtime has it.
#[derive(Default)]
pub(crate) struct Ittapi(Mutex<ittapi::jit::Jit>);

impl Peer for Ittapi {
    fn load(&self, functions: &Functions, index: usize) {
        let Functions { names, bytes, .. } = functions;
        let method = ittapi::jit::MethodLoadBuilder::new(names[index].clone(), bytes.as_ptr(), bytes.len())
            .class_file_name("module".to_owned())
            .source_file_name("<unknown wasm filename>".to_owned());
        self.0.lock().unwrap().load_method(method).expect("a name without a NUL");
    }
}

/// The least that any emitter does: read the clock, and copy the name and the code to warm memory.
/// It takes no lock, since each thread has a buffer.
pub(crate) struct Floor;

impl Peer for Floor {
    fn load(&self, functions: &Functions, index: usize) {
        const BUFFER_BYTES: usize = 1 << 20;
        thread_local! {
            static BUFFER: std::cell::RefCell<Vec<u8>> = vec![1; BUFFER_BYTES].into();
        }
        BUFFER.with_borrow_mut(|buffer| {
            let (name, bytes) = (functions.name(index).as_bytes(), functions.bytes(index));
            if buffer.len() + 8 + name.len() + bytes.len() > BUFFER_BYTES {
                buffer.clear();
            }
            buffer.extend_from_slice(&now_ns(ClockId::Monotonic).to_ne_bytes());
            buffer.extend_from_slice(name);
            buffer.extend_from_slice(bytes);
            black_box(buffer);
        });
    }
}
