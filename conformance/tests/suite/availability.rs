//! Tests that need a consumer which may be missing. Those never pass.

use std::env;
use std::error::Error;

use globset::Glob;
use jitproof_consumers::{Lack, shipped};
use jitproof_judge::unavailable_consumers;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

const REQUIRE: &str = "JITPROOF_REQUIRE";

pub(crate) struct Availability {
    missing: Vec<(&'static str, Lack)>,
    required: Vec<&'static str>,
    args: Arguments,
}

impl Availability {
    pub(crate) fn find(args: &Arguments) -> Result<Self, Box<dyn Error>> {
        let globs = env::var_os(REQUIRE).unwrap_or_default();
        let mut required = Vec::new();
        for glob in globs.to_string_lossy().split(',').map(str::trim).filter(|g| !g.is_empty()) {
            let matcher = Glob::new(glob).map_err(|e| format!("{REQUIRE}: {e}"))?.compile_matcher();
            let names = shipped().map(|consumer| consumer.about().name);
            let matching: Vec<_> = names.filter(|name| matcher.is_match(name)).collect();
            if matching.is_empty() {
                return Err(format!("{REQUIRE}: no consumer matches {glob:?}").into());
            }
            required.extend(matching);
        }
        Ok(Self { missing: unavailable_consumers()?, required, args: args.clone() })
    }

    pub(crate) fn has(&self, consumer: &str) -> bool {
        self.lack(consumer).is_none()
    }

    pub(crate) fn requires(&self, consumer: &str) -> bool {
        self.required.contains(&consumer)
    }

    pub(crate) fn trial(
        &self,
        name: String,
        consumer: &str,
        test: impl FnOnce() -> Result<Completion, Failed> + Send + 'static,
    ) -> Trial {
        let Some(lack) = self.lack(consumer).map(Lack::to_string) else {
            return Trial::ignorable_test(name, test);
        };
        if self.requires(consumer) {
            return Trial::test(name, move || Err(format!("{REQUIRE} names it: {lack}").into()));
        }
        jitproof_testkit::ignored(name, lack, &self.args)
    }

    fn lack(&self, consumer: &str) -> Option<&Lack> {
        self.missing.iter().find(|(name, _)| *name == consumer).map(|(_, lack)| lack)
    }
}
