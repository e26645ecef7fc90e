//! One reader for each thing that Slurm prints.

pub mod config;
pub mod job_rows;
pub mod jobcomp;
pub mod json;
mod key_values;
pub mod log;
mod loose;
pub mod node_rows;
pub mod output;
pub mod scontrol;

use crate::model::{Kind, Record, State, hostlist};

fn check_host_count(list: &str) -> Result<(), String> {
    // Nothing shorter can name that many.
    let is_too_long = list.len() > 8 && list.ends_with(']') && hostlist::count(list) > hostlist::MAX_HOSTS as u64;
    if is_too_long { Err(format!("the node list names more than {} hosts", hostlist::MAX_HOSTS)) } else { Ok(()) }
}

/// Drops what only looks like a fact: the times that snapshots forecast, and the start of a job that never ran.
fn without_forecasts<'r, 'a>(record: &'r mut Record<'a>, has_node_list: bool) -> &'r mut Record<'a> {
    let never_ran = has_node_list && record.nodes.is_empty() && (record.start == record.end || record.end.is_none());
    let waits = record.state_is(State::is_waiting);
    if record.kind == Kind::Snapshot && !record.state_is(State::has_ended) {
        record.end = None;
    }
    if record.kind == Kind::Snapshot && waits {
        record.nodes = "";
    }
    if never_ran || (waits && record.end.is_none()) {
        record.start = None;
    }
    if !record.state_is(State::has_ended) {
        record.exit = None;
    }
    record
}
