//! How a failure crosses the boundary: a status, and a message kept for the thread.

use std::cell::Cell;
use std::ffi::c_char;
use std::fmt::{self, Write};
use std::mem::offset_of;
use std::panic::{self, AssertUnwindSafe};

use jitproof_agent::Error;

/// What a call returns. Later releases can add statuses.
pub type jitproof_status = i32;

/// The call did its work.
pub const JITPROOF_OK: jitproof_status = 0;
/// A null pointer, a wrong `struct_size`, an unknown name or number, or memory that is not whole pages.
pub const JITPROOF_INVALID_ARGUMENT: jitproof_status = 1;
/// The description of the code contradicts itself, or its load.
pub const JITPROOF_INVALID_CODE: jitproof_status = 2;
/// The code has been freed, by a call or by other code that was put over it, or was loaded by another agent.
pub const JITPROOF_UNKNOWN_CODE: jitproof_status = 3;
/// The back end cannot run in this build or on this system.
pub const JITPROOF_UNAVAILABLE: jitproof_status = 4;
/// A file could not be created.
pub const JITPROOF_IO_ERROR: jitproof_status = 5;
/// The agent was opened without `standby`.
pub const JITPROOF_NOT_ON_STANDBY: jitproof_status = 6;
/// A bug in the library.
pub const JITPROOF_INTERNAL_ERROR: jitproof_status = 7;
/// There is no memory for the call.
pub const JITPROOF_OUT_OF_MEMORY: jitproof_status = 8;
/// The memory given to `jitproof_publish_dll` is gone, or cannot be executed.
pub const JITPROOF_MEMORY_LOST: jitproof_status = 9;

const MAX_MESSAGE_BYTES: usize = 1023;

/// Text that ends with a NUL. It is not on the heap, which may be what has run out.
#[derive(Clone, Copy)]
struct Message {
    bytes: [u8; MAX_MESSAGE_BYTES + 1],
    size_bytes: usize,
}

const NO_MESSAGE: Message = Message { bytes: [0; MAX_MESSAGE_BYTES + 1], size_bytes: 0 };

impl fmt::Write for Message {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars().map(|it| if it == '\0' { '\u{2400}' } else { it }) {
            let room = self.bytes[..MAX_MESSAGE_BYTES]
                .get_mut(self.size_bytes..self.size_bytes + character.len_utf8());
            self.size_bytes += character.encode_utf8(room.ok_or(fmt::Error)?).len();
        }
        Ok(())
    }
}

thread_local! {
    static LAST_ERROR: Cell<Message> = const { Cell::new(NO_MESSAGE) };
}

/// Why this thread's latest failed call failed, in UTF-8, or an empty string. It is never null,
/// and is valid until the thread's next call to this library.
#[unsafe(no_mangle)]
pub extern "C" fn jitproof_last_error() -> *const c_char {
    LAST_ERROR
        .with(|message| message.as_ptr().cast::<c_char>().wrapping_add(offset_of!(Message, bytes)))
}

/// A longer message is cut.
pub(crate) fn set_last_error(text: impl fmt::Display) {
    let mut message = NO_MESSAGE;
    let _ = write!(message, "{text}");
    LAST_ERROR.set(message);
}

/// A status whose message is the thread's last error.
pub(crate) struct Failure(jitproof_status);

pub(crate) type Result<T> = std::result::Result<T, Failure>;

#[cold]
pub(crate) fn invalid(message: impl fmt::Display) -> Failure {
    set_last_error(message);
    Failure(JITPROOF_INVALID_ARGUMENT)
}

impl Failure {
    pub(crate) fn of_event(self, index: usize) -> Self {
        let Message { bytes, size_bytes } = LAST_ERROR.get();
        set_last_error(format_args!(
            "event {index}: {}",
            String::from_utf8_lossy(&bytes[..size_bytes])
        ));
        self
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let status = match error {
            Error::UnknownBackend { .. }
            | Error::UnknownLineTarget { .. }
            | Error::UnalignedMemory { .. } => JITPROOF_INVALID_ARGUMENT,
            Error::InvalidCode { .. } => JITPROOF_INVALID_CODE,
            Error::UnknownCode { .. } => JITPROOF_UNKNOWN_CODE,
            Error::Unsupported { .. } | Error::Unavailable { .. } => JITPROOF_UNAVAILABLE,
            Error::Io { .. } => JITPROOF_IO_ERROR,
            Error::NotOnStandby { .. } => JITPROOF_NOT_ON_STANDBY,
            Error::OutOfMemory => JITPROOF_OUT_OF_MEMORY,
            Error::MemoryLost { .. } => JITPROOF_MEMORY_LOST,
            _ => JITPROOF_INTERNAL_ERROR,
        };
        set_last_error(error);
        Self(status)
    }
}

/// Runs the body of an exported function.
#[inline]
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> jitproof_status {
    let panicked = |_| {
        set_last_error("the library has panicked");
        Err(Failure(JITPROOF_INTERNAL_ERROR))
    };
    let result = panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked);
    result.map_or_else(|Failure(status)| status, |()| JITPROOF_OK)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guard(|| panic::resume_unwind(Box::new(()))), JITPROOF_INTERNAL_ERROR);
        assert!(LAST_ERROR.get().bytes.starts_with(b"the library has panicked\0"));
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        set_last_error("é".repeat(1000));
        assert_eq!(LAST_ERROR.get().bytes[..], ["é".repeat(511).as_bytes(), &[0; 2]].concat());
    }
}
