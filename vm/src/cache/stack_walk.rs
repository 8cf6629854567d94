//! Finds the return addresses into generated code on a parked thread's machine stack.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::CodeCache;
use crate::code::{CodeId, FrameShape, Link, Stub};
use crate::threads::Parked;

const WORD_BYTES: u64 = 8;

/// A word on some stack that holds the address of `offset` in `code`.
pub(crate) struct ReturnSlot<'s> {
    pub word: &'s Cell<u64>,
    pub code: CodeId,
    pub offset: u32,
}

impl CodeCache<'_> {
    /// It follows the same rules that profilers are given, so every move tests them.
    pub(crate) fn return_slots<'s>(&self, threads: Parked<'s>) -> Vec<ReturnSlot<'s>> {
        // SAFETY: every address comes from a wrapper's frame pointer and the frame rules of the
        // code above it, so it is an aligned word of a live frame. That frame's thread is parked
        // for `'s`, and no Rust value lives in a generated frame.
        let word = |address: u64| unsafe { &*(address as *const Cell<u64>) };
        let mut slots = Vec::new();
        for context in threads.contexts() {
            let mut fp = context.exit_frame.load(Relaxed);
            let (mut sp, mut frame) = (0, FrameShape::Linked);
            let mut more = fp != 0;
            while more {
                (sp, fp) = match frame {
                    FrameShape::Linked => (fp + 2 * WORD_BYTES, word(fp).get()),
                    FrameShape::Frameless { size_bytes } => (sp + u64::from(size_bytes), fp),
                };
                let return_word = word(sp - WORD_BYTES);
                let address = return_word.get();
                let resident = self.last_owners.get(&address).map(|id| &self.residents[id]);
                let resident = resident.expect("generated code is called by generated code");
                let offset = resident.offset_of(address).expect("the owner holds the address");
                if resident.code.link == Link::Stub(Stub::Entry) {
                    // Above it are the runtime's frames, and perhaps more generated ones.
                    fp = word(fp - self.architecture.outer_exit_frame_bytes()).get();
                    (frame, more) = (FrameShape::Linked, fp != 0);
                } else {
                    slots.push(ReturnSlot { word: return_word, code: resident.code.id, offset });
                    frame = resident.code.machine.frame_rule_at(offset).frame;
                }
            }
        }
        slots
    }
}
