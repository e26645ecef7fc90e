//! Maui's `checkjob`, and the blocked jobs of `diagnose -q`.

use itertools::Itertools;

use crate::model::{Details, JobId, Kind, NodeFacts, NodeRecord, Record, Resources, State, Topic};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::values::{self, between, owned, word_after};

pub fn maui_state(word: &str) -> Option<State> {
    Some(match word {
        "Running" | "Starting" => State::Running,
        "Idle" | "Deferred" | "Staging" => State::Queued,
        "Suspended" => State::Suspended,
        "Completed" => State::Completed,
        "Removed" => State::Cancelled,
        "Exiting" | "Canceling" => State::Exiting,
        _ if word.ends_with("Hold") || word == "NotQueued" => State::Held,
        _ => return None,
    })
}

/// The lines of a Maui report, which has no closing mark: up to the next report, prompt or line of prose.
pub fn take_report<'t>(lines: &mut Lines<'t>) -> Vec<(&'t str, u64)> {
    const STARTS: [&str; 9] = ["job ", "cannot select", "idle procs", "Reservation", "Req[", "[", ")", "')", "("];
    let belongs = |line: &str| {
        let is_labelled = line
            .split_once(':')
            .is_some_and(|(label, _)| label.len() < 45 && label.is_ascii() && !label.contains(['@', '$', '#']));
        let is_other_output =
            line.starts_with("Job Id:") || line.starts_with("Job: ") || line.contains(['$', '#']) && line.contains('@');
        !is_other_output
            && ((is_labelled && !line.starts_with(|c: char| c.is_ascii_digit()))
                || STARTS.iter().any(|start| line.starts_with(start)))
    };
    std::iter::from_fn(|| lines.take(|line| Some(line.trim()).filter(|line| belongs(line)))).collect()
}

fn put(record: Record, details: &Details, line: u64, sink: &mut Sink) {
    sink.job(Topic::JobSnapshot, &mut Record { kind: Kind::Snapshot, details: &details.to_json(), ..record }, line);
}

fn read_blocked(lines: &mut Lines, sink: &mut Sink) -> Option<()> {
    if let Some((_, line)) = lines.take(|line| line.strip_prefix("Diagnosing blocked jobs")) {
        super::open(sink);
        super::note_in_use("maui", line, sink);
        return Some(());
    }
    let blocked = |line| {
        let (id, why) = str::strip_prefix(line, "job ")?.split_once(' ')?;
        Some((JobId::pbs(id)?, why.trim()))
            .filter(|(_, why)| why.starts_with("violates ") || why.starts_with("has the following hold"))
    };
    let ((id, why), line) = lines.take(blocked)?;
    super::open(sink);
    let details = match why.split_once("in place:") {
        Some((_, holds)) => Details { hold: owned(holds.trim()), ..Details::default() },
        None => Details { message: owned(why), ..Details::default() },
    };
    let at = sink.snapshot_time(None, None);
    put(Record { id, at, state: Some(State::Queued), ..Record::default() }, &details, line, sink);
    Some(())
}

pub fn read(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let header = |line| JobId::pbs(str::trim(line).strip_prefix("checking job ")?.split(' ').next()?);
    let Some((id, first_line)) = lines.take(header) else { return read_blocked(lines, sink) };
    super::open(sink);
    super::note_in_use("maui", first_line, sink);
    let report = take_report(lines);
    let text = report.iter().map(|(line, _)| line).join("\n");
    let rest_of = |label: &str| between(&text, label, "\n").map(str::trim);
    let number =
        |label| word_after(&text, label).and_then(|word| word.parse::<u32>().ok()).filter(|number| *number > 0);
    let hosts = |label| {
        let listed = text
            .split_once(label)
            .map_or("", |(_, rest)| rest)
            .lines()
            .skip(1)
            .take_while(|line| line.starts_with('['));
        listed.flat_map(values::list).map(|item| item.split(':').next().unwrap_or("").to_owned()).join(",")
    };
    let state = word_after(&text, "State:").and_then(maui_state);
    let waits = state.is_some_and(State::is_waiting);
    let submit = rest_of("SubmitTime:").and_then(|time| sink.clock.lenient(time));
    let queued_for =
        word_after(&text, "Time Queued  Total:").or(word_after(&text, "Time Queued Total:")).and_then(values::duration);
    let at = sink.snapshot_time(
        submit.zip(queued_for).filter(|_| waits).map(|(submit, seconds)| submit + i64::from(seconds)),
        None,
    );
    let is_verdict = |line: &str| {
        line.starts_with("job is deferred") || line.contains(" violates ") || line.starts_with("job cannot run")
    };
    let verdict = report
        .iter()
        .find(|(line, _)| is_verdict(line))
        .or_else(|| report.iter().find(|(line, _)| line.starts_with("cannot select")));
    let details = Details {
        features: rest_of("Features:").and_then(|features| owned(&values::list(features).join("&"))),
        required_nodes: owned(&hosts("HostList:")).filter(|_| waits),
        cpus_per_node: number("TasksPerNode:"),
        group: word_after(&text, "group:").and_then(owned),
        hold: rest_of("Holds:").and_then(|holds| owned(holds.split('(').next()?.trim())),
        message: verdict.map(|(line, _)| line.split_whitespace().join(" ")),
        partitions: rest_of("PartitionMask:").map(|mask| values::list(mask).join(",")).filter(|mask| mask != "ALL"),
        ..Details::default()
    };
    let nodes = hosts("Allocated Nodes:");
    let record = Record {
        id,
        at,
        state,
        submit,
        nodes: &nodes,
        user: word_after(&text, "user:").unwrap_or(""),
        partition: word_after(&text, "class:").unwrap_or(""),
        resources: Resources { cpus: number("Total Tasks:").unwrap_or(0), ..Resources::default() },
        ..Record::default()
    };
    put(record, &details, verdict.map_or(first_line, |(_, line)| *line), sink);
    for (text, line) in
        report.iter().filter(|(text, _)| text.starts_with("WARNING:") && text.ends_with("is in state Down"))
    {
        let facts = NodeFacts { scheduler_view: true, ..NodeFacts::default() };
        let node = word_after(text, "allocated node")?.to_owned();
        sink.node(
            Topic::NodeSnapshot,
            NodeRecord { node, at, state: "Down".into(), facts, ..NodeRecord::default() },
            *line,
        );
    }
    Some(())
}
