//! What each of the JVM's events does.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jitproof_agent::{Agent, Builder, Code, CodeRange, Kind};

use crate::code_cache::{Blob, CodeCache};
use crate::jvmti::{Env, MachineCode, MethodId};
use crate::method::{Method, decode};
use crate::options::Options;
use crate::scopes::{Methods, Scope, Tables};
use crate::tier::Tiers;

pub(crate) struct Session {
    agent: Agent,
    /// Never held during a call to the JVM, which can wait for a safepoint or send another event.
    cache: Mutex<CodeCache>,
    tiers: Option<Mutex<Tiers>>,
    refused_events: AtomicU64,
    backdate: Duration,
    /// Until then, a load that was dated back could cover code that we have not heard of.
    knows_all_code: AtomicBool,
}

impl Session {
    pub(crate) fn start(options: Options) -> Result<Self, String> {
        let mut builder = options.backends.into_iter().fold(Agent::builder(), Builder::backend);
        if let Some(dir) = options.dir {
            builder = builder.dir(dir);
        }
        let agent =
            builder.deferred(options.deferred).build().map_err(|error| error.to_string())?;
        let (cache, refused_events, knows_all_code) = Default::default();
        let tiers = Tiers::new().map(Mutex::new);
        Ok(Self { agent, cache, tiers, refused_events, backdate: options.backdate, knows_all_code })
    }

    /// Call it once no code exists that is neither announced nor about to be.
    pub(crate) fn start_dating_back(&self) {
        self.knows_all_code.store(true, Ordering::SeqCst);
    }

    pub(crate) fn method_loaded(
        &self,
        env: Env,
        id: MethodId,
        code: &MachineCode,
        scopes: &[Scope],
    ) {
        let blob = Blob { addresses: code.addresses(), method: Some(id) };
        if !self.cache().is_news(&blob) {
            return;
        }
        // Not kept for the next load: redefining a class changes its lines and keeps its ids.
        let mut methods = Methods::new();
        for &id in scopes.iter().flat_map(|scope| scope.methods).chain([&id]) {
            methods.entry(id).or_insert_with(|| Method::look_up(env, id));
        }
        let (address, bytes) = (blob.addresses.start, code.copy());
        let tables = Tables::new(address, bytes.len() as u32, scopes, &methods);
        let (ranges, inlines) = ([CodeRange::new(address, &bytes)], tables.inlines(&methods));
        let Method { name, source_file, .. } = &methods[&id];
        let tier = self.tiers.as_ref().and_then(|it| it.lock().ok()?.of(address));
        let code = Code::new(name, &ranges).source_file(source_file).tier(tier.unwrap_or_default());
        self.announce(blob, &code.lines(&tables.lines).inlines(&inlines));
    }

    pub(crate) fn method_unloaded(&self, id: MethodId, address: u64) {
        // Held until the free is written, or its tombstone could cover a replayed newcomer.
        let mut cache = self.cache();
        if let Some(code_id) = cache.unload(id, address) {
            self.count_refusal(self.agent.free(code_id));
        }
    }

    pub(crate) fn stub_generated(&self, name: &[u8], code: &MachineCode) {
        let (name, blob) = (decode(name), Blob { addresses: code.addresses(), method: None });
        if is_scratch_buffer(&name) || !self.cache().is_news(&blob) {
            return;
        }
        let kind = if name == "Interpreter" { Kind::Interpreter } else { Kind::Stub };
        let bytes = code.copy();
        let ranges = [CodeRange::new(blob.addresses.start, &bytes)];
        self.announce(blob, &Code::new(&*name, &ranges).kind(kind));
    }

    /// Tells the user if the files are incomplete.
    pub(crate) fn report_losses(&self) {
        let stats = self.agent.stats();
        match (stats.last_failure, stats.dropped_events) {
            (None, _) => {}
            (Some(failure), 0) => warn(&failure.to_string()),
            (Some(failure), count) => warn(&format!("{count} events were not written: {failure}")),
        }
        match self.refused_events.load(Ordering::Relaxed) {
            0 => {}
            count => warn(&format!("{count} events were invalid, or too large to copy")),
        }
    }

    fn announce(&self, blob: Blob, code: &Code) {
        let mut cache = self.cache();
        // Another thread may have announced it meanwhile.
        if !cache.is_news(&blob) {
            return;
        }
        for stale in cache.evict(&blob) {
            self.count_refusal(self.agent.free(stale));
        }
        // HotSpot runs code while its report waits in a queue.
        let may_date_back = self.knows_all_code.load(Ordering::SeqCst);
        let max_age = if may_date_back { self.backdate } else { Duration::ZERO };
        self.count_refusal(self.agent.load_late(code, max_age).map(|id| cache.insert(blob, id)));
    }

    fn count_refusal(&self, result: Result<(), jitproof_agent::Error>) {
        self.refused_events.fetch_add(result.is_err().into(), Ordering::Relaxed);
    }

    fn cache(&self) -> MutexGuard<'_, CodeCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A replay lists the compilers' work space too. Nothing runs there, and it is freed unannounced.
fn is_scratch_buffer(name: &str) -> bool {
    name.starts_with("Compile::") || name.ends_with("temporary CodeBuffer")
}

pub(crate) fn warn(message: &str) {
    // `eprintln!` would panic on a closed stream.
    let _ = writeln!(io::stderr(), "jitproof-jvmti: {message}");
}
