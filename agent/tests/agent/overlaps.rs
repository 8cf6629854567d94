//! Code that is put over other code, or close behind it.

use jitproof_agent::{Backend, Cfa, Code, CodeRange, Error, UnwindRule};

use crate::support::{Files, at, in_each_mode, load, with_full_code};

#[test]
fn a_load_or_a_move_over_live_code_frees_all_of_that() {
    in_each_mode(|| {
        let files = Files::new();
        let agent = files.agent(&[Backend::Jitdump, Backend::Journal]);
        let split = with_full_code(0x100, 0x200, |code| agent.load(code)).unwrap();
        let [below, _] = [0xf0, 0x10c].map(|address| load(&agent, "neighbour", address));
        let over = agent.load(&Code::new("over", &[CodeRange::new(0x104, &[0; 8])])).unwrap();
        assert!(matches!(agent.moved(split, &at(0x900)), Err(Error::UnknownCode { .. })));
        agent.moved(over, &[CodeRange::new(0xfc, &[0; 8])]).unwrap();
        // A VM that frees them late has done nothing worse.
        agent.free(split).and_then(|()| agent.free(below)).unwrap();

        let events = ["load 1", "load 2", "load 3", "free 1", "load 4", "move 4", "free 2"];
        assert_eq!(files.journal().events(), events);
        let dump = files.jitdump();
        let names = [0xf0, 0xfc, 0x104, 0x10c, 0x200].map(|it| dump.name_at(it).unwrap());
        assert_eq!(names, ["[freed]", "over", "[freed]", "neighbour", "[freed]"]);
    });
}

#[test]
fn unwind_data_is_mapped_only_where_it_covers_no_code_of_any_agent() {
    in_each_mode(|| {
        let files = Files::new();
        let [agent, other] = [(); 2].map(|()| files.agent(&[Backend::Jitdump]));
        let rules = [UnwindRule::new(1, Cfa::Sp(16))];
        let load_with_rules =
            |address| agent.load(&Code::new("f", &at(address)).unwind(&rules)).unwrap();
        let last_is_mapped = || files.jitdump().loads.last().unwrap().is_unwind_data_mapped;
        load(&other, "neighbour", 0x1000);
        load_with_rules(0x1000 - 16 - u64::from(agent.unwind_gap_bytes(1)));
        assert!(last_is_mapped());
        let id = load_with_rules(0x1000 - 16);
        assert!(!last_is_mapped());
        agent.moved(id, &at(0x2000)).unwrap();
        assert!(last_is_mapped());
        load(&agent, "neighbour", 0x2020);
        agent.update(id, &at(0x2000)).unwrap();
        assert!(!last_is_mapped());
        assert_eq!((agent.stats().unmapped_unwind_tables, agent.stats().dropped_events), (2, 0));
    });
}
