//! Code that runs from a DLL, as the loader, the unwinder, dbghelp and objdump see it.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::path::PathBuf;
use std::{fs, mem};

use jitproof_agent::{Agent, Backend, Cfa, Code, CodeId, CodeRange, DllMemory, UnwindRule};
use jitproof_testkit::{Need, Suite, mingw_objdump, output_of, tests};
use region::Protection;

use super::loader::{self, Module};
use crate::common::support::{Files, assert_private};

pub(super) const IMAGE: Need = Need::Feature("image", cfg!(feature = "image"));
const CACHE_BYTES: usize = 1 << 20;
/// Beyond a hole, and so in another section.
const FAR: usize = CACHE_BYTES - 64;

/// `push rbp; 1: mov rbp, rsp; 4: sub rsp, 32; 8: call rel32; 13: leave; 14: ret`
const FRAMED: [u8; 15] = *b"\x55\x48\x89\xe5\x48\x83\xec\x20\xe8\0\0\0\0\xc9\xc3";
const FRAMED_RULES: [UnwindRule; 3] = [
    UnwindRule::new(1, Cfa::Sp(16)).saved_fp(-16),
    UnwindRule::new(4, Cfa::Fp(16)).saved_fp(-16),
    UnwindRule::new(14, Cfa::Sp(8)),
];
/// `sub rsp, 40; 4: call rcx; 6: mov eax, imm32; 11: add rsp, 40; 15: ret`
const FRAMELESS: [u8; 16] = *b"\x48\x83\xec\x28\xff\xd1\xb8\0\0\0\0\x48\x83\xc4\x28\xc3";
const FRAMELESS_RULES: [UnwindRule; 2] = [UnwindRule::new(4, Cfa::Sp(48)), UnwindRule::new(15, Cfa::Sp(8))];

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[IMAGE];
        a_move_a_patch_and_a_reuse_each_load_a_new_file_at_the_same_addresses,
        every_instruction_unwinds,
        a_jump_between_stretches_is_no_tail_call,
        frames_can_return_into_a_dll_that_was_replaced_under_them,
        a_dll_that_cannot_be_written_or_replaced_is_counted_and_tried_again,
        what_windows_cannot_do_is_explained,
        only_an_agent_that_may_publish_reserves);
    tests!(suite, &[IMAGE, Need::Cc]; objdump_names_and_disassembles_the_code);
}

struct Jit {
    agent: Agent,
    cache: DllMemory,
    files: Files,
}

impl Jit {
    /// With `outer` at 0, which calls `inner` at [`FAR`], which calls its argument and returns 1.
    fn new() -> (Self, [CodeId; 2]) {
        let files = Files::new();
        let agent = files.agent(&[Backend::Image]);
        let jit = Self { cache: agent.reserve_dll(CACHE_BYTES).unwrap().unwrap(), agent, files };
        let outer = jit.agent.load(&Code::new("outer", &jit.outer(0, FAR)).unwind(&FRAMED_RULES));
        let inner = jit.agent.load(&Code::new("inner", &jit.inner(FAR, 1)).unwind(&FRAMELESS_RULES));
        jit.publish();
        (jit, [outer.unwrap(), inner.unwrap()])
    }

    fn address(&self, offset: usize) -> u64 {
        (self.cache.pages().addr() + offset) as u64
    }

    fn outer(&self, offset: usize, callee: usize) -> [CodeRange<'_>; 1] {
        self.write(offset, FRAMED, 9, callee as i32 - (offset as i32 + 13))
    }

    fn inner(&self, offset: usize, result: i32) -> [CodeRange<'_>; 1] {
        self.write(offset, FRAMELESS, 7, result)
    }

    fn write<const N: usize>(&self, offset: usize, mut code: [u8; N], field: usize, value: i32) -> [CodeRange<'_>; 1] {
        code[field..field + 4].copy_from_slice(&value.to_le_bytes());
        let pages = self.cache.pages();
        // SAFETY: nothing runs in the cache now, and each test is done with a range before it writes again.
        let written = unsafe {
            region::protect(pages.cast::<u8>(), pages.len(), Protection::READ_WRITE).unwrap();
            &mut (&mut *pages)[offset..offset + N]
        };
        written.copy_from_slice(&code);
        [CodeRange::new(self.address(offset), written)]
    }

    fn publish(&self) {
        // SAFETY: only this thread uses the cache.
        unsafe { self.agent.publish_dll(&self.cache) }.unwrap();
    }

    fn file(&self) -> PathBuf {
        Module::at(self.address(0)).unwrap().path()
    }

    fn call(&self, offset: usize, inside: &dyn Fn()) -> i32 {
        thread_local!(static INSIDE: RefCell<Option<&'static dyn Fn()>> = const { RefCell::new(None) });
        extern "C" fn call_back() {
            INSIDE.take().unwrap()();
        }
        // SAFETY: a function of this type is at the offset, and is done with `inside` when it returns.
        unsafe {
            INSIDE.set(Some(mem::transmute::<&dyn Fn(), &'static dyn Fn()>(inside)));
            mem::transmute::<u64, extern "C" fn(extern "C" fn()) -> i32>(self.address(offset))(call_back)
        }
    }

    /// The result, and the offsets that the unwinder finds in the cache on its way to the thread's start.
    fn run(&self, offset: usize) -> (i32, Vec<u64>) {
        let (outside, inside) = (loader::backtrace(), RefCell::new(Vec::new()));
        let result = self.call(offset, &|| _ = inside.replace(loader::backtrace()));
        assert!(inside.borrow().ends_with(&outside[1..]), "{inside:x?} {outside:x?}");
        let offsets = inside.take().into_iter().map(|it| it.wrapping_sub(self.address(0)));
        (result, offsets.filter(|&it| it < CACHE_BYTES as u64).collect())
    }

    fn failure(&self) -> (u64, String) {
        let stats = self.agent.stats();
        (stats.dropped_events, stats.last_failure.map(|it| it.to_string()).unwrap_or_default())
    }
}

fn a_move_a_patch_and_a_reuse_each_load_a_new_file_at_the_same_addresses() {
    let (jit, [outer, inner]) = Jit::new();
    // Wine's dbghelp names only an export's first byte.
    let name_at = |offset| Module::at(jit.address(0)).unwrap().name_at(jit.address(offset)).unwrap();
    let first = (jit.file(), fs::read(jit.file()).unwrap());
    let mut files = vec![jit.file()];
    let mut publish = || {
        jit.publish();
        assert!(!files.contains(&jit.file()) && jit.file().parent() == Some(&jit.files.dir));
        files.push(jit.file());
    };
    assert_eq!(jit.run(0), (1, vec![FAR as u64 + 6, 13]));
    assert_eq!([0, 15, FAR].map(name_at), ["outer", "[freed]", "inner"]);

    jit.agent.moved(inner, &jit.inner(0x40, 1)).unwrap();
    jit.agent.update(outer, &jit.outer(0, 0x40)).unwrap();
    publish();
    assert_eq!(jit.run(0), (1, vec![0x46, 13]));
    assert_eq!([0x40, 0x50].map(name_at), ["inner", "[freed]"]);

    jit.agent.update(inner, &jit.inner(0x40, 2)).unwrap();
    publish();
    assert_eq!(jit.run(0).0, 2);

    jit.agent.free(outer).unwrap();
    jit.agent.load(&Code::new("heir", &jit.inner(0, 3)).unwind(&FRAMELESS_RULES)).unwrap();
    publish();
    assert_eq!((jit.run(0), name_at(0)), ((3, vec![6]), "heir".into()));

    // Code that was never announced needs no file, and is in the next.
    jit.inner(0x8_0000, 4);
    jit.publish();
    jit.agent.free(inner).unwrap();
    publish();
    assert_eq!(jit.call(0x8_0000, &|| ()), 4);

    assert_eq!((fs::read_dir(&jit.files.dir).unwrap().count(), jit.failure()), (5, (0, String::new())));
    assert_eq!(fs::read(&first.0).unwrap(), first.1);
    assert_private(&first.0);
    let address = jit.address(0);
    drop(jit.cache);
    assert!(Module::at(address).is_none());
}

fn every_instruction_unwinds() {
    const RETURN: u64 = 0x1111;
    const FP: u64 = 0x2222;
    let (jit, _) = Jit::new();
    let stack = [0, 0, 0, 0, FP, RETURN];
    let slot = |index: u64| stack.as_ptr().expose_provenance() as u64 + 8 * index;
    // The offset, the stack pointer's slot, and the frame pointer.
    let framed = [(0, 5, FP), (1, 4, FP), (4, 4, slot(4)), (8, 0, slot(4)), (13, 0, slot(4)), (14, 5, FP)];
    let frameless = [(0, 5), (4, 0), (6, 0), (11, 0), (15, 5)].map(|(offset, sp)| (FAR + offset, sp, FP));
    for (offset, sp, fp) in framed.into_iter().chain(frameless) {
        // SAFETY: that is the stack as the instruction finds it.
        let caller = unsafe { loader::unwind([jit.address(offset), slot(sp), fp]) };
        assert_eq!(caller, Some([RETURN, slot(6), FP]), "at {offset}");
    }
}

fn a_jump_between_stretches_is_no_tail_call() {
    // sub rsp, 40; 4: jmp 11; 6: add rsp, 40; 10: ret; 11: jmp 4
    let code = *b"\x48\x83\xec\x28\xeb\x05\x48\x83\xc4\x28\xc3\xeb\xf7\0\0\0\0";
    let rules = [(4, 48), (10, 8), (11, 48)].map(|(offset, cfa)| UnwindRule::new(offset, Cfa::Sp(cfa)));
    let (jit, _) = Jit::new();
    jit.agent.load(&Code::new("loop", &jit.write(0x40, code, 13, 0)).unwind(&rules)).unwrap();
    jit.publish();
    let stack = [0, 0, 0, 0, 0, 0x1111u64];
    let sp = stack.as_ptr().expose_provenance() as u64;
    for offset in [4, 6, 11] {
        // SAFETY: that is the stack as the instruction finds it.
        let caller = unsafe { loader::unwind([jit.address(0x40 + offset), sp, 0]) };
        assert_eq!(caller, Some([0x1111, sp + 48, 0]), "at {offset}");
    }
}

fn frames_can_return_into_a_dll_that_was_replaced_under_them() {
    let (jit, [_, inner]) = Jit::new();
    let patch = || {
        jit.agent.update(inner, &jit.inner(FAR, 9)).unwrap();
        jit.publish();
    };
    let before = jit.file();
    assert_eq!(jit.call(0, &patch), 9);
    assert_ne!(jit.file(), before);
}

fn a_dll_that_cannot_be_written_or_replaced_is_counted_and_tried_again() {
    let (jit, [_, inner]) = Jit::new();
    let (held, before) = (Module::at(jit.address(0)), jit.file());
    jit.agent.update(inner, &jit.inner(FAR, 2)).unwrap();
    jit.publish();
    let (count, message) = jit.failure();
    assert!(count == 1 && message.ends_with("something else keeps the last one loaded"), "{message}");
    assert_eq!((jit.run(0).0, jit.file()), (2, before.clone()));
    drop(held);
    jit.publish();
    assert!(jit.run(0).0 == 2 && jit.file() != before);
    assert_eq!(fs::read_dir(&jit.files.dir).unwrap().count(), 2);

    let files = Files::new();
    let agent = files.agent(&[Backend::Image]);
    let jit = Jit { cache: agent.reserve_dll(1).unwrap().unwrap(), agent, files };
    fs::remove_dir(&jit.files.dir).unwrap();
    jit.agent.load(&Code::new("f", &jit.inner(0, 5))).unwrap();
    jit.publish();
    assert!(jit.failure().0 == 1 && jit.call(0, &|| ()) == 5 && Module::at(jit.address(0)).is_none());

    // The tables need the addresses behind the cache, so now the loader refuses.
    fs::create_dir(&jit.files.dir).unwrap();
    let rules: Vec<_> = (0..4000).map(|it| UnwindRule::new(it, Cfa::Sp(16 + 8 * it))).collect();
    let ranges = [CodeRange::new(jit.address(32), &[0; 4000])];
    jit.agent.load(&Code::new("many rules", &ranges).unwind(&rules)).unwrap();
    let neighbour = region::alloc_at(jit.address(15 * 4096) as *const u8, 1, Protection::READ).unwrap();
    jit.publish();
    assert!(jit.failure().1.contains("could not be loaded") && jit.call(0, &|| ()) == 5);
    drop(neighbour);
    jit.publish();
    assert!(jit.file().exists() && jit.call(0, &|| ()) == 5 && jit.failure().0 == 2);
}

fn what_windows_cannot_do_is_explained() {
    let (jit, _) = Jit::new();
    let rules = [UnwindRule::new(4, Cfa::Sp(48)).return_address(-16)];
    jit.agent.load(&Code::new("odd", &jit.inner(0x40, 1)).unwind(&rules)).unwrap();
    jit.publish();
    let (count, message) = jit.failure();
    assert!(count == 1 && message.contains("unwind rule 0 of \"odd\": the return address"), "{message}");

    let own = region::alloc(1, Protection::READ_EXECUTE).unwrap();
    // SAFETY: the page is ours, readable, and never written.
    unsafe {
        let page = std::slice::from_raw_parts(own.as_ptr::<u8>(), own.len());
        jit.agent.load(&Code::new("elsewhere", &[CodeRange::new(page.as_ptr() as u64, page)])).unwrap();
        jit.agent.publish(page).unwrap();
    }
    let (count, message) = jit.failure();
    assert!(count == 2 && message.contains("it needs `reserve_dll`"), "{message}");
    for size_bytes in [0, (1 << 30) + 1, usize::MAX] {
        assert!(jit.agent.reserve_dll(size_bytes).unwrap_err().to_string().ends_with("to 1 GiB"));
    }
}

fn only_an_agent_that_may_publish_reserves() {
    let files = Files::new();
    assert!(files.agent(&[]).reserve_dll(1).unwrap().is_none());
    assert!(files.agent(&[Backend::Etw]).reserve_dll(1).unwrap().is_none());
    let agent = files.builder(&[]).standby(true).build().unwrap();
    let jit = Jit { cache: agent.reserve_dll(1).unwrap().unwrap(), agent, files };
    jit.agent.load(&Code::new("early", &jit.inner(0, 7)).unwind(&FRAMELESS_RULES)).unwrap();
    jit.publish();
    assert!(jit.call(0, &|| ()) == 7 && Module::at(jit.address(0)).is_none());
    jit.agent.enable(Backend::Image).unwrap();
    jit.publish();
    assert_eq!(jit.run(0), (7, vec![6]));
}

fn objdump_names_and_disassembles_the_code() {
    let (jit, _) = Jit::new();
    let text = output_of(mingw_objdump().args(["-d", "-p"]).arg(jit.file()));
    let call = format!("call   {:x} <inner>", jit.address(FAR));
    let outer = format!("{:016x} <outer>:", jit.address(0));
    for expected in [&*call, &outer, "] inner", "Frame reg: rbp", "push rbp", "rsp = rsp - 0x28"] {
        assert!(text.contains(expected), "{expected}\n{text}");
    }
}
