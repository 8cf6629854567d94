//! Layouts and numbers from the JVMTI specification and HotSpot's `jvmticmlr.h`.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::Env;

pub(super) const JVMTI_VERSION_1_0: i32 = 0x3001_0000;
pub(super) const JNI_OK: i32 = 0;
pub(super) const JNI_ERR: i32 = -1;
pub(super) const JVMTI_ENABLE: c_int = 1;
pub(super) const JVMTI_CMLR_INLINE_INFO: c_int = 2;

/// `jvmtiError`, where 0 is success.
pub(super) type Status = c_uint;

/// `jmethodID`, which only the JVM looks behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct MethodId(pub(crate) usize);

/// `jvmtiLineNumberEntry`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct LineEntry {
    pub(crate) start_index: i64,
    pub(crate) line: i32,
}

/// The start of `JNIInvokeInterface_`.
#[repr(C)]
pub(super) struct VmFunctions {
    _earlier: [*const c_void; 6],
    pub(super) get_env: unsafe extern "system" fn(JavaVm, *mut Option<Env>, i32) -> i32,
}

pub(super) type JavaVm = *const *const VmFunctions;

/// Positions in the table of functions, which count from 1.
#[derive(Clone, Copy, Debug)]
pub(super) enum Function {
    SetEventNotificationMode = 2,
    Deallocate = 47,
    GetClassSignature = 48,
    GetSourceFileName = 50,
    GetMethodName = 64,
    GetMethodDeclaringClass = 65,
    GetLineNumberTable = 70,
    SetEventCallbacks = 122,
    GenerateEvents = 123,
    DisposeEnvironment = 127,
    AddCapabilities = 142,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum Event {
    VmInit = 50,
    VmDeath = 51,
    CompiledMethodLoad = 68,
    CompiledMethodUnload = 69,
    DynamicCodeGenerated = 70,
}

/// `jvmtiCapabilities`.
pub(super) type Capabilities = [c_uint; 4];

/// Source file names, line numbers, and events for compiled methods.
pub(super) const CAPABILITIES: Capabilities = {
    let bits: c_uint = 1 << 11 | 1 << 12 | 1 << 27;
    // They are bit fields, which a big-endian compiler lays out from the top.
    [if cfg!(target_endian = "big") { bits.reverse_bits() } else { bits }, 0, 0, 0]
};

/// The start of `jvmtiEventCallbacks`, which has a pointer for each event from number 50.
#[repr(C)]
pub(super) struct Callbacks {
    pub(super) vm_init: extern "system" fn(Env, *mut c_void, *mut c_void),
    pub(super) vm_death: extern "system" fn(Env, *mut c_void),
    pub(super) unused: [usize; 16],
    pub(super) compiled_method_load: unsafe extern "system" fn(
        Env,
        MethodId,
        i32,
        *const u8,
        i32,
        *const c_void,
        *const RecordHeader,
    ),
    pub(super) compiled_method_unload: extern "system" fn(Env, MethodId, *const u8),
    pub(super) dynamic_code_generated:
        unsafe extern "system" fn(Env, *const c_char, *const u8, i32),
}

/// `jvmtiCompiledMethodLoadRecordHeader`.
#[repr(C)]
pub(super) struct RecordHeader {
    pub(super) kind: c_int,
    pub(super) major_version: i32,
    _minor_version: i32,
    pub(super) next: *const RecordHeader,
}

/// `jvmtiCompiledMethodLoadInlineRecord`.
#[repr(C)]
pub(super) struct InlineRecord {
    _header: RecordHeader,
    pub(super) stack_count: i32,
    pub(super) stacks: *const PcStack,
}

/// `PCStackInfo`.
#[repr(C)]
pub(super) struct PcStack {
    pub(super) pc: *const u8,
    pub(super) frame_count: i32,
    pub(super) methods: *const MethodId,
    pub(super) bytecode_indices: *const i32,
}
