//! Opening, asking and closing an agent.

use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::path::PathBuf;
use std::ptr;

use ::jitproof_agent::{Agent, Backend, Builder, Error, Stats};

use crate::pointers::{check, growable, many, one, string, struct_size};
use crate::status::{Result, guard, invalid, jitproof_status, set_last_error};

/// Announces one VM's code. Share it between the VM's threads.
pub struct jitproof_agent(pub(crate) Agent);

/// How to set up an agent. A null string leaves its setting alone.
#[repr(C)]
pub struct jitproof_options {
    /// `sizeof(jitproof_options)`.
    pub struct_size: usize,
    /// Back ends to add to those of `JITPROOF_EMIT`, separated by commas: `perf-map`, `jitdump`,
    /// `journal`, `vtune`, `gdb`, `image`, `oprofile`, `etw`.
    pub backends: *const c_char,
    /// The directory for files, in place of `JITPROOF_DIR`.
    pub dir: *const c_char,
    /// What lines point at, in place of `JITPROOF_LINES`: `source`, `bytecode` or `ir`.
    pub line_target: *const c_char,
    /// The module that VTune shows the code in.
    pub module_name: *const c_char,
    /// A sum of `JITPROOF_OPEN_` flags.
    pub flags: u64,
}

/// Keep a copy of the live code even while no back end is on, so that `jitproof_enable` works.
pub const JITPROOF_OPEN_STANDBY: u64 = 1;
/// Read no `JITPROOF_` variable.
pub const JITPROOF_OPEN_IGNORE_ENVIRONMENT: u64 = 2;
/// As `JITPROOF_DEFERRED=1`: calls copy their events into a mapped file, and a thread writes the
/// real files within 10 ms. `jitproof_close`, `jitproof_flush` and `exit` write the rest; after any
/// other end of the process, `jitproof recover` does.
pub const JITPROOF_OPEN_DEFERRED: u64 = 4;

/// What an agent has failed to write.
#[repr(C)]
pub struct jitproof_stats {
    /// `sizeof(jitproof_stats)`.
    pub struct_size: usize,
    /// Events that did not reach a back end when they were announced, counted once for each.
    pub dropped_events: u64,
}

/// A file that the host has opened to read and write, for a process that may not create files.
#[repr(C)]
pub struct jitproof_file {
    /// `perf-map`, `jitdump` or `journal`. Profilers find the file by that back end's usual name.
    pub backend: *const c_char,
    /// A descriptor, or on Windows a handle. The agent duplicates it, and only appends to it.
    pub descriptor: isize,
}

/// Starts an agent and stores it in `*agent`, or null on failure. With null `options`, the
/// environment alone sets it up. With no back end it is disabled, and its calls do nothing.
/// A typing mistake in a variable is no failure, but `jitproof_last_error` says what it was.
///
/// # Safety
///
/// Each pointer is null or valid, and each string ends with a NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_open(
    options: *const jitproof_options,
    agent: *mut *mut jitproof_agent,
) -> jitproof_status {
    // SAFETY: our caller promises it.
    unsafe { jitproof_open_with_files(options, ptr::null(), 0, agent) }
}

/// As `jitproof_open`, and switches on the back end of each of the `files`, which it writes to.
///
/// # Safety
///
/// As for `jitproof_open`, and each descriptor is open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_open_with_files(
    options: *const jitproof_options,
    files: *const jitproof_file,
    file_count: usize,
    agent: *mut *mut jitproof_agent,
) -> jitproof_status {
    guard(|| {
        check(agent, "agent")?;
        // SAFETY: `agent` has been checked, and our caller promises that both are valid.
        unsafe {
            agent.write(ptr::null_mut());
            // Much of this allocates with no way to fail.
            std::hint::black_box(&mut Vec::<u8>::new())
                .try_reserve(64 << 10)
                .map_err(Error::from)?;
            let mut builder = match options.is_null() {
                true => Builder::from_env()?,
                false => builder(growable(options, "options")?)?,
            };
            for file in many(files, file_count, "files")? {
                let (backend, file) = duplicate(file)?;
                builder = builder.file(backend, file);
            }
            let opened = builder.build()?;
            report_failure(&opened.stats());
            agent.write(Box::into_raw(Box::new(jitproof_agent(opened))));
        }
        Ok(())
    })
}

/// Has a back end write to `file` from now on, starting with all live code. A forked child that
/// may not create files makes this its first call, once for each back end. A back end that is off
/// is started as by `jitproof_enable`.
///
/// # Safety
///
/// `agent` is null or open. `file` is null or valid, and its descriptor is open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_set_file(
    agent: *const jitproof_agent,
    file: *const jitproof_file,
) -> jitproof_status {
    guard(|| {
        // SAFETY: our caller promises it.
        let (agent, (backend, file)) =
            unsafe { (one(agent, "agent")?, duplicate(one(file, "file")?)?) };
        Ok(agent.0.set_file(backend, file)?)
    })
}

/// # Safety
///
/// The name is null or ends with a NUL, and the descriptor is open or negative.
unsafe fn duplicate(file: &jitproof_file) -> Result<(Backend, File)> {
    let descriptor = file.descriptor;
    check(file.backend, "a file's backend")?;
    if descriptor < 0 {
        return Err(invalid(format_args!("a file's descriptor is {descriptor}")));
    }
    // SAFETY: our caller promises both.
    let (name, borrowed) = unsafe {
        #[cfg(unix)]
        let borrowed = std::os::fd::BorrowedFd::borrow_raw(descriptor as _);
        #[cfg(windows)]
        let borrowed = std::os::windows::io::BorrowedHandle::borrow_raw(descriptor as _);
        (string(file.backend).unwrap_or_default(), borrowed)
    };
    let owned = borrowed.try_clone_to_owned();
    let owned = owned.map_err(|cause| invalid(format_args!("descriptor {descriptor}: {cause}")))?;
    Ok((name.to_string_lossy().parse()?, owned.into()))
}

fn report_failure(stats: &Stats) {
    stats.last_failure.as_ref().map_or_else(|| set_last_error(""), set_last_error);
}

/// # Safety
///
/// Each string is null or ends with a NUL.
unsafe fn builder(options: &jitproof_options) -> Result<Builder> {
    let &jitproof_options { backends, dir, line_target, module_name, flags, .. } = options;
    // SAFETY: our caller promises it.
    let [backends, dir, line_target, module_name] =
        [backends, dir, line_target, module_name].map(|it| unsafe { string(it) });
    if flags & !(JITPROOF_OPEN_STANDBY | JITPROOF_OPEN_IGNORE_ENVIRONMENT | JITPROOF_OPEN_DEFERRED)
        != 0
    {
        return Err(invalid(format_args!("options.flags has unknown bits: {flags:#x}")));
    }
    let reads_environment = flags & JITPROOF_OPEN_IGNORE_ENVIRONMENT == 0;
    let mut builder = if reads_environment { Builder::from_env()? } else { Agent::builder() };
    builder = builder.backends(&backends.unwrap_or_default().to_string_lossy())?;
    if let Some(dir) = dir.filter(|dir| !dir.is_empty()) {
        builder = builder.dir(path(dir));
    }
    if let Some(target) = line_target {
        builder = builder.line_target(target.to_string_lossy().parse()?);
    }
    if let Some(name) = module_name {
        builder = builder.module_name(name.to_string_lossy());
    }
    if flags & JITPROOF_OPEN_DEFERRED != 0 {
        builder = builder.deferred(true);
    }
    Ok(builder.standby(flags & JITPROOF_OPEN_STANDBY != 0))
}

fn path(path: &CStr) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path.to_bytes()).into();
    #[cfg(not(unix))]
    return path.to_string_lossy().into_owned().into();
}

/// Ends an agent, and leaves its files for the profiler. Null is allowed.
///
/// # Safety
///
/// No call with this agent is under way, and none follows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_close(agent: *mut jitproof_agent) {
    if !agent.is_null() {
        guard(|| {
            // SAFETY: it came from a box in `jitproof_open`, and our caller has given it up.
            drop(unsafe { Box::from_raw(agent) });
            Ok(())
        });
    }
}

/// Whether any back end is on, or the agent is on standby. If not, there is no need to build
/// names and tables.
///
/// # Safety
///
/// `agent` is null or open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_is_enabled(agent: *const jitproof_agent) -> bool {
    // SAFETY: our caller promises it.
    unsafe { agent.as_ref() }.is_some_and(|agent| agent.0.is_enabled())
}

/// Starts one back end, such as `"jitdump"`, and announces all live code to it before it returns.
/// The agent must have been opened with `JITPROOF_OPEN_STANDBY`, whichever back ends it has. It
/// succeeds and does nothing for a back end that is on already, and for `vtune` without a collector.
///
/// # Safety
///
/// `agent` is null or open, and `backend` is null or ends with a NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_enable(
    agent: *const jitproof_agent,
    backend: *const c_char,
) -> jitproof_status {
    guard(|| {
        check(backend, "backend")?;
        // SAFETY: our caller promises it.
        let (agent, name) = unsafe { (one(agent, "agent")?, string(backend).unwrap_or_default()) };
        Ok(agent.0.enable(name.to_string_lossy().parse()?)?)
    })
}

/// How many bytes to leave free after each range of a code with `rule_count` unwind rules. perf
/// pretends that the unwind data is mapped there.
///
/// # Safety
///
/// `agent` is null or open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_unwind_gap_bytes(
    agent: *const jitproof_agent,
    rule_count: usize,
) -> u32 {
    // SAFETY: our caller promises it.
    unsafe { agent.as_ref() }.map_or(0, |agent| agent.0.unwind_gap_bytes(rule_count))
}

/// For the `image` back end, and nothing without it: maps a new ELF file, with the same contents,
/// over the pages of `memory` that events have touched. They are then readable and executable.
/// Call it after announcing a change and before running the code, with the whole code cache.
/// A page that cannot be read is left as it is. Windows needs `jitproof_publish_dll` instead.
///
/// # Safety
///
/// `agent` is null or open. `memory` is whole pages of a private mapping that the caller
/// owns. Nothing writes to it during the call, or afterwards without making it writable again.
/// Nothing relies on its staying anonymous, and nothing changes the files while they are mapped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_publish(
    agent: *const jitproof_agent,
    memory: *const c_void,
    size_bytes: usize,
) -> jitproof_status {
    guard(|| {
        check(memory, "memory")?;
        // SAFETY: our caller has made the promises of `Agent::publish`.
        Ok(unsafe { one(agent, "agent")?.0.publish(many(memory.cast(), size_bytes, "memory")?) }?)
    })
}

/// Waits until every event so far is in its files, or writing has failed. A deferred agent needs
/// it before `exec` or `_exit`, or to read its own files. In a forked child, it announces the
/// inherited code in files of the child's own.
///
/// # Safety
///
/// `agent` is null or open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_flush(agent: *const jitproof_agent) -> jitproof_status {
    // SAFETY: our caller promises it.
    guard(|| unsafe { one(agent, "agent") }.map(|agent| agent.0.flush()))
}

/// Flushes, and fills in `*stats`, whose `struct_size` the caller sets. `jitproof_last_error` then gives the
/// agent's latest failure to write, or an empty string.
///
/// # Safety
///
/// `agent` is null or open, and `stats` is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_get_stats(
    agent: *const jitproof_agent,
    stats: *mut jitproof_stats,
) -> jitproof_status {
    guard(|| {
        // SAFETY: our caller promises both, and `struct_size` bytes, which cover our fields.
        unsafe {
            let (found, struct_size) =
                (one(agent, "agent")?.0.stats(), struct_size(stats, "stats")?);
            stats.cast::<u8>().write_bytes(0, struct_size);
            stats.write(jitproof_stats { struct_size, dropped_events: found.dropped_events });
            report_failure(&found);
        }
        Ok(())
    })
}

/// Flushes, and gives the number of ranges whose unwind rules perf cannot use, since other code lay
/// within `jitproof_unwind_gap_bytes` behind them.
///
/// # Safety
///
/// `agent` is null or open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_unmapped_unwind_tables(agent: *const jitproof_agent) -> u64 {
    // SAFETY: our caller promises it.
    unsafe { agent.as_ref() }.map_or(0, |agent| agent.0.stats().unmapped_unwind_tables)
}
