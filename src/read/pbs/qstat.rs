//! `qstat`: its table of jobs, and the full form of jobs, queues and the server.

use super::attributes::{Attributes, state_of_letter};
use crate::model::{JobId, Kind, Record, Scope, Topic};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::table::is_rule;

/// A long value goes on after a line break and a tab, even in mid-word.
fn take_attributes(lines: &mut Lines) -> Vec<(String, String, u64)> {
    let mut attributes = Vec::new();
    while let Some(((name, value), line)) = lines.take(super::attribute) {
        let mut value = value.to_owned();
        // A paste may have turned the tab into spaces.
        let continues =
            |line: &&str| line.starts_with('\t') || (line.starts_with("     ") && super::attribute(line).is_none());
        while let Some(more) = lines.peek().filter(continues) {
            // Only prose can have a space where it was wrapped.
            if name != "comment" {
                value.truncate(value.trim_end().len());
            }
            value += more.strip_prefix('\t').unwrap_or(more.trim_start());
            lines.advance(1);
        }
        attributes.push((name.to_owned(), value.trim_end().to_owned(), line));
    }
    attributes
}

pub fn read_full(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let (kind, name) =
        lines.peek()?.trim().split_once(": ").filter(|(kind, _)| matches!(*kind, "Job Id" | "Queue" | "Server"))?;
    super::attribute(lines.following()?)?;
    let line = lines.number();
    lines.advance(1);
    super::open(sink);
    let all = take_attributes(lines);
    if kind == "Job Id" {
        let mut attributes = Attributes::default();
        all.iter().for_each(|(name, value, _)| attributes.set(name, value));
        attributes.put_snapshot(name, None, line, sink);
    } else {
        let scope = if kind == "Queue" { Scope::Queue } else { Scope::Server };
        all.iter().for_each(|(key, value, line)| super::setup::put(scope, name, (key, value), *line, sink));
    }
    Some(())
}

/// The default table, or the wider one of `qstat -a`.
pub fn read_table(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let is_header = |line: &str| {
        line.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("Job id"))
            && line.contains("Queue")
            && line.contains(" S ")
    };
    let (wide, _) = lines.take(|line| is_header(line.trim_start()).then(|| line.contains("Username")))?;
    lines.take(|line| is_rule(line).then_some(()));
    super::open(sink);
    let row = |line| {
        let words: Vec<&str> = str::split_whitespace(line).collect();
        let (id, name, user, state, queue) = match words[..] {
            [id, user, queue, name, _, _, _, _, _, state, ..] if wide => (id, name, user, state, queue),
            [id, name, .., user, _, state, queue] if !wide => (id, name, user, state, queue),
            _ => return None,
        };
        // Long names are cut at the front.
        let name = if name.starts_with("...") { "" } else { name };
        let id = JobId::pbs(id.trim_end_matches('*'))?;
        Some(Record {
            id,
            kind: Kind::Snapshot,
            name,
            user,
            state: Some(state_of_letter(state)?),
            partition: queue,
            ..Record::default()
        })
    };
    loop {
        if let Some((record, line)) = lines.take(row) {
            let at = sink.snapshot_time(None, None);
            sink.job(Topic::JobSnapshot, &mut Record { at, ..record }, line);
        } else if lines.take(|line| (line.starts_with(' ') && line.contains(['/', '-'])).then_some(())).is_none() {
            return Some(());
        }
    }
}
