//! Finds out why batch jobs restarted or are stuck, from what Slurm, Torque, Maui and PBS recorded.
//!
//! Data flows from `read` through `store` and `analysis` to `render`; see docs/architecture.md.
//! The library exists for the binary, its tests and benchmarks, and is not a stable interface.

#[macro_use]
mod pattern;

pub mod analysis;
pub mod cli;
pub mod collect;
pub mod model;
mod parallel;
pub mod read;
pub mod render;
pub mod store;
