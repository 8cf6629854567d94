use serde_json::{Value, json};

use super::*;
use crate::truth::Truth;
use crate::truth::tests::{ledger, load, phase, sample};

fn draw(changes: &[Value], samples: &[Sample]) -> Option<Picture> {
    let ledgers = ledger(changes);
    Picture::new(&ledgers, &Truth::establish(&ledgers, samples).unwrap().hits)
}

fn free(time_ns: u64, id: u32) -> Value {
    json!({"entry": "free", "time_ns": time_ns, "id": id})
}

#[test]
fn moved_code_is_two_blocks_and_what_was_never_sampled_is_left_out() {
    let changes = [
        load(0, 1, &[(0x1000, 0x1100)]),
        load(0, 2, &[(0x1100, 0x1f00)]),
        phase(0, "before"),
        json!({"entry": "move", "time_ns": 35, "id": 1, "ranges": [{"start": 0x1f00, "end": 0x2000}]}),
        phase(35, "after"),
    ];
    let samples = [sample(10, 0x1000, 1), sample(109, 0x1fff, 1)];
    let picture = draw(&changes, &samples).unwrap();
    let blocks: Vec<_> = picture.blocks.iter().map(|b| (&*b.name, &b.x, &b.y)).collect();
    assert_eq!(blocks, [("f1", &(180..720), &(168..336)), ("f1", &(0..180), &(0..168))]);
    assert_eq!(picture.offsets, [(0, 0), (168, 0xf00)].into());
    assert_eq!(picture.phases, [(0, "before".into()), (180, "after".into())]);
    assert_eq!(samples.map(|sample| picture.bin(&sample)), [(0, 0), (27, 59)]);
}

#[test]
fn thousands_of_generations_are_a_crowd_and_not_thousands_of_blocks() {
    let generation =
        |id: u64| [load(id * 10, id as u32, &[(0x1000, 0x1100)]), free(id * 10 + 9, id as u32)];
    let changes: Vec<_> = (1..=2000).flat_map(generation).collect();
    let picture = draw(&changes, &[sample(10, 0x1010, 1), sample(20_000, 0x1010, 2000)]).unwrap();
    assert_eq!((picture.blocks.len(), picture.crowded.len()), (0, 60 * 28));
}

#[test]
fn one_sample_makes_a_picture_and_none_makes_none() {
    let changes = [load(0, 1, &[(0x1000, 0x1100)])];
    assert_eq!(draw(&changes, &[sample(5, 0x1010, 1)]).unwrap().blocks[0].x, 0..WIDTH);
    assert_eq!(draw(&changes, &[]), None);
}
