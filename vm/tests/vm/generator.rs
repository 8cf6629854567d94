//! Random toy programs that always end.
//!
//! Variables keep to one type each, so that most programs run long enough to get hot. Then `main`
//! changes what is in `g`, which breaks the optimiser's guesses, and `g.wild` may cause an error.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

const FUNCTIONS: usize = 3;
const INTEGERS: &[&str] = &["x", "y", "z"];
const RECORDS: &[&str] = &[
    "{a: x, b: y}",
    "{b: x, a: y}",
    "{c: nil, a: x, b: 1}",
    "{a: 2, c: nil, b: y}",
    "{c: nil, d: nil, a: x, b: y}",
    "{d: nil, b: 3, a: 4}",
];
const WILD: &[&str] = &[
    "0",
    "-1",
    "2",
    "3",
    "7",
    "11",
    "64",
    "4611686018427387903",
    "-4611686018427387904",
    "3037000500",
    "true",
    "nil",
    "\"text\"",
    "g",
    "g.v",
    "main",
];

type Text = BoxedStrategy<String>;

fn one_of(choices: &'static [&'static str]) -> Text {
    select(choices).prop_map(str::to_owned).boxed()
}

/// Fills each `$` of `template` from the next strategy.
fn fill(template: impl Into<String>, parts: &[&Text]) -> Text {
    let (template, parts) = (template.into(), parts.iter().copied().cloned().collect::<Vec<_>>());
    let filled = parts.prop_map(move |parts| {
        let holes = parts.iter().map(String::as_str).chain([""]);
        template.split('$').zip(holes).flat_map(<[_; 2]>::from).collect()
    });
    filled.boxed()
}

fn function_in(range: std::ops::Range<usize>) -> Text {
    range.prop_map(|number| format!("f{number}")).boxed()
}

/// Only later functions are called here, so these calls cannot recurse.
fn integer(caller: usize) -> Text {
    let leaf = prop_oneof![
        20 => one_of(INTEGERS),
        10 => (-3..70).prop_map(|value| format!("({value})")),
        5 => one_of(&["r.a", "r.b", "g.r.a", "len(v)", "g.fuel", "v[2]"]),
        4 => one_of(&["g.s.a", "g.h(y)", "len(g.t)"]),
        4 => one_of(&["g.wild"]),
    ];
    let nested = leaf.prop_recursive(2, 3, 2, move |inner| {
        let mut forms = vec![
            (12, fill("($ $ $)", &[&inner, &one_of(&["+", "-", "&", "|", "^"]), &inner])),
            (3, fill("($ * ($ % 1000))", &[&inner, &inner])),
            (3, fill("($ $ ($ | 1))", &[&inner, &one_of(&["/", "%"]), &inner])),
            (2, fill("($ $ $)", &[&inner, &one_of(&["/", "%"]), &one_of(&["2", "7", "-8", "-1"])])),
            (2, fill("($ $ ($ & 7))", &[&inner, &one_of(&["<<", ">>"]), &inner])),
            (2, fill("$($)", &[&one_of(&["-", "!"]), &inner])),
            (3, fill("v[$ & 3]", &[&inner])),
            (1, fill("($ $ g.wild)", &[&inner, &one_of(&["*", "/", "%", "<<", ">>"])])),
        ];
        if caller + 1 < FUNCTIONS {
            let callee = function_in(caller + 1..FUNCTIONS.min(caller + 3));
            forms.push((3, fill("$(g, $, $)", &[&callee, &inner, &inner])));
        }
        proptest::strategy::Union::new_weighted(forms)
    });
    nested.boxed()
}

fn boolean(integer: &Text) -> Text {
    let comparison = one_of(&["<", "<=", "==", "!=", ">", ">="]);
    let leaf = prop_oneof![
        6 => fill("($ $ $)", &[integer, &comparison, integer]),
        2 => one_of(&["p", "true", "false", "(u == nil)", "(u != g.wild)", "(r == g.r)"]),
        1 => one_of(&["((g.b ^ g.b) == 0)", "(!g.b == -2)"]),
    ];
    let nested = leaf.prop_recursive(2, 3, 2, |inner| {
        let operator = one_of(&["&&", "||", "&", "|", "^", "==", "!="]);
        prop_oneof![3 => fill("($ $ $)", &[&inner, &operator, &inner]), 1 => fill("!$", &[&inner])]
    });
    nested.boxed()
}

fn block(statement: Text, most: usize) -> Text {
    vec(statement, most.div_ceil(2)..=most).prop_map(|statements| statements.join("\n")).boxed()
}

fn statement(caller: usize) -> Text {
    let (int, any_function) = (integer(caller), function_in(0..FUNCTIONS));
    let test = boolean(&int);
    let place = one_of(&["x", "y", "z", "z", "r.a", "g.r.b", "v[x & 3]"]);
    let anything = one_of(&["x", "p", "r", "v", "nil", "u", "g.wild", "g.f", "\"text\""]);
    let order = one_of(&["compile", "optimise", "free", "move"]);
    let paid = "if g.fuel > 0 { g.fuel = g.fuel - 20;";
    let hot_loop =
        "while g.heat > 0 { g.heat = g.heat - 1; $ = $ % 100003; if g.heat == 99 { r = $; } }";
    let simple = prop_oneof![
        12 => fill("$ = $ % 100003;", &[&place, &int]),
        2 => fill("$ = $;", &[&place, &int]),
        2 => fill("p = $;", &[&test]),
        2 => fill("u = $;", &[&anything]),
        2 => fill("$ = $;", &[&one_of(&["r", "g.r"]), &one_of(RECORDS)]),
        1 => fill("$;", &[&one_of(&["r = g.r", "v = array(4, y)", "g.v = v", "z = v[g.wild]"])]),
        1 => fill("g.f = $;", &[&any_function]),
        2 => fill("print($);", &[&anything]),
        2 => fill(format!("{paid} z = $(g, y, $); }}"), &[&any_function, &int]),
        1 => fill(format!("{paid} z = g.f(g, $, x); }}"), &[&int]),
        1 => fill(hot_loop, &[&place, &integer(FUNCTIONS), &one_of(RECORDS)]),
        1 => fill("if $ { return $ % 100003; }", &[&test, &int]),
        2 => fill("if g.fuel % 7 == 0 && g.orders > 0 { g.orders = g.orders - 1; $($); }", &[&order, &any_function]),
        2 => fill("if g.fuel % 3 == 0 { move($); compact(); }", &[&function_in(0..caller + 1)]),
    ];
    let nested = simple.prop_recursive(2, 2, 2, move |inner| {
        let (body, turns) = (block(inner, 1), (1..40_u8).prop_map(|n| n.to_string()).boxed());
        let exit = fill("if $ { $; }", &[&test, &one_of(&["break", "continue", "z = i"])]);
        let head = "{ let i = 0; while i < $ && g.fuel > 0 { i = i + 1; g.fuel = g.fuel - 1;";
        prop_oneof![
            fill("if $ {\n$\n} else {\n$\n}", &[&test, &body, &body]),
            fill(format!("{head}\n$\n$\n$\n}} }}"), &[&turns, &body, &exit, &body]),
        ]
    });
    nested.boxed()
}

pub(crate) fn program() -> Text {
    let locals = "let z = 1; let p = x < y; let u = nil; let v = g.v; let r = g.r;";
    let mut parts: Vec<_> = (0..FUNCTIONS)
        .map(|number| {
            let template =
                format!("fn f{number}(g, x, y) {{\n{locals}\n$\nreturn $ % 100003;\n}}\n");
            fill(template, &[&block(statement(number), 2 - number.min(1)), &integer(number)])
        })
        .collect();
    let main = "fn same(x) { return x; }
         fn half(x) { return x / 2; }
         fn main() {
           let g = {fuel: 0, heat: 0, orders: 2, wild: 1, v: array(4, 5), r: {a: 1, b: 2}, f: f2,
                    s: {a: 3, b: 4}, h: same, t: array(2, 0), b: 1};
           let turn = 0;
           while turn < 40 {
             g.fuel = 50 + turn;
             print(f0(g, turn, 9 - turn));
             if turn % 18 == 0 { g.heat = 2600; }
             if turn == 5 { optimise($); }
             if turn == $ { g.s = {b: 5, a: 6}; g.t = \"abc\"; }
             if turn == $ { g.h = half; g.b = true; }
             if turn == 35 { g.wild = $; }
             if turn % 4 == 0 { move(main); move(f0); } else { compact(); }
             turn = turn + 1;
           }
           print(g.v); print(g.r);
         }";
    let turn = (6..40_u8).prop_map(|turn| turn.to_string()).boxed();
    parts.push(fill(main, &[&function_in(0..2), &turn, &turn, &one_of(WILD)]));
    parts.prop_map(|parts| parts.concat()).boxed()
}
