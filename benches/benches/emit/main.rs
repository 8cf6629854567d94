//! What each event costs in each back end, beside the peers. `benches/README.md` has the method.

cfg_select! {
    target_os = "linux" => {
        #[allow(dead_code, reason = "`emit_targets` uses the rest")]
        mod contenders;
        mod matrix;

        fn main() {
            matrix::run();
        }
    }
    _ => {
        fn main() {
            eprintln!("this benchmark needs Linux, as Wasmtime's jitdump writer does");
        }
    }
}
