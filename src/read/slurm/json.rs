//! `--json` from sacct, squeue, scontrol and sinfo, and slurmrestd's replies, from 21.08 on.

use serde::Deserialize;
use serde_json::Value;

use super::loose::Loose;
use super::node_rows::put_snapshot;
use crate::model::{
    Details, Exit, JobId, Kind, NodeFacts, NodeRecord, Part, Record, Resources, Scheduler, Scope, State, Time, Topic,
};
use crate::read::json::Element;
use crate::read::sink::Sink;
use crate::read::values::{self, owned};

/// Declares structs in which every field is optional, and [`Loose`] unless it has a type of its own.
macro_rules! loose_structs {
    (@type) => { Loose };
    (@type $own:ty) => { $own };
    ($($name:ident { $($field:ident $(: $own:ty)?),* })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct $name { $($field: loose_structs!(@type $($own)?)),* }
    )*};
}

loose_structs! {
    Job {
        job_id, name, cluster, account, partition, qos, nodes, restart_cnt, failed_node, exit_code,
        // sacct only
        user, kill_request_user, state: Option<JobState>, time: Times, array: Array, het: Het, tres: Tres,
        // squeue and scontrol only
        user_name, job_state, state_reason, state_description, submit_time, eligible_time, start_time, end_time,
        last_sched_evaluation, time_limit, array_job_id, array_task_id, array_task_string, het_job_id, het_job_offset,
        tres_alloc_str, tres_req_str, features, required_nodes, excluded_nodes, dependency, resv_name, requeue, cron,
        minimum_cpus_per_node, memory_per_node
    }
    JobState { current, reason }
    Times { submission, eligible, start, end, limit }
    Array { job_id, task_id, task }
    Het { job_id, job_offset }
    Tres { allocated: Vec<TresItem>, requested: Vec<TresItem> }
    TresItem { r#type, name, count }
    Node {
        name, state, state_flags, reason, reason_changed_at, reason_set_by_user, cpus, alloc_cpus, real_memory, tres,
        features, partitions, last_busy, slurmd_start_time
    }
}

fn parse<'e, T: Deserialize<'e>>(elements: &[Element<'e>], sink: &mut Sink) -> Vec<(T, u64)> {
    let parsed = elements.iter().filter_map(|element| {
        let skip = |error: serde_json::Error| {
            sink.skip(element.line, format!("this JSON element cannot be read: {error} of it"))
        };
        Some((serde_json::from_str(element.text).map_err(skip).ok()?, element.line))
    });
    parsed.collect()
}

fn either<'j>(first: &'j Loose, second: &'j Loose) -> &'j Loose {
    if first.count().is_some() || !first.text().is_empty() { first } else { second }
}

impl Job {
    fn id(&self) -> Option<(JobId<'_>, Option<u64>)> {
        let raw = self.job_id.id()?;
        let range = either(&self.array.task, &self.array_task_string).text();
        let array = either(&self.array.job_id, &self.array_job_id).id();
        let task = either(&self.array.task_id, &self.array_task_id).count();
        let leader = either(&self.het.job_id, &self.het_job_id).id();
        Some(match (array, task, leader, either(&self.het.job_offset, &self.het_job_offset).count()) {
            (Some(array), Some(task), ..) if range.is_empty() => (JobId::new(array, Part::Task(task)), Some(raw)),
            // Up to 22.05 sacct gives the waiting tasks as a bit mask, which says nothing that their rows will not.
            (Some(array), ..) => (
                JobId { range: if range.starts_with("0x") { "..." } else { range }, ..JobId::new(array, Part::Range) },
                None,
            ),
            (_, _, Some(leader), Some(offset)) => (JobId::new(leader, Part::Component(offset)), Some(raw)),
            _ => (JobId::new(raw, Part::Whole), None),
        })
    }

    fn resources(&self) -> Resources {
        let listed = if self.tres.allocated.is_empty() { &self.tres.requested } else { &self.tres.allocated };
        let items = listed.iter().filter_map(|item| {
            let slash = if item.name.text().is_empty() { "" } else { "/" };
            Some(format!("{}{slash}{}={},", item.r#type.text(), item.name.text(), item.count.count()?))
        });
        Resources::from_tres(&(items.collect::<String>() + either(&self.tres_alloc_str, &self.tres_req_str).text()))
    }

    fn details(&self) -> String {
        let details = Details {
            features: owned(self.features.text()),
            required_nodes: owned(self.required_nodes.text()),
            excluded_nodes: owned(self.excluded_nodes.text()),
            cpus_per_node: self.minimum_cpus_per_node.count(),
            memory_mb_per_node: self.memory_per_node.id(),
            dependency: owned(self.dependency.text()),
            reservation: owned(self.resv_name.text()),
            may_requeue: self.requeue.count().map(|requeue| requeue > 0),
            is_cron: owned(self.cron.text()).map(|_| true),
            ..Details::default()
        };
        details.to_json()
    }
}

/// As in text output, a flag hides the base state.
fn state(words: &str) -> Option<(State, &str)> {
    let known = words.rsplit(',').filter_map(values::state).find(|(state, ..)| *state != State::Other);
    known.or_else(|| values::state(words.split(',').next()?)).map(|(state, other, _)| (state, other))
}

pub fn read_jobs(elements: &[Element], sink: &mut Sink) {
    let jobs = parse::<Job>(elements, sink);
    let floor =
        jobs.iter().flat_map(|(job, _)| [job.submit_time.time(), job.last_sched_evaluation.time()]).max().flatten();
    for (job, line) in &jobs {
        let words = job.state.as_ref().map_or(&job.job_state, |state| &state.current).text();
        // Other programs have a `jobs` list too.
        let (Some((id, raw_id)), Some((state, other_state))) = (job.id(), state(words)) else { continue };
        sink.open(Scheduler::Slurm, job.cluster.text());
        let common = Record {
            id,
            raw_id,
            state: Some(state),
            other_state,
            name: job.name.text(),
            user: either(&job.user, &job.user_name).text(),
            account: job.account.text(),
            partition: job.partition.text(),
            qos: job.qos.text(),
            nodes: job.nodes.text(),
            failed_node: if state == State::NodeFail { job.failed_node.text() } else { "" },
            by: if state == State::Cancelled { job.kill_request_user.text() } else { "" },
            restarts: job.restart_cnt.count(),
            // 22.05 and 23.02 print 0 for every exit code, so 0 proves nothing.
            exit: job.exit_code.id().map(|code| Exit { code: code as i32, signal: 0 }).filter(|exit| exit.code < 256),
            limit: either(&job.time.limit, &job.time_limit).count().and_then(|minutes| minutes.checked_mul(60)),
            resources: job.resources(),
            submit: either(&job.time.submission, &job.submit_time).time(),
            eligible: either(&job.time.eligible, &job.eligible_time).time(),
            start: either(&job.time.start, &job.start_time).time(),
            end: either(&job.time.end, &job.end_time).time(),
            ..Record::default()
        };
        if let Some(state) = &job.state {
            let mut record =
                Record { reason: state.reason.text(), never_eligible: common.eligible.is_none(), ..common };
            sink.job(Topic::Accounting, super::without_forecasts(&mut record, true), *line);
        } else {
            let (details, reason) = (job.details(), either(&job.state_description, &job.state_reason).text());
            let mut record = Record {
                kind: Kind::Snapshot,
                at: sink.snapshot_time(None, floor),
                reason,
                details: &details,
                ..common
            };
            sink.job(Topic::JobSnapshot, super::without_forecasts(&mut record, true), *line);
        }
    }
}

pub fn read_nodes(elements: &[Element], sink: &mut Sink) {
    let nodes = parse::<Node>(elements, sink);
    let past = nodes.iter().flat_map(|(node, _)| [&node.last_busy, &node.slurmd_start_time, &node.reason_changed_at]);
    sink.open(Scheduler::Slurm, "");
    let at = sink.snapshot_time(None, past.filter_map(Loose::time).max());
    for (node, line) in nodes.iter().filter(|(node, _)| !node.name.text().is_empty() && node.cpus.count().is_some()) {
        let state =
            [node.state.text(), node.state_flags.text()].join(",").trim_matches(',').replace(',', "+").to_uppercase();
        let facts = NodeFacts {
            cpus: node.cpus.count(),
            cpus_in_use: node.alloc_cpus.count(),
            memory_mb: node.real_memory.id(),
            gpus: Some(Resources::from_tres(node.tres.text()).gpus).filter(|gpus| *gpus > 0),
            features: Some(values::list(node.features.text())),
            partitions: values::list(node.partitions.text()),
            ..NodeFacts::default()
        };
        let [name, reason, by] =
            [&node.name, &node.reason, &node.reason_set_by_user].map(|value| value.text().to_owned());
        put_snapshot(
            NodeRecord { node: name, at, state, reason, by, facts, ..NodeRecord::default() },
            node.reason_changed_at.time(),
            *line,
            sink,
        );
    }
    if nodes.len() > 1 {
        sink.setting(Scope::Listing, "", ("all_nodes", "true"), elements[0].line);
    }
}

fn at_path(value: &Value, pointer: &str) -> Loose {
    value.pointer(pointer).and_then(|value| Loose::deserialize(value).ok()).unwrap_or_default()
}

/// sinfo's groups of nodes, partitions and reservations.
pub fn read_other(element: &Element, sink: &mut Sink) {
    let Some((value, line)) = parse::<Value>(std::slice::from_ref(element), sink).pop() else { return };
    let text = |pointer| at_path(&value, pointer).text().to_owned();
    sink.open(Scheduler::Slurm, "");
    match element.list {
        "partitions" => partition(&value, line, sink),
        "reservations" => {
            let epoch =
                |pointer| at_path(&value, pointer).time().map(|Time(seconds)| seconds.to_string()).unwrap_or_default();
            let texts = [("Nodes", "/node_list"), ("Users", "/users"), ("Accounts", "/accounts"), ("Flags", "/flags")]
                .map(|(key, pointer)| (key, text(pointer)));
            for (key, setting) in
                texts.into_iter().chain([("StartTime", epoch("/start_time")), ("EndTime", epoch("/end_time"))])
            {
                sink.setting(Scope::Reservation, &text("/name"), (key, &setting), line);
            }
        }
        _ => {
            let since = at_path(&value, "/reason/time").time();
            let record = NodeRecord {
                at: sink.snapshot_time(None, since),
                state: text("/node/state").replace(',', "+"),
                reason: text("/reason/description"),
                by: text("/reason/user"),
                facts: NodeFacts { partitions: values::list(&text("/partition/name")), ..NodeFacts::default() },
                ..NodeRecord::default()
            };
            for node in values::list(&text("/nodes/nodes")) {
                put_snapshot(NodeRecord { node, ..record.clone() }, since, line, sink);
            }
            partition(&value["partition"], line, sink);
        }
    }
}

fn partition(value: &Value, line: u64, sink: &mut Sink) {
    let text = |pointer| owned(at_path(value, pointer).text());
    let count = |pointer| at_path(value, pointer).count();
    let settings = [
        ("State", text("/partition/state")),
        ("Nodes", text("/nodes/configured")),
        ("MaxNodes", count("/maximums/nodes").map(|nodes| nodes.to_string())),
        (
            "MaxTime",
            count("/maximums/time")
                .map(|minutes| format!("{}-{:02}:{:02}:00", minutes / 1440, minutes / 60 % 24, minutes % 60)),
        ),
    ];
    for (key, setting) in settings {
        if let Some((name, setting)) = text("/name").zip(setting) {
            sink.setting(Scope::Queue, &name, (key, &setting), line);
        }
    }
}
