//! The simulated attempts as the schedulers would print them, in UTC.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{Result, Write};

use serde_json::json;

use super::{Attempt, Cause};

pub const HEADER: &str = "JobID|JobIDRaw|JobName|User|Account|Partition|QOS|NodeList|Submit|Eligible|Start|End|State|Reason|ExitCode|Timelimit|NNodes|AllocTRES";
/// Stand-ins for the usage figures of `sacct -o ALL`.
const OTHER_FIELDS: usize = 100;
const WIDTHS: [usize; 18] = [14, 12, 14, 9, 10, 10, 10, 15, 19, 19, 19, 19, 10, 22, 8, 10, 8, 44];

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumIter, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Parsable,
    AllFields,
    FixedWidth,
    Json,
    SlurmctldLog,
    PbsAccounting,
}

fn time(at: i64) -> String {
    format!("{:?}", chrono::DateTime::from_timestamp(at, 0).unwrap().naive_utc())
}

pub fn node(index: u32) -> String {
    format!("cn{index:04}")
}

fn nodes(own: &Attempt) -> String {
    if own.width == 1 {
        node(own.first_node)
    } else {
        format!("cn[{:04}-{:04}]", own.first_node, own.first_node + own.width - 1)
    }
}

/// The 18 cells of `HEADER`, as they read at `now`.
pub fn cells(own: &Attempt, now: i64) -> [String; 18] {
    let past = |at: i64| if at <= now { time(at) } else { "Unknown".into() };
    let state = if own.end <= now {
        own.state
    } else if own.start <= now {
        "RUNNING"
    } else {
        "PENDING"
    };
    [
        own.id(),
        own.raw_id.to_string(),
        format!("run_{:x}", own.name),
        format!("user{:03}", own.user),
        format!("project{:02}", own.user % 90),
        ["batch", "gpu", "short"][own.user as usize % 3].into(),
        "normal".into(),
        if own.start <= now { nodes(own) } else { "None assigned".into() },
        time(own.submit),
        time(own.eligible),
        past(own.start),
        past(own.end),
        state.into(),
        if own.eligible > own.submit { "BeginTime" } else { "None" }.into(),
        if state == "FAILED" { "1:0" } else { "0:0" }.into(),
        "4-00:00:00".into(),
        own.width.to_string(),
        format!("billing={0},cpu={0},mem={1}M,node={2}", own.cpus, own.cpus * 4000, own.width),
    ]
}

fn as_json(own: &Attempt) -> serde_json::Value {
    let [_, _, name, user, account, partition, qos, nodes, .., reason, _, _, _, _] = cells(own, i64::MAX);
    let number =
        |number: Option<u64>| json!({"set": number.is_some(), "infinite": false, "number": number.unwrap_or(0)});
    let tres = json!([{"type": "cpu", "name": "", "id": 1, "count": own.cpus}, {"type": "mem", "name": "", "id": 2, "count": own.cpus * 4000}, {"type": "node", "name": "", "id": 4, "count": own.width}]);
    let exit =
        json!({"status": ["SUCCESS"], "return_code": number(Some(0)), "signal": {"id": number(None), "name": ""}});
    json!({
        "account": account, "cluster": "sim", "job_id": own.raw_id, "name": name, "nodes": nodes, "partition": partition, "qos": qos, "user": user,
        "array": {"job_id": own.task.map_or(0, |(array, _)| array), "task_id": number(own.task.map(|(_, task)| task.into())), "task": ""},
        "time": {"submission": own.submit, "eligible": own.eligible, "start": own.start, "end": own.end, "limit": number(Some(5760))},
        "state": {"current": [own.state.split(' ').next()], "reason": reason}, "exit_code": exit, "derived_exit_code": exit,
        "tres": {"allocated": tres, "requested": tres},
        "steps": [{"step": {"id": format!("{}.batch", own.raw_id), "name": "batch"}, "exit_code": exit, "tres": {"allocated": tres, "consumed": {"max": tres, "min": tres}}}],
    })
}

fn log_lines(own: &Attempt) -> Vec<(i64, String)> {
    let job = own.task.map_or(format!("JobId={}", own.raw_id), |_| format!("JobId={}({})", own.id(), own.raw_id));
    let number = own.task.map_or(own.raw_id, |(array, _)| array);
    let mut lines =
        vec![(own.start, format!("sched: Allocate {job} NodeList={} #CPUs={} Partition=batch", nodes(own), own.cpus))];
    lines.extend(
        (own.restarts == 0 && number == own.raw_id)
            .then(|| (own.submit, format!("_slurm_rpc_submit_batch_job: JobId={number} InitPrio=10000 usec=412"))),
    );
    let endings = match (own.cause, own.is_last) {
        (None, _) => vec![format!("_job_complete: {job} WEXITSTATUS 0"), format!("_job_complete: {job} done")],
        (Some(Cause::Node(index)), true) => vec![format!("Killing {job} on failed node {}", node(index))],
        (Some(Cause::Node(index)), false) => vec![format!("requeue job {job} due to failure of node {}", node(index))],
        (Some(Cause::Preempted), true) => vec![format!("preempted {job} had to be killed")],
        (Some(Cause::Preempted), false) => {
            vec![format!("preempted {job} has been requeued to reclaim resources for JobId=1")]
        }
        (Some(Cause::Requeued), _) => Vec::new(),
    };
    lines.extend(
        endings.into_iter().chain((!own.is_last).then(|| format!("Requeuing {job}"))).map(|line| (own.end, line)),
    );
    lines.into_iter().map(|(at, line)| (at, format!("[{}.123] {line}", time(at)))).collect()
}

fn accounting_lines(own: &Attempt) -> Vec<(i64, String)> {
    let [_, _, name, user, ..] = cells(own, i64::MAX);
    let per_node = own.cpus / own.width;
    let hosts: Vec<_> = (own.first_node..own.first_node + own.width)
        .map(|index| format!("{}/0-{}", node(index), per_node - 1))
        .collect();
    let started = format!(
        "user={user} group=users jobname={name} queue=batch start={} owner={user}@head exec_host={} Resource_List.nodect={2} Resource_List.nodes={2}:ppn={per_node} Resource_List.walltime=96:00:00",
        own.start,
        hosts.join("+"),
        own.width
    );
    let ended = format!(
        "{started} session=5510 end={} Exit_status=0 resources_used.cput=00:10:00 resources_used.mem=15240kb resources_used.vmem=350936kb resources_used.walltime=00:36:37",
        own.end
    );
    let records = [
        (own.restarts == 0).then(|| (own.submit, 'Q', "queue=batch".into())),
        Some((own.start, 'S', started)),
        Some(if own.is_last { (own.end, 'E', ended) } else { (own.end, 'R', String::new()) }),
    ];
    let line = |(at, kind, message): (i64, char, String)| {
        let stamp = time(at);
        (
            at,
            format!(
                "{}/{}/{} {};{kind};{}.head;{message}",
                &stamp[5..7],
                &stamp[8..10],
                &stamp[..4],
                &stamp[11..],
                own.raw_id
            ),
        )
    };
    records.into_iter().flatten().map(line).collect()
}

/// Logs are in order of time, which is not that of the attempts.
fn write_in_time_order(
    out: &mut impl Write,
    attempts: impl Iterator<Item = Attempt>,
    lines: fn(&Attempt) -> Vec<(i64, String)>,
) -> Result<()> {
    let (mut held, mut order) = (BinaryHeap::<Reverse<(i64, Option<u64>, String)>>::new(), 0u64..);
    for next in attempts.map(Some).chain([None]) {
        while held.peek().is_some_and(|Reverse((at, ..))| next.is_none_or(|next| *at < next.submit)) {
            let Reverse((_, _, line)) = held.pop().unwrap();
            writeln!(out, "{line}")?;
        }
        held.extend(next.iter().flat_map(lines).map(|(at, line)| Reverse((at, order.next(), line))));
    }
    Ok(())
}

pub fn write(
    out: &mut impl Write,
    format: Format,
    mut attempts: impl Iterator<Item = Attempt>,
    now: i64,
) -> Result<()> {
    let fixed = |cells: &[&str]| {
        cells
            .iter()
            .zip(WIDTHS)
            .map(
                |(cell, width)| {
                    if cell.len() > width { format!("{}+ ", &cell[..width - 1]) } else { format!("{cell:>width$} ") }
                },
            )
            .collect::<String>()
    };
    match format {
        Format::Parsable => {
            writeln!(out, "{HEADER}")?;
            attempts.try_for_each(|own| writeln!(out, "{}", cells(&own, now).join("|")))
        }
        Format::AllFields => {
            let usage = |value: &str| {
                (0..OTHER_FIELDS)
                    .map(|index| if index % 3 == 0 { format!("{value}|") } else { "|".into() })
                    .collect::<String>()
            };
            let (of_job, of_step) = (usage("0"), usage("15240K"));
            writeln!(out, "{}{HEADER}", (0..OTHER_FIELDS).map(|index| format!("Usage{index}|")).collect::<String>())?;
            attempts.try_for_each(|own| {
                let cells = cells(&own, now);
                writeln!(out, "{of_job}{}", cells.join("|"))?;
                ["batch", "extern"].iter().try_for_each(|step| {
                    writeln!(out, "{of_step}{}.{step}|{}.{step}|{step}|{}", cells[0], cells[1], cells[3..].join("|"))
                })
            })
        }
        Format::FixedWidth => {
            writeln!(
                out,
                "{}\n{}",
                fixed(&HEADER.split('|').collect::<Vec<_>>()),
                WIDTHS.map(|width| "-".repeat(width) + " ").concat()
            )?;
            attempts.try_for_each(|own| writeln!(out, "{}", fixed(&cells(&own, now).each_ref().map(String::as_str))))
        }
        Format::Json => {
            write!(out, "{{\n  \"jobs\": [")?;
            attempts.enumerate().try_for_each(|(index, own)| {
                write!(
                    out,
                    "{}\n    {}",
                    if index > 0 { "," } else { "" },
                    format!("{:#}", as_json(&own)).replace('\n', "\n    ")
                )
            })?;
            writeln!(out, "\n  ]\n}}")
        }
        Format::SlurmctldLog => write_in_time_order(out, attempts, log_lines),
        Format::PbsAccounting => write_in_time_order(out, attempts, accounting_lines),
    }
}
