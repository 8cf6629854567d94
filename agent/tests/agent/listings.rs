//! Lines that point at a listing in place of the source.

use std::fs;

use jitproof_agent::{Agent, Backend, Builder, Code, Line, LineTarget};

use crate::support::{
    Files, assert_private, at, in_each_mode, in_own_process_with, split, with_full_code,
};

fn agent(files: &Files, target: LineTarget) -> Agent {
    files.builder(&[Backend::Jitdump, Backend::Journal]).line_target(target).build().unwrap()
}

/// For each load in the jitdump, the text that each of its line entries points at.
fn texts(files: &Files) -> Vec<Vec<String>> {
    let text = |(_, line, file): (u64, u32, String)| match fs::read_to_string(&file) {
        Ok(listing) => listing.lines().nth(line as usize - 1).unwrap().to_owned(),
        Err(_) => format!("{file}:{line}"),
    };
    let loads = files.jitdump().loads.into_iter().filter(|load| load.name != "[freed]");
    loads.map(|load| load.lines.into_iter().map(text).collect()).collect()
}

#[test]
fn lines_name_a_private_file_that_has_the_chosen_listing() {
    in_each_mode(|| {
        let imul = "v0 = imul v1, v1";
        for (target, hot, cold) in [
            (LineTarget::Bytecode, &["call dot"; 2][..], &["call dot", "return", "return"][..]),
            (LineTarget::Ir, &[imul; 2], &[imul; 2]),
        ] {
            let files = Files::new();
            let agent = agent(&files, target);
            let id = with_full_code(0x100, 0x200, |code| agent.load(code)).unwrap();
            agent.moved(id, &split(0x300, 0x400, &[0; 20])).unwrap();
            agent.free(id).unwrap();
            drop(agent);

            assert_eq!(texts(&files), [hot, cold, hot, cold]);
            assert_private(files.jitdump().loads[0].lines[0].2.as_ref());
            assert_eq!(fs::read_dir(&files.dir).unwrap().count(), 3, "a move writes no new file");
            assert!(files.journal().text().contains("+16 line 12:0"), "the journal has the source");
        }
    });
}

#[test]
fn code_without_the_listing_keeps_its_source_lines() {
    in_each_mode(|| {
        let files = Files::new();
        let (ranges, lines) = (at(0x100), [Line::new(0, 7)]);
        let code = Code::new("plain", &ranges).source_file("a.js").lines(&lines);
        agent(&files, LineTarget::Ir).load(&code).unwrap();
        assert_eq!(texts(&files), [["a.js:7"; 2]]);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_listing_that_cannot_be_written_is_counted_and_leaves_source_lines() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = agent(&files, LineTarget::Ir);
        agent.batch(|batch| {
            crate::support::os::with_file_size_limit(4, || {
                with_full_code(0x100, 0x200, |it| batch.load(it)).unwrap()
            })
        });
        assert_eq!(agent.stats().dropped_events, 1);
        assert_eq!(texts(&files)[0][0], "vector.js:10");
        drop(agent);
        assert_eq!(fs::read_dir(&files.dir).unwrap().count(), 2);
    });
}

#[test]
#[cfg(unix)]
fn a_listing_goes_round_whatever_has_its_name() {
    in_each_mode(|| {
        let files = Files::new();
        let target = files.dir.join("target");
        std::os::unix::fs::symlink(
            &target,
            files.dir.join(format!("jitproof-{}-1.ir", std::process::id())),
        )
        .unwrap();
        with_full_code(0x100, 0x200, |code| agent(&files, LineTarget::Ir).load(code)).unwrap();
        assert_eq!(texts(&files)[0][0], "v0 = imul v1, v1");
        assert!(!target.exists());
    });
}

#[test]
fn the_environment_chooses_the_line_target() {
    in_own_process_with(&[("JITPROOF_EMIT", "jitdump"), ("JITPROOF_LINES", "bytecode")], || {
        let files = Files::new();
        let agent = Builder::from_env().unwrap().dir(&files.dir).build().unwrap();
        with_full_code(0x100, 0x200, |code| agent.load(code)).unwrap();
        assert_eq!(texts(&files)[0][0], "call dot");
    });
}

#[test]
fn an_unknown_line_target_is_reported_with_the_choices() {
    in_own_process_with(&[("JITPROOF_LINES", "asm")], || {
        assert_eq!(
            Agent::from_env().unwrap().stats().last_failure.unwrap().to_string(),
            r#"unknown line target "asm"; the choices are source, bytecode, ir"#
        );
    });
}
