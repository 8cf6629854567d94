//! A model of uProf, which has no JIT interface: a sample is named by the module that it lies in,
//! and by that file's symbol table.

mod modules;
mod symbols;

use std::collections::HashMap;

use jitproof_agent::Backend;

use super::{Consumer, ConsumerInfo, Needs, Profile};
use crate::Kind;
use crate::error::Failure;
use crate::host::{Host, Lack, Obstacle};
use crate::question::Question;
use crate::record::{Recorded, Recorder};
use crate::score::{Claim, Claims};
use modules::Modules;
use symbols::Symbols;

pub(super) struct UprofModel {
    variant: &'static str,
    backends: &'static [Backend],
}

pub(super) const ANONYMOUS: UprofModel = UprofModel { variant: "anonymous", backends: &[] };
pub(super) const IMAGE: UprofModel = UprofModel { variant: "image", backends: &[Backend::Image] };

impl Consumer for UprofModel {
    fn info(&self) -> ConsumerInfo<'_> {
        ConsumerInfo {
            name: "uprof-model",
            description: "not uProf: modules and their symbol tables, on anonymous code and on images",
            kind: Kind::Model,
        }
    }

    fn variant(&self) -> &'static str {
        self.variant
    }

    fn assumes(&self) -> Option<&'static str> {
        Some(
            "This is a model, not uProf. Its handling of a replaced module is our assumption: a \
             sample goes to the file that was mapped at its address at its time.",
        )
    }

    fn needs(&self, question: Question) -> Result<Needs, &'static str> {
        match question {
            Question::Function => {
                Ok(Needs { recorder: Recorder::Builtin, backends: self.backends.into() })
            }
            _ => Err("the model reads only symbol tables, which hold no lines, inlining or stacks"),
        }
    }

    fn version(&self, host: &Host) -> Result<String, Obstacle> {
        if let Some(Lack { problem, fix }) = host.refusal.clone() {
            let problem = format!("the timer sampler cannot record modules, and {problem}");
            return Err(Obstacle::Lack(Lack { problem, fix }));
        }
        Ok(env!("CARGO_PKG_VERSION").into())
    }

    fn open<'a>(&self, _: &Host, recorded: &'a Recorded) -> Result<Box<dyn Profile + 'a>, Failure> {
        Ok(Box::new(Opened(recorded)))
    }
}

struct Opened<'a>(&'a Recorded<'a>);

impl Profile for Opened<'_> {
    fn claims(&self, _: Question) -> Result<Claims, Failure> {
        let Recorded { samples, mappings, forks, .. } = self.0;
        let mut modules = Modules::new(mappings, forks);
        let mut tables = HashMap::new();
        let claims = samples.iter().map(|sample| {
            let name = modules.place_of(sample).and_then(|(path, file_offset)| {
                let symbols = tables.entry(path).or_insert_with(|| Symbols::of_file(path));
                symbols.name_at(file_offset).map(<[u8]>::to_owned)
            });
            ((sample.tid, sample.time_ns), Claim::Function(name))
        });
        Ok(claims.collect())
    }
}
