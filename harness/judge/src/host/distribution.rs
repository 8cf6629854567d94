//! How each Linux distribution installs perf.

/// The command for this machine, if its distribution is one that we know.
pub(super) fn install_perf() -> Option<String> {
    let read = std::fs::read_to_string;
    let os_release = read("/etc/os-release").or_else(|_| read("/usr/lib/os-release")).ok()?;
    let sudo = if crate::sys::is_root() { "" } else { "sudo " };
    Some(format!("{sudo}{}", install_perf_on(&os_release)?))
}

fn install_perf_on(os_release: &str) -> Option<&'static str> {
    let value = |key| os_release.lines().find_map(|line| line.strip_prefix(key)).unwrap_or("");
    // The distribution itself comes first, then those that it derives from.
    let mut ids =
        ["ID=", "ID_LIKE="].into_iter().flat_map(|key| value(key).split([' ', '"', '\'']));
    ids.find_map(|id| match id {
        "ubuntu" => Some("apt-get install linux-tools-common linux-tools-$(uname -r)"),
        "debian" => Some("apt-get install linux-perf"),
        "fedora" | "rhel" | "centos" => Some("dnf install perf"),
        "arch" => Some("pacman -S perf"),
        "suse" | "opensuse" => Some("zypper install perf"),
        "alpine" => Some("apk add perf"),
        "gentoo" => Some("emerge dev-util/perf"),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::install_perf_on;

    #[test]
    fn a_derived_distribution_gets_its_nearest_parents_command() {
        for (os_release, package) in [
            ("VERSION_ID=\"12\"\nID=debian\n", "linux-perf"),
            ("ID_LIKE=debian\nID=ubuntu\n", "linux-tools-$(uname -r)"),
            ("ID=linuxmint\nID_LIKE=\"ubuntu debian\"\n", "linux-tools-$(uname -r)"),
            ("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n", "dnf install perf"),
        ] {
            assert!(install_perf_on(os_release).unwrap().ends_with(package), "{os_release}");
        }
        assert_eq!(install_perf_on("ID=other\n"), None);
    }
}
