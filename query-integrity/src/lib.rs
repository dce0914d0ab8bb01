//! Metamorphic query testing.
