//! Holds `--help` and the reference tables of `docs/` to the code.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use clap::{Arg, Command, CommandFactory, Parser};
use jitproof_testkit::{assert_in_manual, table};
use jitproof_vm::Fault;

use crate::Cli;

fn commands() -> Vec<Command> {
    let mut cli = Cli::command();
    cli.build();
    cli.get_subcommands().filter(|command| command.get_name() != "help").cloned().collect()
}

fn examples(command: &Command) -> Vec<String> {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let lines = text.lines().filter_map(|line| line.strip_prefix("  "));
    let is_command = |line: &&str| line.starts_with("jitproof ") || line.starts_with("mkdir ");
    lines.filter(is_command).map(String::from).collect()
}

fn option_row(arg: &Arg) -> [String; 2] {
    let mut meaning = arg.get_help().expect("every option has help").to_string();
    let choices = arg.get_possible_values();
    if arg.get_action().takes_values() {
        let choices: Vec<_> = choices.iter().map(|it| format!("`{}`", it.get_name())).collect();
        if !choices.is_empty() {
            meaning += &format!(". One of {}", choices.join(", "));
        }
        if let [default] = arg.get_default_values() {
            meaning += &format!(" [default: {}]", default.display());
        }
    }
    let short = arg.get_short().map(|letter| format!("`-{letter}`, ")).unwrap_or_default();
    [format!("{short}`{arg}`"), meaning]
}

#[test]
fn every_command_has_examples_that_parse() {
    for command in commands() {
        let mut examples = examples(&command);
        examples.retain(|example| example.starts_with("jitproof "));
        assert!(!examples.is_empty(), "{} has no example", command.get_name());
        for example in examples {
            let words = example.split(' ').take_while(|&word| word != ">");
            Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
}

#[test]
fn the_manual_has_every_command_and_option() {
    // Several commands share an option, which is described under the first.
    let mut described = HashMap::new();
    for command in commands() {
        let about = command.get_about().expect("every command has help");
        let mut text = format!("{about}.\n\n```sh\n{}\n```\n", examples(&command).join("\n"));
        let options = command.get_arguments().filter(|arg| arg.get_id() != "help");
        let mut rows: Vec<_> = options.map(option_row).collect();
        for row in &mut rows {
            let first = described.entry(row.clone()).or_insert(command.get_name().to_owned());
            if first != command.get_name() {
                row[1] = format!("As for `{first}`");
            }
        }
        if !rows.is_empty() {
            text += &format!("\n{}", table(["Option", "Meaning"], rows));
        }
        assert_in_manual("docs/reference/commands.md", command.get_name(), &text);
    }
}

#[test]
fn the_manual_has_every_scenario() {
    let suite = crate::suite().unwrap();
    let rows = suite.scenarios().iter().map(|scenario| {
        let name = scenario.name();
        [format!("[`{name}`](scenarios/{name}.toy)"), scenario.summary().into()]
    });
    assert_in_manual(
        "conformance/README.md",
        "scenarios",
        &table(["Scenario", "What happens"], rows),
    );
}

#[test]
fn the_manual_has_every_fault_and_consumer() {
    let pages = include_str!("../../judge/README.md").to_owned()
        + include_str!("../../consumers/README.md");
    let faults = Fault::ALL.iter().map(|fault| fault.name());
    for name in faults.chain(jitproof_consumers::shipped().map(|it| it.about().name)) {
        let is_in_first_column = |line: &str| {
            line.split('|').nth(1).is_some_and(|cell| cell.contains(&format!("`{name}`")))
        };
        assert!(pages.lines().any(is_in_first_column), "no table has {name}");
    }
}

fn pages_in(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let ours = paths.filter(|it| !it.ends_with("target") && !it.ends_with(".git"));
    let all = ours.flat_map(|it| if it.is_dir() { pages_in(&it) } else { vec![it] });
    all.filter(|it| it.extension().is_some_and(|it| it == "md")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        String::from_iter(kept).trim().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in pages_in(Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|it| Some(it.split_once(')')?.0));
        for link in links.filter(|it| !it.starts_with("https:")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading =
                |text: String| text.lines().any(|it| it.starts_with('#') && anchor(it) == wanted);
            if !(path.exists() && wanted.is_empty()
                || fs::read_to_string(path).is_ok_and(has_heading))
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
