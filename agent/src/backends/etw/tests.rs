//! The whole agent, with a sink of the test's own in the place of Windows.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, mpsc};
use std::thread;

use super::requests::on_control;
use super::*;
use crate::{Agent, Backend, CodeRange, Inline, Line};

pub(super) const CONTEXT_ID: u64 = 0x0807_0605_0403_0201;

thread_local! {
    pub(super) static INJECTED: Cell<Option<&'static dyn TraceSink>> = const { Cell::new(None) };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

type Hook = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Trace {
    keywords: AtomicU64,
    is_full: AtomicBool,
    events: Mutex<Vec<(TraceEvent, Vec<u8>)>>,
    /// Runs inside the next write, and so under the agent's lock.
    hook: Mutex<Option<Hook>>,
}

impl TraceSink for Trace {
    fn is_enabled(&self, event: TraceEvent) -> bool {
        self.keywords.load(Ordering::SeqCst) & event.keyword != 0
    }

    fn write(&self, event: TraceEvent, payload: &[u8]) -> io::Result<()> {
        if self.is_full.load(Ordering::SeqCst) {
            return Err(io::Error::other("no buffer is free"));
        }
        lock(&self.events).push((event, payload.to_vec()));
        lock(&self.hook).take().into_iter().for_each(|hook| hook());
        Ok(())
    }
}

impl Trace {
    /// As Windows does it, from a thread of its own.
    fn control(&self, control_code: u32, keywords: u64) {
        self.keywords.store(if keywords == 0 { u64::MAX } else { keywords }, Ordering::SeqCst);
        thread::spawn(move || on_control(control_code, keywords)).join().unwrap();
    }

    /// Since the last look: id, task, opcode and keyword, then a method's address.
    fn outline(&self) -> Vec<String> {
        let describe = |(TraceEvent { id, task, opcode, keyword }, payload): (_, Vec<u8>)| {
            let address = payload.get(8..16).filter(|_| task % 2 == 1);
            let address = address.map(|it| u64::from_le_bytes(it.try_into().unwrap()));
            let address = address.map(|it| format!(" {it:#x}")).unwrap_or_default();
            format!("{id} {task} {opcode} {keyword}{address}")
        };
        lock(&self.events).drain(..).map(describe).collect()
    }

    fn payloads(&self) -> Vec<Vec<u8>> {
        lock(&self.events).drain(..).map(|(_, payload)| payload).collect()
    }
}

/// A request reaches every agent in the process, so these tests take turns.
fn start(keywords: u64) -> (MutexGuard<'static, ()>, &'static Trace, Agent) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = lock(&TURN);
    let trace = Box::leak(Box::new(Trace { keywords: keywords.into(), ..Trace::default() }));
    INJECTED.set(Some(trace));
    (turn, trace, Agent::builder().backend(Backend::Etw).build().unwrap())
}

fn at(address: u64) -> [CodeRange<'static>; 1] {
    [CodeRange::new(address, &[0x90; 16])]
}

fn load(agent: &Agent, address: u64) -> CodeId {
    agent.load(&Code::new("f", &at(address)).source_file("a")).unwrap()
}

#[test]
fn payloads_have_the_manifests_layout() {
    let (_turn, trace, agent) = start(1);
    let ranges = [CodeRange::new(0x7ff6_1234_5678, &[0; 0x123]), CodeRange::new(0x1000, &[0; 8])];
    let lines = [Line::new(0, 99).inline(0), Line::new(4, 0x10a).column(3), Line::new(8, 11)];
    let inlines = [Inline::new("g", 1)];
    let code = Code::new("é𝄞\0", &ranges).source_file("a").lines(&lines).inlines(&inlines);
    let id = agent.load(&code).unwrap();

    let context: &[u8] = &[1, 2, 3, 4, 5, 6, 7, 8];
    // The published FNV-1a of "a".
    let source_id: &[u8] = &[0x8c, 0xec, 0x01, 0x86, 0x4c, 0xdc, 0x63, 0xaf];
    let source = [source_id, context, &[0; 4], b"a\0\0\0"].concat();
    let method = |address: &[u8], size: &[u8], range: u8| {
        let (id, flags, line, column) =
            ((id.0 as u32).to_le_bytes(), [0; 2], [0x0a, 1, 0, 0], [3, 0, 0, 0]);
        let name = b"\xe9\x00\x34\xd8\x1e\xdd\\\0x\x000\x000\0\0\0";
        [context, address, size, &id, &flags, &[range, 0], source_id, &line, &column, name].concat()
    };
    let hot = method(&[0x78, 0x56, 0x34, 0x12, 0xf6, 0x7f, 0, 0], &[0x23, 1, 0, 0, 0, 0, 0, 0], 0);
    let cold = method(&[0, 0x10, 0, 0, 0, 0, 0, 0], &[8, 0, 0, 0, 0, 0, 0, 0], 1);
    assert_eq!(trace.payloads(), [&source[..], &hot, &cold]);
    trace.control(2, 2);
    assert_eq!(trace.payloads(), [&[], &source[..], &hot, &cold, &[]]);
    trace.keywords.store(1, Ordering::SeqCst);
    agent.free(id).unwrap();
    assert_eq!(trace.payloads(), [hot, cold, source]);
}

#[test]
fn a_long_name_is_cut_between_characters_to_fit_the_smallest_buffer() {
    let (_turn, trace, agent) = start(1);
    agent.load(&Code::new(&"𝄞".repeat(50_000), &at(0x100))).unwrap();
    let [payload] = trace.payloads().try_into().unwrap();
    assert_eq!(payload[32..48], [0; 16], "it has no source and no line");
    assert_eq!(payload[48..], [b"\x34\xd8\x1e\xdd".repeat(900), vec![0; 2]].concat());
}

#[test]
fn moves_unload_before_any_loads_and_a_source_lasts_as_long_as_its_code() {
    let (_turn, trace, agent) = start(1);
    let (first, second) = (load(&agent, 0x100), load(&agent, 0x200));
    assert_eq!(trace.outline(), ["41 2 12 1", "9 1 10 1 0x100", "9 1 10 1 0x200"]);
    agent.update(first, &at(0x100)).unwrap();
    agent
        .batch(|it| it.moved(first, &at(0x200)).and_then(|()| it.moved(second, &at(0x100))))
        .unwrap();
    let (leave, come) =
        (["10 1 11 1 0x100", "10 1 11 1 0x200"], ["9 1 10 1 0x200", "9 1 10 1 0x100"]);
    assert_eq!(trace.outline(), [leave, ["42 2 13 1", "41 2 12 1"], come].concat());
    agent.free(first).and_then(|()| agent.free(second)).unwrap();
    assert_eq!(trace.outline(), ["10 1 11 1 0x200", "10 1 11 1 0x100", "42 2 13 1"]);
}

#[test]
fn code_that_another_thread_patches_in_transit_is_loaded_once() {
    let (_turn, trace, agent) = start(1);
    let id = load(&agent, 0x100);
    agent.batch(|batch| {
        batch.moved(id, &at(0x200)).unwrap();
        thread::scope(|it| it.spawn(|| agent.update(id, &at(0x200))).join().unwrap()).unwrap();
    });
    assert_eq!(
        trace.outline()[2..],
        ["10 1 11 1 0x100", "42 2 13 1", "41 2 12 1", "9 1 10 1 0x200"]
    );
}

#[test]
fn a_trace_that_starts_late_gets_the_rundown_that_its_keywords_let_through() {
    let (_turn, trace, agent) = start(0);
    agent.free(load(&agent, 0x900)).unwrap();
    agent.moved(load(&agent, 0x100), &at(0x200)).unwrap();
    load(&agent, 0x300);
    assert!(trace.outline().is_empty());

    let loads = ["41 2 12 1", "9 1 10 1 0x200", "9 1 10 1 0x300"];
    let start = ["1 3 14 2", "39 4 12 2", "5 3 10 2 0x200", "5 3 10 2 0x300", "2 3 12 2"];
    let end = ["3 3 15 4", "40 4 13 4", "6 3 11 4 0x200", "6 3 11 4 0x300", "4 3 13 4"];
    let both = [start, end].concat();
    let cases: [(u32, u64, &[&str]); 6] =
        [(1, 1, &loads), (1, 3, &start), (2, 4, &end), (2, 0, &both), (1, 8, &[]), (0, 7, &[])];
    for (control_code, keywords, expected) in cases {
        trace.control(control_code, keywords);
        assert_eq!(trace.outline(), expected, "code {control_code}, keywords {keywords}");
    }
}

#[test]
fn a_callback_that_the_locks_holder_waits_for_returns_and_is_served_after_the_call() {
    let on_this_thread: Hook = Box::new(|| on_control(2, 2));
    let on_another: Hook = Box::new(|| {
        let (done, is_done) = mpsc::channel();
        thread::spawn(move || {
            on_control(2, 2);
            done.send(())
        });
        is_done.recv_timeout(std::time::Duration::from_secs(180)).expect("a deadlock");
    });
    for hook in [on_this_thread, on_another] {
        let (_turn, trace, agent) = start(3);
        *lock(&trace.hook) = Some(hook);
        load(&agent, 0x100);
        assert_eq!(trace.outline()[2..], ["1 3 14 2", "39 4 12 2", "5 3 10 2 0x100", "2 3 12 2"]);
    }
}

#[test]
fn live_code_is_unloaded_when_its_agent_is_dropped() {
    let (_turn, trace, agent) = start(1);
    agent.free(load(&agent, 0x100)).unwrap();
    load(&agent, 0x100);
    trace.outline();
    drop(agent);
    assert_eq!(trace.outline(), ["10 1 11 1 0x100", "42 2 13 1"]);
}

#[test]
fn events_that_the_trace_has_no_room_for_are_counted() {
    let (_turn, trace, agent) = start(1);
    trace.is_full.store(true, Ordering::SeqCst);
    agent.free(load(&agent, 0x100)).unwrap();
    let stats = agent.stats();
    let failure = stats.last_failure.unwrap().to_string();
    assert_eq!(
        (stats.dropped_events, &*failure),
        (2, "the etw back end cannot run: no buffer is free")
    );
}
