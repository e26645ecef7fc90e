//! One reader for each thing that Torque, PBS Pro, Maui and Moab print.

mod accounting;
mod attributes;
pub mod checkjob;
pub mod json;
pub mod logs;
pub mod maui_log;
pub mod maui_nodes;
pub mod nodes;
pub mod qstat;
pub mod setup;
pub mod showq;
pub mod tracejob;
pub mod xml;

use crate::model::{Scheduler, Scope};
use crate::read::sink::Sink;

fn open(sink: &mut Sink) {
    sink.open(Scheduler::Pbs, "");
    sink.recognise();
}

/// Notes that a scheduler is in use at the site, whether or not it runs right now.
fn note_in_use(daemon: &str, line: u64, sink: &mut Sink) {
    sink.setting(Scope::Listing, daemon, ("in_use", "true"), line);
}

/// The `name = value` of an attribute line.
fn attribute(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim_start().split_once(" =")?;
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic()) && !name.contains([' ', '=', ',']);
    is_name.then(|| (name, value.trim_start()))
}
