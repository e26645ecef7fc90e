//! `scontrol show job`, `node`, `partition` and `reservation`, on many lines or on one.

use super::key_values::{KeyValues, leading_key};
use super::node_rows::put_snapshot;
use crate::model::{
    Details, JobId, Kind, NodeFacts, NodeRecord, Part, Record, Resources, Scheduler, Scope, State, Time, Topic,
};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::values::{self, owned, user_name};

const OPENERS: [&str; 4] = ["JobId=", "NodeName=", "PartitionName=", "ReservationName="];
const AFTER_JOB_TEXT: &[&str] = &[
    "SubmitLine",
    "WorkDir",
    "AdminComment",
    "SystemComment",
    "Comment",
    "Extra",
    "StdErr",
    "StdIn",
    "StdOut",
    "Power",
    "CronJob",
    "TresPerNode",
    "TresPerTask",
    "MemPerTres",
    "CpusPerTres",
    "MailUser",
    "Switches",
];
const JOB_TEXT: &[(&str, &[&str])] = &[
    ("JobName", &["UserId"]),
    ("Name", &["UserId"]),
    ("Command", AFTER_JOB_TEXT),
    ("SubmitLine", AFTER_JOB_TEXT),
    ("WorkDir", AFTER_JOB_TEXT),
    ("Comment", AFTER_JOB_TEXT),
    ("AdminComment", AFTER_JOB_TEXT),
    ("StdOut", AFTER_JOB_TEXT),
];
const NODE_TEXT: &[(&str, &[&str])] =
    &[("OS", &["RealMemory"]), ("Reason", &["Comment", "Extra", "ReservationName", "InstanceId", "InstanceType"])];
const PARTITION_KEYS: &str = "State Nodes MaxNodes MinNodes MaxTime QoS AllowAccounts AllowQos";
const RESERVATION_KEYS: &str = "Nodes Users Accounts Flags State";

fn opener(line: &str) -> Option<&'static str> {
    OPENERS.into_iter().find(|opener| line.trim_start().starts_with(opener))
}

/// The text of the record at the current line. A line without a key belongs to it only as part of a broken value.
fn take_record(lines: &mut Lines, kind: &str) -> Option<(String, u64)> {
    let (first, number) = lines.take(|line| (opener(line) == Some(kind)).then_some(line))?;
    let mut text = first.trim().to_owned();
    loop {
        // A node names its reservation too, but without the reservation's times.
        let is_of_node = |line: &str| kind == "NodeName=" && !line.contains("StartTime=");
        let is_own = |line: &&&str| opener(line).is_none_or(|other| other == "ReservationName=" && is_of_node(line));
        let ahead = lines.rest().iter().take(20).take_while(is_own).take_while(|line| !line.starts_with("$ "));
        let next_field = ahead.enumerate().find(|(index, line)| {
            let adjacent = lines.rest()[..*index].iter().all(|line| line.trim().is_empty());
            let resumes = line.contains(" StdErr=") || line.contains(" JobState=");
            resumes || (leading_key(line.trim_start()).is_some() && (adjacent || line.starts_with("   ")))
        });
        let Some((index, _)) = next_field else { return Some((text, number)) };
        for line in lines.rest()[..=index].iter().filter(|line| !line.trim().is_empty()) {
            text = text + "\n" + line;
        }
        lines.advance(index + 1);
    }
}

pub fn read(lines: &mut Lines, sink: &mut Sink, command: Option<&CommandLine>) -> Option<()> {
    let kind = opener(lines.peek()?)?;
    let texts: Vec<_> = std::iter::from_fn(|| take_record(lines, kind)).collect();
    let free_text = if kind == "JobId=" { JOB_TEXT } else { NODE_TEXT };
    let records: Vec<_> = texts.iter().map(|(text, line)| (KeyValues::parse(text, free_text), *line)).collect();
    sink.open(Scheduler::Slurm, "");
    let at = taken_at(&records, sink);
    for (fields, line) in &records {
        match kind {
            "JobId=" => job(fields, at, *line, sink).unwrap_or_else(|reason| sink.skip(*line, reason)),
            "NodeName=" => node(fields, at, *line, sink),
            "PartitionName=" => settings(fields, Scope::Queue, fields.raw("PartitionName"), *line, sink),
            _ => settings(fields, Scope::Reservation, fields.raw("ReservationName"), *line, sink),
        }
    }
    if kind == "NodeName=" && command.map_or(records.len() > 1, CommandLine::lists_everything) {
        sink.setting(Scope::Listing, "", ("all_nodes", "true"), records.first()?.1);
    }
    Some(())
}

/// A running job's start and run time give the moment exactly; otherwise it is no earlier than the newest past event.
fn taken_at(records: &[(KeyValues, u64)], sink: &mut Sink) -> Option<Time> {
    let running = records.iter().filter(|(fields, _)| fields.raw("JobState") == "RUNNING");
    let exact = running
        .filter_map(|(fields, _)| {
            Some(sink.clock.lenient(fields.raw("StartTime"))? + i64::from(values::duration(fields.raw("RunTime"))?))
        })
        .max();
    let past = ["SubmitTime", "LastSchedEval", "LastBusyTime", "SlurmdStartTime"];
    let texts =
        records.iter().flat_map(|(fields, _)| past.map(|key| fields.raw(key)).into_iter().chain([reason(fields).2]));
    let floor = texts.filter_map(|text| sink.clock.lenient(text)).max();
    sink.snapshot_time(exact.filter(|exact| floor <= Some(*exact + 2)), floor)
}

/// The job's ids, from the keys that scontrol and the completion log share.
pub fn identity<'t>(fields: &KeyValues<'t>) -> Result<Record<'t>, String> {
    let number = |key| fields.raw(key).parse::<u64>().ok();
    let own = JobId::slurm(fields.raw("JobId")).ok_or_else(|| format!("{:?} is not a job id", fields.raw("JobId")))?;
    let task = fields.raw("ArrayTaskId");
    let id = match (number("ArrayJobId"), task.parse(), number("HetJobId"), fields.raw("HetJobOffset").parse()) {
        (Some(array), Ok(task), ..) if task < u32::MAX - 1 => JobId::new(array, Part::Task(task)),
        (Some(array), Err(_), ..) => JobId { range: task, ..JobId::new(array, Part::Range) },
        (_, _, Some(leader), Ok(offset)) => JobId::new(leader, Part::Component(offset)),
        _ => own,
    };
    let raw_id = matches!(id.part, Part::Task(_) | Part::Component(_)).then_some(own.number);
    Ok(Record { id, raw_id, ..Record::default() })
}

pub fn put_times(record: &mut Record, fields: &KeyValues, sink: &mut Sink) -> Result<(), String> {
    for (key, time) in ["SubmitTime", "EligibleTime", "StartTime", "EndTime"].into_iter().zip(record.row_times_mut()) {
        let text = fields.raw(key);
        *time = sink.clock.read(text).map_err(|why| format!("{key} {text:?} {why}"))?;
    }
    Ok(())
}

fn job(fields: &KeyValues, at: Option<Time>, line: u64, sink: &mut Sink) -> Result<(), String> {
    let Some((state, other_state, _)) = values::state(fields.raw("JobState")) else {
        // Prose can start with `JobId=` too.
        return if fields.has("UserId") { Err("the job has no JobState".into()) } else { Ok(()) };
    };
    let number = |key| fields.raw(key).split('-').next().map_or(0, Resources::count);
    let counted = Resources { cpus: number("NumCPUs"), nodes: number("NumNodes"), ..Resources::default() };
    let tres = ["AllocTRES", "TRES", "ReqTRES"].into_iter().map(|key| fields.get(key)).find(|tres| !tres.is_empty());
    let listed = Resources::from_tres(tres.unwrap_or(""));
    let details = Details {
        features: owned(fields.raw("Features")),
        required_nodes: owned(fields.raw("ReqNodeList")),
        excluded_nodes: owned(fields.raw("ExcNodeList")).filter(|_| state.is_waiting()),
        cpus_per_node: fields.raw("MinCPUsNode").parse().ok().filter(|_| state.is_waiting()),
        memory_mb_per_node: Resources::megabytes(fields.raw("MinMemoryNode")).filter(|_| state.is_waiting()),
        dependency: owned(fields.raw("Dependency")),
        reservation: owned(fields.raw("Reservation")),
        output: owned(fields.raw("StdOut")),
        appends_output: fields.raw("SubmitLine").contains("--open-mode=append").then_some(true),
        may_requeue: fields.has("Requeue").then(|| fields.raw("Requeue") != "0" && fields.raw("BatchFlag") != "0"),
        is_cron: (fields.raw("CronJob") == "Yes").then_some(true),
        ..Details::default()
    };
    let details = details.to_json();
    let mut record = Record {
        kind: Kind::Snapshot,
        at,
        state: Some(state),
        other_state,
        name: if fields.has("JobName") { fields.raw("JobName") } else { fields.raw("Name") },
        user: user_name(fields.raw("UserId")),
        account: fields.get("Account"),
        partition: fields.get("Partition"),
        qos: fields.get("QOS"),
        reason: fields.get("Reason"),
        nodes: fields.get("NodeList"),
        failed_node: if state == State::NodeFail { fields.get("FailedNode") } else { "" },
        restarts: fields.raw("Restarts").parse().ok(),
        exit: values::exit(fields.raw("ExitCode")),
        limit: values::duration(fields.raw("TimeLimit")),
        // While a job waits, its TRES can show one node where its tasks need several.
        resources: Resources { nodes: listed.nodes.max(counted.nodes), ..listed.or(counted) },
        details: &details,
        ..identity(fields)?
    };
    put_times(&mut record, fields, sink)?;
    sink.job(Topic::JobSnapshot, super::without_forecasts(&mut record, fields.has("NodeList")), line);
    Ok(())
}

/// The text, user and time in `Reason=fan stuck [ops@2025-03-04T05:06:07]`.
fn reason<'t>(fields: &KeyValues<'t>) -> (&'t str, &'t str, &'t str) {
    let text = fields.get("Reason").lines().next().unwrap_or("");
    let signed =
        text.rsplit_once(" [").and_then(|(text, tail)| Some((text, tail.split_once(']')?.0.rsplit_once('@')?)));
    signed.map_or((text, "", ""), |(text, (user, time))| (text, user, time))
}

fn node(fields: &KeyValues, at: Option<Time>, line: u64, sink: &mut Sink) {
    let (reason, by, since) = reason(fields);
    let features = if fields.has("AvailableFeatures") { "AvailableFeatures" } else { "Features" };
    let facts = NodeFacts {
        cpus: fields.raw("CPUTot").parse().ok(),
        cpus_in_use: fields.raw("CPUAlloc").parse().ok(),
        memory_mb: fields.raw("RealMemory").parse().ok(),
        gpus: Some(Resources::from_tres(fields.raw("CfgTRES")).gpus)
            .filter(|gpus| *gpus > 0 || fields.get("Gres").is_empty()),
        features: fields.has(features).then(|| values::list(fields.raw(features))),
        partitions: values::list(fields.raw("Partitions")),
        ..NodeFacts::default()
    };
    let [node, state, reason, by] = [fields.raw("NodeName"), fields.raw("State"), reason, by].map(str::to_owned);
    // slurm.conf has `NodeName=` lines too, but no observed state.
    if fields.has("CPUTot") || (fields.has("State") && fields.has("Reason")) {
        let since = sink.clock.lenient(since);
        put_snapshot(NodeRecord { node, at, state, reason, by, facts, ..NodeRecord::default() }, since, line, sink);
    }
}

fn settings(fields: &KeyValues, scope: Scope, name: &str, line: u64, sink: &mut Sink) {
    let keys = if scope == Scope::Queue { PARTITION_KEYS } else { RESERVATION_KEYS };
    for key in keys.split(' ').filter(|key| !fields.get(key).is_empty()) {
        sink.setting(scope, name, (key, fields.raw(key)), line);
    }
    for key in ["StartTime", "EndTime"] {
        if let Some(time) = sink.clock.lenient(fields.raw(key)) {
            sink.setting(scope, name, (key, &time.0.to_string()), line);
        }
    }
}
