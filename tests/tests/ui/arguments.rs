use query_integrity::{Subject, metamorphic};
use query_integrity_tests::{Shop, subject};

macro_rules! with {
    ($name:ident, $($argument:tt)*) => {
        #[metamorphic($($argument)*)]
        fn $name() -> impl Subject {
            subject(Shop::default())
        }
    };
}

with!(mistyped_relation, not, subst);
with!(quoted_relation, "not");
with!(unknown_option, runs = 5);
with!(missing_comma, not subset);
with!(relation_twice, not, not);
with!(rule_named_like_a_relation, not, rules(not));
with!(option_twice, cases = 1, cases = 2);
with!(option_without_value, cases);
with!(no_cases, cases = 0);
with!(no_leaves, leaves = 0..=5);
with!(backwards_leaves, leaves = 5..=1);
with!(rules_without_list, rules = ignores_case);
with!(no_rules, rules());

fn main() {
    // The function is still there, so no second error follows.
    mistyped_relation();
}
