//! Compiles the fixtures, and starts JVMs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use jitproof_testkit::output_of;

/// One compiler, which the program waits for, and which compiles nothing but the hot method.
pub(super) const HOT: &[&str] = &[
    "-Xbatch",
    "-XX:-TieredCompilation",
    "-XX:-UseOnStackReplacement",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=compileonly,Hot::s*",
    "-XX:CompileCommand=compileonly,shapes.Mixer::mix",
    "-XX:CompileCommand=compileonly,Bare::twice",
    "Hot",
];

/// Compiled once, and held in memory so that no directory outlives the tests.
static CLASSES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let out = tempfile::tempdir().unwrap();
    for files in [&["-g:none", "Bare.java"][..], &["Hot.java", "Generations.java", "Work.java"]] {
        let mut javac = Command::new("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-Xlint:all", "-Werror"]);
        javac.args(["-Xprefer:newer", "-sourcepath", ".", "-cp"]).arg(out.path());
        output_of(javac.arg("-d").arg(out.path()).args(files).current_dir(fixture("")));
    }
    let classes = ["Bare", "Generations", "Hot", "Journal", "Patience", "Work", "shapes/Mixer"];
    let read = |file: String| (file.clone(), fs::read(out.path().join(file)).unwrap());
    classes.map(|class| read(format!("{class}.class"))).into()
});

fn fixture(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/jvm/fixtures").join(file)
}

/// The number of the fixture's line that ends in this comment.
pub(super) fn line_of(file: &str, comment: &str) -> usize {
    let source = fs::read_to_string(fixture(file)).unwrap();
    source.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap() + 1
}

/// Cargo builds it beside the test program.
pub(super) fn library() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libjitproof_jvmti.so")
}

/// A JVM in `dir`, without the library.
pub(super) fn java(dir: &Path) -> Command {
    fs::create_dir_all(dir.join("shapes")).unwrap();
    CLASSES.iter().for_each(|(file, bytes)| fs::write(dir.join(file), bytes).unwrap());
    let mut java = Command::new("java");
    java.current_dir(dir).args(["-XX:+UseSerialGC", "-Xmx64m", "-cp"]).arg(dir);
    java.env_remove("JITPROOF_EMIT").env_remove("JITPROOF_DIR").env_remove("JAVA_TOOL_OPTIONS");
    java
}

pub(super) fn java_with_agent(dir: &Path, options: &str) -> Command {
    let mut java = java(dir);
    java.arg(format!("-agentpath:{}={options}", library().display()));
    java
}
