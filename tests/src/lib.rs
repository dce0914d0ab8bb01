//! Systems under test, with bugs that can be switched on.

#[cfg(doctest)]
#[doc = include_str!("../../docs/explorer.md")]
struct ExplorerManual;
