//! Opens a session's back ends, at its start or later.

use std::fs::{self, File};
use std::path::{self, Path};
use std::{env, mem};

use super::listing::{with_listing, write_listing};
use super::{Call, Session, Shared};
use crate::backend::Backend;
use crate::backends::emitters::Emitters;
use crate::builder::Builder;
use crate::code::CodeId;
use crate::code_copy::CodeCopy;
use crate::error::{Error, Stats};
use crate::formats::stamp::Stamp;
use crate::live_code::LiveCode;
use crate::output::log::Log;
use crate::{memory, sys};

#[expect(
    clippy::large_enum_variant,
    reason = "a box could abort the host, and there are at most three"
)]
enum Opened {
    /// Other agents have the file open, at this index.
    Shared(usize),
    New(Log),
}

impl Session {
    /// `None` if no event could ever reach anyone.
    pub(crate) fn open(mut options: Builder, call: &mut Call<'_>) -> Result<Option<Self>, Error> {
        let default_dir =
            || if sys::is_privileged() { sys::perf_map_dir() } else { env::temp_dir() };
        let dir = options.dir.take().unwrap_or_else(default_dir);
        let (mut backends, files) =
            (Vec::from_iter(options.backends.clone()), mem::take(&mut options.files));
        let mut session = Self {
            keeps_copies: options.standby,
            options,
            dir: path::absolute(&dir).unwrap_or(dir),
            shown_listing: None,
            logs: Vec::new(),
            emitters: Emitters::default(),
            live: LiveCode::default(),
            in_transit: Vec::new(),
            last_overlapped: CodeId(0),
            stats: Stats::default(),
        };
        // A file that has been mapped cannot be taken back, so it waits until the others are open.
        backends.sort_by_key(|&it| it == Backend::Jitdump);
        let with_file = |backend| {
            let file = files.get(&backend).map(|file| file.try_clone()).transpose();
            file.map(|file| (backend, file)).map_err(|cause| Error::io(backend.name(), cause))
        };
        session.start(backends.into_iter().map(with_file).collect::<Result<_, _>>()?, call)?;
        session.keeps_copies |= !session.emitters.is_empty();
        Ok((session.keeps_copies || !session.logs.is_empty()).then_some(session))
    }

    pub(crate) fn enable(
        &mut self,
        backend: Backend,
        file: Option<File>,
        call: &mut Call<'_>,
    ) -> Result<(), Error> {
        let own = self.logs.iter().find(|&&index| call.shared.logs[index].backend == backend);
        match (own, file) {
            (Some(&index), Some(file)) => call.shared.logs[index].replace_file(Some(file), call.at),
            _ if !self.options.standby => Err(Error::NotOnStandby { backend }),
            (Some(_), None) => Ok(()),
            (None, file) => self.start(vec![(backend, file)], call),
        }
    }

    /// Starts back ends and tells them of the live code. A failure leaves no new file or directory.
    fn start(
        &mut self,
        backends: Vec<(Backend, Option<File>)>,
        call: &mut Call<'_>,
    ) -> Result<(), Error> {
        let missing = self.dir.ancestors().filter(|dir| is_missing(dir));
        let (missing, mut logs) = (Vec::from_iter(missing.map(Path::to_owned)), Vec::new());
        let started = backends.into_iter().try_for_each(|(backend, file)| {
            logs.extend(self.open_backend(backend, file, call)?);
            Ok(())
        });
        if started.is_err() {
            for log in logs {
                if let Opened::New(log) = log {
                    log.abandon();
                }
            }
            missing.iter().for_each(|dir| _ = fs::remove_dir(dir));
            return started;
        }
        for log in logs {
            let index = match log {
                Opened::Shared(index) => index,
                Opened::New(log) => call.shared.add_log(log),
            };
            self.logs.push(index);
            call.shared.logs[index].join(self.options.deferred && !call.shared.is_exiting);
            self.each_of(&[index], call, |log, cx| {
                for (id, code) in self.live.copies() {
                    log.load(cx, id, code);
                    log.flush_if_large(cx.at);
                }
            });
        }
        self.write(call);
        Ok(())
    }

    /// `None` for a back end that is not one file.
    fn open_backend(
        &mut self,
        backend: Backend,
        file: Option<File>,
        call: &mut Call<'_>,
    ) -> Result<Option<Opened>, Error> {
        if !backend.is_supported() {
            return Err(Error::Unsupported { backend });
        }
        if file.is_some() && !backend.writes_one_file() {
            return Err(Error::unavailable(backend, "it does not write to one file"));
        }
        let listing =
            self.options.line_target.listing_kind().filter(|_| backend.has_one_line_table());
        if listing.is_some() || backend.writes_to_dir() && file.is_none() {
            // The real path has one spelling, by which agents that share a file know it.
            self.dir =
                sys::create_private_dir(&self.dir).map_err(|cause| Error::io(&self.dir, cause))?;
        }
        if listing.is_some() && self.shown_listing.is_none() {
            self.shown_listing = listing;
            self.show_listings_of_copies(call.at)?;
        }
        if !backend.writes_one_file() {
            let place = (&*self.dir, &mut call.shared.libraries);
            self.emitters.start(backend, &self.options, place, &self.live, &mut self.stats)?;
            return Ok(None);
        }
        let logs = &mut call.shared.logs;
        Ok(Some(
            match logs.iter_mut().position(|log| file.is_none() && log.serves(backend, &self.dir)) {
                Some(index) => Opened::Shared(index),
                None => Opened::New(Log::open(backend, &self.dir, file, call.at)?),
            },
        ))
    }

    fn show_listings_of_copies(&mut self, at: &Stamp) -> Result<(), Error> {
        for id in memory::collect(self.live.ids().count(), self.live.ids())? {
            let Some(code) = self.live.copy(id) else { continue };
            match write_listing(code, self.shown_listing, &self.dir, at) {
                Ok(path) => self.live.set_copy(id, CodeCopy::new(&with_listing(code, &path))?)?,
                Err(error) => self.stats.note(1, error),
            }
        }
        Ok(())
    }
}

impl Shared {
    fn add_log(&mut self, log: Log) -> usize {
        let Some(index) = self.logs.iter_mut().position(Log::is_spent) else {
            self.logs.push(log);
            return self.logs.len() - 1;
        };
        self.logs[index] = log;
        index
    }
}

/// A path with `..` in it can be missing now, and lead to someone's directory later.
fn is_missing(dir: &Path) -> bool {
    !dir.components().any(|it| it == path::Component::ParentDir)
        && sys::look_at(dir).is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}
