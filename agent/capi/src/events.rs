//! The four events, alone and in batches.

use std::ptr;

use ::jitproof_agent::{Batch, CodeId};

use crate::agent::jitproof_agent;
use crate::code::{Reader, jitproof_code, jitproof_range};
use crate::pointers::{check, check_array, growable, known_fields, one};
use crate::status::{Result, guard, invalid, jitproof_status};

/// Names loaded code. It survives moves, and is never used again after a free. 0 names no code.
pub type jitproof_id = u64;

/// One event of a batch. It has the arguments of the call that its `kind` stands for.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct jitproof_event {
    /// One of `JITPROOF_EVENT_`.
    pub kind: u64,
    /// Which code. A load stores it here, or 0 if it fails or is not reached.
    pub id: jitproof_id,
    /// For a load.
    pub code: *const jitproof_code,
    /// For a move or an update.
    pub ranges: *const jitproof_range,
    /// How many `ranges` there are.
    pub range_count: usize,
}

/// As `jitproof_load`.
pub const JITPROOF_EVENT_LOAD: u64 = 1;
/// As `jitproof_move`.
pub const JITPROOF_EVENT_MOVE: u64 = 2;
/// As `jitproof_update`.
pub const JITPROOF_EVENT_UPDATE: u64 = 3;
/// As `jitproof_free`.
pub const JITPROOF_EVENT_FREE: u64 = 4;

/// Announces new code, before it first runs, and stores its id in `*id`, or 0 on failure. Any
/// live code that it overlaps is freed.
///
/// # Safety
///
/// `agent` is null or open. Every other pointer, in `code` too, is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_load(
    agent: *const jitproof_agent,
    code: *const jitproof_code,
    id: *mut jitproof_id,
) -> jitproof_status {
    guard(|| {
        check(id, "id")?;
        // SAFETY: `id` has been checked, and our caller promises the rest.
        unsafe {
            id.write(0);
            let (agent, code) = (&one(agent, "agent")?.0, growable(code, "code")?);
            if agent.is_enabled() {
                id.write(Reader::new().with_code(code, |it| agent.load(it))??.to_bits());
            }
        }
        Ok(())
    })
}

/// Announces that code has moved, before it runs at its new addresses. Pass all of its ranges, with
/// their bytes as they are now. To move code onto other code that is also moving, use a batch.
///
/// # Safety
///
/// `agent` is null or open. Every other pointer, in `ranges` too, is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_move(
    agent: *const jitproof_agent,
    id: jitproof_id,
    ranges: *const jitproof_range,
    range_count: usize,
) -> jitproof_status {
    let event = event(JITPROOF_EVENT_MOVE, id, ranges, range_count);
    // SAFETY: our caller promises it.
    guard(|| unsafe { announce_one(agent, event) }.map(drop))
}

/// Announces that code was patched in place. Pass all of its ranges, whole.
///
/// # Safety
///
/// As for `jitproof_move`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_update(
    agent: *const jitproof_agent,
    id: jitproof_id,
    ranges: *const jitproof_range,
    range_count: usize,
) -> jitproof_status {
    let event = event(JITPROOF_EVENT_UPDATE, id, ranges, range_count);
    // SAFETY: our caller promises it.
    guard(|| unsafe { announce_one(agent, event) }.map(drop))
}

/// Announces that code is gone, before anything else runs at its addresses. For code that a later
/// one has overlapped, it does nothing.
///
/// # Safety
///
/// `agent` is null or open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_free(
    agent: *const jitproof_agent,
    id: jitproof_id,
) -> jitproof_status {
    let event = event(JITPROOF_EVENT_FREE, id, ptr::null(), 0);
    // SAFETY: our caller promises it.
    guard(|| unsafe { announce_one(agent, event) }.map(drop))
}

/// Announces several events with one write to each file. Consecutive moves are simultaneous, which
/// a compaction needs. It stops at an event that is wrong: those before it stand, and
/// `jitproof_last_error` starts with its index. `event_size` is `sizeof(jitproof_event)`.
///
/// # Safety
///
/// `agent` is null or open. Every other pointer, in `events` too, is null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitproof_batch(
    agent: *const jitproof_agent,
    events: *mut jitproof_event,
    event_count: usize,
    event_size: usize,
) -> jitproof_status {
    guard(|| {
        // SAFETY: our caller promises it.
        unsafe { check_array(events, event_count, event_size, "events") }?;
        let events = (0..event_count).map(|index| events.wrapping_byte_add(index * event_size));
        // SAFETY: the array has been checked, and is the caller's to let us write.
        let loads = events.clone().map(|event| unsafe { &mut *event });
        loads.filter(|event| event.kind == JITPROOF_EVENT_LOAD).for_each(|load| load.id = 0);

        // SAFETY: our caller promises it.
        let agent = unsafe { &one(agent, "agent")?.0 };
        agent.batch(|batch| {
            events.enumerate().try_for_each(|(index, event)| {
                let batch = agent.is_enabled().then_some(&mut *batch);
                // SAFETY: as above, and our caller promises the pointers in the event.
                let announced = unsafe {
                    let known = known_fields(event, event_size, "it");
                    known.and_then(|it| announce(batch, it)).map(|id| (*event).id = id)
                };
                announced.map_err(|failure| failure.of_event(index))
            })
        })
    })
}

fn event(
    kind: u64,
    id: jitproof_id,
    ranges: *const jitproof_range,
    range_count: usize,
) -> jitproof_event {
    jitproof_event { kind, id, code: ptr::null(), ranges, range_count }
}

/// # Safety
///
/// `agent` is null or open, and the event is as for [`announce`].
unsafe fn announce_one(agent: *const jitproof_agent, event: jitproof_event) -> Result<jitproof_id> {
    // SAFETY: our caller promises both.
    unsafe {
        let agent = &one(agent, "agent")?.0;
        agent.batch(|batch| announce(agent.is_enabled().then_some(batch), &event))
    }
}

/// Without a batch, the agent is disabled, and no table is looked at.
///
/// # Safety
///
/// Every pointer that the event's kind uses, directly or not, is null or valid.
unsafe fn announce(batch: Option<&mut Batch<'_>>, event: &jitproof_event) -> Result<jitproof_id> {
    // SAFETY: our caller promises it.
    let (reader, code) = unsafe {
        let is_load = event.kind == JITPROOF_EVENT_LOAD;
        (Reader::new(), is_load.then(|| growable(event.code, "code")).transpose()?)
    };
    let (id, ranges) =
        (CodeId::from_bits(event.id), || reader.ranges(event.ranges, event.range_count));
    match (batch, code, event.kind) {
        (Some(batch), Some(code), _) => {
            return Ok(reader.with_code(code, |it| batch.load(it))??.to_bits());
        }
        (Some(batch), _, JITPROOF_EVENT_MOVE) => batch.moved(id, &ranges()?)?,
        (Some(batch), _, JITPROOF_EVENT_UPDATE) => batch.update(id, &ranges()?)?,
        (Some(batch), _, JITPROOF_EVENT_FREE) => batch.free(id)?,
        (None, _, JITPROOF_EVENT_LOAD..=JITPROOF_EVENT_FREE) => {}
        (_, _, kind) => return Err(invalid(format_args!("its kind is {kind}, which is no event"))),
    }
    Ok(event.id)
}
