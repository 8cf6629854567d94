//! Intel's stub, which forwards to the collector that `INTEL_JIT_PROFILER64` names.
//!
//! It is not thread-safe. Every call here is under the process's lock.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::{io, ptr};

use ittapi_sys as itt;

/// The header forbids only 0, but the manual forbids ids below 999.
const MIN_METHOD_ID: u32 = 1000;

#[derive(Clone, Copy)]
pub(super) struct Region {
    pub(super) id: u32,
    pub(super) address: u64,
    pub(super) size_bytes: u32,
}

pub(super) struct Method<'a> {
    pub(super) name: &'a CStr,
    pub(super) file: Option<&'a CStr>,
    /// The offset at which each line ends, and its number.
    pub(super) line_ends: &'a [(u32, u32)],
}

/// Loads the collector, if there is one.
pub(super) fn is_listening() -> bool {
    // SAFETY: it takes no arguments, and we hold the lock.
    unsafe {
        itt::iJIT_IsProfilingActive() != itt::_iJIT_IsProfilingActiveFlags_iJIT_NOTHING_RUNNING
    }
}

pub(crate) fn shut_down() {
    // SAFETY: this event has no payload.
    unsafe { notify(itt::iJIT_jvm_event_iJVM_EVENT_TYPE_SHUTDOWN, ptr::null_mut::<c_void>()) };
}

/// From the stub's counter, which other users of this copy of it draw from too.
pub(super) fn new_id() -> io::Result<u32> {
    // SAFETY: it takes no arguments, and we hold the lock.
    let ids = std::iter::repeat_with(|| unsafe { itt::iJIT_GetNewMethodID() });
    let id = ids.take_while(|&id| id != 0).find(|&id| id >= MIN_METHOD_ID);
    id.ok_or_else(|| io::Error::other("its method ids have run out"))
}

/// Sends one of the two loads, whose payloads differ in type but share all fields except one.
macro_rules! send_load {
    ($event:expr, $payload:ident { $field:ident: $value:expr }, $region:expr, $method:expr) => {{
        let mut lines = line_table($method);
        let mut payload = itt::$payload {
            $field: $value,
            method_id: $region.id,
            method_name: string(Some($method.name)),
            method_load_address: pointer($region),
            method_size: $region.size_bytes,
            line_number_size: lines.len() as u32,
            line_number_table: first_or_null(&mut lines),
            class_file_name: string(None),
            source_file_name: string($method.file),
        };
        // SAFETY: both uses name the event's own payload, and all that it points to outlives the call.
        unsafe { notify($event, &raw mut payload) };
    }};
}

pub(super) fn load(region: Region, method: &Method<'_>, module: &CStr) {
    let event = itt::iJIT_jvm_event_iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2;
    send_load!(event, iJIT_Method_Load_V2 { module_name: string(Some(module)) }, region, method);
}

pub(super) fn load_inlined(region: Region, method: &Method<'_>, parent_id: u32) {
    let event = itt::iJIT_jvm_event_iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED;
    send_load!(event, iJIT_Method_Inline_Load { parent_method_id: parent_id }, region, method);
}

pub(super) fn update(region: Region, name: &CStr) {
    // SAFETY: this is the event's payload, and the name outlives the call.
    unsafe { notify(itt::iJIT_jvm_event_iJVM_EVENT_TYPE_METHOD_UPDATE, &mut bare(region, name)) };
}

pub(super) fn unload(region: Region, name: &CStr) {
    let kind = itt::iJIT_jvm_event_iJVM_EVENT_TYPE_METHOD_UNLOAD_START;
    // SAFETY: this is the event's payload, and the name outlives the call.
    unsafe { notify(kind, &mut bare(region, name)) };
}

/// # Safety
///
/// `payload` is what the API defines for `event`, and is valid throughout the call.
unsafe fn notify<T>(event: itt::iJIT_JVM_EVENT, payload: *mut T) {
    // SAFETY: our caller vouches for the payload, and we hold the lock. The manual leaves the
    // result undefined.
    unsafe { itt::iJIT_NotifyEvent(event, payload.cast()) };
}

fn bare(region: Region, name: &CStr) -> itt::iJIT_Method_Load {
    itt::iJIT_Method_Load {
        method_id: region.id,
        method_name: string(Some(name)),
        method_load_address: pointer(region),
        method_size: region.size_bytes,
        line_number_size: 0,
        line_number_table: ptr::null_mut(),
        class_id: 0,
        class_file_name: string(None),
        source_file_name: string(None),
    }
}

fn line_table(method: &Method<'_>) -> Vec<itt::LineNumberInfo> {
    let entry = |&(end, line)| itt::LineNumberInfo { Offset: end, LineNumber: line };
    method.line_ends.iter().map(entry).collect()
}

fn first_or_null<T>(items: &mut [T]) -> *mut T {
    if items.is_empty() { ptr::null_mut() } else { items.as_mut_ptr() }
}

fn pointer(region: Region) -> *mut c_void {
    ptr::with_exposed_provenance_mut(region.address as usize)
}

/// The API's strings are `char *`, but it only reads them.
fn string(text: Option<&CStr>) -> *mut c_char {
    text.map_or(ptr::null_mut(), |text| text.as_ptr().cast_mut())
}
