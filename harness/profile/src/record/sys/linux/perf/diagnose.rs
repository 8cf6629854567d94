//! Turns an errno from `perf_event_open` into its cause and cure.

use std::io;

use super::host;
use crate::formats::event::Event;
use crate::record::error::SamplerError;
use crate::record::sys::chosen::failed_to;

/// The highest level at which an ordinary user may sample user space.
const USABLE_PARANOID_LEVEL: i32 = 2;

/// What may stand between this process and `perf_event_open`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Policy {
    paranoid_level: Option<i32>,
    seccomp: bool,
    container_tool: Option<&'static str>,
}

impl Policy {
    pub(super) fn current() -> Self {
        Self {
            paranoid_level: host::paranoid_level(),
            seccomp: host::has_seccomp_filter(),
            container_tool: host::container_tool(),
        }
    }

    /// Explains why this process could not open `event` on itself.
    pub(super) fn explain(self, event: Event, error: io::Error) -> SamplerError {
        match error.raw_os_error() {
            Some(errno @ (libc::EACCES | libc::EPERM | libc::ENOSYS)) => {
                let (cause, fix) = self.cause_and_fix(errno);
                SamplerError::Refused { cause, fix }
            }
            Some(libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP) if event.is_hardware() => {
                SamplerError::NoPmu { event }
            }
            _ => failed_to(format!("open the `{event}` event"), error),
        }
    }

    fn cause_and_fix(self, errno: i32) -> (String, Option<String>) {
        // The paranoid level answers EACCES. Filters answer EPERM or ENOSYS, and answer first.
        let filtered = self.seccomp && errno != libc::EACCES;
        match (self.paranoid_level, self.container_tool) {
            (_, Some(tool)) if filtered => (
                "the container's seccomp filter blocks the system call".into(),
                Some(format!("{tool} run --cap-add PERFMON ...")),
            ),
            _ if filtered => ("a seccomp filter (a container or a sandbox) blocks it".into(), None),
            _ if errno == libc::ENOSYS => {
                ("this kernel or emulator does not have the system call".into(), None)
            }
            (Some(level), container) if level > USABLE_PARANOID_LEVEL => (
                format!(
                    "kernel.perf_event_paranoid is {level}{}, and an ordinary user needs \
                     {USABLE_PARANOID_LEVEL} or less",
                    if container.is_some() { " on the container's host" } else { "" }
                ),
                Some(format!("sudo sysctl kernel.perf_event_paranoid={USABLE_PARANOID_LEVEL}")),
            ),
            _ => ("a security policy (such as SELinux or a sandbox) denies it".into(), None),
        }
    }
}

/// Explains why an event that this process may open on itself could not be opened on `pid`.
pub(super) fn explain_attach(pid: u32, error: io::Error) -> SamplerError {
    match error.raw_os_error() {
        Some(libc::EACCES | libc::EPERM) => SamplerError::Refused {
            cause: format!("process {pid} is another user's, or may not be traced"),
            fix: None,
        },
        Some(libc::EMFILE) => failed_to(
            format!("open an event per thread and CPU of process {pid} (raise `ulimit -n`)"),
            error,
        ),
        _ => failed_to(format!("attach to process {pid}"), error),
    }
}

/// Explains why not even the smallest rings could be mapped.
pub(super) fn explain_mapping(error: io::Error) -> SamplerError {
    match error.raw_os_error() {
        Some(libc::EPERM) => SamplerError::Refused {
            cause: "this user's locked memory for sample buffers (kernel.perf_event_mlock_kb and \
                    `ulimit -l`) is used up, perhaps by other profilers"
                .into(),
            fix: Some(format!(
                "sudo sysctl kernel.perf_event_mlock_kb={}",
                (host::mlock_kb().unwrap_or(0) * 2).max(2048)
            )),
        },
        _ => failed_to("map a sample buffer", error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explain(policy: Policy, event: Event, errno: i32) -> SamplerError {
        policy.explain(event, io::Error::from_raw_os_error(errno))
    }

    #[test]
    fn each_refusal_names_its_cause_and_fix() {
        let debian = Policy { paranoid_level: Some(3), ..Policy::default() };
        let sandbox = Policy { seccomp: true, ..debian };
        let docker = Policy { container_tool: Some("docker"), ..sandbox };
        let open = Policy { paranoid_level: Some(2), ..Policy::default() };
        let sysctl = Some("sudo sysctl kernel.perf_event_paranoid=2");
        for (policy, errno, cause, fix) in [
            (debian, libc::EACCES, "perf_event_paranoid is 3", sysctl),
            (docker, libc::EACCES, "is 3 on the container's host", sysctl),
            (docker, libc::EPERM, "seccomp", Some("docker run --cap-add PERFMON ...")),
            (sandbox, libc::ENOSYS, "seccomp", None),
            (debian, libc::ENOSYS, "does not have the system call", None),
            (open, libc::EACCES, "security policy", None),
        ] {
            let error = explain(policy, Event::Cycles, errno);
            assert!(matches!(error, SamplerError::Refused { .. }), "{error:?}");
            assert!(error.to_string().contains(cause), "{error}");
            assert_eq!(error.fix(), fix, "{error}");
        }
    }

    #[test]
    fn only_a_hardware_event_lacks_a_pmu() {
        let hardware = explain(Policy::default(), Event::Cycles, libc::ENOENT);
        assert!(matches!(hardware, SamplerError::NoPmu { event: Event::Cycles }));
        assert!(hardware.to_string().contains("use `cpu-clock`"));
        let software = explain(Policy::default(), Event::CpuClock, libc::ENOENT);
        assert!(matches!(software, SamplerError::Io { .. }));
    }
}
