//! Where a runtime's copy of Intel's stub calls in. The layouts are those of `jitprofiling.h`.
#![allow(unsafe_code, reason = "all of it is the boundary")]

use std::ffi::{CStr, c_char, c_void};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::{env, panic, slice};

use jitproof_agent::{Agent, Backend};

use crate::methods::{Method, Methods};

const SHUTDOWN: u32 = 2;
const LOAD: u32 = 13;
const UNLOAD: u32 = 14;
const UPDATE: u32 = 15;
const INLINE_LOAD: u32 = 16;
const LOAD_V2: u32 = 21;
const LOAD_V3: u32 = 22;

/// The journal goes in a folder beside this library.
static METHODS: LazyLock<Option<Mutex<Methods>>> = LazyLock::new(|| {
    let folder = PathBuf::from(env::var_os("INTEL_JIT_PROFILER64")?).with_file_name("vtune");
    let agent = Agent::builder().backend(Backend::Journal).dir(folder).build().ok()?;
    Some(Mutex::new(Methods::new(agent)))
});

/// What every event about a method starts with.
#[repr(C)]
struct Payload {
    id: u32,
    /// Only an inlined method has it. In the others it is padding.
    parent_id: std::mem::MaybeUninit<u32>,
    name: *const c_char,
    address: *const c_void,
    size_bytes: u32,
    line_count: u32,
    lines: *const [u32; 2],
}

#[unsafe(export_name = "Initialize")]
extern "C" fn initialize() -> u32 {
    1
}

#[unsafe(export_name = "NotifyEvent")]
unsafe extern "C" fn notify_event(event: u32, payload: *const Payload) -> u32 {
    // A panic costs the names from here on. Out of here, it would abort the runtime.
    let handled = panic::catch_unwind(|| {
        let is_known =
            [SHUTDOWN, LOAD, UNLOAD, UPDATE, INLINE_LOAD, LOAD_V2, LOAD_V3].contains(&event);
        let mut methods = is_known.then(|| METHODS.as_ref()?.lock().ok())??;
        if event == SHUTDOWN || payload.is_null() {
            methods.catch_up();
            return Some(());
        }
        // SAFETY: the API gives each of these events its payload, in which an unload has only the
        // id, and an update the address too.
        unsafe {
            match event {
                UNLOAD => methods.unload((*payload).id),
                UPDATE => methods.update((*payload).address.addr() as u64),
                INLINE_LOAD => {
                    methods.inline((*payload).parent_id.assume_init(), method(event, payload)?)
                }
                _ => methods.load(method(event, payload)?),
            }
        }
        Some(())
    });
    matches!(handled, Ok(Some(()))).into()
}

/// # Safety
///
/// `payload` is that of `event`, which is a load of some kind.
unsafe fn method(event: u32, payload: *const Payload) -> Option<Method> {
    // SAFETY: the names of the class and the file follow these fields, in the first version after an
    // id. Each text is null or a C string, and the table has the length that stands beside it.
    unsafe {
        let text =
            |it: *const c_char| if it.is_null() { &[][..] } else { CStr::from_ptr(it).to_bytes() };
        let Payload { id, name, address, size_bytes, line_count, lines, .. } = payload.read();
        let texts = payload.add(1).cast::<*const c_char>().add(usize::from(event == LOAD));
        let (class, start) = (text(texts.read()), address.addr() as u64);
        let method = Method {
            id,
            name: if class.is_empty() {
                text(name).into()
            } else {
                [class, b"::", text(name)].concat()
            },
            source_file: text(texts.add(1).read()).into(),
            addresses: start..start.checked_add(size_bytes.into())?,
            lines: if lines.is_null() {
                Vec::new()
            } else {
                slice::from_raw_parts(lines, line_count as usize).into()
            },
        };
        (start > 0 && size_bytes > 0).then_some(method)
    }
}
