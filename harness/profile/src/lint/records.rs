//! What is checked alike in jitdumps and journals: framing, and the order of times.

use super::findings::{Findings, Place};
use super::rules;
use crate::ReadError;
use crate::read::{Ending, Frame, Frames, HeaderError};

/// `None` if the file ends before its header does.
pub(super) fn opened<T>(
    header: Result<T, HeaderError>,
    file: &[u8],
    findings: &mut Findings,
) -> Result<Option<T>, ReadError> {
    match header {
        Ok(header) => return Ok(Some(header)),
        Err(HeaderError::Refused(error)) => return Err(error),
        Err(HeaderError::CutShort) if file.is_empty() => {
            findings.add(
                &rules::EMPTY_FILE,
                Place::at(0),
                "the file is empty, without even a header",
            );
        }
        Err(HeaderError::CutShort) => {
            let message = format!("the file ends {} bytes into its header", file.len());
            findings.add(&rules::TRUNCATED, Place::at(0), message);
        }
    }
    Ok(None)
}

/// Gives each whole record to `check`, and then reports what follows the last.
pub(super) fn walk<'a>(
    mut frames: Frames<'a>,
    findings: &mut Findings,
    mut check: impl FnMut(&Frame<'a>, &mut Findings),
) -> Ending {
    while let Some(frame) = frames.next() {
        match frame {
            Ok(frame) => check(&frame, findings),
            Err(damage) => {
                let is_cut = frames.ending == Ending::PartOfRecord;
                let rule = if is_cut { &rules::TRUNCATED } else { &rules::RECORD_SIZE };
                findings.add(rule, Place::Offset(damage.offset), damage.message);
            }
        }
    }
    if let Ending::Zeros(offset) = frames.ending {
        findings.add(&rules::ZERO_TAIL, Place::at(offset), "the rest of the file is zeros");
    }
    frames.ending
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
