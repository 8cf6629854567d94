//! Numbers the functions and the strings of a profile.

use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use foldhash::HashMap;

use super::tables::{Function, FunctionId, Kind, StringId};
use crate::formats::file::base_name;
use crate::resolve::jit::Announced;
use crate::resolve::lineage::Moment;
use crate::resolve::native::Module;
use crate::resolve::resolver::Site;
use crate::text::{demangled, of_bytes};

const MAX_CANDIDATES_IN_NAME: usize = 6;
/// To list all the names of each address would take the square of a map's size.
const MAX_CANDIDATES: usize = 32;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key<'a> {
    /// Also whether it has more names.
    Ambiguous(Box<[StringId]>, bool),
    Native {
        module: &'a [u8],
        name: Option<StringId>,
    },
    Only(Kind),
}

/// A table of a million of these grows without reading each name again.
#[derive(PartialEq, Eq)]
struct HashedName<'a> {
    hash: u64,
    name: &'a [u8],
}

impl Hash for HashedName<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

#[derive(Default)]
pub(super) struct Names<'a> {
    pub(super) strings: Vec<Rc<[u8]>>,
    pub(super) functions: Vec<Function>,
    string_ids: HashMap<Rc<[u8]>, StringId>,
    ids: HashMap<Key<'a>, FunctionId>,
    ids_by_name: HashMap<HashedName<'a>, FunctionId>,
}

impl<'a> Names<'a> {
    pub(super) fn string(&mut self, bytes: &[u8]) -> StringId {
        self.string_ids.get(bytes).copied().unwrap_or_else(|| {
            let id = StringId::push(&mut self.strings, bytes.into());
            self.string_ids.insert(self.strings[id.index()].clone(), id);
            id
        })
    }

    /// `None` for code with no name. An untimed site becomes the one code that was ever there, if
    /// there is just one.
    pub(super) fn function_at(
        &mut self,
        site: &mut Site<'a>,
        address: u64,
        announced: &'a Announced,
    ) -> Option<FunctionId> {
        Some(match *site {
            Site::Code(code) => self.generated(code.name()),
            Site::Untimed(moment) => self.untimed(site, moment, address, announced),
            Site::Native { module, symbol: Some(symbol), .. } if module.location.is_generated() => {
                self.generated(symbol.name)
            }
            Site::Native { module, symbol, .. } => self.native(module, symbol.map(|it| it.name)),
            Site::Unannounced | Site::Unmapped => return None,
        })
    }

    pub(super) fn generated(&mut self, name: &'a [u8]) -> FunctionId {
        let key = HashedName { hash: self.ids.hasher().hash_one(name), name };
        let describe =
            || FunctionId::push(&mut self.functions, Function::new(of_bytes(name), Kind::Named));
        *self.ids_by_name.entry(key).or_insert_with(describe)
    }

    pub(super) fn native(&mut self, module: &'a Module, name: Option<&[u8]>) -> FunctionId {
        let key =
            Key::Native { module: &module.location.path, name: name.map(|it| self.string(it)) };
        self.intern(key, |names| {
            let file = || {
                format!("[{}]", of_bytes(base_name(&module.location.path)).trim_matches(['[', ']']))
            };
            let name =
                name.map_or_else(file, |it| demangled(it).unwrap_or_else(|| of_bytes(it).into()));
            Function {
                module: Some(names.string(&module.location.path)),
                ..Function::new(name, Kind::Native)
            }
        })
    }

    /// The one function of its kind, such as `[kernel]`.
    pub(super) fn only(&mut self, kind: Kind) -> FunctionId {
        self.intern(Key::Only(kind), |_| Function::new(format!("[{}]", kind.name()), kind))
    }

    fn untimed(
        &mut self,
        site: &mut Site<'a>,
        moment: Moment,
        address: u64,
        announced: &'a Announced,
    ) -> FunctionId {
        let mut codes: Vec<_> =
            announced.untimed(moment, address).take(MAX_CANDIDATES + 1).collect();
        if let [(code, true)] = codes[..] {
            *site = Site::Code(code);
        }
        let has_more = codes.len() > MAX_CANDIDATES;
        codes.truncate(MAX_CANDIDATES);
        let mut names: Vec<_> = codes.iter().map(|(code, _)| code.name()).collect();
        names.sort_unstable();
        names.dedup();
        if let [name] = names[..] {
            return self.generated(name);
        }
        let candidates: Box<[_]> = names.iter().map(|it| self.string(it)).collect();
        self.intern(Key::Ambiguous(candidates.clone(), has_more), |_| {
            let shown = names
                .iter()
                .take(MAX_CANDIDATES_IN_NAME)
                .map(|it| demangled(it).map_or(of_bytes(it), Into::into));
            let mut shown: Vec<_> = shown.collect();
            if let more @ 1.. = names.len() - shown.len() {
                shown.push(format!("{}{more} more", if has_more { "over " } else { "" }).into());
            }
            Function {
                candidates,
                ..Function::new(format!("[ambiguous: {}]", shown.join(" | ")), Kind::Ambiguous)
            }
        })
    }

    fn intern(&mut self, key: Key<'a>, describe: impl FnOnce(&mut Self) -> Function) -> FunctionId {
        self.ids.get(&key).copied().unwrap_or_else(|| {
            let function = describe(self);
            *self.ids.entry(key).or_insert(FunctionId::push(&mut self.functions, function))
        })
    }
}
