//! The hottest machine code, with a share for each instruction.

mod arrows;
mod between;
mod body;
mod listing;
mod render;
mod sources;
mod spans;
mod totals;

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use self::between::Between;
use self::body::Body;
use self::listing::Listing;
use super::matching::{NoSuchFunction, named};
use super::percent;
use super::report::Count;
use crate::profile::Profile;
use crate::profile::lacks::why_no_lines;
use crate::profile::names::Names;
use crate::profile::tables::FunctionId;
use crate::text::counted;

/// Regions with a smaller share are left out, but for the hottest.
const MIN_SHARE_PERCENT: f64 = 2.0;
/// With fewer, an instruction's share says little.
const ENOUGH_SAMPLES: u64 = 1000;
const ENOUGH_SAMPLES_IN_REGION: u64 = 100;
const MAX_FUNCTIONS_LISTED: usize = 20;

/// A kind of line that goes between instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interleaved {
    /// What the line table points at, with the line's text if its file is found.
    Source,
    /// The bytecode that it was compiled from.
    Bytecode,
    /// The compiler's intermediate form.
    Ir,
}

impl Interleaved {
    fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Bytecode => "bytecode",
            Self::Ir => "ir",
        }
    }
}

/// How to make an [`Annotation`].
#[derive(Clone, Debug)]
pub struct AnnotateOptions {
    /// Shows the whole of each sampled function of this name, in place of the hottest regions.
    /// Failing any, it may be a word in their names, and then any part.
    pub function: Option<String>,
    /// The most regions that are shown. The default is 10.
    pub max_regions: usize,
    /// By default, every kind.
    pub interleaved: Vec<Interleaved>,
}

impl Default for AnnotateOptions {
    fn default() -> Self {
        let interleaved = vec![Interleaved::Source, Interleaved::Bytecode, Interleaved::Ir];
        Self { function: None, max_regions: 10, interleaved }
    }
}

/// The hottest regions of code, then the hottest functions and the split by tier.
///
/// A region is in one version of one function. Code that only moved is one version.
#[derive(Debug, Serialize)]
pub struct Annotation {
    event: String,
    samples: u64,
    regions: Vec<Region>,
    functions: Vec<Share>,
    tiers: Vec<Share>,
    warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Region {
    function: Share,
    /// Its tier, its version and where it stood.
    facts: Vec<String>,
    lines: Vec<Line>,
    loops: Vec<Share>,
    source_lines: Vec<Share>,
    #[serde(skip)]
    id: FunctionId,
}

#[derive(Debug, Serialize)]
struct Line {
    /// `code`, or the name of an [`Interleaved`].
    kind: &'static str,
    /// In percent of all samples.
    share: Option<f64>,
    place: String,
    margin: String,
    text: String,
}

#[derive(Debug, Serialize)]
struct Share {
    name: String,
    samples: u64,
    /// In percent.
    share: f64,
    /// The number of a function's hottest region, if one is shown.
    region: Option<usize>,
}

impl Annotation {
    /// `profile` must have been opened with [`Detail::Code`](crate::Detail::Code).
    pub fn new(profile: &Profile, options: &AnnotateOptions) -> Result<Self, NoSuchFunction> {
        let tables = &profile.tables;
        let mut counts = vec![Count::default(); profile.sightings.len()];
        for sample in profile.lead_samples() {
            counts[tables[sample.stack].frame.index()].add(profile.weight_of(sample));
        }
        let all = Count::sum(counts.iter().copied());
        let (mut bodies, mut tiers) = (BTreeMap::new(), BTreeMap::<_, Count>::new());
        for (index, count) in counts.into_iter().enumerate().filter(|(_, it)| it.samples > 0) {
            let body = Body::new(profile, index, count);
            tiers.entry(tables.tier(body.frame)).or_default().merge(count);
            match bodies.entry(body.key()) {
                Entry::Vacant(free) => _ = free.insert(body),
                Entry::Occupied(mut known) => known.get_mut().absorb(body),
            }
        }
        let mut bodies_by_function = BTreeMap::<FunctionId, Vec<Body<'_>>>::new();
        for ((function, _), body) in bodies {
            bodies_by_function.entry(function).or_default().push(body);
        }
        let count_of = |bodies: &[Body<'_>]| Count::sum(bodies.iter().map(Body::count));
        let mut functions: Vec<_> = bodies_by_function.into_iter().collect();
        functions.sort_by_cached_key(|(_, bodies)| Reverse(count_of(bodies)));

        let share = |name: &str, count: Count| Share::new(name, count, all.weight);
        let hottest = functions.iter().take(MAX_FUNCTIONS_LISTED);
        let hottest =
            hottest.map(|(id, bodies)| (*id, share(&tables[*id].shown_name(), count_of(bodies))));
        let hottest = Vec::from_iter(hottest);
        let mut tiers: Vec<_> = tiers.iter().map(|(tier, &count)| share(tier, count)).collect();
        tiers.sort_by(|a, b| b.share.total_cmp(&a.share));

        match &options.function {
            Some(wanted) => {
                let ids =
                    BTreeSet::from_iter(named(wanted, functions.iter().map(|it| it.0), tables)?);
                functions.retain(|(id, _)| ids.contains(id));
            }
            None => {
                let is_hot = |(_, bodies): &&(_, Vec<_>)| {
                    percent(count_of(bodies).weight, all.weight) >= MIN_SHARE_PERCENT
                };
                functions.truncate(functions.iter().take_while(is_hot).count().max(1));
            }
        }
        let between = Between::new(profile, &options.interleaved);
        let mut builder = Builder {
            profile,
            options,
            names: Names::default(),
            between,
            total_weight: all.weight,
            regions: Vec::new(),
        };
        functions.into_iter().for_each(|(_, bodies)| builder.add_function(bodies));
        let changed_source = builder.between.warning();
        let regions = builder.finish();
        let without_lines = regions.first().filter(|it| {
            it.source_lines.is_empty() && options.interleaved.contains(&Interleaved::Source)
        });
        let why = without_lines.and_then(|it| why_no_lines(tables[it.id].kind, &profile.resolver));
        let no_lines = why.map(|why| format!("the first region has no source lines: {why}"));
        let warnings = too_few_samples(all.samples, &regions)
            .into_iter()
            .chain(changed_source)
            .chain(no_lines)
            .collect();
        let with_region = |(id, share)| Share {
            region: regions.iter().position(|it| it.id == id).map(|it| it + 1),
            ..share
        };
        let functions = hottest.into_iter().map(with_region).collect();
        Ok(Self {
            event: profile.lead().name.clone(),
            samples: all.samples,
            regions,
            functions,
            tiers,
            warnings,
        })
    }

    /// Why the figures may mislead.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

fn too_few_samples(samples: u64, regions: &[Region]) -> Option<String> {
    let hottest = regions.first().map_or(0, |region| region.function.samples);
    let lack = match (samples, hottest) {
        (..ENOUGH_SAMPLES, _) => counted(samples, "sample"),
        (_, ..ENOUGH_SAMPLES_IN_REGION) => {
            format!("{} in the first region", counted(hottest, "sample"))
        }
        _ => return None,
    };
    Some(format!(
        "too few samples: with {lack}, shares by instruction are mostly noise. Record for longer, or at a higher rate"
    ))
}

struct Builder<'a> {
    profile: &'a Profile,
    options: &'a AnnotateOptions,
    /// For the targets of calls.
    names: Names<'a>,
    between: Between<'a>,
    total_weight: u64,
    regions: Vec<Region>,
}

impl<'a> Builder<'a> {
    fn add_function(&mut self, mut bodies: Vec<Body<'a>>) {
        // The hottest of each shape stands for the others.
        bodies.sort_by_cached_key(|body| (Reverse(body.count()), body.frame.address));
        let (has_several, mut by_shape) = (bodies.len() > 1, BTreeMap::<_, Body<'a>>::new());
        for (index, body) in bodies.into_iter().enumerate() {
            let shape = has_several.then(|| body.shape(self.profile, &mut self.names)).flatten();
            match by_shape.entry(shape.ok_or(index)) {
                Entry::Occupied(mut alike) => alike.get_mut().absorb(body),
                Entry::Vacant(free) => _ = free.insert(body),
            }
        }
        let mut versions: Vec<_> = by_shape.into_values().collect();
        versions.sort_by_key(|body| body.site.code().map(|code| code.loaded_ns()));
        for (index, body) in versions.iter().enumerate() {
            let mut facts = vec![self.profile.tables.tier(body.frame).into_owned()];
            facts.extend(
                (versions.len() > 1)
                    .then(|| format!("version {} of {}", index + 1, versions.len())),
            );
            facts.extend(
                (body.places.len() > 1)
                    .then(|| format!("sampled at {} addresses", body.places.len())),
            );
            self.add_version(body, &facts);
        }
    }

    fn add_version(&mut self, body: &Body<'a>, facts: &[String]) {
        let (function, total_weight) =
            (&self.profile.tables[body.frame.function], self.total_weight);
        let region = |count: Count, fact: String, lines| Region {
            function: Share::new(function.shown_name(), count, total_weight),
            facts: facts.iter().cloned().chain([fact]).collect(),
            lines,
            loops: Vec::new(),
            source_lines: Vec::new(),
            id: body.frame.function,
        };
        let code = match body.code(self.profile) {
            Ok(code) => code,
            Err(why) => {
                let lines = listing::bare_addresses(body, total_weight);
                return self.regions.push(region(
                    body.count(),
                    format!("not disassembled: {why}"),
                    lines,
                ));
            }
        };
        let listing = Listing::new(body, &code);
        let mut spans = if self.options.function.is_some() {
            vec![listing.whole()]
        } else {
            listing.hot_spans()
        };
        spans.sort_by_cached_key(|span| Reverse(listing.count_in(span)));
        for span in spans.into_iter().take(self.options.max_regions) {
            let (count, place) =
                (listing.count_in(&span), format!("at {:#x}", listing.address_at(span.start)));
            let (lines, by_source) = listing.lines(
                span.clone(),
                self.profile,
                &mut self.names,
                &mut self.between,
                total_weight,
            );
            self.regions.push(Region {
                loops: totals::hottest(listing.loops_in(&span), total_weight),
                source_lines: totals::hottest(by_source.into_iter(), total_weight),
                ..region(count, place, lines)
            });
        }
    }

    fn finish(mut self) -> Vec<Region> {
        self.regions.sort_by(|a, b| b.function.share.total_cmp(&a.function.share));
        let is_hot = |region: &&Region| {
            self.options.function.is_some() || region.function.share >= MIN_SHARE_PERCENT
        };
        let hot_count = self.regions.iter().take_while(is_hot).count();
        self.regions.truncate(hot_count.max(1).min(self.options.max_regions));
        self.regions
    }
}
