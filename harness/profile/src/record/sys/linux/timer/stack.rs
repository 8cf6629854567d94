//! Reads the stack of an interrupted thread, without trusting its registers.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::{io, ptr};

use crate::record::sys::chosen::arch::Registers;

/// A frame record is the caller's frame pointer, then the return address.
const FRAME_RECORD_BYTES: u64 = 16;

/// The addresses of the calling thread's stack.
pub(super) fn bounds_of_this_thread() -> io::Result<Range<u64>> {
    let mut attributes = MaybeUninit::uninit();
    let (mut low, mut size_bytes) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are used and destroyed only after the first call has filled them in.
    let errno = unsafe {
        let mut errno = libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
        if errno == 0 {
            errno = libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size_bytes);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        errno
    };
    match errno {
        0 => Ok(low as u64..low as u64 + size_bytes as u64),
        _ => Err(io::Error::from_raw_os_error(errno)),
    }
}

/// Fills `out` with return addresses, and returns the filled part. Safe in a signal handler.
///
/// # Safety
/// All of `stack` from the stack pointer up must be readable, if the stack pointer is in it.
pub(super) unsafe fn walk<'a>(
    stack: &Range<u64>,
    registers: &Registers,
    out: &'a mut [u64],
) -> &'a [u64] {
    if !stack.contains(&registers.stack_pointer) {
        return &[];
    }
    let (mut lowest, mut frame) = (registers.stack_pointer, registers.frame_pointer);
    let highest = stack.end.saturating_sub(FRAME_RECORD_BYTES);
    let mut depth = 0;
    while depth < out.len() && (lowest..=highest).contains(&frame) && frame.is_multiple_of(8) {
        // SAFETY: the record is aligned, and lies between the stack pointer and the stack's end.
        let [next, return_address] = unsafe { (frame as *const [u64; 2]).read_volatile() };
        out[depth] = return_address;
        depth += 1;
        (lowest, frame) = (frame + FRAME_RECORD_BYTES, next);
    }
    &out[..depth]
}

/// Up to `max_bytes` of the stack from its pointer, read as they are asked for. Safe in a signal
/// handler.
///
/// # Safety
/// As for [`walk`], for as long as the iterator lives.
pub(super) unsafe fn top(
    stack: &Range<u64>,
    stack_pointer: u64,
    max_bytes: u32,
) -> impl ExactSizeIterator<Item = u64> + use<> {
    let readable = stack.contains(&stack_pointer) && stack_pointer.is_multiple_of(8);
    let bytes = if readable { (stack.end - stack_pointer).min(max_bytes.into()) } else { 0 };
    // SAFETY: each word is aligned, and lies between the stack pointer and the stack's end.
    (0..bytes as usize / 8)
        .map(move |index| unsafe { (stack_pointer as *const u64).add(index).read_volatile() })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Walks two frames, where `link` makes the second's frame pointer from the stack's start.
    fn callers(link: impl Fn(u64) -> u64, stack_pointer: impl Fn(u64) -> u64) -> Vec<u64> {
        let mut words = [0, 0xa, 0, 0xb, 0, 0xc];
        let low = words.as_ptr() as u64;
        (words[0], words[2]) = (low + 16, link(low));
        let low = words.as_ptr() as u64;
        let registers = Registers {
            instruction_pointer: 0,
            stack_pointer: stack_pointer(low),
            frame_pointer: low,
            link_register: 0,
            captured: 0,
            digest: 0,
        };
        // SAFETY: the range is exactly `words`.
        unsafe { walk(&(low..low + 48), &registers, &mut [0; 8]).to_vec() }
    }

    #[test]
    fn a_walk_stops_at_the_first_frame_pointer_that_cannot_be_one() {
        assert_eq!(callers(|low| low + 32, |low| low), [0xa, 0xb, 0xc]);
        // Below the stack, backwards, itself, unaligned, across the end, past the end.
        for offset in [-16, 0, 16, 33, 40, 48, i64::MAX] {
            assert_eq!(callers(|low| low.wrapping_add_signed(offset), |low| low), [0xa, 0xb]);
        }
        assert_eq!(callers(|_| u64::MAX - 7, |low| low), [0xa, 0xb]);
    }

    #[test]
    fn a_copy_ends_at_its_limit_or_with_the_stack() {
        let words = [1_u64, 2, 3];
        let low = words.as_ptr() as u64;
        // SAFETY: the range is exactly `words`.
        let copy =
            |from, max_bytes| Vec::from_iter(unsafe { top(&(low..low + 24), from, max_bytes) });
        assert_eq!([copy(low, 16), copy(low + 8, 64)], [[1, 2], [2, 3]]);
        assert_eq!([copy(low - 8, 64), copy(low + 4, 64), copy(low + 24, 64)], [[0_u64; 0]; 3]);
    }

    #[test]
    fn a_thread_on_another_stack_has_no_callers() {
        assert_eq!(callers(|low| low + 32, |low| low - 8), [0_u64; 0]);
    }
}
