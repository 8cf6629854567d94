//! The back ends and line targets by name, and where the files go.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::code::ListingKind;
use crate::sys;

/// One way of telling profilers about code.
///
/// Every back end has its name in every build. One whose Cargo feature is off, or which the system
/// cannot run, says so when it is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// `/tmp/perf-<pid>.map`, or in the temporary directory on Windows. It has no times, so
    /// it cannot be right once an address is reused.
    PerfMap,
    /// `jit-<pid>.dump`, for `perf inject --jit` and samply: names, code, lines and unwind data.
    Jitdump,
    /// `jitproof-<pid>.journal`: every event, with nothing left out.
    Journal,
    /// Intel VTune's JIT profiling API. It is idle unless VTune has started the process. Needs the
    /// `vtune` feature.
    Vtune,
    /// The JIT interface of GDB and LLDB: names, lines, inlining and unwind data. Needs the `gdb`
    /// feature, and the symbols of [`define_gdb_symbols`](crate::define_gdb_symbols).
    Gdb,
    /// Runs the code from ELF files or DLLs, for profilers that know nothing of JITs. Needs the `image`
    /// feature, and a VM that calls [`Agent::publish`](crate::Agent::publish), or on Windows
    /// [`Agent::publish_dll`](crate::Agent::publish_dll).
    Image,
    /// OProfile, through the system's `libopagent`: names, code and lines.
    Oprofile,
    /// Event Tracing for Windows, as the provider Microsoft-JScript: names over time, for WPA,
    /// PerfView and samply.
    Etw,
}

impl Backend {
    /// Every back end.
    pub const ALL: &'static [Self] = &[
        Self::PerfMap,
        Self::Jitdump,
        Self::Journal,
        Self::Vtune,
        Self::Gdb,
        Self::Image,
        Self::Oprofile,
        Self::Etw,
    ];

    /// The name that `JITPROOF_EMIT` and `parse` take.
    pub const fn name(self) -> &'static str {
        match self {
            Self::PerfMap => "perf-map",
            Self::Jitdump => "jitdump",
            Self::Journal => "journal",
            Self::Vtune => "vtune",
            Self::Gdb => "gdb",
            Self::Image => "image",
            Self::Oprofile => "oprofile",
            Self::Etw => "etw",
        }
    }

    /// What it is for, as one clause.
    pub const fn description(self) -> &'static str {
        match self {
            Self::PerfMap => "/tmp/perf-PID.map: names and addresses, with no times",
            Self::Jitdump => "jit-PID.dump, for perf inject --jit and samply",
            Self::Journal => "jitproof-PID.journal: every event, with nothing left out",
            Self::Vtune => "Intel VTune's JIT API; idle unless VTune started the process",
            Self::Gdb => "the JIT interface of GDB and LLDB",
            Self::Image => {
                "runs the code from ELF files or DLLs, for profilers with no JIT interface"
            }
            Self::Oprofile => "OProfile, through the system's libopagent",
            Self::Etw => "Event Tracing for Windows, for WPA, PerfView and samply",
        }
    }

    /// The file that process `pid` writes when its agent is given `dir`, or `None` for a back end
    /// that does not write exactly one.
    ///
    /// ```
    /// use jitproof_agent::Backend;
    /// use std::path::Path;
    ///
    /// let dir = Path::new("out");
    /// assert_eq!(Backend::Jitdump.path(dir, 7), Some(dir.join("jit-7.dump")));
    /// // perf looks for a map in one place only.
    /// # #[cfg(unix)]
    /// assert_eq!(Backend::PerfMap.path(dir, 7), Some("/tmp/perf-7.map".into()));
    /// ```
    pub fn path(self, dir: &Path, pid: u32) -> Option<PathBuf> {
        match self {
            Self::PerfMap => Some(sys::perf_map_dir().join(format!("perf-{pid}.map"))),
            Self::Jitdump => Some(dir.join(format!("jit-{pid}.dump"))),
            Self::Journal => Some(dir.join(format!("jitproof-{pid}.journal"))),
            Self::Vtune | Self::Gdb | Self::Image | Self::Oprofile | Self::Etw => None,
        }
    }

    /// Where it works, in words.
    pub(crate) const fn systems(self) -> &'static str {
        match self {
            Self::PerfMap | Self::Jitdump | Self::Journal => {
                "Linux on x86-64 or AArch64, Windows on x86-64, or macOS on AArch64"
            }
            Self::Vtune | Self::Gdb | Self::Image => {
                "Linux on x86-64 or AArch64, or Windows on x86-64"
            }
            Self::Oprofile => "Linux on x86-64 or AArch64",
            Self::Etw => "Windows on x86-64",
        }
    }

    pub(crate) const fn is_supported(self) -> bool {
        match self {
            Self::PerfMap | Self::Jitdump | Self::Journal => sys::IS_SUPPORTED,
            Self::Oprofile => sys::IS_SUPPORTED && cfg!(target_os = "linux"),
            // The tests give it a sink of their own.
            Self::Etw => sys::IS_SUPPORTED && cfg!(windows) || cfg!(test),
            _ => sys::IS_SUPPORTED && !cfg!(target_os = "macos"),
        }
    }

    pub(crate) const fn writes_one_file(self) -> bool {
        matches!(self, Self::PerfMap | Self::Jitdump | Self::Journal)
    }

    pub(crate) const fn writes_to_dir(self) -> bool {
        matches!(self, Self::Jitdump | Self::Journal | Self::Image)
    }

    pub(crate) const fn has_one_line_table(self) -> bool {
        !matches!(self, Self::PerfMap | Self::Journal | Self::Etw)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The text that profilers show beside the machine code. See
/// [`Builder::line_target`](crate::Builder::line_target).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LineTarget {
    /// The program's source.
    #[default]
    Source,
    /// The [`ListingKind::Bytecode`] listing.
    Bytecode,
    /// The [`ListingKind::Ir`] listing.
    Ir,
}

impl LineTarget {
    /// Every target.
    pub const ALL: &'static [Self] = &[Self::Source, Self::Bytecode, Self::Ir];

    /// The name that `JITPROOF_LINES` and `parse` take.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Bytecode => "bytecode",
            Self::Ir => "ir",
        }
    }

    pub(crate) const fn listing_kind(self) -> Option<ListingKind> {
        match self {
            Self::Source => None,
            Self::Bytecode => Some(ListingKind::Bytecode),
            Self::Ir => Some(ListingKind::Ir),
        }
    }
}

impl fmt::Display for LineTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
