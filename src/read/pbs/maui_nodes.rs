//! Nodes as Maui and Moab see them: `checknode` and `diagnose -n`.

use itertools::Itertools;

use super::checkjob::take_report;
use crate::model::{NodeFacts, NodeRecord, Resources, Scope, Topic};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::values::{self, between, word_after};

fn put(node: &str, state: &str, facts: NodeFacts, line: u64, sink: &mut Sink) {
    let (at, facts) = (sink.snapshot_time(None, None), NodeFacts { scheduler_view: true, ..facts });
    sink.node(
        Topic::NodeSnapshot,
        NodeRecord { node: node.to_owned(), state: state.to_owned(), at, facts, ..NodeRecord::default() },
        line,
    );
}

pub fn read(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    checknode(lines, sink).or_else(|| diagnose(lines, sink))
}

fn checknode(lines: &mut Lines, sink: &mut Sink) -> Option<()> {
    let first = lines.peek()?.trim();
    let name =
        first.strip_prefix("checking ").unwrap_or(first).strip_prefix("node ").filter(|name| !name.contains(' '))?;
    let state = lines.following()?.trim_start().strip_prefix("State:")?.split_whitespace().next()?;
    lines.advance(1);
    let report = take_report(lines);
    let text = report.iter().map(|(line, _)| line).join("\n");
    let configured = between(&text, "Configured Resources:", "\n").unwrap_or("");
    let facts = NodeFacts {
        cpus: word_after(configured, "PROCS:").and_then(|count| count.parse().ok()),
        memory_mb: word_after(configured, "MEM:").and_then(Resources::megabytes),
        features: between(&text, "Features:", "\n").map(|features| values::list(features.trim())),
        ..NodeFacts::default()
    };
    super::open(sink);
    put(name, state, facts, report.first()?.1, sink);
    Some(())
}

fn diagnose(lines: &mut Lines, sink: &mut Sink) -> Option<()> {
    let (_, line) = lines.take(|line| line.strip_prefix("diagnosing node table"))?;
    super::open(sink);
    super::note_in_use("maui", line, sink);
    sink.setting(Scope::Listing, "", ("all_nodes", "true"), line);
    let in_table = |line: &str| ["Name ", "WARNING:", "ALERT:", "-----"].iter().any(|start| line.starts_with(start));
    let row = |line| match str::split_whitespace(line).collect::<Vec<_>>()[..] {
        _ if in_table(line) => Some(None),
        [name, state, cores, ..] => Some(Some((name, state, cores.split_once(':')?.1.parse().ok()?))),
        _ => None,
    };
    while let Some((row, line)) = lines.take(row) {
        if let Some((name, state, cpus)) = row {
            put(name, state, NodeFacts { cpus: Some(cpus), ..NodeFacts::default() }, line, sink);
        }
    }
    Some(())
}
