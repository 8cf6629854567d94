//! A set of scenarios with the expectations that go with it.

use std::path::Path;
use std::sync::Arc;

use globset::Glob;
use jitproof_agent::Backend;
use jitproof_consumers::Error;

use crate::check::Check;
use crate::expectations::Expectations;
use crate::report::Report;
use crate::runtimes::Runtime;
use crate::subject::toy::{Conditions, Scenario, Toy};
use crate::verify::Audit;

/// Scenarios, and what each consumer is known to make of them.
#[derive(Clone, Debug)]
pub struct Suite {
    scenarios: Vec<Scenario>,
    expectations: Expectations,
    runtimes: Vec<Runtime>,
    /// How the VM announces its code in the checks that this makes.
    pub conditions: Conditions,
}

impl Suite {
    /// Reads scenarios as (name, text) and expectations as (consumer, text).
    pub fn parse(scenarios: &[(&str, &str)], expectations: &[(&str, &str)]) -> Result<Self, Error> {
        let names: Vec<_> = scenarios.iter().map(|&(name, _)| name).collect();
        let scenarios = scenarios.iter().map(|(name, text)| Scenario::parse(name, text));
        Ok(Self {
            scenarios: scenarios.collect::<Result<_, _>>()?,
            expectations: Expectations::parse(expectations, &names)?,
            runtimes: Vec::new(),
            conditions: Conditions::default(),
        })
    }

    /// Reads runtimes as (name, text), and their workloads as (file name, text).
    pub fn with_runtimes(
        self,
        runtimes: &[(&str, &str)],
        workloads: &[(&str, &str)],
    ) -> Result<Self, Error> {
        let runtimes = runtimes.iter().map(|(name, text)| Runtime::parse(name, text, workloads));
        Ok(Self { runtimes: runtimes.collect::<Result<_, _>>()?, ..self })
    }

    /// Each runtime's name and summary.
    pub fn runtimes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.runtimes.iter().map(|it| (&*it.name, &*it.summary))
    }

    /// Adds the runtimes that match any of `globs`. `collector` is the library that Java needs.
    pub fn add_runtimes(
        &self,
        check: &mut Check,
        globs: &[String],
        collector: &'static [u8],
    ) -> Result<(), Error> {
        check.runtimes = matching("runtime", &self.runtimes, |it| &it.name, globs)?
            .into_iter()
            .cloned()
            .collect();
        check.named_runtimes = globs.into();
        check.collector = collector;
        Ok(())
    }

    /// Runs a scenario under `verify`, and holds the probes against the ledger.
    pub fn audit(&self, scenario: &Scenario, backends: &[Backend]) -> Result<Audit, Error> {
        Audit::of(&Toy { scenario: scenario.clone(), conditions: self.conditions }, backends)
    }

    /// Reads each `CONSUMER.toml` in `dir`, in place of what was known of that consumer.
    pub fn read_expectations(&mut self, dir: &Path) -> Result<(), Error> {
        let names: Vec<_> = self.scenarios.iter().map(Scenario::name).collect();
        self.expectations.read_dir(dir, &names)
    }

    /// The scenarios, in the order of the matrix.
    pub fn scenarios(&self) -> &[Scenario] {
        &self.scenarios
    }

    /// A check of the scenarios that match any of `globs`, or of all if there is none.
    /// A glob that matches nothing is an error.
    pub fn check(&self, globs: &[impl AsRef<str>]) -> Result<Check, Error> {
        let chosen = matching("scenario", &self.scenarios, Scenario::name, globs)?;
        Ok(self.check_of(if globs.is_empty() {
            self.scenarios.clone()
        } else {
            chosen.into_iter().cloned().collect()
        }))
    }

    /// A check of these scenarios, which need not be the suite's. Their names must differ.
    pub fn check_of(&self, scenarios: impl IntoIterator<Item = Scenario>) -> Check {
        let subject = |scenario| Arc::new(Toy { scenario, conditions: self.conditions }) as _;
        let subjects = scenarios.into_iter().map(subject).collect();
        Check { subjects, expectations: self.expectations.clone(), ..Check::default() }
    }

    /// [Merges](Report::merge) JSON reports, with this suite's scenarios first.
    pub fn merge(&self, paths: &[impl AsRef<Path>]) -> Result<Report, Error> {
        let scenarios: Vec<_> = self.scenarios.iter().map(|it| (it.name(), it.summary())).collect();
        Report::merge(paths, &scenarios)
    }

    /// What each consumer is known to do.
    pub fn expectations(&self) -> &Expectations {
        &self.expectations
    }
}

/// In their own order. A glob that matches nothing is an error.
fn matching<'a, T>(
    what: &str,
    all: &'a [T],
    name: fn(&T) -> &str,
    globs: &[impl AsRef<str>],
) -> Result<Vec<&'a T>, Error> {
    let (mut matchers, names) = (Vec::new(), Vec::from_iter(all.iter().map(name)));
    for glob in globs.iter().map(AsRef::as_ref) {
        let bad = |error: globset::Error| {
            Error::Usage(format!(
                "bad pattern {glob:?}: {}; write it like reuse or 'move*'",
                error.kind()
            ))
        };
        let matcher = Glob::new(glob).map_err(bad)?.compile_matcher();
        if !names.iter().any(|name| matcher.is_match(name)) {
            return Err(Error::Usage(format!(
                "no {what} matches {glob:?}; choose from {}",
                names.join(", ")
            )));
        }
        matchers.push(matcher);
    }
    Ok(all.iter().filter(|it| matchers.iter().any(|glob| glob.is_match(name(it)))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(globs: &[&str]) -> Result<Vec<String>, String> {
        let scenarios = ["static", "reuse", "reuse-partial"].map(|name| (name, "// A test."));
        let check = Suite::parse(&scenarios, &[]).unwrap().check(globs);
        let scenarios = check.map_err(|error| error.to_string())?.subjects;
        Ok(scenarios.iter().map(|scenario| scenario.name().to_owned()).collect())
    }

    #[test]
    fn globs_choose_each_scenario_once_in_the_suites_order() {
        assert_eq!(chosen(&["reuse"]).unwrap(), ["reuse"]);
        assert_eq!(chosen(&["re*", "reuse", "st*"]), chosen(&[]));
    }

    #[test]
    fn a_glob_that_matches_nothing_is_refused_even_beside_one_that_does() {
        assert!(chosen(&["static", "mvoe"]).unwrap_err().contains("no scenario matches \"mvoe\""));
        assert!(chosen(&["[a"]).unwrap_err().contains("bad pattern"));
    }
}
