//! One version of one function's machine code, and the samples in it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::ptr;

use crate::formats::jitdump::are_blank;
use crate::formats::machine::disassemble::{Instruction, Target, disassemble};
use crate::formats::unwind::InstructionSet;
use crate::profile::Profile;
use crate::profile::names::Names;
use crate::profile::tables::{Frame, FunctionId, Kind};
use crate::profile::view::report::Count;
use crate::resolve::resolver::Site;
use crate::resolve::timeline::Span;
use crate::resolve::unannounced;

/// Larger code is not disassembled.
pub(super) const MAX_CODE_BYTES: usize = 4 << 20;

type Pieces<'a> = Cow<'a, [(u64, Box<[u8]>)]>;

pub(super) struct Body<'a> {
    /// That of its first sample.
    pub(super) frame: &'a Frame,
    pub(super) site: Site<'a>,
    pub(super) pid: u32,
    /// When its targets were what its bytes say.
    pub(super) time_ns: u64,
    /// Tells it from other code of its function.
    identity: (usize, u64),
    /// By offset in the code; or by address, where there is no code.
    pub(super) hits: BTreeMap<u64, Count>,
    /// Where it has stood.
    pub(super) places: Vec<u64>,
    /// The recording's copy, of named code whose bytes were not announced.
    kept: Option<unannounced::Pieces>,
}

impl<'a> Body<'a> {
    /// With the samples of the frame that has this index.
    pub(super) fn new(profile: &'a Profile, index: usize, count: Count) -> Self {
        let (frame, (pid, mut time_ns)) = (&profile.tables.frames[index], profile.sightings[index]);
        let mut site = profile.resolver.site(pid, time_ns, frame.address, &mut Span::default());
        let found_site = site;
        Names::default().function_at(&mut site, frame.address, &profile.resolver.announced);
        if profile.tables[frame.function].kind == Kind::Kernel {
            site = Site::Unmapped;
        }
        let (mut identity, mut places, mut place) = ((0, 0), Vec::new(), frame.address);
        let kept = addresses_without_bytes(profile, (found_site, site), frame, time_ns)
            .and_then(|it| kept_bytes(profile, it, (pid, time_ns), frame.address));
        if let Some([(start, _)]) = kept.as_deref() {
            let position =
                site.code().filter(|it| it.text().is_some()).map_or(0, |it| it.position());
            (identity, places, place) =
                ((position as usize, *start), vec![*start], frame.address - start);
        } else if let Some(found) = profile.found_code.get(&frame.function) {
            place = found.offset_of(frame.address);
        } else if let Some((code, text)) = site.code().and_then(|code| Some((code, code.text()?))) {
            let version = text.version_at(time_ns, &mut Span::default());
            let mut starts = version.pieces.iter().scan(0, |offset, (start, bytes)| {
                let origin = start.wrapping_sub(*offset);
                *offset += bytes.len() as u64;
                Some(origin)
            });
            // A jitdump's MOVE gives no bytes, so those at hand are right only for where it was.
            if !starts.any(|origin| frame.address.wrapping_sub(origin) == code.offset()) {
                time_ns = version.time_ns;
            }
            (identity, places, place) =
                ((ptr::from_ref(version).addr(), 0), vec![version.pieces[0].0], code.offset());
        } else if let Site::Native { module, symbol, offset } = site {
            let start = symbol.map_or(0, |it| it.start);
            (identity, place) = ((ptr::from_ref(module).addr(), start), offset - start);
        }
        Self { frame, site, pid, time_ns, identity, hits: [(place, count)].into(), places, kept }
    }

    /// Frames with one key are in one body.
    pub(super) fn key(&self) -> (FunctionId, (usize, u64)) {
        (self.frame.function, self.identity)
    }

    pub(super) fn absorb(&mut self, other: Self) {
        for (offset, count) in other.hits {
            self.hits.entry(offset).or_default().merge(count);
        }
        self.places.extend(other.places);
        self.places.sort_unstable();
        self.places.dedup();
    }

    pub(super) fn count(&self) -> Count {
        Count::sum(self.hits.values().copied())
    }

    /// An error says why it cannot be disassembled.
    pub(super) fn code(&self, profile: &'a Profile) -> Result<Code<'a>, &'static str> {
        let kept_set = profile.resolver.run.code.instruction_set();
        let (instruction_set, pieces) = match self.site {
            _ if let Some(pieces) = &self.kept => (kept_set, pieces.clone().into()),
            Site::Code(code) if let Some(text) = code.text() => {
                let pieces = &text.version_at(self.time_ns, &mut Span::default()).pieces;
                if pieces.iter().all(|(_, bytes)| are_blank(bytes)) {
                    return Err(
                        "its announced bytes are all zero, and only `jitproof record` keeps the real ones",
                    );
                }
                (
                    text.instruction_set.ok_or("it is neither x86-64 nor AArch64")?,
                    Pieces::from(pieces),
                )
            }
            Site::Native { module, symbol: Some(symbol), offset } => {
                let start = self.frame.address.wrapping_sub(offset - symbol.start);
                let (instruction_set, bytes) =
                    module.code_of(symbol).ok_or("its file is not here, or has changed")?;
                (instruction_set, vec![(start, bytes.into())].into())
            }
            Site::Native { .. } => return Err("its file has no symbol for it"),
            _ if let Some(found) = profile.found_code.get(&self.frame.function) => {
                (kept_set, Pieces::from(&found.pieces))
            }
            _ => {
                return Err(match profile.tables[self.frame.function].kind {
                    Kind::Named => {
                        "a map has no bytes, and the recording kept none of this code, as `jitproof record` does"
                    }
                    Kind::Ambiguous => "it is not known which code was there at the time",
                    Kind::Unnamed => {
                        "nothing announced it, and the recording kept no code there, as `jitproof record` does"
                    }
                    Kind::Native | Kind::Kernel | Kind::Cut => "it is the kernel's",
                });
            }
        };
        match pieces.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() {
            ..=MAX_CODE_BYTES => Ok(Code { instruction_set, pieces }),
            _ => Err("it is over the limit of 4 MiB"),
        }
    }

    /// The function that an address outside this body was in, and how far in.
    pub(super) fn name_at(
        &self,
        profile: &'a Profile,
        names: &mut Names<'a>,
        address: u64,
    ) -> Option<(FunctionId, u64)> {
        let mut site = profile.resolver.site(self.pid, self.time_ns, address, &mut Span::default());
        let function = names.function_at(&mut site, address, &profile.resolver.announced)?;
        Some((function, site.offset().unwrap_or(0)))
    }

    /// Equal for two bodies that differ only in where they and their targets stand.
    pub(super) fn shape(&self, profile: &'a Profile, names: &mut Names<'a>) -> Option<u64> {
        let (code, mut hasher) = (self.code(profile).ok()?, DefaultHasher::new());
        for instruction in disassemble(code.instruction_set, &code.pieces, &Default::default()) {
            let Some(target) = instruction.target else {
                instruction.bytes.hash(&mut hasher);
                continue;
            };
            let (Target::Jump(to) | Target::Call(to) | Target::Relative(to) | Target::Constant(to)) =
                target;
            let inside = code.offset_of(to);
            let outside = inside.is_none().then(|| self.name_at(profile, names, to)).flatten();
            let unknown = Some(to).filter(|_| inside.is_none() && outside.is_none());
            let operation =
                instruction.text.split(['[', '$']).next().and_then(|it| it.split("0x").next());
            (instruction.bytes.len(), operation, inside, outside, unknown).hash(&mut hasher);
        }
        Some(hasher.finish())
    }
}

/// Those of named code in one piece, if no true bytes of it were announced. The sites are that of
/// `frame` as it was found, and once a single name has settled it.
fn addresses_without_bytes(
    profile: &Profile,
    sites: (Site<'_>, Site<'_>),
    frame: &Frame,
    time_ns: u64,
) -> Option<Range<u64>> {
    let addresses = match (sites.0, sites.1.code().and_then(|code| Some((code, code.text()?)))) {
        (_, Some((code, text))) => {
            let is_blank = matches!(&text.version_at(time_ns, &mut Span::default()).pieces[..], [(_, bytes)] if are_blank(bytes));
            let start = frame.address.checked_sub(code.offset()).filter(|_| is_blank)?;
            start..start.checked_add(code.size_bytes())?
        }
        (Site::Untimed(moment), None) if profile.tables[frame.function].kind == Kind::Named => {
            profile.resolver.announced.untimed_around(moment, frame.address)?
        }
        _ => return None,
    };
    Some(addresses).filter(|it| it.end - it.start <= MAX_CODE_BYTES as u64)
}

/// The run of kept bytes in `addresses` that has `address`.
fn kept_bytes(
    profile: &Profile,
    addresses: Range<u64>,
    sighting: (u32, u64),
    address: u64,
) -> Option<unannounced::Pieces> {
    let run = &profile.resolver.run;
    let (view, next) =
        run.code.view_at(&run.processes.lineage, sighting, address, &mut Span::default())?;
    // Its page may have got it only since it was last read.
    let mut pieces = run.code.read(next.map_or(view, |it| view.after(it)), addresses);
    pieces.retain(|(start, bytes)| (*start..start + bytes.len() as u64).contains(&address));
    (!pieces.is_empty()).then_some(pieces)
}

pub(super) struct Code<'a> {
    instruction_set: InstructionSet,
    pieces: Pieces<'a>,
}

impl Code<'_> {
    pub(super) fn instructions(&self, body: &Body<'_>) -> Vec<Instruction<'_>> {
        disassemble(self.instruction_set, &self.pieces, &body.hits.keys().copied().collect())
    }

    pub(super) fn offset_of(&self, address: u64) -> Option<u64> {
        let mut piece_offset = 0;
        self.pieces.iter().find_map(|(start, bytes)| {
            let (into, size_bytes) = (address.wrapping_sub(*start), bytes.len() as u64);
            piece_offset += size_bytes;
            (into < size_bytes).then(|| piece_offset - size_bytes + into)
        })
    }
}
