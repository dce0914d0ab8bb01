//! Systems under test, with bugs that can be switched on.
