//! What reaches the journal, from start-up and after a late attach.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use jitproof_agent::Backend;
use jitproof_testkit::Need::Jdk;
use jitproof_testkit::{Suite, output_of, tests};

use super::announced::Announced;
use super::java::{HOT, java, java_with_agent, library, line_of};

pub(super) fn add_to(suite: &mut Suite) {
    tests!(suite, &[Jdk];
        the_journal_has_the_inlined_calls_that_the_source_states,
        code_from_start_up_is_announced_before_the_programs,
        a_load_is_dated_back_as_far_as_the_last_free,
        a_late_attach_announces_the_code_that_exists_and_what_follows);
}

fn assert_has_the_jvms_own_code(announced: &Announced) {
    announced.only("Interpreter").assert_has("kind 4,");
    announced.only("call_stub").assert_has("kind 1,");
}

fn the_journal_has_the_inlined_calls_that_the_source_states() {
    let dir = tempfile::tempdir().unwrap();
    // It exits at once, whatever the service thread has yet to report.
    output_of(java_with_agent(dir.path(), "emit=journal,dir=.").args(HOT).arg("exit"));
    let announced = Announced::read(dir.path());
    assert_has_the_jvms_own_code(&announced);

    let spin = announced.only("Hot.spin(int)");
    spin.assert_has(r#"kind 0, name "Hot.spin(int)", tier "C2", file "Hot.java""#);
    let inlines: Vec<_> =
        spin.fields.lines().filter_map(|it| it.strip_prefix("  inline ")).collect();
    let call = |name, file, parent, comment| {
        let line = line_of("Hot.java", comment);
        format!(r#""{name}" in "{file}", parent {parent}, called from line {line}"#)
    };
    let step = call("Hot.step(long)", "Hot.java", -1, "calls step");
    let mix = call("shapes.Mixer.mix(long)", "shapes/Mixer.java", 0, "calls mix");
    assert_eq!(inlines, [step, mix]);
    spin.assert_has(&format!("line {}:0, inline 1\n", line_of("shapes/Mixer.java", "hot")));
}

fn code_from_start_up_is_announced_before_the_programs() {
    let dir = tempfile::tempdir().unwrap();
    // C1 compiles `String.hashCode` while the JVM sets up its modules.
    let mut java = java_with_agent(dir.path(), "emit=journal,dir=.,backdate=0");
    java.args(["-Xbatch", "-XX:TieredStopAtLevel=1", "-Xshare:off"]);
    java.arg("-XX:CompileCommand=compileonly,java.lang.String::hashCode");
    java.args(["-XX:CompileCommand=compileonly,Hot::spin", "Hot", "await-load"]);
    output_of(java.env("JITPROOF_DIR", dir.path()));
    let announced = Announced::read(dir.path());
    let first = |name| announced.0.iter().find(|load| load.name == name).expect(name);
    first("java.lang.String.hashCode()").assert_has(r#"file "java/lang/String.java""#);
    // Only a replay has the second, and there is another when the JVM ends.
    for name in ["java.lang.String.hashCode()", "native signature handlers"] {
        assert!(first(name).loaded_ns < first("Hot.spin(int)").loaded_ns, "{name} came late");
    }
    assert!(!announced.0.iter().any(|load| load.name == "C1 temporary CodeBuffer"));
}

fn a_load_is_dated_back_as_far_as_the_last_free() {
    let dir = tempfile::tempdir().unwrap();
    let mut java = java_with_agent(dir.path(), "emit=journal,dir=.,backdate=86400000");
    output_of(java.args(HOT).arg("exit"));
    let announced = Announced::read(dir.path());
    let mut dates_ns: Vec<_> = announced.0.iter().filter_map(|load| load.freed_ns).collect();
    dates_ns.push(announced.0[0].loaded_ns);
    announced.only("Hot.spin(int)");
    for load in &announced.0 {
        assert!(dates_ns.contains(&load.loaded_ns), "{}", load.name);
    }
}

fn a_late_attach_announces_the_code_that_exists_and_what_follows() {
    let dir = tempfile::tempdir().unwrap();
    let mut java = java(dir.path());
    java.arg("-XX:+StartAttachListener").args(HOT).arg("await-input");
    // If the test fails, the JVM sees the end of its input, and ends too.
    let java = java.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut jvm = java.spawn().unwrap();
    let mut printed = BufReader::new(jvm.stdout.take().unwrap()).lines();
    assert_eq!(printed.next().unwrap().unwrap(), "compiled");

    let attach = |options| {
        let mut jcmd = Command::new("jcmd");
        jcmd.args([&jvm.id().to_string(), "JVMTI.agent_load"]).arg(library()).arg(options);
        output_of(&mut jcmd).lines().last().unwrap().to_owned()
    };
    assert_eq!(attach("\"emit=nothing\""), "return code: -1");
    assert_eq!(attach("\"emit=journal,dir=late\""), "return code: 0");
    // Searched, not parsed: the JVM may be in the middle of a record.
    let so_far = fs::read(Backend::Journal.path(&dir.path().join("late"), jvm.id()).unwrap());
    let so_far = String::from_utf8_lossy(&so_far.unwrap()).into_owned();
    assert!(so_far.contains("Interpreter") && so_far.contains("Hot.spin(int)"));
    assert_eq!(attach("\"emit=journal,dir=again\""), "return code: -1");

    let output = jvm.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stderr}");
    assert!(stderr.contains("\"nothing\" is no back end"), "{stderr}");
    assert!(stderr.contains("running in this JVM already"), "{stderr}");
    let announced = Announced::read(&dir.path().join("late"));
    assert_has_the_jvms_own_code(&announced);
    announced.only("Hot.spin(int)").assert_has(r#"file "Hot.java""#);
    let bare = announced.only("Bare.twice(int)");
    assert!(announced.0[0].loaded_ns < announced.only("Hot.spin(int)").loaded_ns, "dated back");
    bare.assert_has(r#"file "[unknown]""#);
    assert_eq!(bare.fields.matches(" line ").count(), bare.fields.matches(" line 0:").count());
}
