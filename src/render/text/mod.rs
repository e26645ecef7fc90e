//! Answers for a terminal.

mod incident;
mod job;
mod lists;
mod screen;
mod troubles;

pub use incident::{digest, incident, incidents};
pub use job::explanation;
pub(super) use job::stuck_sentence;
pub use lists::{findings, job_header, job_row, losses, node_history, nodes, status, stuck_jobs};
pub use screen::{Screen, harmless};
pub use troubles::{Troubles, troubles};
