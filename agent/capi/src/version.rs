//! What a program can test with the preprocessor.

/// The number in the shared library's name, `libjitproof_agent_c.so.1`. It changes only when
/// programs that were built earlier would no longer work.
pub const JITPROOF_ABI_VERSION: u32 = 1;
/// The first number of the release that this header is from.
pub const JITPROOF_VERSION_MAJOR: u32 = 0;
/// Its second number.
pub const JITPROOF_VERSION_MINOR: u32 = 1;
/// Its third number.
pub const JITPROOF_VERSION_PATCH: u32 = 0;
