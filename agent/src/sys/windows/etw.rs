//! The process's registration as the JScript provider. It is never undone: `EventUnregister` waits
//! for callbacks, and they can be waiting for the agent.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::{io, ptr};

use windows_sys::Win32::System::Diagnostics::Etw::{
    EVENT_DATA_DESCRIPTOR, EVENT_DESCRIPTOR, EVENT_FILTER_DESCRIPTOR, EventEnabled, EventRegister,
    EventWrite, REGHANDLE,
};
use windows_sys::core::GUID;

use crate::sys::types::{TraceEvent, TraceSink};

const JSCRIPT: GUID = GUID::from_u128(0x57277741_3638_4a4b_bdba_0ac6e45da56c);

struct Provider(REGHANDLE);

/// Told of each request to the provider: its control code and keywords.
static ON_CONTROL: OnceLock<fn(u32, u64)> = OnceLock::new();

/// The caller holds the process's lock.
pub(crate) fn trace_provider(listener: fn(u32, u64)) -> io::Result<&'static dyn TraceSink> {
    static PROVIDER: OnceLock<Provider> = OnceLock::new();
    if let Some(provider) = PROVIDER.get() {
        return Ok(provider);
    }
    ON_CONTROL.get_or_init(|| listener);
    super::process::pin_own_module();
    let mut handle = 0;
    // SAFETY: the pointers are valid, and the callback stays loaded.
    check(unsafe { EventRegister(&JSCRIPT, Some(on_control), ptr::null(), &raw mut handle) })?;
    Ok(PROVIDER.get_or_init(|| Provider(handle)))
}

extern "system" fn on_control(
    _session: *const GUID,
    control_code: u32,
    _level: u8,
    any_keywords: u64,
    _all_keywords: u64,
    _filter: *const EVENT_FILTER_DESCRIPTOR,
    _context: *mut c_void,
) {
    ON_CONTROL.get().inspect(|listener| listener(control_code, any_keywords));
}

impl TraceSink for Provider {
    fn is_enabled(&self, event: TraceEvent) -> bool {
        // SAFETY: the handle is registered, and the descriptor outlives the call.
        unsafe { EventEnabled(self.0, &native(event)) }
    }

    fn write(&self, event: TraceEvent, payload: &[u8]) -> io::Result<()> {
        let (address, size_bytes) = (payload.as_ptr().expose_provenance(), payload.len());
        let data = EVENT_DATA_DESCRIPTOR {
            Ptr: address as u64,
            Size: size_bytes as u32,
            ..Default::default()
        };
        let (count, data) =
            if payload.is_empty() { (0, ptr::null()) } else { (1, &raw const data) };
        // SAFETY: the handle is registered, and all that is pointed to outlives the call.
        check(unsafe { EventWrite(self.0, &native(event), count, data) })
    }
}

fn native(TraceEvent { id, task, opcode, keyword }: TraceEvent) -> EVENT_DESCRIPTOR {
    const INFORMATIONAL: u8 = 4;
    EVENT_DESCRIPTOR {
        Id: id,
        Version: 0,
        Channel: 0,
        Level: INFORMATIONAL,
        Opcode: opcode,
        Task: task,
        Keyword: keyword,
    }
}

fn check(error: u32) -> io::Result<()> {
    if error == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(error as i32)) }
}
