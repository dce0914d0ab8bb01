//! A drop-in replacement for loom that runs its models through eta. Depend on this package under
//! the name `loom`, and every model shows its progress and obeys the `ETA_` variables:
//!
//! ```toml
//! [dev-dependencies]
//! loom = { package = "query-integrity-loom", path = "CHECKOUT/eta/loom" }
//! ```
//!
//! All else is loom's own, so other crates that use loom work with it.

pub use eta::loom::model;
pub use real_loom::*;

/// Runs a model.
pub mod model {
    use std::ops::{Deref, DerefMut};

    pub use eta::loom::model;

    /// A wrapper around [loom's builder](real_loom::model::Builder). It derefs to that, so the
    /// fields are set as usual.
    #[derive(Debug, Default)]
    pub struct Builder(real_loom::model::Builder);

    impl Builder {
        /// With the settings of the `LOOM_` variables.
        pub fn new() -> Self {
            Self::default()
        }

        /// Sets loom's own checkpoint file.
        pub fn checkpoint_file(&mut self, file: &str) -> &mut Self {
            self.0.checkpoint_file(file);
            self
        }

        /// Checks the model, as [`eta::loom::check`] does.
        #[track_caller]
        pub fn check<F>(&self, f: F)
        where
            F: Fn() + Sync + Send + 'static,
        {
            eta::loom::check(&self.0, f);
        }
    }

    impl Deref for Builder {
        type Target = real_loom::model::Builder;

        fn deref(&self) -> &Self::Target {
            &self.0
        }
    }

    impl DerefMut for Builder {
        fn deref_mut(&mut self) -> &mut Self::Target {
            &mut self.0
        }
    }
}
