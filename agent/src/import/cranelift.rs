//! Lines and unwind rules from Cranelift's compiled code.
//!
//! Cranelift's own unwind data leaves out the epilogues, where samples do land. Its frames always
//! begin and end with the same instructions, so the rules come from those.

use cranelift_codegen::CompiledCode;

use crate::agent::{Agent, Batch};
use crate::code::{Cfa, Code, CodeId, Line, UnwindRule};
use crate::error::Error;
use crate::memory::ensure_free;

impl Agent {
    /// As [`load`](Self::load), with the unwind rules of `compiled`. Unless `code` has lines, it
    /// also gets one for each source location, whose bits are taken for a line number.
    ///
    /// # Errors
    ///
    /// Those of [`load`](Self::load).
    pub fn load_cranelift(
        &self,
        code: &Code<'_>,
        compiled: &CompiledCode,
    ) -> Result<CodeId, Error> {
        self.load_with(|| describe(code, compiled, |code| self.load(code)))
    }

    /// [`unwind_gap_bytes`](Self::unwind_gap_bytes) for the rules of `compiled`.
    pub fn cranelift_gap_bytes(&self, compiled: &CompiledCode) -> u32 {
        let mut count = 0;
        if self.is_enabled() {
            each_rule(compiled.code_buffer(), |_| count += 1);
        }
        self.unwind_gap_bytes(count)
    }
}

impl Batch<'_> {
    /// As [`Agent::load_cranelift`], but it builds the tables even if the agent is disabled.
    pub fn load_cranelift(
        &mut self,
        code: &Code<'_>,
        compiled: &CompiledCode,
    ) -> Result<CodeId, Error> {
        describe(code, compiled, |code| self.load(code))
    }
}

fn describe(
    code: &Code<'_>,
    compiled: &CompiledCode,
    load: impl FnOnce(&Code<'_>) -> Result<CodeId, Error>,
) -> Result<CodeId, Error> {
    let (bytes, spans) = (compiled.code_buffer(), compiled.buffer.get_srclocs_sorted());
    let mut rule_count = 0;
    each_rule(bytes, |_| rule_count += 1);
    ensure_free(64 * (rule_count + spans.len()))?;
    let mut rules = Vec::with_capacity(rule_count);
    each_rule(bytes, |rule| rules.push(rule));
    if !code.lines.is_empty() {
        return load(&code.unwind(&rules));
    }
    // What has no location is computed just before its first use, so it goes with what follows.
    let (mut lines, mut offset) = (Vec::with_capacity(spans.len()), 0);
    for span in spans.iter().filter(|span| !span.loc.is_default() && span.start < span.end) {
        lines.push(Line::new(offset, span.loc.bits()));
        offset = span.end;
    }
    load(&code.lines(&lines).unwind(&rules))
}

fn each_rule(bytes: &[u8], mut add: impl FnMut(UnwindRule)) {
    let add = |offset: usize, rule: fn(u32) -> UnwindRule| {
        if offset < bytes.len() {
            add(rule(offset as u32));
        }
    };
    if cfg!(target_arch = "x86_64") { x86_64(bytes, add) } else { aarch64(bytes, add) }
}

fn x86_64(bytes: &[u8], mut add: impl FnMut(usize, fn(u32) -> UnwindRule)) {
    let called = |offset| UnwindRule::new(offset, Cfa::Sp(8));
    let linked = |offset| UnwindRule::new(offset, Cfa::Fp(16)).saved_fp(-16);
    // push rbp; mov rbp, rsp
    if !bytes.starts_with(&[0x55, 0x48, 0x89, 0xe5]) {
        return;
    }
    add(0, called);
    add(1, |offset| UnwindRule::new(offset, Cfa::Sp(16)).saved_fp(-16));
    add(4, linked);
    for (start, window) in bytes.windows(5).enumerate() {
        // mov rsp, rbp; pop rbp; and a return or a tail call. Only its first byte is ever sampled.
        if let [0x48, 0x89, 0xec, 0x5d, 0xc3 | 0xc2 | 0xe9 | 0xff | 0x41] = window {
            add(start + 4, called);
            add(start + 5, linked);
        }
    }
}

fn aarch64(bytes: &[u8], mut add: impl FnMut(usize, fn(u32) -> UnwindRule)) {
    /// `stp x29, x30, [sp, #-16]!`, and `ldp x29, x30, [sp], #16`.
    const PUSH: u32 = 0xa9bf_7bfd;
    const POP: u32 = 0xa8c1_7bfd;
    const BTI_C: u32 = 0xd503_245f;
    let called = |offset| UnwindRule::new(offset, Cfa::Sp(0));
    let linked = |offset| UnwindRule::new(offset, Cfa::Fp(16)).saved_fp(-16).return_address(-8);
    let words = bytes.chunks_exact(4).map(|it| u32::from_le_bytes([it[0], it[1], it[2], it[3]]));
    let mut words = (0..).step_by(4).zip(words).skip_while(|&(_, word)| word == BTI_C);
    match words.next() {
        Some((start, PUSH)) => {
            add(0, called);
            add(start + 4, |at| UnwindRule::new(at, Cfa::Sp(16)).saved_fp(-16).return_address(-8));
            add(start + 8, linked);
        }
        // `paciaz`, `paciasp`, `pacibz` or `pacibsp`: no rule can say that an address is signed.
        Some((_, word)) if word & !0x60 == 0xd503_231f => return,
        _ => return add(0, called),
    }
    // An island of far branches can stand between the pop and the return, behind a jump.
    let mut is_popped = false;
    for (start, word) in words {
        let leaves = word & 0xff9f_fc1f == 0xd61f_0000 || word >> 26 == 5;
        if word == POP || (word == 0xd65f_03c0 && !is_popped) {
            add(if word == POP { start + 4 } else { start }, called);
            is_popped = true;
        }
        if is_popped && leaves {
            add(start + 4, linked);
            is_popped = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frame_is_gone_from_the_pop_to_the_return() {
        let mut found = Vec::new();
        // The prologue, a nop, an epilogue, and a nop.
        let bytes = b"\x55\x48\x89\xe5\x90\x48\x89\xec\x5d\xc3\x90";
        x86_64(bytes, |offset, rule| found.push((offset, rule(0).cfa)));
        let [pushed, linked] = [Cfa::Sp(16), Cfa::Fp(16)];
        assert_eq!(
            found,
            [(0, Cfa::Sp(8)), (1, pushed), (4, linked), (9, Cfa::Sp(8)), (10, linked)]
        );

        let arm = |words: &[u32]| {
            let (bytes, mut found) = (words.iter().flat_map(|it| it.to_le_bytes()), Vec::new());
            aarch64(&Vec::from_iter(bytes), |offset, rule| found.push((offset, rule(0).cfa)));
            found
        };
        let (paciasp, ret, called) = (0xd503_233f, 0xd65f_03c0, Cfa::Sp(0));
        let framed = [0xa9bf_7bfd, 0x9100_03fd, 0xd503_201f, 0xa8c1_7bfd, ret];
        assert_eq!(
            arm(&framed),
            [(0, called), (4, pushed), (8, linked), (16, called), (20, linked)]
        );
        assert_eq!(arm(&[ret]), [(0, called)]);
        assert_eq!(arm(&[&[paciasp], &framed[..]].concat()), []);
    }
}
