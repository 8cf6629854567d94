//! Holds the tables of `docs/reference/lint.md` to the rules.

use jitproof_testkit::{assert_in_manual, table};

use super::rules::GROUPS;

#[test]
fn the_manual_lists_every_rule_as_it_is() {
    for (group, rules) in GROUPS {
        let rows = rules.iter().map(|(rule, when)| {
            let (name, hurts) = (format!("`{}`", rule.name), rule.hurts.join(", "));
            [name, rule.severity.name().into(), hurts, when.trim().into()]
        });
        let text = table(["Rule", "Severity", "Hurts", "When"], rows);
        assert_in_manual("docs/reference/lint.md", group, &text);
    }
}
