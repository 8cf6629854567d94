//! A toy program to judge consumers on, and what it promises to do.

use std::path::Path;

use jitproof_agent::Backend;
use jitproof_consumers::{Error, Form, Needs, Question, shipped, versioned};
use jitproof_vm::Program;
use serde::Deserialize;

use super::promises::{AtLeast, Hot};
use super::settings::Settings;
use crate::cell::cell_name;

/// A toy program to judge consumers on.
#[derive(Clone, Debug)]
pub struct Scenario {
    name: String,
    summary: String,
    pub(super) file_name: String,
    pub(super) source: Vec<u8>,
    /// It is any program, so the VM stirs the code cache and sets the pace.
    pub(super) is_users: bool,
    pub(super) questions: Vec<Question>,
    pub(super) front: FrontMatter,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct FrontMatter {
    pub(super) phases: Vec<String>,
    pub(super) vm: Settings,
    levels: Option<Vec<Question>>,
    pub(super) at_least: AtLeast,
    pub(super) hot: Vec<Hot>,
    /// Whether totals can be judged on it. By default they can.
    shares: Option<bool>,
    /// The function that is `main` once the process has replaced itself with another VM.
    pub(super) exec: Option<String>,
    /// Unwinding must get through the native code between its generated frames.
    pub(super) native_frames: bool,
}

impl FrontMatter {
    /// By default, all that the VM's settings allow.
    fn questions(&self) -> Result<Vec<Question>, String> {
        let obstacle = |question| match question {
            Question::StackFp | Question::StackDwarf if !self.vm.witness => {
                Some("stacks have no truth without the witness")
            }
            Question::StackFp if !self.vm.frame_pointers => Some("stack-fp needs frame pointers"),
            _ => None,
        };
        let is_chosen = |&question: &Question| match &self.levels {
            Some(levels) => levels.contains(&question),
            None => obstacle(question).is_none(),
        };
        let questions: Vec<_> = Question::ALL.into_iter().filter(is_chosen).collect();
        match questions.iter().copied().find_map(obstacle) {
            Some(why) => Err(why.into()),
            None if questions.is_empty() => Err("`levels` is empty".into()),
            None => Ok(questions),
        }
    }
}

impl Scenario {
    /// Reads a scenario file. Its leading `//` lines say what it tests, and its `//!` lines are
    /// TOML front matter.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        let file_name = format!("{name}.toy");
        let invalid = |message: String| Error::Data { file: file_name.clone(), message };

        // Blanking all else keeps the lines and columns of TOML's errors true.
        let front_matter: String = text
            .lines()
            .map(|line| line.strip_prefix("//!").map_or("\n".into(), |toml| format!("   {toml}\n")))
            .collect();
        let front: FrontMatter = toml::from_str(&front_matter)
            .map_err(|error| invalid(versioned::describe(&error, &front_matter)))?;
        let questions = front.questions().map_err(invalid)?;
        let mut phases = front.hot.iter().flat_map(|hot| &hot.phase);
        if let Some(phase) = phases.find(|phase| !front.phases.contains(phase)) {
            return Err(invalid(format!("`hot` names the phase {phase:?}, and `phases` does not")));
        }
        let summary = first_sentence(text)
            .ok_or_else(|| invalid("start with a // comment that says what it tests".into()))?;
        let (name, source) = (name.to_owned(), text.into());
        Ok(Self { name, summary, file_name, source, is_users: false, questions, front })
    }

    /// Makes a scenario of any toy program, named after its file. It runs again and again under a
    /// small code cache, and every consumer is expected to pass.
    pub fn from_program(file_name: &str, source: &[u8]) -> Result<Self, Error> {
        Program::from_bytes(file_name, source).map_err(|error| Error::Program(error.into()))?;
        let stem = Path::new(file_name).file_stem().and_then(|stem| stem.to_str());
        Ok(Self {
            name: stem.unwrap_or("program").to_owned(),
            summary: String::new(),
            file_name: file_name.to_owned(),
            source: source.to_owned(),
            is_users: true,
            questions: Question::ALL.into(),
            front: FrontMatter { vm: Settings::with_every_tier(), ..FrontMatter::default() },
        })
    }

    /// The name in the matrix.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it tests, in one sentence; empty for a user's program.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The [name](crate::Cell::name) of each cell that `consumer` is judged in. Those that its
    /// format cannot express are left out.
    pub fn cell_names(&self, consumer: &str) -> Vec<String> {
        let Some(known) = shipped().find(|known| known.about().name == consumer) else {
            return Vec::new();
        };
        let about = known.about();
        let is_judged = |&question: &Question| {
            known.needs(question).and_then(|needs| self.suits(about.form, &needs)).is_ok()
        };
        let name =
            |it: Question| cell_name(&self.name, consumer, it.level(), about.cell_variant(it));
        self.questions.iter().copied().filter(is_judged).map(name).collect()
    }

    /// The program for a run of `length` times the usual. A scenario's clock is slowed: to run it
    /// again would reuse every address, and so test something else.
    pub(super) fn source(&self, length: u32) -> Vec<u8> {
        if self.is_users || length == 1 {
            return self.source.clone();
        }
        let slowed = format!("(cpu_us() / {length})");
        String::from_utf8_lossy(&self.source).replace("cpu_us()", &slowed).into()
    }

    pub(super) fn suits(&self, form: Form, needs: &Needs) -> Result<(), &'static str> {
        let has = |backend| needs.backends.contains(&backend);
        let (forks, execs) = (self.front.at_least.processes > 1, self.front.exec.is_some());
        Err(if has(Backend::Image) && !self.front.vm.has_private_memory() {
            "code that runs from an image has no memory layout of its own"
        } else if has(Backend::Image) && self.needs_fresh_code() {
            "code cannot run within microseconds of its load if it is first put in a file"
        } else if has(Backend::Gdb) && self.needs_fresh_code() {
            "code cannot run within microseconds of its load if a debugger stops there"
        } else if form == Form::Stops && (forks || execs) {
            "the debugger is given one process and one program"
        } else if needs.keeps_alive && (forks || execs) {
            "a tool that asks the live process cannot ask one that has ended or become another"
        } else if needs.backends.is_empty() && self.is_users {
            "with no back end, nothing can name a program's code"
        } else if matches!(form, Form::Totals(_)) && self.front.shares == Some(false) {
            "its code lives too briefly for a total to say anything"
        } else if matches!(form, Form::Totals(_)) && self.is_users {
            "totals are judged only on scenarios, whose functions take unequal times"
        } else {
            return Ok(());
        })
    }

    /// Whether it promises samples within microseconds of a load.
    pub(super) fn needs_fresh_code(&self) -> bool {
        self.front.hot.iter().any(|hot| hot.within_us.is_some())
    }
}

fn first_sentence(text: &str) -> Option<String> {
    let comment = text.lines().filter(|line| !line.starts_with("//!"));
    let words = comment.map_while(|line| line.strip_prefix("//")).flat_map(str::split_whitespace);
    let mut sentence = Vec::new();
    for word in words {
        sentence.push(word);
        if word.ends_with(['.', '?']) {
            break;
        }
    }
    (!sentence.is_empty()).then(|| sentence.join(" "))
}
