//! Systematic exploration of concurrent programs, and estimates of when it will finish.
