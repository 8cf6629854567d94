//! Code that has no names, or no bytes.

use std::collections::HashMap;

use jitproof_profile::{Detail, Profile, ProfileOptions};
use jitproof_testkit::Need::{Perf as Sampling, Program, X86_64};
use jitproof_testkit::tests;
use jitproof_vm::ledger::{self, Entry};

use super::*;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Sampling]; the_vm_with_no_back_end_has_a_row_for_each_function_that_the_ledger_has);
    tests!(suite, &[Sampling, X86_64];
        packed_functions_have_a_row_each_by_entry_address,
        a_function_of_many_pages_is_one_row,
        code_that_has_only_a_map_or_false_bytes_is_disassembled,
    );
    tests!(suite, &[Sampling, X86_64, Program("luajit")]; luajit_has_a_row_for_each_trace);
}

/// Functions of one size take turns at one address, and then two take the place of one.
const REUSE: &str = "
    fn one(n) { let x = 0; while n > 0 { x = x + 1; n = n - 1; } return x; }
    fn two(n) { let x = 0; while n > 0 { x = x + 2; n = n - 1; } return x; }
    fn large(n) { let x = 0; while n > 0 { if n & 1 == 0 { x = x ^ n; } else { x = x + 5; } n = n - 1; } return x; }
    fn run(f) { let end = cpu_us() + 150000; while cpu_us() < end { f(20000); } }
    fn main() {
      compile(run);
      run(one); free(one); run(two); free(two); run(large); free(large); run(two); run(one);
    }";

fn the_vm_with_no_back_end_has_a_row_for_each_function_that_the_ledger_has() {
    for options in
        ["--tier baseline", "--tier baseline --no-frame-pointers --memory rwx", "--tier opt"]
    {
        let folder = Folder::new();
        fs::write(folder.path("a.toy"), REUSE).unwrap();
        folder.record("-g", &folder.command(&format!("run a.toy --witness --out jit {options}")));
        let (right, all) = grouped_rightly(&folder);
        assert!(
            all >= 5 * MIN_SAMPLES_PER_TURN && 100 * right >= 99 * all,
            "{options}: {right} of {all}\n{}",
            folder.run("report")
        );
        assert!(folder.run("annotate").contains('╰'));
    }
}

/// Of the samples in the VM's code, those whose row has the entry address that the ledger gives,
/// is their function's main one, and is mainly their function's.
fn grouped_rightly(folder: &Folder) -> (u64, u64) {
    let mut entries = ledger::read(&ledger::find(&folder.path("jit")).unwrap()[0].1)
        .unwrap()
        .into_iter()
        .peekable();
    let options = ProfileOptions { detail: Detail::Addresses, ..Default::default() };
    let profile = Profile::open(folder.path("jitproof.samples"), &options).unwrap();
    let mut samples = Vec::from_iter(
        profile.stacks().map(|(_, time_ns, mut frames)| (time_ns, frames.next().unwrap())),
    );
    samples.sort_by_key(|it| it.0);
    let (mut live, mut counts) = (HashMap::new(), HashMap::<_, u64>::new());
    for (now_ns, frame) in samples {
        let is_later = |it: &Entry| matches!(it, Entry::Load { time_ns, .. } | Entry::Move { time_ns, .. } | Entry::Free { time_ns, .. } if *time_ns > now_ns);
        while let Some(entry) = entries.next_if(|it| !is_later(it)) {
            match entry {
                Entry::Load { code: ledger::Code { id, .. }, ranges, .. }
                | Entry::Move { id, ranges, .. } => live.insert(id, ranges),
                Entry::Free { id, .. } => live.remove(&id),
                _ => None,
            };
        }
        if let Some((&id, ranges)) =
            live.iter().find(|(_, ranges)| ranges.iter().any(|it| it.contains(&frame.address)))
        {
            *counts.entry(((id, ranges[0].start), frame.row)).or_default() += 1;
        }
    }
    let is_right = |&(&(code, row), &count): &(&((u32, u64), &str), &u64)| {
        row.contains(&format!("{:#x}", code.1))
            && counts.iter().all(|(other, &it)| it <= count || other.0 != code && other.1 != row)
    };
    (counts.iter().filter(is_right).map(|it| it.1).sum(), counts.values().sum())
}

fn packed_functions_have_a_row_each_by_entry_address() {
    let folder = Folder::with_program("packed", "");
    folder.record("", Command::new("./packed").arg("1"));
    let (report, printed) =
        (folder.report(""), fs::read_to_string(folder.path("windows")).unwrap());
    let entries = Vec::from_iter(printed.lines().map(|it| &it[2..]));
    assert_shares(&report, [0, 1, 2].map(|it| entries[it]), "self");
    assert_eq!(
        (&rows(&report)[0]["entry"], &rows(&report)[0]["region"]),
        (&entries[0].into(), &Value::Null)
    );
    let listing = folder.run(&format!("annotate --function {}", entries[1]));
    assert!(listing.contains("mov ecx, 0x493e0") && !listing.contains("0x927c0"), "{listing}");
}

fn a_function_of_many_pages_is_one_row() {
    let folder = Folder::with_program("large", "");
    folder.record("", &Command::new("./large"));
    let entry = fs::read_to_string(folder.path("windows")).unwrap();
    let report = folder.report("");
    assert_mostly(&report, &format!("[unnamed {entry}]"), "self");
    assert_eq!(sum(&report, "[unnamed", "self"), sum(&report, &format!("{entry}]"), "self"));
}

fn code_that_has_only_a_map_or_false_bytes_is_disassembled() {
    for option in ["-DANNOUNCE", "-DZEROS"] {
        let folder = Folder::with_program("packed", option);
        folder.record("", Command::new("./packed").arg("1"));
        _ = fs::remove_file(format!(
            "/tmp/perf-{}.map",
            rows(&folder.report("--by thread"))[0]["pid"]
        ));
        assert_shares(&folder.report(""), SHARE_NAMES, "self");
        let listing = folder.run("annotate --function thirty");
        assert!(listing.contains("mov ecx, 0x493e0") && !listing.contains("0x927c0"), "{listing}");
        if option == "-DZEROS" {
            folder.shell(&format!("{JITPROOF} lint jit-*.dump | grep 'warning blank-code'"));
        }
    }
}

fn luajit_has_a_row_for_each_trace() {
    let folder = Folder::recorded("-g", Command::new("luajit").arg(fixture("shares/shares.lua")));
    let report = folder.report("");
    assert_shares(
        &report,
        [0, 1, 2].map(|it| rows(&report)[it]["entry"].as_str().expect("an entry")),
        "self",
    );
    // A trace first stores its number.
    let listing =
        folder.run(&format!("annotate --function {}", rows(&report)[0]["entry"].as_str().unwrap()));
    let first = listing.lines().find(|it| it.contains(" +0x0 ")).unwrap();
    assert!(
        first.contains("mov dword ptr [") && first.ends_with(", 1") && listing.contains("mulsd"),
        "{listing}"
    );
}
