//! From observations to conclusions: chains, causes, incidents, stuck jobs, set-up faults and statistics.

mod causes;
mod chain;
mod check;
mod conclude;
mod derive;
mod engine;
mod explain;
mod hidden;
mod incidents;
mod listing;
mod memo;
mod node_status;
mod notes;
mod order;
mod outages;
mod overview;
mod prune;
mod ranking;
pub mod reliability;
mod screen;
pub mod statistics;
mod status;
mod story;
mod stuck;

pub use check::is_restart_loop;
pub use engine::{Engine, ZoneMismatch};
pub use listing::JobFilter;
pub use overview::Overview;
pub use prune::{Pruned, Selection};
pub use screen::screen;

/// Restarts of one job from which on it counts as a loop.
pub const RESTART_LOOP: u32 = 4;
