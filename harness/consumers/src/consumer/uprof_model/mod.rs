//! A model of uProf, which has no JIT interface: a sample is named by the module that it lies in,
//! and by that file's symbol table.

mod modules;
mod symbols;

use std::collections::HashMap;

use jitproof_agent::Backend;

use super::interface::{About, Consumer, Kind, Needs, Reader};
use crate::recorder::BUILTIN;
use crate::{Answer, Failure, Frame, Host, Lack, Obstacle, Question, Recorded, Workdir};
use modules::Modules;
use symbols::Symbols;

pub(super) struct UprofModel;

impl Consumer for UprofModel {
    fn about(&self) -> About<'_> {
        let description = "not uProf: modules without times and their symbol tables, on images";
        let assumes = "This is a model, not uProf. It assumes that uProf keeps no times for its \
                       modules, as its ancestor CodeXL did not: a sample goes to the last file that \
                       was mapped at its address.";
        About { assumes, variant: "image", ..About::new("uprof-model", description, Kind::Model) }
    }

    fn needs(&self, question: Question) -> Result<Needs<'_>, &'static str> {
        match question {
            Question::Function => Ok(Needs::new(BUILTIN, &[Backend::Image])),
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

    fn open<'a>(&'a self, _: &'a Workdir, recorded: &'a Recorded) -> Result<Reader<'a>, Failure> {
        let modules = Modules::new(&recorded.mappings, &recorded.forks);
        Ok(Box::new(move |_| {
            let mut tables = HashMap::new();
            let stacks = recorded.samples.iter().map(|sample| {
                let name = modules.place_of(sample).and_then(|(path, file_offset)| {
                    let symbols = tables.entry(path).or_insert_with(|| Symbols::of_file(path));
                    symbols.name_at(file_offset).map(<[u8]>::to_owned)
                });
                ((sample.tid, sample.time_ns), vec![Frame::named(name)])
            });
            Ok(Answer::Stacks(stacks.collect()))
        }))
    }
}
