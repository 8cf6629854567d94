//! What programs mean. The expected values are worked out apart from the VM.

use crate::support::{is_under_qemu, run_everywhere, run_in_each_tier};

#[track_caller]
fn prints(body: &str, expected: &[&str]) {
    let text = run_everywhere(&format!("fn main() {{ {body} }}"));
    assert_eq!(text.lines().collect::<Vec<_>>(), expected);
}

/// Each expression is written once, and computed by Rust and by the VM.
macro_rules! means_what_rust_means {
    ($($expression:expr),* $(,)?) => {$(
        #[allow(clippy::all, reason = "precedence and odd operands are what is tested")]
        let expected = $expression.to_string();
        prints(&format!("print({});", stringify!($expression)), &[&expected]);
    )*};
}

#[test]
fn operators_have_rusts_precedence_and_meaning() {
    means_what_rust_means!(
        1 + 2 * 3 - 4,
        10 - 3 - 2,
        -7 / 2,
        7 / -2,
        -7 % 3,
        7 % -3,
        1 << 2 + 3,
        -17 >> 2,
        6 & 3 | 8 ^ 12,
        1 | 2 == 3,
        !5,
        -(-3),
        0xff + 0b101 + 1_000,
        1 < 2 && 2 <= 2 && !(3 > 4) && 4 >= 4 && 1 != 2,
        false && true || true,
        true ^ true | false & true,
        true == !false,
    );
}

#[test]
fn operators_agree_with_wide_arithmetic_at_the_edges() {
    const MAX: i128 = (1 << 62) - 1;
    let edges = [-MAX - 1, -MAX, -(1 << 31), -3, -1, 0, 1, 2, 62, 63, 64, 1 << 31, MAX];
    let shift = |by: i128| (0..64).contains(&by).then_some(by as u32);
    // Each error is a run of its own, and qemu would keep over 20 GB for all of them.
    let error_stride = if is_under_qemu() { 31 } else { 1 };
    for operator in ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"] {
        let (mut body, mut expected, mut failing) = (String::new(), Vec::new(), Vec::new());
        let function = format!("fn f(a, b) {{ return a {operator} b; }}");
        for (a, b) in edges.iter().flat_map(|&a| edges.map(|b| (a, b))) {
            let result = match operator {
                "+" => Some(a + b),
                "-" => Some(a - b),
                "*" => Some(a * b),
                "/" => a.checked_div(b),
                "%" => a.checked_rem(b),
                "&" => Some(a & b),
                "|" => Some(a | b),
                "^" => Some(a ^ b),
                "<<" => shift(b).map(|by| a << by),
                _ => shift(b).map(|by| a >> by),
            };
            // Once with operands that a compiler cannot see, and once with constants.
            let forms = [format!("f({a}, {b})"), format!("({a}) {operator} ({b})")];
            for form in forms {
                if let Some(result) = result.filter(|result| (-MAX - 1..=MAX).contains(result)) {
                    body += &format!("print({form});");
                    expected.push(result.to_string());
                } else {
                    failing.push(form);
                }
            }
        }
        for form in failing.into_iter().step_by(error_stride) {
            let text = run_in_each_tier(&format!("{function} fn main() {{ {form}; }}"));
            assert!(text.contains("overflow") || text.contains("by zero"), "{form}");
        }
        let text = run_everywhere(&format!("{function} fn main() {{ {body} }}"));
        assert_eq!(text.lines().collect::<Vec<_>>(), expected, "{operator}");
    }
}

#[test]
fn logical_operators_skip_their_right_side() {
    prints("print(false && 1 / 0 == 0); print(true || nil);", &["false", "true"]);
}

#[test]
fn every_kind_of_value_prints() {
    prints(
        r#"print(nil); print("a \"b\"\n日本"); print(main); print(array(2, "x"));
           let r = {x: 1, y: nil}; r.y = r; print(r);"#,
        &["nil", "a \"b\"", "日本", "fn main", r#"["x", "x"]"#, "{x: 1, y: {...}}"],
    );
}

#[test]
fn objects_are_equal_only_to_themselves() {
    prints(
        r#"let a = {x: 1}; let b = a;
           print(a == b); print(a == {x: 1}); print("s" == "s"); print(0 == nil);"#,
        &["true", "false", "true", "false"],
    );
}

#[test]
fn variables_have_block_scope_and_may_be_shadowed() {
    prints(
        "let x = 1; if true { let x = x + 1; print(x); } print(x); let len = 7; print(len);",
        &["2", "1", "7"],
    );
}

#[test]
fn loops_break_and_continue() {
    prints(
        "let i = 0; let sum = 0;
         while true {
           i = i + 1;
           if i % 2 == 0 { continue; } else if i > 999 { break; } else { sum = sum + i; }
         }
         print(sum);",
        &["250000"],
    );
}

#[test]
fn functions_are_values_and_return_nil_by_default() {
    let source = "
        fn fib(n) { if n < 2 { return n; } return fib(n - 1) + fib(n - 2); }
        fn nothing() {}
        fn main() {
          let p = {f: fib, y: 2};
          let a = array(21, 0);
          let i = 0;
          while i < len(a) { a[i] = p.f(i) + p.y; i = i + 1; }
          print(a[20]);
          print(nothing());
        }";
    assert_eq!(run_everywhere(source), "6767\nnil\n");
}

#[test]
fn one_field_access_serves_any_number_of_shapes() {
    let source = "
        fn bump(r) { r.x = r.x + 1; return r.x; }
        fn main() {
          let all = array(6, {x: 0});
          all[1] = {a: 0, x: 0};
          all[2] = {x: 0, a: 0};
          all[3] = {a: 0, b: 0, x: 0};
          all[4] = {b: 0, x: 0};
          all[5] = {c: 0, a: 0, b: 0, x: 0};
          let i = 0; let sum = 0;
          while i < 6000 { sum = sum + bump(all[i % 6]); i = i + 1; }
          print(sum);
          print(all[5]);
        }";
    assert_eq!(run_everywhere(source), "3003000\n{c: 0, a: 0, b: 0, x: 1000}\n");
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let source = "// a comment\nfn main() {\n\tprint(1);\n\tnil + 1;\n}";
    let expected = run_everywhere(source);
    assert!(expected.starts_with("1\nt.toy:4:6: type error"), "{expected}");
    for variant in [source.replace('\n', "\r\n"), source.replace('\n', "\r")] {
        assert_eq!(run_everywhere(&format!("\u{feff}{variant}")), expected);
    }
}
