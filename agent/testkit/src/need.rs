//! What a test can need, and whether this machine has it.

use std::process::Command;

use crate::{Perf, c_compiler, cxx_compiler, emulation, is_emulated};

/// Something that a test cannot run without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    /// perf, with permission to sample.
    Perf,
    /// One of these versions of perf, for a test of what perf does wrongly.
    PerfVersion(&'static [&'static str]),
    /// `objdump` and `addr2line`, which perf runs.
    Binutils,
    /// gdb, with permission to trace.
    Gdb,
    /// Chromium, which a test drives without a screen.
    Chromium,
    /// A JDK's `java`, `javac` and `jcmd`.
    Jdk,
    /// A C compiler that takes GCC's options, and links with this target's libraries.
    Cc,
    /// A C++ compiler.
    Cxx,
    /// `pkg-config`.
    PkgConfig,
    /// Any other program on `PATH`.
    Program(&'static str),
    /// To give a file to another user.
    Root,
    /// To mount a tmpfs in a namespace of the test's own.
    Mount,
    /// To run a process in a pid namespace of its own.
    PidNamespace,
    /// For tests with machine code in them.
    X86_64,
    /// No emulator. qemu, for one, asks the kernel for no executable mapping.
    Native,
    /// A Cargo feature, and whether it is on.
    Feature(&'static str, bool),
}

impl Need {
    /// What `JITPROOF_REQUIRE_TOOLS` knows it by.
    pub(crate) fn name(self) -> String {
        match self {
            Self::Perf => "perf-record".into(),
            Self::PerfVersion(_) => "known-perf".into(),
            Self::Binutils => "perf-binutils".into(),
            Self::Gdb => "gdb".into(),
            Self::Chromium => "chromium".into(),
            Self::Jdk => "jdk".into(),
            Self::Cc => "cc".into(),
            Self::Cxx => "c++".into(),
            Self::PkgConfig => "pkg-config".into(),
            Self::Program(name) => name.into(),
            Self::Root => "root".into(),
            Self::Mount => "mount".into(),
            Self::PidNamespace => "pid-namespace".into(),
            Self::X86_64 => "x86-64".into(),
            Self::Native => "native".into(),
            Self::Feature(feature, _) => format!("feature-{feature}"),
        }
    }

    /// Tries it out. An error says why it is missing.
    pub(crate) fn check(self) -> Result<(), String> {
        let require = |holds, reason: String| if holds { Ok(()) } else { Err(reason) };
        let run = |program, args: &[&str]| works(Command::new(program).args(args));
        let scratch = || tempfile::tempdir().map_err(|error| error.to_string());
        match self {
            Self::Perf | Self::Gdb | Self::Jdk if is_emulated() => {
                Err("it cannot work with an emulated program".into())
            }
            Self::Cc | Self::Cxx if cfg!(target_env = "msvc") => {
                Err("the tests know only GCC's options".into())
            }
            Self::Cc => works(c_compiler().arg("--version")),
            Self::Perf => works(&mut Perf::new().recorder(&[], &Command::new("true"))),
            Self::PerfVersion(known) => {
                let version = Perf::version().ok_or("perf gives no version")?;
                require(known.contains(&&*version), format!("{version} is none of {known:?}"))
            }
            Self::Binutils => run("objdump", &["-v"]).and_then(|()| run("addr2line", &["-v"])),
            Self::Gdb => run("gdb", &["-nx", "-batch", "-ex", "run", "true"]),
            Self::Chromium => run("chromium", &["--version"]),
            Self::Jdk => run("java", &["-version"])
                .and_then(|()| run("javac", &["-version"]))
                .and_then(|()| run("jcmd", &["-h"])),
            Self::Cxx => works(cxx_compiler().arg("--version")),
            Self::PkgConfig => run("pkg-config", &["--version"]),
            Self::Program(name) => (Command::new(name).arg("--version").output().map(drop))
                .map_err(|error| format!("cannot run {name}: {error}")),
            Self::Root => works(Command::new("chown").arg("65533").arg(scratch()?.path())),
            Self::Mount => {
                let mount = ["-Urm", "mount", "-t", "tmpfs", "tmpfs"];
                works(Command::new("unshare").args(mount).arg(scratch()?.path()))
            }
            Self::PidNamespace => run("unshare", &["-Urpf", "true"]),
            Self::X86_64 => {
                require(cfg!(target_arch = "x86_64"), "this is another processor".into())
            }
            Self::Native => require(!is_emulated(), "an emulator runs this program".into()),
            Self::Feature(feature, is_on) => require(is_on, format!("add `--features {feature}`")),
        }
    }
}

fn works(command: &mut Command) -> Result<(), String> {
    let program = command.get_program().display().to_string();
    let output =
        emulation::output(command).map_err(|error| format!("cannot run {program}: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let first_words: Vec<_> = stderr.split_whitespace().take(24).collect();
    Err(format!("{program} failed: {}", first_words.join(" ")))
}
