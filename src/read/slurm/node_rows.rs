//! A row of sinfo or of `sacctmgr show event`.

use crate::model::{NodeChange, NodeFacts, NodeRecord, NodeState, Period, Scheduler, Scope, Time, Topic, hostlist};
use crate::read::sink::Sink;
use crate::read::table::{Column, Row};
use crate::read::values::{self, user_name};

/// Stores a node's state, and the event that its reason dates, if there is one.
pub fn put_snapshot(record: NodeRecord, reason_time: Option<Time>, line: u64, sink: &mut Sink) {
    if reason_time.is_some() && !record.reason.is_empty() {
        let change = match NodeChange::of_event(&NodeState::parse(&record.state), &record.reason, &record.by) {
            NodeChange::Planned => NodeChange::ReasonSet,
            change => change,
        };
        let event = NodeRecord { change, at: reason_time, facts: NodeFacts::default(), ..record.clone() };
        sink.node(Topic::NodeSnapshot, event, line);
    }
    sink.node(Topic::NodeSnapshot, record, line);
}

fn time(row: &Row, column: Column, sink: &mut Sink) -> Result<Option<Time>, String> {
    sink.clock.read(row.raw(column)).map_err(|why| format!("{:?} {why}", row.raw(column)))
}

pub fn read_state(row: &Row, sink: &mut Sink) -> Result<(), String> {
    sink.open(Scheduler::Slurm, row.get(Column::Cluster));
    let since = time(row, Column::Start, sink)?;
    super::check_host_count(row.get(Column::Nodes))?;
    let partition = row.get(Column::Partition).trim_end_matches('*');
    let record = NodeRecord {
        at: sink.snapshot_time(None, since),
        state: row.raw(Column::NodeState).to_owned(),
        reason: row.get(Column::Why).to_owned(),
        by: user_name(row.raw(Column::User)).to_owned(),
        facts: NodeFacts {
            cpus: row.raw(Column::Cpus).parse().ok(),
            memory_mb: row.raw(Column::Memory).parse().ok(),
            features: row.table.has(Column::Features).then(|| values::list(row.raw(Column::Features))),
            partitions: values::list(partition),
            ..NodeFacts::default()
        },
        ..NodeRecord::default()
    };
    if let Some(position) = row.table.names.iter().position(|name| name == "AVAIL").filter(|_| !partition.is_empty()) {
        sink.setting(Scope::Queue, partition, ("avail", row.cells[position]), row.line);
    }
    for node in hostlist::expand(row.get(Column::Nodes)).names {
        put_snapshot(NodeRecord { node, ..record.clone() }, since, row.line, sink);
    }
    Ok(())
}

/// A node that is both down and drained prints as DRAIN. Its base state is in the number's low four bits.
fn is_down(row: &Row) -> bool {
    row.raw(Column::RawNodeState).parse::<u64>().is_ok_and(|state| state & 0xf == 1)
}

pub fn read_event(row: &Row, sink: &mut Sink) -> Result<(), String> {
    sink.open(Scheduler::Slurm, row.get(Column::Cluster));
    let (at, until) = (time(row, Column::Start, sink)?, time(row, Column::End, sink)?);
    let at = at.ok_or("the event has no start time")?;
    let lasted = values::duration(row.raw(Column::Elapsed)).map(|seconds| at + i64::from(seconds));
    sink.cover(Topic::NodeEvents, 0, Period::spanning([at].into_iter().chain(lasted)));
    let (state, reason, by) = (row.raw(Column::NodeState), row.get(Column::Why), user_name(row.raw(Column::User)));
    // A row without a node is about the cluster, and is no outage.
    if let Some(node) = hostlist::only(row.get(Column::Nodes)) {
        let change = match NodeChange::of_event(&NodeState::parse(state), reason, by) {
            // A drained node keeps its reason when it stops answering.
            NodeChange::Drained if state.ends_with('*') => NodeChange::Unresponsive,
            NodeChange::Drained if is_down(row) => NodeChange::of_event(&NodeState::parse("DOWN"), reason, by),
            change => change,
        };
        let [node, state, reason, by] = [node, state, reason, by].map(str::to_owned);
        sink.node(
            Topic::NodeEvents,
            NodeRecord { node, change, at: Some(at), until, state, reason, by, ..NodeRecord::default() },
            row.line,
        );
    }
    Ok(())
}
