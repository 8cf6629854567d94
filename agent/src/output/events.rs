//! What each event writes to each of the three files.

use std::ops::Range;

use super::log::{Change, Log};
use super::stored::Part;
use crate::backend::Backend;
use crate::code::{Code, CodeId, CodeRange};
use crate::formats::jitdump;
use crate::formats::stamp::Context;

const NEW_LOAD: Change = Change::Revision(Some(Part::Load));

impl Log {
    #[inline]
    pub(crate) fn load(&mut self, cx: &Context, id: CodeId, code: &Code) {
        self.try_emit(id, Change::Load, |encoder, out| encoder.load(out, cx, id, code));
    }

    /// A code that is in transit has left its `ranges` already.
    pub(crate) fn free(&mut self, cx: &Context, id: CodeId, ranges: &[Range<u64>]) {
        if self.stored.span(id, Part::Load).is_some() {
            self.emit(id, Change::Removal, |encoder, out| encoder.free(out, cx.at, id, ranges));
        }
        self.stored.remove_code(id);
    }

    /// The first half of a move, which in a jitdump writes only tombstones.
    pub(crate) fn depart(
        &mut self,
        cx: &Context,
        id: CodeId,
        from: &[Range<u64>],
        to: &[CodeRange],
    ) {
        if self.backend == Backend::Journal {
            return self.place(cx, id, to, true);
        }
        let records = self.relocated(id, to);
        let has_moved = || from.iter().zip(to).map(|(old, new)| old.start != new.address);
        if self.backend == Backend::Jitdump {
            self.emit(id, Change::Removal, |encoder, out| encoder.free(out, cx.at, id, from));
            // The tombstones are not part of the loss.
            records.is_none().then(|| self.flush(cx.at));
        } else if has_moved().all(|it| it) {
            return self.emit_again(cx, id, NEW_LOAD, records);
        } else {
            self.emit(id, Change::Revision(None), |_, out| {
                let lines = records.iter().flat_map(|it| it.split_inclusive(|&byte| byte == b'\n'));
                lines.zip(has_moved()).filter(|it| it.1).for_each(|(line, _)| out.bytes(line));
            });
        }
        self.keep(id, records);
    }

    /// The second half, once every simultaneous move has departed.
    pub(crate) fn arrive(&mut self, cx: &Context, id: CodeId) {
        let records = (self.backend == Backend::Jitdump).then(|| self.read(id, Part::Load));
        if let Some(records @ Some(_)) = records {
            self.emit_again(cx, id, Change::Arrival, records);
        }
    }

    /// A whole move in a jitdump, as MOVE records.
    pub(crate) fn move_by_record(
        &mut self,
        cx: &Context,
        id: CodeId,
        from: &[Range<u64>],
        to: &[CodeRange],
    ) {
        let mut records = self.relocated(id, to);
        self.emit(id, Change::Revision(None), |_, out| {
            records.iter_mut().for_each(|load| jitdump::moves(out, cx.at, load, from));
        });
        self.keep(id, records);
    }

    pub(crate) fn update(&mut self, cx: &Context, id: CodeId, ranges: &[CodeRange]) {
        if self.backend == Backend::Journal {
            self.place(cx, id, ranges, false);
        } else if self.backend == Backend::Jitdump {
            let records = self.relocated(id, ranges);
            self.emit_again(cx, id, NEW_LOAD, records);
        }
    }

    fn place(&mut self, cx: &Context, id: CodeId, ranges: &[CodeRange], is_move: bool) {
        let change = Change::Revision(Some(Part::Placement));
        self.emit(id, change, |encoder, out| encoder.place(out, cx.at, (id, ranges), is_move));
    }

    fn relocated(&mut self, id: CodeId, to: &[CodeRange]) -> Option<Vec<u8>> {
        let records = self.read(id, Part::Load)?;
        self.encoder.relocate(records, to)
    }

    fn emit_again(&mut self, cx: &Context, id: CodeId, change: Change, records: Option<Vec<u8>>) {
        match records.and_then(|mut it| self.encoder.restamp(&mut it, cx, id).map(|()| it)) {
            Some(records) => self.emit(id, change, |_, out| out.bytes(&records)),
            None => self.keep(id, None),
        }
    }
}
