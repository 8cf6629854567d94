//! One agent's back ends of this kind, and the one place that starts them.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::emitter::{Emitter, ensure_memory_for};
use super::etw::requests::Rundowns;
#[cfg(feature = "gdb")]
use super::gdb::Gdb;
#[cfg(feature = "vtune")]
use super::vtune;
#[cfg(feature = "image")]
use super::{dlls::Dlls, image::Image};
use super::{etw, oprofile};
use crate::backend::Backend;
use crate::builder::Builder;
use crate::code::{Code, CodeId};
use crate::error::{Error, Stats};
use crate::formats::stamp::Stamp;
use crate::live_code::LiveCode;
use crate::{memory, sys};

/// Other people's libraries, which a process opens once for all of its agents.
pub(crate) struct Libraries {
    oprofile: Option<oprofile::library::Library>,
    has_vtune: bool,
    is_closed: bool,
    /// Called on any thread when an ETW trace has asked for a rundown.
    on_request: fn(),
}

impl Libraries {
    pub(crate) const fn new(on_request: fn()) -> Self {
        Self { oprofile: None, has_vtune: false, is_closed: false, on_request }
    }

    pub(crate) fn loaded_count(&self) -> usize {
        usize::from(self.oprofile.is_some()) + usize::from(self.has_vtune)
    }

    /// Not when an agent is dropped: it ends profiling for every VM in the process.
    pub(crate) fn close(&mut self) {
        if !std::mem::replace(&mut self.is_closed, true) {
            self.oprofile.iter().for_each(|library| library.close());
            #[cfg(feature = "vtune")]
            self.has_vtune.then(vtune::stub::shut_down);
        }
    }
}

#[derive(Default)]
pub(crate) struct Emitters {
    etw: Option<etw::Etw>,
    oprofile: Option<oprofile::Oprofile>,
    #[cfg(feature = "vtune")]
    vtune: Option<vtune::Vtune>,
    #[cfg(feature = "gdb")]
    gdb: Option<Gdb>,
    #[cfg(feature = "image")]
    image: Option<Image>,
    #[cfg(feature = "image")]
    pub(crate) dlls: Option<Dlls>,
}

impl Emitters {
    fn all(&mut self) -> impl Iterator<Item = (Backend, &mut dyn Emitter)> {
        fn named(
            backend: Backend,
            emitter: &mut Option<impl Emitter>,
        ) -> Option<(Backend, &mut dyn Emitter)> {
            Some((backend, emitter.as_mut()?))
        }
        [
            named(Backend::Etw, &mut self.etw),
            named(Backend::Oprofile, &mut self.oprofile),
            #[cfg(feature = "vtune")]
            named(Backend::Vtune, &mut self.vtune),
            #[cfg(feature = "gdb")]
            named(Backend::Gdb, &mut self.gdb),
            #[cfg(feature = "image")]
            named(Backend::Image, &mut self.image).or(named(Backend::Image, &mut self.dlls)),
        ]
        .into_iter()
        .flatten()
    }

    pub(crate) fn is_empty(&mut self) -> bool {
        self.all().next().is_none()
    }

    /// Starts a back end unless it is on already or nobody can listen, and tells it of the live code.
    #[cfg_attr(not(all(feature = "vtune", feature = "image")), expect(unused_variables))]
    pub(crate) fn start(
        &mut self,
        backend: Backend,
        options: &Builder,
        (dir, libraries): (&Path, &mut Libraries),
        live: &LiveCode,
        stats: &mut Stats,
    ) -> Result<(), Error> {
        memory::ensure_free(0)?;
        let unavailable = |cause| Error::unavailable(backend, cause);
        match backend {
            _ if self.all().any(|(on, _)| on == backend) => return Ok(()),
            Backend::Oprofile | Backend::Vtune if libraries.is_closed => {}
            Backend::Etw => {
                self.etw = Some(etw::Etw::start(libraries.on_request).map_err(unavailable)?)
            }
            Backend::Oprofile => {
                let library = oprofile::library::Library::open(&mut libraries.oprofile);
                self.oprofile = Some(oprofile::Oprofile(library.map_err(unavailable)?));
            }
            #[cfg(feature = "vtune")]
            Backend::Vtune => {
                self.vtune = vtune::Vtune::start(options.module_name.as_deref().unwrap_or("jit"))?;
                libraries.has_vtune |= self.vtune.is_some();
            }
            #[cfg(feature = "gdb")]
            Backend::Gdb => self.gdb = Some(Gdb::start().map_err(unavailable)?),
            #[cfg(feature = "image")]
            Backend::Image if cfg!(windows) => self.dlls = Some(Dlls::start(dir)?),
            #[cfg(feature = "image")]
            Backend::Image => self.image = Some(Image::start(dir)?),
            _ => {
                let reason = format!("jitproof-agent was built without its `{backend}` feature");
                return Err(Error::Unavailable { backend, reason });
            }
        }
        if let Some((_, emitter)) = self.all().find(|(on, _)| *on == backend) {
            for (id, code) in live.placed_copies() {
                note(backend, ensure_memory_for(code).and_then(|()| emitter.add(id, code)), stats);
            }
        }
        Ok(())
    }

    /// A library's files and connections are its parent's, so the child starts again with it.
    pub(crate) fn restart_in_child(
        &mut self,
        options: &Builder,
        (dir, libraries): (&Path, &mut Libraries),
        live: &LiveCode,
        stats: &mut Stats,
    ) {
        let were_on = [Backend::Oprofile, Backend::Vtune]
            .map(|it| self.all().any(|(on, _)| on == it).then_some(it));
        self.stop_using_libraries();
        for backend in were_on.into_iter().flatten() {
            let started = self.start(backend, options, (dir, libraries), live, stats);
            started.unwrap_or_else(|error| stats.note(live.ids().count() as u64, error));
        }
    }

    pub(crate) fn stop_using_libraries(&mut self) {
        self.oprofile = None;
        #[cfg(feature = "vtune")]
        self.vtune.take();
    }

    pub(crate) fn add(&mut self, id: CodeId, live: &LiveCode, stats: &mut Stats) {
        self.tell(live.copy(id), stats, |emitter, code| emitter.add(id, code));
    }

    pub(crate) fn update(&mut self, id: CodeId, live: &LiveCode, stats: &mut Stats) {
        self.tell(live.copy(id), stats, |emitter, code| emitter.update(id, code));
    }

    pub(crate) fn remove(&mut self, id: CodeId, live: &LiveCode, stats: &mut Stats) {
        self.tell(live.copy(id), stats, |emitter, code| emitter.remove(id, code));
    }

    fn tell(
        &mut self,
        code: Option<&Code<'_>>,
        stats: &mut Stats,
        act: impl Fn(&mut dyn Emitter, &Code<'_>) -> io::Result<()>,
    ) {
        let Some(code) = code else { return };
        let _uncancellable = sys::Uncancellable::begin();
        for (backend, emitter) in self.all() {
            // A debugger must lose an old name however little memory there is.
            let has_memory = if backend == Backend::Gdb { Ok(()) } else { ensure_memory_for(code) };
            note(backend, has_memory.and_then(|()| act(emitter, code)), stats);
        }
    }

    #[cfg_attr(not(feature = "gdb"), expect(unused_variables))]
    pub(crate) fn flush(&mut self, live: &LiveCode, stats: &mut Stats) {
        #[cfg(feature = "gdb")]
        self.gdb.iter_mut().for_each(|gdb| gdb.flush(live, stats));
    }

    #[cfg_attr(not(feature = "image"), expect(unused_variables))]
    pub(crate) fn publish(
        &mut self,
        memory: &sys::CodeMemory<'_>,
        live: &LiveCode,
        at: &Stamp,
        stats: &mut Stats,
    ) {
        #[cfg(feature = "image")]
        {
            self.image.iter_mut().for_each(|image| image.publish(memory, live, at, stats));
            self.dlls.iter_mut().for_each(|dlls| dlls.refuse_to_publish(stats));
        }
    }

    pub(crate) fn run_down(&mut self, rundowns: Rundowns, live: &LiveCode, stats: &mut Stats) {
        self.etw.iter_mut().for_each(|etw| note(Backend::Etw, etw.run_down(rundowns, live), stats));
    }

    /// PerfView binds a name to its samples when it is unloaded. Code that never is takes the name
    /// of the first that was at its address.
    pub(crate) fn end_traces(&mut self, live: &LiveCode) {
        if let Some(mut etw) = self.etw.take() {
            live.placed_copies().for_each(|(id, code)| {
                _ = ensure_memory_for(code).and_then(|()| etw.remove(id, code))
            });
        }
    }
}

fn note(backend: Backend, result: io::Result<()>, stats: &mut Stats) {
    match result {
        Ok(()) => {}
        Err(cause) if cause.kind() == ErrorKind::OutOfMemory => stats.note(1, Error::OutOfMemory),
        Err(cause) => stats.note(1, Error::unavailable(backend, cause)),
    }
}
