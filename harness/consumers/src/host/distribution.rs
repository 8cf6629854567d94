//! How each Linux distribution installs a tool.

pub(super) fn install_perf() -> Option<String> {
    install(|distribution| distribution.perf)
}

/// For a package that has one name everywhere.
pub(crate) fn install_package(name: &'static str) -> Option<String> {
    install(|_| name)
}

struct Distribution {
    installer: &'static str,
    perf: &'static str,
}

/// The command for this machine, if its distribution is one that we know.
fn install(package: impl Fn(&Distribution) -> &'static str) -> Option<String> {
    let read = std::fs::read_to_string;
    let os_release = read("/etc/os-release").or_else(|_| read("/usr/lib/os-release")).ok()?;
    let distribution = identify(&os_release)?;
    let sudo = if crate::sys::is_root() { "" } else { "sudo " };
    Some(format!("{sudo}{} {}", distribution.installer, package(&distribution)))
}

fn identify(os_release: &str) -> Option<Distribution> {
    let value = |key| os_release.lines().find_map(|line| line.strip_prefix(key)).unwrap_or("");
    // The distribution itself comes first, then those that it derives from.
    let mut ids =
        ["ID=", "ID_LIKE="].into_iter().flat_map(|key| value(key).split([' ', '"', '\'']));
    let (installer, perf) = ids.find_map(|id| match id {
        "ubuntu" => Some(("apt-get install", "linux-tools-common linux-tools-$(uname -r)")),
        "debian" => Some(("apt-get install", "linux-perf")),
        "fedora" | "rhel" | "centos" => Some(("dnf install", "perf")),
        "arch" => Some(("pacman -S", "perf")),
        "suse" | "opensuse" => Some(("zypper install", "perf")),
        "alpine" => Some(("apk add", "perf")),
        "gentoo" => Some(("emerge", "dev-util/perf")),
        _ => None,
    })?;
    Some(Distribution { installer, perf })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_derived_distribution_gets_its_nearest_parents_command() {
        for (os_release, package) in [
            ("VERSION_ID=\"12\"\nID=debian\n", "linux-perf"),
            ("ID_LIKE=debian\nID=ubuntu\n", "linux-tools-$(uname -r)"),
            ("ID=linuxmint\nID_LIKE=\"ubuntu debian\"\n", "linux-tools-$(uname -r)"),
            ("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n", "dnf install perf"),
        ] {
            let Distribution { installer, perf } = identify(os_release).unwrap();
            assert!(format!("{installer} {perf}").ends_with(package), "{os_release}");
        }
        assert!(identify("ID=other\n").is_none());
    }
}
