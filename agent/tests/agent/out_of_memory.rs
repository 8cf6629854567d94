//! An allocation that fails is an error or a counted loss.

use jitproof_agent::{Backend, Code, CodeRange, Error};

use crate::support::allocator::with_memory;
use crate::support::shortage::call_with_little_memory;
use crate::support::{FILE_BACKENDS, Files, in_each_mode, load};

#[test]
fn a_code_that_there_is_no_memory_to_copy_is_refused() {
    in_each_mode(|| {
        let files = Files::new();
        let (agent, bytes) =
            (files.builder(FILE_BACKENDS).standby(true).build().unwrap(), vec![0; 1 << 20]);
        let load_huge = || agent.load(&Code::new("huge", &[CodeRange::new(0x1000, &bytes)]));
        assert!(matches!(with_memory(1 << 19, load_huge), Err(Error::OutOfMemory)));
        load(&agent, "small", 0x1000);
        assert_eq!(files.journal().events(), ["load 1"]);
    });
}

#[test]
fn an_event_that_there_is_no_memory_to_encode_is_dropped_and_marked() {
    in_each_mode(|| {
        let files = Files::new();
        let (agent, name) = (files.agent(&[Backend::Jitdump]), "\n".repeat(1_000_000));
        // Escaped, the name takes four times the room.
        with_memory(2 << 20, || load(&agent, &name, 0x100));
        let stats = agent.stats();
        assert!(
            stats.dropped_events == 1 && matches!(stats.last_failure, Some(Error::OutOfMemory))
        );
        assert_eq!(files.jitdump().names(), ["[lost 1 events]"]);
    });
}

#[test]
fn no_call_aborts_in_any_back_end_however_little_memory_is_left() {
    in_each_mode(|| {
        // Those that this build and system have. `vtune` and `oprofile` are among the tools' tests.
        let is_here =
            |it: &Backend| Files::new().builder(&[*it]).build().is_ok_and(|it| it.is_enabled());
        Backend::ALL.iter().copied().filter(is_here).for_each(call_with_little_memory);
    });
}
