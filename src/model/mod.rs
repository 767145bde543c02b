//! The plain data that every step shares. Most of it is stored with a run, so a change to a
//! serialised type is a change to the run format.

mod axis;
pub mod buffer;
pub mod cell;
pub mod device;
pub mod energy;
pub mod launch;
pub mod pci;
pub mod sample;
pub mod size;
pub mod units;
mod values;
pub mod visit;
pub mod work;
