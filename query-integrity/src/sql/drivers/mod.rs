//! The engines that come with the crate.

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "cli")]
pub(crate) mod shell;
#[cfg(feature = "sqlite")]
mod sqlite;
