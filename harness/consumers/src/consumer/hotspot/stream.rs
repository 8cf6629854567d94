//! Reads what perfparser writes: events that each have a length, a kind and big-endian fields.
//! Versions add fields at an event's end.

use std::collections::HashMap;
use std::io::{self, ErrorKind};

use byteorder::{BigEndian, LittleEndian, ReadBytesExt};

use crate::{Frame, Stacks};

const MAGIC: &[u8] = b"QPERFSTREAM\0";
const LOCATION: u8 = 3;
const SYMBOL: u8 = 4;
const STRING: u8 = 5;
const SAMPLE: u8 = 13;

/// An address, whose parent is its function; or a function, whose parent is where it was inlined.
struct Location {
    file: i32,
    line: i32,
    parent: i32,
}

/// Each by its id.
#[derive(Default)]
struct Definitions<'a> {
    strings: HashMap<i32, &'a [u8]>,
    locations: HashMap<i32, Location>,
    /// The name of each location that is a function.
    symbols: HashMap<i32, i32>,
}

pub(super) fn read(stream: &[u8]) -> io::Result<Stacks> {
    let mut rest =
        stream.strip_prefix(MAGIC).ok_or_else(|| io::Error::other("it lacks its magic"))?;
    let _qt_version = rest.read_i32::<LittleEndian>()?;
    let (mut known, mut stacks) = (Definitions::default(), Stacks::new());
    while !rest.is_empty() {
        let size_bytes = rest.read_u32::<LittleEndian>()? as usize;
        let mut event = rest.split_off(..size_bytes).ok_or(ErrorKind::UnexpectedEof)?;
        let kind = event.read_u8()?;
        let int = |event: &mut &[u8]| event.read_i32::<BigEndian>();
        match kind {
            STRING => {
                let (id, _length) = (int(&mut event)?, int(&mut event)?);
                // Qt ends a string there when Hotspot shows it.
                known.strings.insert(id, event.split(|&byte| byte == 0).next().unwrap_or(event));
            }
            SYMBOL => _ = known.symbols.insert(int(&mut event)?, int(&mut event)?),
            LOCATION => {
                let (id, _address) = (int(&mut event)?, event.read_u64::<BigEndian>()?);
                let mut fields = [0; 5];
                event.read_i32_into::<BigEndian>(&mut fields)?;
                let [file, _pid, line, _column, parent] = fields;
                known.locations.insert(id, Location { file, line, parent });
            }
            SAMPLE => {
                let (_pid, tid) = (int(&mut event)?, event.read_u32::<BigEndian>()?);
                let (time_ns, _cpu) = (event.read_u64::<BigEndian>()?, int(&mut event)?);
                let mut frames = Vec::new();
                for _ in 0..int(&mut event)? {
                    frames.extend(known.frames_at(int(&mut event)?));
                }
                stacks.insert((tid, time_ns), frames);
            }
            _ => {}
        }
    }
    Ok(stacks)
}

impl Definitions<'_> {
    /// The functions at one address, innermost first, each with the line that is running in it.
    fn frames_at(&self, address: i32) -> Vec<Frame> {
        let string = |id| self.strings.get(&id).filter(|it| !it.is_empty()).map(|it| it.to_vec());
        let parent = |id: &i32| Some(self.locations.get(id)?.parent);
        let ids = std::iter::successors(Some(address), parent).take(self.locations.len());
        let (mut frames, mut line) = (Vec::new(), None);
        for (id, location) in ids.map_while(|id| Some((id, self.locations.get(&id)?))) {
            let number = u32::try_from(location.line).ok().filter(|&number| number > 0);
            let line_here = line.get_or_insert_with(|| string(location.file).zip(number));
            if let Some(&name) = self.symbols.get(&id) {
                frames.push(Frame { line: line_here.take(), ..Frame::named(string(name)) });
                line = None;
            }
        }
        Frame::inline_in_last(&mut frames);
        frames
    }
}
