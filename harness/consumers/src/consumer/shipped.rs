//! The consumers that come with jitproof, and choosing among them.

use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use super::debugger::Debugger;
use super::{
    Consumer, ConsumerFile, Kind, builtin, hotspot, oprofile, perf, samply, totals, uprof_model,
    vtune_model,
};
use crate::host::find_program;
use crate::{Error, Tool};

static SHIPPED: LazyLock<Vec<Arc<dyn Consumer>>> = LazyLock::new(|| {
    vec![
        Arc::new(builtin::FROM_JOURNAL),
        Arc::new(builtin::FROM_JITDUMP),
        Arc::new(perf::WITH_MAP),
        Arc::new(perf::WITH_JITDUMP),
        Arc::new(perf::WITH_IMAGE),
        Arc::new(samply::WITH_MAP),
        Arc::new(samply::WITH_JITDUMP),
        Arc::new(hotspot::WITH_MAP),
        Arc::new(hotspot::WITH_JITDUMP),
        Arc::new(hotspot::WITH_IMAGE),
        Arc::new(ConsumerFile::shipped(include_str!("../../files/bpftrace.toml"))),
        Arc::new(ConsumerFile::shipped(include_str!("../../files/blazesym.toml"))),
        Arc::new(oprofile::Oprofile),
        Arc::new(Debugger::Gdb),
        Arc::new(Debugger::Lldb),
        Arc::new(totals::Vtune),
        Arc::new(vtune_model::VtuneModel),
        Arc::new(totals::Uprof),
        Arc::new(uprof_model::UprofModel),
    ]
});

/// The consumers that come with jitproof, in the order of the matrix.
pub fn shipped() -> impl Iterator<Item = &'static dyn Consumer> {
    SHIPPED.iter().map(|consumer| &**consumer)
}

/// The shipped consumers called `names`, and `others`; or all that are shipped if both are empty.
/// One of the `others` takes the place of a tool that is shipped under its name.
pub fn choose<'a>(
    names: &[String],
    others: &'a [Arc<dyn Consumer>],
) -> Result<Vec<&'a dyn Consumer>, Error> {
    let mut added = Vec::new();
    for about in others.iter().map(|other| other.about()) {
        let is_ours =
            |it: &dyn Consumer| it.about().name == about.name && it.about().kind != Kind::Real;
        let problem = if added.contains(&about.name) {
            format!("another file has the name {:?}; change `name` in one of them", about.name)
        } else if shipped().any(is_ours) {
            "`name` is that of one of jitproof's own consumers; choose another".into()
        } else {
            added.push(about.name);
            continue;
        };
        return Err(Error::in_file(about.file.unwrap_or(about.name.as_ref()), problem));
    }
    let remaining = || shipped().filter(|it| !added.contains(&it.about().name));
    let known: Vec<_> = remaining().map(|it| it.about().name).chain(added.clone()).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(Error::unknown("consumer", name, &known));
    }
    let wants_all = names.is_empty() && others.is_empty();
    let chosen =
        remaining().filter(|it| wants_all || names.iter().any(|name| name == it.about().name));
    Ok(chosen.map(|it| it as _).chain(others.iter().map(|other| &**other as _)).collect())
}

impl FromStr for Tool {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut known: Vec<_> = shipped().filter_map(|known| known.about().tool).collect();
        known.sort_unstable();
        known.dedup();
        let Some((name, path)) = text.split_once('=').filter(|(name, _)| known.contains(name))
        else {
            let known = known.join(", ");
            return Err(Error::Usage(format!("write NAME=PATH, where NAME is one of {known}")));
        };
        let missing = || {
            Error::Usage(format!(
                "{path:?} is not a program that can be run; give an executable's path"
            ))
        };
        Ok(Self { name: name.into(), path: find_program(path).ok_or_else(missing)? })
    }
}
