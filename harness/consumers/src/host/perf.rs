//! Finding Linux perf, and running it apart from the user's own settings and caches.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Lack, Obstacle, Tools, distribution, tools};
use crate::Error;

const CONFIG_FILE: &str = "perfconfig";
/// A build-id cache costs `perf inject` a copy of each function; /dev/null turns it off. perf 7
/// asks libdw for lines first, which finds none in a small library, and then asks no further.
const CONFIG: &str = "[buildid]\n\tdir = /dev/null\n[addr2line]\n\tstyle = addr2line\n";

/// A perf that can record here.
pub(crate) struct Perf {
    pub(crate) path: PathBuf,
    pub(crate) version: String,
    /// `perf inject --jit` exists only in a perf built with libelf.
    has_libelf: bool,
    /// Otherwise it starts addr2line for lines.
    has_libbfd: bool,
    has_unwinder: bool,
}

impl Perf {
    pub(super) fn find(tools: &Tools, refusal: Option<&Lack>) -> Result<Self, Obstacle> {
        let not_installed = |problem| {
            let refusal = refusal.map(|lack| format!(" (also, {lack})"));
            let problem = format!("{problem}{}", refusal.unwrap_or_default());
            Obstacle::Lack(Lack { problem, fix: distribution::install_perf() })
        };
        let path = (tools.locate("perf"))
            .ok_or_else(|| not_installed("perf is not installed, or not on PATH".to_owned()))?;
        let ask = |label, args: &[&OsStr]| tools.ask(label, |dir| command(&path, args, dir));

        // Ubuntu's /usr/bin/perf is a wrapper, which fails when the running kernel has no perf.
        let version = ask("perf --version", &["--version".as_ref()])?
            .and_then(|answer| parse_version(&answer))
            .map_err(|why| not_installed(format!("{} does not work: {why}", path.display())))?;
        // A perf with file capabilities may record where we may not.
        if let Some(refusal) = refusal {
            let trial = ["record", "--no-bpf-event", "-BN", "-m1", "-e", "cpu-clock:u", "--"];
            let mut trial = trial.map(OsStr::new).to_vec();
            trial.extend([path.as_os_str(), "--version".as_ref()]);
            ask("perf record", &trial)?.map_err(|_| Obstacle::Lack(refusal.clone()))?;
        }
        let options = ask("perf version", &["version", "--build-options"].map(OsStr::new))?;
        let has = |feature| !options.as_ref().is_ok_and(|options| is_off(options, feature));
        let (has_libelf, has_libbfd) = (has("libelf"), has("libbfd"));
        let has_unwinder = has("libunwind") || has("libdw-dwarf-unwind");
        Ok(Self { path, version, has_libelf, has_libbfd, has_unwinder })
    }

    pub(crate) fn lack_for_inject(&self) -> Option<Lack> {
        (!self.has_libelf).then(|| self.built_without("libelf, so it has no `inject --jit`"))
    }

    pub(crate) fn lack_for_lines(&self) -> Option<Lack> {
        (!self.has_libbfd && which::which("addr2line").is_err()).then(|| Lack {
            problem: "perf needs addr2line for lines, and it is not on PATH".into(),
            fix: distribution::install_package("binutils"),
        })
    }

    pub(crate) fn lack_for_unwinding(&self) -> Option<Lack> {
        (!self.has_unwinder).then(|| self.built_without("libunwind or libdw"))
    }

    fn built_without(&self, what: &str) -> Lack {
        let problem = format!(
            "{} was built without {what}; put a full build first on PATH, or name one with --tool \
             perf=PATH",
            self.path.display()
        );
        // The distribution's is a full build, unless this is that one.
        let is_packaged =
            ["/bin", "/usr/bin", "/usr/lib"].iter().any(|it| self.path.starts_with(it));
        Lack { problem, fix: distribution::install_perf().filter(|_| !is_packaged) }
    }

    /// The command, to be run in `dir`.
    pub(crate) fn command(&self, args: &[impl AsRef<OsStr>], dir: &Path) -> Result<Command, Error> {
        command(&self.path, args, dir)
    }
}

fn command(perf: &Path, args: &[impl AsRef<OsStr>], dir: &Path) -> Result<Command, Error> {
    let path = dir.join(CONFIG_FILE);
    std::fs::write(&path, CONFIG).map_err(Error::at("write", &path))?;
    let mut command = Command::new(perf);
    // When this is set, perf reads no other configuration.
    command.args(args).env("PERF_CONFIG", CONFIG_FILE);
    Ok(command)
}

fn parse_version(answer: &str) -> Result<String, String> {
    tools::version_in(answer, |answer| {
        let version = answer.lines().find_map(|line| line.strip_prefix("perf version"))?.trim();
        Some(if version.is_empty() { "unknown" } else { version })
    })
}

fn is_off(build_options: &str, feature: &str) -> bool {
    let mut options = build_options.lines().filter_map(|line| line.split_once(':'));
    options.any(|(name, state)| name.trim() == feature && state.contains("[ OFF ]"))
}

#[cfg(test)]
impl Perf {
    /// One that can neither inject nor unwind.
    fn minimal(path: &str) -> Self {
        Self {
            path: path.into(),
            version: "6.1".into(),
            has_libelf: false,
            has_libbfd: true,
            has_unwinder: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_distributions_perf_is_offered_in_place_of_any_other() {
        let fix = |path| Perf::minimal(path).lack_for_inject().unwrap().fix;
        assert_eq!(fix("/opt/conda/bin/perf"), distribution::install_perf());
        assert_eq!(fix("/usr/bin/perf"), None);
    }

    #[test]
    fn the_version_is_taken_only_from_a_perf() {
        assert_eq!(parse_version("perf version 6.8.0-45\n").unwrap(), "6.8.0-45");
        assert_eq!(parse_version("perf version \n").unwrap(), "unknown");
        assert!(parse_version("another tool 1.0\n").unwrap_err().contains("another tool"));
    }

    #[test]
    fn a_feature_is_off_only_when_its_own_line_says_so() {
        let options = "  libbfd: [ OFF ]  # HAVE_LIBBFD\n  libelf: [ on  ]  # HAVE_LIBELF\n";
        assert!(is_off(options, "libbfd") && !is_off(options, "libelf"));
    }
}
