//! What each system gives of a thread that is interrupted.

/// The registers of an interrupted thread.
#[derive(Default)]
pub(crate) struct Registers {
    pub(crate) instruction_pointer: u64,
    pub(crate) stack_pointer: u64,
    pub(crate) frame_pointer: u64,
    /// 0 where there is none.
    pub(crate) link_register: u64,
    /// The one that `Sample::register` holds.
    pub(crate) captured: u64,
}

/// What has become of a request to stop.
#[cfg_attr(
    not(target_os = "linux"),
    expect(dead_code, reason = "only Linux stops threads in this way")
)]
pub(crate) enum Stop<S> {
    Pending,
    Done(S),
    /// It has ended, or runs on and is no longer traced.
    Gone,
}
