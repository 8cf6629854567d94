//! The agent's targets, each as a ratio from one run in which the contenders take turns.
//!
//! Times are CPU times, and each figure is the median of its rounds. Arguments choose among
//! `one-thread`, `threads`, `sustained` and `steady`.

cfg_select! {
    target_os = "linux" => {
        #[allow(dead_code, reason = "`emit` uses the rest")]
        #[path = "../emit/contenders.rs"]
        mod contenders;
        mod c_agent;
        mod loads;
        mod race;
        mod steady;

        fn main() {
            let wanted: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
            let parts: [(&str, fn()); 4] = [
                ("one-thread", loads::one_thread),
                ("threads", loads::threads),
                ("sustained", loads::sustained),
                ("steady", steady::run),
            ];
            println!("| What | Ours | Beside | Figure (95% interval) | Target | |\n|---|---:|---|---:|---|---|");
            for (name, run) in parts {
                if wanted.is_empty() || wanted.iter().any(|it| it == name) {
                    run();
                }
            }
        }
    }
    _ => {
        fn main() {
            eprintln!("this benchmark needs Linux, as Wasmtime's jitdump writer does");
        }
    }
}
