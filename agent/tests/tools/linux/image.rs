//! What publishing does to the code's memory. [`perf`](super::perf) has what a profiler sees.

#![allow(unsafe_code)]

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::{fs, process};

use jitproof_agent::{Backend, Code, CodeRange, Error, Line};
use jitproof_testkit::Need::{self, X86_64};
use jitproof_testkit::{Suite, output_of, tests, workload};
use object::{Object, ObjectSection, ObjectSymbol};
use region::Protection;

use super::jit::{Jit, PAGE};
use super::recorder::odd_names;
use super::support::Files;
use super::support::os::{in_fork, with_file_size_limit};

pub(super) const IMAGE: Need = Need::Feature("image", cfg!(feature = "image"));

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[IMAGE, X86_64];
        only_changed_pages_get_a_new_file,
        pages_that_cannot_be_published_are_counted_and_tried_again,
        an_unreadable_page_holds_back_no_other,
        any_name_stays_one_symbol,
        mappings_follow_live_code);
    tests!(suite, &[IMAGE, X86_64, Need::Program("eu-addr2line")];
        elfutils_finds_lines_by_offset_in_a_small_file);
    suite.workload("image elfutils", publish_for_elfutils);
    suite.workload("image unreadable", publish_around_unreadable_pages);
    suite.workload("image names", publish_odd_names);
    suite.workload("image pages", publish_changes);
    suite.workload("image failures", publish_under_difficulties);
    suite.workload("image mappings", publish_many_times);
}

/// The file from which `address` is mapped, and the permissions.
fn mapping(address: u64) -> (Option<PathBuf>, String) {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let mut lines = maps.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let line = lines.find(|words| {
        address < u64::from_str_radix(words[0].split_once('-').unwrap().1, 16).unwrap()
    });
    line.map(|words| (words.get(5).map(PathBuf::from), words[1].to_owned())).unwrap()
}

fn file_at(jit: &Jit, offset: usize) -> PathBuf {
    let (file, permissions) = mapping(jit.address(offset));
    assert_eq!(permissions, "r-xp");
    file.expect("the page is anonymous")
}

/// The symbols of the file at `offset`, after checking that it has their bytes as memory does.
fn names_at(jit: &Jit, offset: usize) -> Vec<String> {
    let contents = fs::read(file_at(jit, offset)).unwrap();
    let file = object::File::parse(&*contents).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let names = file.symbols().map(|symbol| {
        let bytes = text.data_range(symbol.address(), symbol.size()).unwrap().unwrap();
        assert!(bytes.starts_with(b"\x48\x83\xec") && bytes.ends_with(b"\xc3"));
        symbol.name().unwrap().to_owned()
    });
    names.collect()
}

fn elfutils_finds_lines_by_offset_in_a_small_file() {
    output_of(&mut workload("image elfutils"));
}

fn publish_for_elfutils() {
    const FAR: usize = 4000 * PAGE;
    let files = Files::new();
    let mut jit = Jit::new(files.agent(&[Backend::Image]), 4001);
    jit.load(1, FAR);
    jit.load(2, FAR + 64);
    let contents = fs::read(file_at(&jit, FAR)).unwrap();
    assert!(contents.len() < 3 * PAGE, "the distance to free addresses has left a hole");
    let file = object::File::parse(&*contents).unwrap();
    let (offset, _) = file.section_by_name(".text").unwrap().file_range().unwrap();
    let mut command = process::Command::new("eu-addr2line");
    command.env("DEBUGINFOD_URLS", "").args(["-s", "-i", "-e"]).arg(file_at(&jit, FAR));
    let output = output_of(command.args([5, 64 + 5].map(|it| format!("{:#x}", offset + it))));
    assert_eq!(Vec::from_iter(output.lines()), ["hot.js:1", "f1.js:10", "hot.js:2", "f2.js:20"]);
}

fn only_changed_pages_get_a_new_file() {
    output_of(&mut workload("image pages"));
}

fn publish_changes() {
    let files = Files::new();
    let count = || fs::read_dir(&files.dir).unwrap().count();
    let mut jit = Jit::new(files.agent(&[Backend::Image]), 200);
    let f1 = jit.load(1, PAGE - 8);
    assert_eq!((count(), names_at(&jit, 0)), (1, vec!["caller".into(), "f1".into()]));
    assert_eq!(mapping(jit.address(2 * PAGE)).0, None);
    let first = file_at(&jit, 0);
    let contents = fs::read(&first).unwrap();
    assert_eq!(fs::metadata(&first).unwrap().permissions().mode() & 0o777, 0o600);

    jit.publish();
    assert_eq!(count(), 1, "nothing has changed");
    let f2 = jit.load(2, PAGE + 64);
    assert_eq!(
        (file_at(&jit, 0), names_at(&jit, PAGE)),
        (first.clone(), vec!["f1".into(), "f2".into()])
    );

    // One change is one file, unless its pages are far apart.
    jit.change(&[5 * PAGE, 199 * PAGE], |batch, place| {
        batch
            .moved(f1, &place(5 * PAGE))
            .and_then(|()| batch.moved(f2, &place(199 * PAGE)))
            .unwrap();
    });
    assert_eq!((count(), file_at(&jit, 0)), (4, file_at(&jit, 5 * PAGE)));
    assert_eq!([names_at(&jit, 0), names_at(&jit, 199 * PAGE)], [&["caller", "f1"][..], &["f2"]]);
    jit.change(&[], |batch, place| batch.update(f2, &place(199 * PAGE)).unwrap());
    assert_eq!(count(), 5);

    in_fork(|| {
        jit.load(3, 6 * PAGE);
        assert!(
            file_at(&jit, 6 * PAGE)
                .to_str()
                .unwrap()
                .contains(&format!("jitproof-{}-", process::id()))
        );
    });
    assert_eq!(mapping(jit.address(6 * PAGE)).0, None);

    // SAFETY: it is refused before anything is touched.
    let refused = unsafe { jit.agent.publish(&jit.bytes()[8..PAGE]) };
    assert!(matches!(refused, Err(Error::UnalignedMemory { .. })));
    jit.call(5 * PAGE);
    drop(jit);
    assert_eq!(fs::read(first).unwrap(), contents, "a file outlives its pages, unchanged");
}

fn pages_that_cannot_be_published_are_counted_and_tried_again() {
    output_of(&mut workload("image failures"));
}

fn publish_under_difficulties() {
    let files = Files::new();
    let mut jit = Jit::new(files.agent(&[Backend::Image]), 2);
    with_file_size_limit(PAGE, || jit.load(1, 64));
    jit.call(64);
    assert_eq!(
        (jit.agent.stats().dropped_events, fs::read_dir(&files.dir).unwrap().count()),
        (2, 0)
    );
    jit.publish();
    assert_eq!(names_at(&jit, 0), ["caller", "f1"]);

    fs::remove_dir_all(&files.dir).unwrap();
    jit.load(2, 128);
    jit.call(128);
    assert_eq!(jit.agent.stats().dropped_events, 3);
    fs::create_dir(&files.dir).unwrap();
    jit.publish();
    assert_eq!(names_at(&jit, 0), ["caller", "f1", "f2"]);
}

fn an_unreadable_page_holds_back_no_other() {
    output_of(&mut workload("image unreadable"));
}

fn publish_around_unreadable_pages() {
    let files = Files::new();
    let jit = Jit::new(files.agent(&[Backend::Image]), 5);
    let protect = |page: usize, protection| {
        // SAFETY: the page is ours, and nothing runs in it or reads it.
        unsafe { region::protect(jit.address(page * PAGE) as *const u8, PAGE, protection) }
            .unwrap();
    };
    let is_published = || [0, 1, 2, 3, 4].map(|it| mapping(jit.address(it * PAGE)).0.is_some());
    let ids = [1, 2, 3, 4].map(|it| super::support::load(&jit.agent, "f", jit.address(it * PAGE)));
    jit.agent.free(ids[0]).unwrap();
    [1, 3].into_iter().for_each(|page| protect(page, Protection::NONE));
    jit.publish();
    assert_eq!(is_published(), [true, false, true, false, true]);
    let stats = jit.agent.stats();
    assert_eq!(stats.dropped_events, 1, "only the page that has code");
    assert!(
        stats.last_failure.unwrap().to_string().contains(&format!("{:#x}", jit.address(3 * PAGE)))
    );

    jit.publish();
    assert_eq!(fs::read_dir(&files.dir).unwrap().count(), 1, "trying in vain leaves no file");
    protect(3, Protection::READ_EXECUTE);
    jit.publish();
    assert_eq!(is_published(), [true, false, true, true, true]);
}

fn any_name_stays_one_symbol() {
    output_of(&mut workload("image names"));
}

fn publish_odd_names() {
    let files = Files::new();
    let jit = Jit::new(files.agent(&[Backend::Image]), 2);
    for (name, shown) in odd_names() {
        let (ranges, lines) = ([CodeRange::new(jit.address(PAGE), &[0; 16])], [Line::new(0, 1)]);
        jit.agent.load(&Code::new(&name, &ranges).source_file(&name).lines(&lines)).unwrap();
        jit.publish();
        let contents = fs::read(file_at(&jit, PAGE)).unwrap();
        let file = object::File::parse(&*contents).unwrap();
        assert!(file.symbols().last().unwrap().name().unwrap() == shown);
    }
}

fn mappings_follow_live_code() {
    output_of(&mut workload("image mappings"));
}

fn publish_many_times() {
    const PAGES: usize = 4200;
    let files = Files::new();
    let mappings = || fs::read_to_string("/proc/self/maps").unwrap().matches("/jitproof-").count();
    let mut jit = Jit::new(files.agent(&[Backend::Image]), PAGES);
    for _ in 0..100 {
        let id = jit.load(1, 64);
        jit.agent.free(id).unwrap();
    }
    assert_eq!(mappings(), 2, "one for the code, and one for its unwind data");

    // Without writing: each change of protection would walk all of the mappings.
    for page in 1..PAGES {
        super::support::load(&jit.agent, "page", jit.address(page * PAGE));
        jit.publish();
    }
    assert!(mappings() < 200, "{} mappings", mappings());
}
