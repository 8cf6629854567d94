//! What `/proc` and `/sys` say about this machine. Sandboxes may hide any of it.

use std::collections::BTreeSet;
use std::path::Path;
use std::str::FromStr;
use std::{fs, io};

use rustix::process::{Resource, Rlimit, geteuid, getrlimit, setrlimit};

fn kernel_setting<T: FromStr>(name: &str) -> Option<T> {
    fs::read_to_string(Path::new("/proc/sys/kernel").join(name)).ok()?.trim().parse().ok()
}

pub(crate) fn paranoid_level() -> Option<i32> {
    kernel_setting("perf_event_paranoid")
}

/// The kernel lowers this by itself when interrupts take too long, so it is read at each attach.
pub(super) fn max_sample_rate_hz() -> Option<u32> {
    kernel_setting("perf_event_max_sample_rate")
}

pub(super) fn mlock_kb() -> Option<u64> {
    kernel_setting("perf_event_mlock_kb")
}

pub(super) fn has_seccomp_filter() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().any(|line| line.strip_prefix("Seccomp:").is_some_and(|mode| mode.trim() == "2"))
}

/// The command that runs containers like the one that this process is in.
pub(super) fn container_tool() -> Option<&'static str> {
    let markers = [("/run/.containerenv", "podman"), ("/.dockerenv", "docker")];
    markers.into_iter().find(|(marker, _)| Path::new(marker).exists()).map(|(_, tool)| tool)
}

pub(in crate::record::sys) fn threads_of(pid: u32) -> io::Result<BTreeSet<i32>> {
    let entries = fs::read_dir(format!("/proc/{pid}/task"))?;
    Ok(entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

/// The online CPUs, or every CPU where that list is hidden.
pub(super) fn cpus() -> Vec<i32> {
    let online = fs::read_to_string("/sys/devices/system/cpu/online").unwrap_or_default();
    parse_cpu_list(&online)
        .unwrap_or_else(|| (0..sysconf(libc::_SC_NPROCESSORS_CONF) as i32).collect())
}

/// How much memory this process may lock, beyond the user's allowance for perf events.
pub(super) fn lockable_bytes() -> usize {
    let limit = getrlimit(Resource::Memlock).current.filter(|_| !geteuid().is_root());
    limit.and_then(|it| it.try_into().ok()).unwrap_or(usize::MAX)
}

/// There is a descriptor for each thread and CPU.
pub(crate) fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

pub(super) fn page_bytes() -> usize {
    sysconf(libc::_SC_PAGESIZE) as usize
}

#[allow(unsafe_code)]
fn sysconf(name: libc::c_int) -> libc::c_long {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(name) }
}

fn parse_cpu_list(list: &str) -> Option<Vec<i32>> {
    let mut cpus = Vec::new();
    for run in list.trim().split(',') {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        cpus.extend(first.parse::<i32>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    use super::parse_cpu_list;

    #[test]
    fn offline_cpus_are_left_out() {
        assert_eq!(parse_cpu_list("0-2,5,64-65\n"), Some(vec![0, 1, 2, 5, 64, 65]));
        assert_eq!(parse_cpu_list(""), None);
    }
}
