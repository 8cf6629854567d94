//! The one place that chooses an operating system.

cfg_select! {
    all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")) => {
        mod linux;
        pub(crate) use linux::*;
    }
    _ => {
        mod unsupported;
        pub(crate) use unsupported::*;
    }
}
