//! Whole commands, run as a user would run them, in a scratch folder with no scheduler on PATH.

mod causes;
mod collect;
mod durability;
mod inputs;
mod limits;
mod pbs_paths;
mod pitfalls;
mod properties;
mod readme;
mod reports;
#[allow(dead_code, reason = "the benchmark uses the rest")]
#[path = "../../benches/simulation/mod.rs"]
mod simulation;
mod site;
mod slurm_paths;
mod stuck;
mod torque;
mod zones;
