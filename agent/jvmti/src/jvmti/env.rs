//! Calls to the JVM. What it allocates for an answer is copied and given back at once.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem;
use std::ptr::{NonNull, null_mut};

use super::abi::{self, Callbacks, Capabilities, Event, Function, JavaVm, Status};
use super::records::array;
use super::{LineEntry, MethodId};

/// `jvmtiEnv*`. Each one comes from the JVM.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Env(pub(super) NonNull<*const *const c_void>);

/// In modified UTF-8.
pub(crate) struct Class {
    pub(crate) signature: Vec<u8>,
    pub(crate) source_file: Option<Vec<u8>>,
}

/// Calls a function with arguments of the given types, which must be the specification's.
macro_rules! call {
    ($env:expr, $function:ident $(, $argument:expr => $type:ty)*) => {{
        type Pointer = unsafe extern "system" fn(Env $(, $type)*) -> Status;
        let function = mem::transmute::<*const c_void, Pointer>($env.function(Function::$function));
        check(Function::$function, function($env $(, $argument)*))
    }};
}

fn check(function: Function, status: Status) -> Result<(), String> {
    match status {
        0 => Ok(()),
        _ => Err(format!("the JVM refused {function:?} with JVMTI error {status}")),
    }
}

type Text = *mut c_char;

impl Env {
    /// # Safety
    ///
    /// `vm` is what the JVM passed to an entry point.
    pub(super) unsafe fn new(vm: JavaVm) -> Result<Self, String> {
        let mut env = None;
        // SAFETY: a `JavaVM` points at its functions.
        let status = unsafe { ((**vm).get_env)(vm, &mut env, abi::JVMTI_VERSION_1_0) };
        env.ok_or_else(|| format!("this JVM has no JVMTI: GetEnv returned {status}"))
    }

    /// # Safety
    ///
    /// No copy of this environment is used afterwards.
    pub(super) unsafe fn dispose(self) {
        // SAFETY: it takes no more arguments.
        let _ = unsafe { call!(self, DisposeEnvironment) };
    }

    pub(super) fn prepare(self, callbacks: &Callbacks) -> Result<(), String> {
        // SAFETY: both only read, and no more than the size of what they are given.
        unsafe {
            call!(self, AddCapabilities, &abi::CAPABILITIES => *const Capabilities)?;
            let size_bytes = size_of::<Callbacks>() as i32;
            call!(self, SetEventCallbacks, callbacks => *const Callbacks, size_bytes => i32)
        }
    }

    pub(super) fn enable(self, event: Event) -> Result<(), String> {
        type Variadic = unsafe extern "C" fn(Env, c_int, Event, *mut c_void, ...) -> Status;
        let function = Function::SetEventNotificationMode;
        // SAFETY: that is the function's type, and a null thread means all of them.
        check(function, unsafe {
            let set = mem::transmute::<*const c_void, Variadic>(self.function(function));
            set(self, abi::JVMTI_ENABLE, event, null_mut())
        })
    }

    /// Has the JVM send `event` for all such code that exists, on this thread.
    pub(super) fn replay(self, event: Event) -> Result<(), String> {
        // SAFETY: it takes an event's number.
        unsafe { call!(self, GenerateEvents, event => Event) }
    }

    /// The name and the descriptor, in modified UTF-8.
    pub(crate) fn method_name(self, method: MethodId) -> Option<(Vec<u8>, Vec<u8>)> {
        let (mut name, mut descriptor) = (null_mut(), null_mut());
        // SAFETY: the JVM checks the id, and on success has allocated both texts.
        unsafe {
            call!(self, GetMethodName, method => MethodId, &mut name => *mut Text,
                &mut descriptor => *mut Text, null_mut() => *mut Text)
            .ok()?;
            self.take_text(name).zip(self.take_text(descriptor))
        }
    }

    pub(crate) fn declaring_class(self, method: MethodId) -> Option<Class> {
        let (mut class, mut signature, mut file) = (null_mut(), null_mut(), null_mut());
        // SAFETY: the JVM checks the id, and each text is taken only if it was allocated. `class`
        // is a local reference, which the JVM releases when the event's callback returns.
        unsafe {
            call!(self, GetMethodDeclaringClass, method => MethodId, &mut class => *mut *mut c_void)
                .ok()?;
            call!(self, GetClassSignature, class => *mut c_void, &mut signature => *mut Text,
                null_mut() => *mut Text)
            .ok()?;
            let signature = self.take_text(signature)?;
            let named =
                call!(self, GetSourceFileName, class => *mut c_void, &mut file => *mut Text);
            Some(Class { signature, source_file: named.ok().and_then(|()| self.take_text(file)) })
        }
    }

    /// Empty for a native method, and for one that was compiled without lines.
    pub(crate) fn line_table(self, method: MethodId) -> Vec<LineEntry> {
        let (mut count, mut table) = (0, null_mut());
        // SAFETY: the JVM checks the id, and on success has allocated `count` entries.
        unsafe {
            let result = call!(self, GetLineNumberTable, method => MethodId, &mut count => *mut i32,
                &mut table => *mut *mut LineEntry);
            if result.is_err() {
                return Vec::new();
            }
            let entries = array(table, count).to_vec();
            self.deallocate(table.cast());
            entries
        }
    }

    /// # Safety
    ///
    /// `text` is null, or a string that the JVM has allocated and that is not used again.
    unsafe fn take_text(self, text: Text) -> Option<Vec<u8>> {
        // SAFETY: as our caller has promised.
        unsafe {
            let copy = CStr::from_ptr(NonNull::new(text)?.as_ptr()).to_bytes().to_vec();
            self.deallocate(text.cast());
            Some(copy)
        }
    }

    /// # Safety
    ///
    /// `memory` is null, or the JVM has allocated it and it is not used again.
    unsafe fn deallocate(self, memory: *mut u8) {
        // SAFETY: as our caller has promised. This works in every phase.
        let _ = unsafe { call!(self, Deallocate, memory => *mut u8) };
    }

    fn function(self, function: Function) -> *const c_void {
        // SAFETY: an environment points at its table, which has had all of these since version 1.0.
        unsafe { *self.0.read().add(function as usize - 1) }
    }
}
