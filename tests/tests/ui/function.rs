use query_integrity::{Subject, metamorphic};
use query_integrity_tests::{Shop, subject};

#[metamorphic]
struct NoFunction;

#[metamorphic]
#[test]
fn also_a_test() -> impl Subject {
    subject(Shop::default())
}

#[metamorphic]
fn with_arguments(shop: Shop) -> impl Subject {
    subject(shop)
}

#[metamorphic]
fn generic<T>() -> impl Subject {
    subject(Shop::default())
}

#[metamorphic]
unsafe fn is_unsafe() -> impl Subject {
    subject(Shop::default())
}

#[metamorphic]
fn returns_nothing() {}

fn main() {}
