//! The VM's tiers beside LuaJIT, on the same algorithms.
//!
//! A run is a whole program, compilation included. The contenders take turns, and the best of each
//! counts. Arguments choose programs by name.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use jitproof_vm::{Options, Program, Tier};

const PROGRAMS: &[&str] =
    &["fib", "tak", "collatz", "primes", "sieve", "matrix", "sort", "particles", "trees", "shapes"];
const ROUNDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Contender {
    Vm { tier: Tier, witness: bool },
    LuaJit,
}

const fn vm(tier: Tier) -> Contender {
    Contender::Vm { tier, witness: false }
}

const WITNESSED: Contender = Contender::Vm { tier: Tier::Opt, witness: true };
const CONTENDERS: [Contender; 6] = [
    vm(Tier::Interp),
    vm(Tier::Baseline),
    vm(Tier::Opt),
    vm(Tier::Auto),
    WITNESSED,
    Contender::LuaJit,
];

/// Each column is the time of the first contender over that of the second.
const COLUMNS: [(&str, Contender, Contender); 5] = [
    ("interp / baseline", vm(Tier::Interp), vm(Tier::Baseline)),
    ("baseline / opt", vm(Tier::Baseline), vm(Tier::Opt)),
    ("opt / LuaJIT", vm(Tier::Opt), Contender::LuaJit),
    ("auto / LuaJIT", vm(Tier::Auto), Contender::LuaJit),
    ("witness on / off", WITNESSED, vm(Tier::Opt)),
];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let wanted: Vec<_> = env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let chosen =
        PROGRAMS.iter().filter(|&name| wanted.is_empty() || wanted.iter().any(|w| w == name));
    println!("| Program | {} |", COLUMNS.map(|(title, ..)| title).join(" | "));
    println!("|---{}|", "|---:".repeat(COLUMNS.len()));
    let mut rows = Vec::new();
    for name in chosen {
        let best = race(name)?;
        let seconds = |wanted| {
            let found = CONTENDERS.iter().zip(best).find(|&(&contender, _)| contender == wanted);
            found.map_or(f64::NAN, |(_, time)| time.as_secs_f64())
        };
        let ratios = COLUMNS.map(|(_, first, second)| seconds(first) / seconds(second));
        print_row(name, ratios);
        rows.push(ratios);
    }
    let mean_log =
        |column: usize| rows.iter().map(|row| row[column].ln()).sum::<f64>() / rows.len() as f64;
    print_row("geometric mean", std::array::from_fn(|column| mean_log(column).exp()));
    Ok(())
}

fn print_row(title: &str, ratios: [f64; COLUMNS.len()]) {
    println!("| {title} | {} |", ratios.map(|ratio| format!("{ratio:.2}")).join(" | "));
}

/// Each contender's best time. All must print the same.
fn race(name: &str) -> Result<[Duration; CONTENDERS.len()]> {
    let stem = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name);
    let (mut best, mut answer) = ([Duration::MAX; CONTENDERS.len()], None);
    for _ in 0..ROUNDS {
        for (contender, best) in CONTENDERS.into_iter().zip(&mut best) {
            let start = Instant::now();
            let printed = run(contender, &stem)?;
            *best = start.elapsed().min(*best);
            let answer = answer.get_or_insert_with(|| printed.clone());
            if printed != *answer || printed.is_empty() {
                return Err(
                    format!("{name}: {contender:?} printed {printed:?}, not {answer:?}").into()
                );
            }
        }
    }
    Ok(best)
}

fn run(contender: Contender, stem: &Path) -> Result<String> {
    let Contender::Vm { tier, witness } = contender else {
        let output = Command::new("luajit").arg(stem.with_extension("lua")).output();
        let output =
            output.map_err(|error| format!("cannot start luajit; is it installed? {error}"))?;
        return Ok(String::from_utf8([output.stdout, output.stderr].concat())?);
    };
    let program = Program::from_bytes("benchmark.toy", &fs::read(stem.with_extension("toy"))?)?;
    let (mut options, mut printed) = (Options::default(), Vec::new());
    (options.tier, options.witness) = (tier, witness);
    match jitproof_vm::run(&program, options, &mut printed)?.error {
        Some(error) => Err(error.into()),
        None => Ok(String::from_utf8(printed)?),
    }
}
