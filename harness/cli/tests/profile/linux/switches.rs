//! Real runtimes, recorded with no switch. `.ci/runtimes` installs those that `.ci/run` does not.

use jitproof_testkit::Need::{Jdk, Perf as Sampling, Program, X86_64};
use jitproof_testkit::tests;

use super::*;

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Sampling];
        a_variable_of_the_users_wins_and_as_is_sets_nothing,
        a_runtime_that_refuses_its_switches_gets_none,
        node_gets_no_switches_where_it_cannot_write,
    );
    tests!(suite, &[Sampling, X86_64];
        a_runtime_that_speaks_only_vtunes_api_has_names_lines_and_inlining,
        what_a_killed_runtime_had_in_its_buffer_is_kept,
        a_dump_is_read_past_what_a_forked_child_repeats,
        a_dump_that_has_grown_since_goes_before_the_recordings_copy,
    );
    tests!(suite, &[Sampling, Program("node")];
        node_behind_a_launcher_has_lines_tiers_and_callers_and_leaves_no_file,
        node_loses_no_name_to_its_buffer_and_keeps_the_files_that_its_user_asked_for,
        nodes_files_go_while_it_runs_but_for_a_log_that_its_user_asked_for,
    );
    tests!(suite, &[Sampling, Program("node")]; functions_of_one_name_are_compared_by_their_first_lines);
    tests!(suite, &[Sampling, Program("node"), Program("pmjs")]; a_diff_goes_by_source_function_across_edits_and_engines, a_function_that_only_one_engine_names_is_one_row);
    tests!(suite, &[Sampling, Program("pmjs")]; spidermonkey_has_its_source_and_its_ir_beside_the_assembly);
    tests!(suite, &[Sampling, Jdk]; java_gives_time_to_inlined_methods_and_has_tiers);
    tests!(suite, &[Sampling, Program("deno")]; deno);
    tests!(suite, &[Sampling, Program("bun")]; bun);
    tests!(suite, &[Sampling, Program("dotnet")]; dotnet);
    tests!(suite, &[Sampling, Program("new-python")]; cpython, cpython_that_forks);
    tests!(suite, &[Sampling, Program("php")]; php);
    tests!(suite, &[Sampling, Program("new-ruby")]; ruby);
    tests!(suite, &[Sampling, Program("julia")]; julia);
    tests!(suite, &[Sampling, Program("erlc")]; erlang);
}

/// Records `command`, which is split at spaces, beside a copy of a fixture. Nothing else may be left.
fn shares(file: &str, prepare: &str, command: &str) -> Folder {
    let folder = Folder::new();
    fs::copy(fixture("shares").join(file), folder.path(file)).unwrap();
    folder.shell(&format!("mkdir tmp; {prepare}"));
    let files = || fs::read_dir(&folder.0).unwrap().count();
    let before = files();
    output_of(folder.command(&format!("record -g -- {command}")).env("TMPDIR", folder.path("tmp")));
    let is_ours = |it: fs::DirEntry| it.file_name().to_string_lossy().starts_with("jitproof-");
    assert!(
        files() == before + 1 && !fs::read_dir(folder.path("tmp")).unwrap().flatten().any(is_ours)
    );
    for thread in rows(&folder.report("--by thread")) {
        for path in
            [format!("/tmp/perf-{}.map", thread["pid"]), format!("/tmp/jit-{}.dump", thread["pid"])]
        {
            let written = fs::metadata(&path).and_then(|it| it.modified());
            assert!(
                !written.is_ok_and(
                    |it| it > fs::metadata(folder.path(file)).unwrap().modified().unwrap()
                ),
                "{path}"
            );
        }
    }
    folder
}

#[track_caller]
fn assert_named(folder: &Folder) {
    assert_shares(&folder.report(""), SHARE_NAMES, "self");
    assert_shares(&folder.report("--by source"), SHARE_NAMES, "self");
}

fn warnings_of_report(folder: &Folder) -> String {
    String::from_utf8(folder.command("report").output().unwrap().stderr).unwrap()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

fn node_behind_a_launcher_has_lines_tiers_and_callers_and_leaves_no_file() {
    let folder = shares("shares.js", "", "env node shares.js");
    assert_named(&folder);
    let by_line = folder.report("--by line");
    assert!([4, 5].map(Value::from).contains(&rows(&by_line)[0]["line"]), "{by_line:#}");
    assert_has(
        &folder.run("annotate --function sixty"),
        &["; shares.js:5  x = (Math.imul(x, x) + i) | 0;"],
    );
    assert_eq!(rows(&folder.report("--by tier"))[0]["name"], "TurboFan");
    assert_eq!(rows(&folder.report("--by source --callers sixty"))[0]["name"], "main");
    assert_shares(&folder.report("--callees main"), SHARE_NAMES, "total");
}

fn node_loses_no_name_to_its_buffer_and_keeps_the_files_that_its_user_asked_for() {
    let folder = Folder::new();
    let endless = fs::read_to_string(fixture("shares/shares.js")).unwrap();
    let endless =
        endless.replace("console.log(main(2))", "main(0.3); console.log('hot'); main(600)");
    fs::write(folder.path("endless.js"), endless).unwrap();
    let mut recorder = folder.command("record -o whole -- node --perf-prof endless.js");
    let mut recorder = recorder.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(recorder.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let children = fs::read_dir(format!("/proc/{}/task", recorder.id())).unwrap();
    let pid = String::from_iter(
        children.flat_map(|it| fs::read_to_string(it.unwrap().path().join("children"))),
    );
    let attached =
        folder.command(&format!("record -p {pid} -F 2000 -e cpu-clock --duration 1")).output();
    folder.shell(&format!("kill {}", recorder.id()));
    assert!(recorder.wait().unwrap().success() && attached.unwrap().status.success());
    fs::remove_file(folder.path(&format!("jit-{}.dump", pid.trim()))).unwrap();
    // Only its parent may read a process's memory where Yama is on.
    let may_attach =
        !fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|it| it.trim() != "0");
    for recording in ["whole"].into_iter().chain(may_attach.then_some("jitproof.samples")) {
        let report = folder.report(recording);
        assert!(
            sum(&report, "sixty", "self") > 20 * sum(&report, "[unnamed", "self"),
            "{report:#}"
        );
    }
}

fn nodes_files_go_while_it_runs_but_for_a_log_that_its_user_asked_for() {
    let script = "const left = () => require('fs').readdirSync('.').filter(it => /^(jit|isolate)-/.test(it));
        const wait = () => left().some(it => it.endsWith('.dump')) && setTimeout(wait, 5);
        wait();
        process.on('exit', () => console.log('gone'));";
    for (options, log_count) in
        [("a.js --log-level", 0), ("--prof a.js", 1), ("--log-function-events a.js", 1)]
    {
        let folder = Folder::new();
        fs::write(folder.path("a.js"), script).unwrap();
        let output =
            output_of(&mut folder.command(&format!("record --duration 60 -- env node {options}")));
        let names = fs::read_dir(&folder.0).unwrap().map(|it| it.unwrap().file_name());
        let left = names.filter(|it| it != "a.js" && it != "jitproof.samples");
        assert_eq!((left.count(), &*output), (log_count, "gone\n"), "{options}");
    }
}

fn a_diff_goes_by_source_function_across_edits_and_engines() {
    let folder = shares("shares.js", "", "node shares.js");
    folder.shell("mv jitproof.samples before; (echo '// A comment.'; cat shares.js) >edited.js; mv edited.js shares.js");
    for engine in ["node", "pmjs"] {
        folder.record("", Command::new(engine).arg("shares.js"));
        let diff: Value =
            serde_json::from_str(&folder.run("diff before jitproof.samples --format json"))
                .unwrap();
        for (name, line) in SHARE_NAMES.into_iter().zip([3, 11, 19]) {
            let like = Vec::from_iter(
                rows(&diff).iter().filter(|it| it["jit"] == true && it["name"] == name),
            );
            let has_both = |row: &Value| {
                ["before", "after"].iter().all(|it| row[it]["samples"].as_u64() >= Some(50))
            };
            assert!(
                matches!(like[..], [row] if has_both(row) && row["line"] == line),
                "{engine}: {like:#?}"
            );
        }
    }
}

fn a_function_that_only_one_engine_names_is_one_row() {
    let folder = Folder::new();
    let script = "const all = [\nfunction (n) { let x = 1; while (n--) x = (Math.imul(x, x) + n) | 0; return x; }];\nall[0](2e8);";
    fs::write(folder.path("a.js"), script).unwrap();
    for engine in ["node", "pmjs"] {
        folder.record(&format!("-o {engine}"), Command::new(engine).arg("a.js"));
    }
    let diff: Value = serde_json::from_str(&folder.run("diff node pmjs --format json")).unwrap();
    let row = rows(&diff).iter().find(|it| it["name"] == "all").unwrap();
    assert!(row["after"]["samples"].as_u64() >= Some(MIN_SAMPLES_PER_TURN), "{diff:#}");
}

fn functions_of_one_name_are_compared_by_their_first_lines() {
    let (folder, spin) =
        (Folder::new(), "{ let x = 1; while (n--) x = (Math.imul(x, x) + n) | 0; return x; }");
    for (recording, comment, counts) in
        [("before", "", [3, 1]), ("after", "// A comment.\n", [1, 3])]
    {
        let script = format!(
            "{comment}const all = [\nfunction same(n, a) {spin},\nfunction same(n, b) {spin},\n];\n{counts:?}.forEach((n, at) => all[at](n * 1e8));"
        );
        fs::write(folder.path("a.js"), script).unwrap();
        folder.record(&format!("-o {recording}"), Command::new("node").arg("a.js"));
    }
    let diff: Value = serde_json::from_str(&folder.run("diff before after --format json")).unwrap();
    for (line, has_grown) in [(3, false), (4, true)] {
        let row = rows(&diff).iter().find(|it| it["name"] == "same" && it["line"] == line).unwrap();
        let [before, after] = ["before", "after"].map(|it| row[it]["samples"].as_u64().unwrap());
        assert!(
            before.min(after) >= MIN_SAMPLES_PER_TURN && (after > before) == has_grown,
            "{row:#}"
        );
    }
}

fn spidermonkey_has_its_source_and_its_ir_beside_the_assembly() {
    let folder = shares("shares.js", "", "pmjs shares.js");
    assert_named(&folder);
    assert_has(
        &folder.run("annotate --function sixty"),
        &["; shares.js:5  x = (Math.imul(x, x) + i) | 0;"],
    );
    output_of(folder.command("record -- pmjs shares.js").env("IONPERF", "ir"));
    let listing = folder.run("annotate --function sixty");
    assert_has(&listing, &["; shares.js:2  function sixty(count) {", "ir: MulI"]);
    assert!(!listing.contains("jitdump-"), "{listing}");
}

fn java_gives_time_to_inlined_methods_and_has_tiers() {
    let folder =
        shares("Shares.java", "javac -J-XX:TieredStopAtLevel=1 Shares.java", "java -cp . Shares");
    assert_named(&folder);
    assert!(
        sum(&folder.report("--no-inline"), "sixty", "self")
            < sum(&folder.report(""), "sixty", "self")
    );
    let tiers = folder.report("--by tier");
    assert!(
        sum(&tiers, "C2", "self") > sum(&tiers, "C1", "self") && sum(&tiers, "C1", "total") > 0,
        "{tiers:#}"
    );
}

fn deno() {
    assert_named(&shares("shares.js", "", "deno run shares.js"));
}

fn bun() {
    assert_named(&shares("shares.js", "", "bun shares.js"));
}

fn dotnet() {
    assert_named(&shares(
        "Shares.cs",
        "dotnet build -c Release -o built Shares.cs -p:PublishAot=false",
        "dotnet built/Shares.dll",
    ));
}

/// Its functions are trampolines, which call the interpreter.
fn cpython() {
    assert_shares(
        &shares("shares.py", "", "new-python shares.py").report(""),
        SHARE_NAMES,
        "total",
    );
}

fn cpython_that_forks() {
    let forks = "import os\nfor _ in range(9): os.waitpid(os.fork() or os._exit(0), 0)\n";
    let folder = shares(
        "shares.py",
        &format!("(printf '{forks}'; cat shares.py) >a.py; ln -s $(command -v new-python) python"),
        "./python a.py",
    );
    assert_shares(&folder.report(""), SHARE_NAMES, "total");
    assert_eq!(warnings_of_report(&folder), "");
}

fn php() {
    assert_named(&shares("shares.php", "", "php shares.php"));
}

fn ruby() {
    let folder = shares("shares.rb", "", "ruby shares.rb");
    assert_named(&folder);
    assert_has(&folder.run("annotate --function sixty"), &["imul"]);
}

fn julia() {
    let folder = shares("shares.jl", "", "julia shares.jl");
    assert_named(&folder);
    assert_has(&folder.run("annotate --function sixty"), &["imul"]);
}

fn erlang() {
    assert_named(&shares(
        "shares.erl",
        "erlc shares.erl",
        "erl -noshell -s shares main -s init stop",
    ));
}

/// What a command finds in its environment, and what `record` says.
fn environment(folder: &Folder, options: &str, variables: &[(&str, &str)]) -> (String, String) {
    let output = folder
        .command(&format!("record {options} -- env"))
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn a_variable_of_the_users_wins_and_as_is_sets_nothing() {
    let (folder, own) = (
        Folder::new(),
        [
            ("NODE_OPTIONS", "--no-warnings"),
            ("IONPERF", "ir"),
            ("DOTNET_PerfMapEnabled", "0"),
            ("PHP_INI_SCAN_DIR", ""),
        ],
    );
    let (variables, notes) = environment(&folder, "", &own);
    assert_has(
        &variables,
        &[
            "native-stack --no-warnings\n",
            "IONPERF=ir\n",
            "PERF_SPEW_DIR=",
            "PHP_INI_SCAN_DIR=/",
            "DOTNET_PerfMapEnabled=0\n",
        ],
    );
    assert!(
        !variables.contains("DOTNET_PerfMapJitDumpPath") && !notes.contains("IONPERF"),
        "{notes}"
    );
    assert_has(&notes, &["NODE_OPTIONS", "JAVA_TOOL_OPTIONS"]);

    let (variables, notes) = environment(&folder, "--as-is", &own);
    assert_eq!(variables, output_of(Command::new("env").envs(own)));
    assert_eq!(notes.lines().count(), 1, "{notes}");
}

fn a_runtime_that_refuses_its_switches_gets_none() {
    let folder = Folder::new();
    // The user's own options are not tried: they can name code to run.
    for (test, is_set) in
        [(r#"test -n "${RUBYOPT##*-rown*}""#, true), (r#"test -z "$RUBYOPT""#, false)]
    {
        folder.shell(&format!("printf '#!/bin/sh\\n%s\\n' '{test}' >ruby; chmod +x ruby"));
        let path = format!("{}:/usr/bin:/bin", folder.path("").display());
        let (variables, _) = environment(&folder, "", &[("PATH", &path), ("RUBYOPT", "-rown")]);
        assert_eq!(variables.contains("--yjit"), is_set);
    }
}

fn node_gets_no_switches_where_it_cannot_write() {
    let folder = Folder::new();
    let mut command = folder.command("record -o");
    command.arg(folder.path("a")).args(["--", "env"]).current_dir("/proc/sys");
    assert!(!output_of(&mut command).contains("NODE_OPTIONS"));
}

fn a_runtime_that_speaks_only_vtunes_api_has_names_lines_and_inlining() {
    let folder = Folder::with_program("inlining", "");
    folder.record("", &Command::new("./inlining"));
    let report = folder.report("--by line --inline");
    let [inner, outer, later] =
        ["Lib::inner  b.src:20", "outer  a.src:11", "later"].map(|it| sum(&report, it, "self"));
    assert!(inner > 2 * outer && outer >= MIN_SAMPLES_PER_TURN && later > inner, "{report:#}");
    assert!(
        sum(&report, "outer  a.src:10", "total") >= inner && sum(&report, "[unnamed", "self") == 0,
        "{report:#}"
    );
}

fn a_dump_that_has_grown_since_goes_before_the_recordings_copy() {
    let folder = Folder::with_program("packed", "-DZEROS -DFLUSH_FIRST -static");
    let mut jit = Command::new("./packed")
        .arg("3")
        .current_dir(&folder.0)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(jit.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    folder.shell(&format!("{JITPROOF} record -p {0} --duration 0.5; kill -STOP {0}", jit.id()));
    let cut = folder.command("report").output().unwrap();
    folder.shell(&format!("kill -CONT {}", jit.id()));
    jit.wait().unwrap();
    assert_has(&String::from_utf8_lossy(&cut.stdout), &["sixty", "[unnamed 0x"]);
    assert_shares(&folder.report(""), SHARE_NAMES, "self");
}

fn a_dump_is_read_past_what_a_forked_child_repeats() {
    // A small buffer starts in the middle of a record, and a late child writes into the middle of one.
    let small = "-DBUFFER_BYTES=256 -DCOPIES=4";
    let cases = ["0", "45000", "45000 -static"].map(|it| [it.to_owned(), format!("{it} {small}")]);
    for options in cases.as_flattened() {
        let folder = Folder::with_program("packed", &format!("-DZEROS -DFORK={options}"));
        folder.record("", Command::new("./packed").arg("1"));
        assert_shares(&folder.report(""), SHARE_NAMES, "self");
        assert_eq!(warnings_of_report(&folder), "", "{options}");
    }
}

fn what_a_killed_runtime_had_in_its_buffer_is_kept() {
    let folder = Folder::with_program("packed", "-DZEROS");
    folder.record("--duration 1", Command::new("./packed").arg("60"));
    folder.shell("test ! -s jit-*.dump");
    assert_mostly(&folder.report(""), "ty", "self");

    // Another C library's buffer cannot be read. That is said, unless the file is whole by then.
    folder.compile("packed", "-DZEROS -static -o packed");
    let output = folder.command("record --duration 1 -- ./packed 60").output().unwrap();
    assert_has(
        &String::from_utf8_lossy(&output.stderr),
        &["samples of process", "may have no name", "until it exits"],
    );
    let output = folder.command("record -- ./packed 1").output().unwrap();
    assert!(!String::from_utf8_lossy(&output.stderr).contains("warning"), "{output:?}");
}
