//! What is checked alike in jitdumps and journals: framing, and the order of times.

use super::findings::{Findings, Place};
use super::rules;
use crate::formats::input::Contents;
use crate::formats::magic::START_BYTES;
use crate::formats::{Ending, Frame, Frames, HeaderError, ReadError};

/// `None` if the file ends before its header does.
pub(super) fn opened<T>(
    header: Result<T, HeaderError>,
    file: &dyn Contents,
    findings: &mut Findings,
) -> Result<Option<T>, ReadError> {
    let size_bytes = || file.start(START_BYTES as u64).len();
    match header {
        Ok(header) => return Ok(Some(header)),
        Err(HeaderError::Refused(error)) => return Err(error),
        Err(HeaderError::CutShort) if size_bytes() == 0 => {
            findings.add(
                &rules::EMPTY_FILE,
                Place::at(0),
                "the file is empty, without even a header",
            );
        }
        Err(HeaderError::CutShort) => {
            let message = format!("the file ends {} bytes into its header", size_bytes());
            findings.add(&rules::TRUNCATED, Place::at(0), message);
        }
    }
    Ok(None)
}

/// Gives each whole record to `check`, and then reports what follows the last.
pub(super) fn walk(
    frames: Frames<'_>,
    findings: &mut Findings,
    mut check: impl FnMut(&Frame<'_>, &mut Findings),
) -> Ending {
    let (ending, damage) = frames.walk(|frame| check(frame, findings));
    if let Some(damage) = damage {
        let rule =
            if ending == Ending::PartOfRecord { &rules::TRUNCATED } else { &rules::RECORD_SIZE };
        findings.add(rule, Place::Offset(damage.offset), damage.message);
    }
    if let Ending::Zeros(offset) = ending {
        findings.add(&rules::ZERO_TAIL, Place::at(offset), "the rest of the file is zeros");
    }
    ending
}

/// The time of the event before.
#[derive(Default)]
pub(super) struct Clock(u64);

impl Clock {
    pub(super) fn advance(&mut self, time: u64, place: Place, findings: &mut Findings) {
        let before = std::mem::replace(&mut self.0, time);
        if time < before {
            findings.add(
                &rules::FALLING_TIME,
                place,
                format_args!("the time falls from {before} to {time}"),
            );
        }
    }
}
