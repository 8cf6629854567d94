//! Makes the table of frames: what each address of a stack stands for.

use foldhash::HashMap;

use super::names::Names;
use super::options::{Detail, Inlined, ProfileOptions};
use super::roots::Start;
use super::tables::{Frame, FrameId, FunctionId, Kind, Tables};
use super::unnamed::{FoundCode, Unnamed};
use crate::resolve::native::Module;
use crate::resolve::resolver::{Resolver, Site};
use crate::resolve::timeline::{Resolved, Span};
use crate::runtime::Name;

/// A power of two. It is far more than most programs have hot, and fits in the processor's cache.
const CACHE_ENTRIES: usize = 1 << 14;

/// What an address stands for, during `span`.
#[derive(Clone, Copy)]
pub(super) struct Location {
    pid: u32,
    address: u64,
    pub(super) span: Span,
    /// The innermost. `None` for a return address that is in no code.
    pub(super) frame: Option<FrameId>,
    pub(super) start: Start,
}

/// A process and a time at which a frame was met, by which its code can be found again.
pub(crate) type Sighting = (u32, u64);

pub(super) struct Frames<'a> {
    resolver: &'a Resolver,
    options: &'a ProfileOptions,
    names: Names<'a>,
    pub(super) frames: Vec<Frame>,
    /// Also by what tells apart frames that look alike: a version of code, or a module.
    ids: HashMap<(Frame, usize), FrameId>,
    /// By function. The usual frame has nothing else, and needs no hashing.
    bare_ids: Vec<Option<FrameId>>,
    sightings: Vec<Sighting>,
    unnamed: Unnamed,
    cache: Box<[Location]>,
}

impl<'a> Frames<'a> {
    pub(super) fn new(resolver: &'a Resolver, options: &'a ProfileOptions) -> Self {
        let empty =
            Location { pid: 0, address: 0, span: Span::EMPTY, frame: None, start: Start::No };
        let (names, frames, ids, bare_ids, sightings, unnamed) = Default::default();
        let cache = vec![empty; CACHE_ENTRIES].into();
        Self { resolver, options, names, frames, ids, bare_ids, sightings, unnamed, cache }
    }

    #[inline]
    pub(super) fn locate(&mut self, pid: u32, time_ns: u64, address: u64) -> Location {
        let hash = (address ^ u64::from(pid) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = (hash >> (64 - CACHE_ENTRIES.ilog2())) as usize;
        let known = &self.cache[slot];
        if known.address != address || known.pid != pid || !known.span.contains(time_ns) {
            self.cache[slot] = self.resolve(pid, time_ns, address);
        }
        self.cache[slot]
    }

    pub(super) fn unnamed(&mut self, sighting: Sighting, address: u64, span: &mut Span) -> FrameId {
        let frame = Frame { address, ..self.only(Kind::Unnamed) };
        self.unnamed.frame_at(self.resolver, sighting, address, span, || {
            self.sightings.extend((self.options.detail == Detail::Code).then_some(sighting));
            FrameId::push(&mut self.frames, frame)
        })
    }

    pub(super) fn kernel(&mut self, sighting: Sighting, address: u64) -> FrameId {
        let frame =
            Frame { address: self.if_asked(address).unwrap_or(0), ..self.only(Kind::Kernel) };
        self.intern(frame, 0, sighting)
    }

    pub(super) fn cut(&mut self) -> FrameId {
        let frame = self.only(Kind::Cut);
        self.intern(frame, 0, (0, 0))
    }

    /// Also gives the frames' sightings, and the processes that ran code with no name.
    pub(super) fn finish(mut self, into: &mut Tables) -> (Vec<Sighting>, FoundCode, Vec<u32>) {
        let pids = self.unnamed.pids();
        let found_code =
            self.unnamed.finish(self.resolver, &mut self.frames, &mut self.names.functions);
        (into.strings, into.functions, into.frames) =
            (self.names.strings, self.names.functions, self.frames);
        (self.sightings, found_code, pids)
    }

    fn resolve(&mut self, pid: u32, time_ns: u64, address: u64) -> Location {
        let (mut span, sighting) = (Span::default(), (pid, time_ns));
        let mut site = self.resolver.site(pid, time_ns, address, &mut span);
        let frame =
            self.names.function_at(&mut site, address, &self.resolver.announced).map(|function| {
                let offset = self.if_asked(address).and_then(|_| site.offset()?.try_into().ok());
                let frame = Frame {
                    address: self.if_asked(address).unwrap_or(0),
                    offset,
                    ..Frame::of(function)
                };
                let version = site
                    .code()
                    .and_then(|it| it.text())
                    .map(|it| it.version_at(time_ns, &mut span));
                let identity = match site {
                    Site::Native { module, .. } if self.options.detail == Detail::Code => {
                        std::ptr::from_ref(module).addr()
                    }
                    _ => version.map_or(0, |it| std::ptr::from_ref(it).addr()),
                };
                match site {
                    Site::Code(code) => self.in_code(frame, code, identity, sighting),
                    Site::Native { module, offset, .. } => {
                        self.in_module(frame, (module, offset), identity, sighting)
                    }
                    _ => self.intern(frame, identity, sighting),
                }
            });
        let frame = frame.or_else(|| {
            matches!(site, Site::Unannounced).then(|| self.unnamed(sighting, address, &mut span))
        });
        Location { pid, address, span, frame, start: Start::of(site) }
    }

    fn in_code(
        &mut self,
        mut frame: Frame,
        code: Resolved<'a>,
        identity: usize,
        sighting: Sighting,
    ) -> FrameId {
        frame.tier = code.tier().map(|it| self.names.string(it));
        let mut calls =
            if self.options.inlined == Inlined::None { Vec::new() } else { code.inline_chain() };
        if !calls.is_empty()
            && self.options.inlined == Inlined::Usual
            && !Name::of_bytes(code.name()).shows_inlined
        {
            calls.clear();
        }
        for call in calls {
            let caller = self.with_line(frame, call.call_file.unwrap_or_default(), call.call_line);
            (frame.function, frame.inlined_in) =
                (self.names.generated(call.name), Some(self.intern(caller, identity, sighting)));
        }
        let frame =
            self.with_line(frame, code.source_file().unwrap_or_default(), code.line().unwrap_or(0));
        self.intern(frame, identity, sighting)
    }

    fn in_module(
        &mut self,
        mut frame: Frame,
        (module, offset): (&'a Module, u64),
        identity: usize,
        sighting: Sighting,
    ) -> FrameId {
        let shows_inlined = self.options.inlined == Inlined::All;
        let is_wanted = shows_inlined || self.options.detail.has_lines();
        let places = if is_wanted { module.source_at(offset) } else { Vec::new() };
        for [callee, caller] in places.array_windows().rev().filter(|_| shows_inlined) {
            let caller = self.with_line(frame, &caller.file, caller.line);
            let function = self.names.native(module, Some(&callee.inlined_name));
            (frame.function, frame.inlined_in) =
                (function, Some(self.intern(caller, identity, sighting)));
        }
        let frame = places.first().map_or(frame, |it| self.with_line(frame, &it.file, it.line));
        self.intern(frame, identity, sighting)
    }

    fn with_line(&mut self, frame: Frame, file: &[u8], line: u32) -> Frame {
        let has_line = line != 0 && self.options.detail.has_lines();
        Frame { line: has_line.then(|| (self.names.string(file), line)), ..frame }
    }

    fn if_asked(&self, address: u64) -> Option<u64> {
        self.options.detail.has_addresses().then_some(address)
    }

    fn only(&mut self, kind: Kind) -> Frame {
        Frame::of(self.names.only(kind))
    }

    fn intern(&mut self, frame: Frame, identity: usize, sighting: Sighting) -> FrameId {
        let add = || {
            self.sightings.extend((self.options.detail == Detail::Code).then_some(sighting));
            FrameId::push(&mut self.frames, frame)
        };
        if identity != 0 || frame != Frame::of(frame.function) {
            return *self.ids.entry((frame, identity)).or_insert_with(add);
        }
        self.bare_ids.resize(self.names.functions.len(), None);
        *self.bare_ids[frame.function.index()].get_or_insert_with(add)
    }
}

impl Frame {
    fn of(function: FunctionId) -> Self {
        Self { function, tier: None, line: None, inlined_in: None, address: 0, offset: None }
    }
}
