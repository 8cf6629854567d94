//! The embedded files, and this test binary's own rules.

use std::collections::BTreeSet;
use std::path::Path;

use jitproof_conformance::{EXPECTATIONS, RUNTIMES, SCENARIOS};
use jitproof_consumers::{Kind, shipped};
use jitproof_testkit::target_command;
use libtest_mimic::{Failed, Trial};

pub(crate) fn trials() -> Vec<Trial> {
    vec![
        Trial::test("data::every_file_is_embedded", every_file_is_embedded),
        Trial::test("data::every_real_consumer_has_expectations", real_consumers_have_expectations),
        Trial::test("harness::a_missing_consumer_never_passes", a_missing_consumer_never_passes),
    ]
}

fn names(embedded: &[(&str, &str)]) -> BTreeSet<String> {
    embedded.iter().map(|&(name, _)| name.to_owned()).collect()
}

fn every_file_is_embedded() -> Result<(), Failed> {
    for (dir, extension, embedded) in [
        ("scenarios", ".toy", SCENARIOS),
        ("expectations", ".toml", EXPECTATIONS),
        ("runtimes", ".toml", RUNTIMES),
    ] {
        let mut on_disk = BTreeSet::new();
        for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join(dir).read_dir()? {
            let file_name = entry?.file_name();
            on_disk.extend(file_name.to_string_lossy().strip_suffix(extension).map(str::to_owned));
        }
        assert_eq!(names(embedded), on_disk, "list each file of {dir}/ in src/lib.rs");
    }
    Ok(())
}

fn real_consumers_have_expectations() -> Result<(), Failed> {
    let real = shipped().map(|it| it.about()).filter(|consumer| consumer.kind == Kind::Real);
    let real: BTreeSet<_> = real.map(|consumer| consumer.name.to_owned()).collect();
    assert!(real.is_subset(&names(EXPECTATIONS)), "{real:?}");
    Ok(())
}

fn a_missing_consumer_never_passes() -> Result<(), Failed> {
    const IGNORED: &str = "ignored (perf is not installed";
    for (flags, variable, exit_code, shown) in [
        ("", None, 0, IGNORED),
        ("--include-ignored", None, 0, IGNORED),
        ("--ignored", None, 0, IGNORED),
        ("--list --ignored", None, 0, "static::perf-map::function: test"),
        ("--ignored", Some(("NEXTEST", "1")), 101, "perf is not installed"),
        ("", Some(("JITPROOF_REQUIRE", "builtin,perf-*")), 101, "JITPROOF_REQUIRE names it"),
        ("", Some(("JITPROOF_REQUIRE", "pref-*")), 2, "no consumer matches"),
    ] {
        let output = target_command(std::env::current_exe()?)
            .args(["--exact", "static::perf-map::function", "--color", "never"])
            .args(flags.split_whitespace())
            .env("PATH", "")
            .env_remove("NEXTEST")
            .env_remove("JITPROOF_REQUIRE")
            .envs(variable)
            .output()?;
        let text = String::from_utf8([output.stdout, output.stderr].concat())?;
        assert!(text.contains(shown) && !text.contains("1 passed"), "{flags}: {text}");
        assert_eq!(output.status.code(), Some(exit_code), "{flags}: {text}");
    }
    Ok(())
}
