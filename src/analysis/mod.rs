//! Stored visits to figures and findings. Pure.

pub mod allocation;
pub mod caches;
pub mod card;
pub mod cases;
pub mod causes;
pub mod challenges;
pub mod choices;
pub mod cliffs;
pub mod compare;
pub mod curve;
pub mod figures;
pub mod findings;
pub mod noise;
pub mod ranking;
pub mod ratio;
pub mod results;
pub mod searches;
pub mod stairs;
mod trend;
pub mod visits;
pub mod winners;
