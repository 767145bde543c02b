//! The plain data that every step shares. Most of it is stored with a run, so a change to a
//! serialised type is a change to the run format.

pub mod cell;
pub mod device;
pub mod energy;
pub mod sample;
pub mod strategy;
pub mod units;
mod values;
pub mod visit;
