//! Stored visits to figures and findings. Pure.

pub mod cliffs;
pub mod figures;
pub mod results;
pub mod winners;
