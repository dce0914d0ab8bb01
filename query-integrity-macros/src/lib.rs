//! The `#[metamorphic]` attribute.
