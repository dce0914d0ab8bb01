use query_integrity::{Queries, Subject, metamorphic};

#[metamorphic]
fn without_run() -> impl Subject {
    Queries::new(0..9u8).on(())
}

#[metamorphic]
fn without_on() -> impl Subject {
    Queries::new(0..9u8).run(|_, row| vec![row])
}

#[metamorphic]
fn sync_closure_after_on_async() -> impl Subject {
    Queries::new(0..9u8).on_async(()).run(|_, row| vec![row])
}

#[metamorphic]
fn async_closure_after_on() -> impl Subject {
    Queries::new(0..9u8).on(()).run(async |_, row| Vec::from([row]))
}

#[metamorphic]
fn no_subject() -> u8 {
    0
}

fn main() {}
