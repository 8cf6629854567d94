//! The shared C library, called as a C program calls it.

#![allow(unsafe_code)]

use std::ffi::{CString, c_void};
use std::{env, mem, ptr};

use jitproof_agent_c::{
    JITPROOF_OPEN_DEFERRED, JITPROOF_OPEN_IGNORE_ENVIRONMENT, jitproof_code, jitproof_options,
    jitproof_range, jitproof_text,
};
use tempfile::TempDir;

use crate::contenders::{Functions, empty};

pub(crate) struct CAgent {
    agent: *mut c_void,
    load: unsafe extern "C" fn(*mut c_void, *const jitproof_code, *mut u64) -> i32,
    flush: unsafe extern "C" fn(*mut c_void) -> i32,
    close: unsafe extern "C" fn(*mut c_void),
    dir: TempDir,
}

impl CAgent {
    pub(crate) fn new(is_deferred: bool) -> Self {
        let path = env::current_exe().unwrap().with_file_name("libjitproof_agent_c.so");
        let dir = tempfile::tempdir().unwrap();
        let [path, dir_name] = [&path, dir.path()].map(|it| CString::new(it.to_str().unwrap()).unwrap());
        // SAFETY: each function has the type that the header gives it, and the options are valid.
        #[expect(clippy::missing_transmute_annotations, reason = "the fields give the types")]
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            assert!(!library.is_null(), "{path:?} cannot be loaded");
            let symbol = |name: &std::ffi::CStr| libc::dlsym(library, name.as_ptr());
            let open: unsafe extern "C" fn(*const jitproof_options, *mut *mut c_void) -> i32 =
                mem::transmute(symbol(c"jitproof_open"));
            let options = jitproof_options {
                struct_size: size_of::<jitproof_options>(),
                backends: c"jitdump".as_ptr(),
                dir: dir_name.as_ptr(),
                flags: JITPROOF_OPEN_IGNORE_ENVIRONMENT | if is_deferred { JITPROOF_OPEN_DEFERRED } else { 0 },
                ..mem::zeroed()
            };
            let mut agent = ptr::null_mut();
            assert_eq!(open(&options, &mut agent), 0);
            let load = mem::transmute(symbol(c"jitproof_load"));
            let (flush, close) = (mem::transmute(symbol(c"jitproof_flush")), mem::transmute(symbol(c"jitproof_close")));
            Self { agent, load, flush, close, dir }
        }
    }

    #[inline]
    pub(crate) fn load(&self, functions: &Functions, index: usize) {
        let (name, bytes) = (functions.name(index), functions.bytes(index));
        let range = jitproof_range { address: functions.address(index), bytes: bytes.as_ptr().cast(), size_bytes: bytes.len() };
        // SAFETY: zeros are valid for the other fields, and all that is pointed to outlives the call.
        unsafe {
            let code = jitproof_code {
                struct_size: size_of::<jitproof_code>(),
                name: jitproof_text { data: name.as_ptr().cast(), size_bytes: name.len() },
                ranges: &range,
                range_count: 1,
                ..mem::zeroed()
            };
            assert_eq!((self.load)(self.agent, &code, &mut 0), 0);
        }
    }

    pub(crate) fn tidy(&self) {
        // SAFETY: the agent is open.
        assert_eq!(unsafe { (self.flush)(self.agent) }, 0);
        empty(&self.dir.path().join(format!("jit-{}.dump", std::process::id())));
    }
}

impl Drop for CAgent {
    fn drop(&mut self) {
        // SAFETY: the agent is open, and is not used again.
        unsafe { (self.close)(self.agent) };
    }
}
