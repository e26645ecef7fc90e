//! A row of sacct or squeue.

use crate::model::{Details, JobId, Kind, Part, Record, Resources, Scheduler, State, TaskRange, Topic};
use crate::read::sink::Sink;
use crate::read::table::{Column, Row, Subject};
use crate::read::values::{self, owned};

/// The job's id and its raw id, or None for a step, which says nothing about restarts that its job's row does not.
///
/// Saved as numbers, job 71 can become `71.0` and its step `71.0` can become `71`. Slurm gives a step no user and no
/// partition, which tells them apart.
fn job_id<'r>(row: &Row<'r>, sink: &mut Sink) -> Result<Option<(JobId<'r>, Option<u64>)>, String> {
    let (mut shown, mut raw) = (row.raw(Column::JobId), row.raw(Column::RawId));
    let id = if shown.is_empty() { raw } else { shown };
    let is_owned = !row.raw(Column::User).is_empty() || !row.raw(Column::Partition).is_empty();
    if id.bytes().find(|byte| b".[".contains(byte)) == Some(b'.') && id.starts_with(|c: char| c.is_ascii_digit()) {
        let is_a_job = is_owned && !sink.context.names_steps();
        if id.contains("E+") || id.contains("e+") || (is_a_job && !id.ends_with(".0")) {
            return Err(format!(
                "a spreadsheet has turned the job id into the number {id}: format that column as text"
            ));
        }
        if !is_a_job {
            sink.step(row.line);
            return Ok(None);
        }
        (shown, raw) = (values::whole(shown), values::whole(raw));
    } else if row.table.may_be_from_a_spreadsheet() {
        if !is_owned && sink.last_owned_job == id {
            return Ok(None);
        }
        sink.last_owned_job.replace_range(.., if is_owned { id } else { "" });
    }
    let raw_id = if raw == shown { None } else { JobId::slurm(raw).map(|raw| raw.number) };
    match (JobId::slurm(shown), raw_id) {
        (Some(id), _) if id.part == Part::Range && TaskRange::is_past_the_limit(id.range) => {
            Err(format!("the array has an index past {}", TaskRange::MAX_INDEX))
        }
        (Some(id), _) => Ok(Some((id, raw_id.filter(|_| id.part != Part::Range)))),
        (None, Some(raw)) => Ok(Some((JobId::new(raw, Part::Raw), None))),
        _ if shown.ends_with('+') => {
            Err(format!("the job id {shown} is cut short: use sacct -P, or --format=JobID%30"))
        }
        _ => Err(format!("{shown:?} is not a job id")),
    }
}

fn resources(row: &Row) -> Resources {
    let count = |column| Resources::count(row.raw(column));
    let tres = Some(row.raw(Column::Tres)).filter(|tres| !tres.is_empty()).unwrap_or(row.raw(Column::RequestedTres));
    let listed = Resources::from_tres(tres);
    if listed.cpus > 0 && listed.nodes > 0 {
        return listed;
    }
    let own = Resources {
        cpus: count(Column::Cpus),
        nodes: count(Column::NodeCount),
        gpus: count(Column::Gpus),
        ..Resources::default()
    };
    own.or(listed).or(Resources { cpus: count(Column::RequestedCpus), ..own })
}

pub fn read(row: &Row, sink: &mut Sink) -> Result<(), String> {
    let Some((id, raw_id)) = job_id(row, sink)? else { return Ok(()) };
    let mut record = Record { id, raw_id, ..Record::default() };
    if row.table.has(Column::State) {
        let text = row.raw(Column::State);
        let (state, other, by) = values::state(text).ok_or_else(|| format!("{text:?} is not a job state"))?;
        (record.state, record.other_state, record.by) = (Some(state), other, by);
    }
    sink.open(Scheduler::Slurm, row.get(Column::Cluster));
    let columns = [Column::Submit, Column::Eligible, Column::Start, Column::End];
    for (column, time) in columns.into_iter().zip(record.row_times_mut()) {
        let text = row.raw(column);
        *time = sink.clock.read(text).map_err(|why| format!("{column:?} {text:?} {why}"))?;
    }
    record.name = row.raw(Column::Name);
    record.user = row.raw(Column::User);
    record.account = row.get(Column::Account);
    record.partition = row.raw(Column::Partition);
    record.qos = row.get(Column::Qos);
    record.reason = row.get(Column::Reason);
    record.failed_node = row.get(Column::FailedNode);
    record.nodes = Some(row.get(Column::Nodes)).filter(|nodes| !nodes.starts_with("None ")).unwrap_or("");
    record.exit = values::exit(row.raw(Column::Exit));
    record.restarts = values::whole(row.raw(Column::Restarts)).parse().ok();
    record.resources = resources(row);
    record.limit = values::duration(row.raw(Column::Limit))
        .or_else(|| values::whole(row.raw(Column::LimitMinutes)).parse::<u32>().ok()?.checked_mul(60))
        .or_else(|| Some(row.raw(Column::LimitSeconds).parse::<f64>().ok()? as u32));
    super::check_host_count(record.nodes)?;
    if row.table.subject == Subject::Queue {
        read_queued(record, row, sink);
        return Ok(());
    }
    let elapsed = row.raw(Column::Elapsed);
    sink.clock.settle(&mut record, || values::duration(elapsed).map(i64::from).or_else(|| elapsed.parse().ok()));
    // "Never eligible" must differ from "no such column"; the first is a sign of a hold or a requeue.
    record.never_eligible = row.table.has(Column::Eligible) && record.eligible.is_none();
    sink.job(Topic::Accounting, super::without_forecasts(&mut record, row.table.has(Column::Nodes)), row.line);
    Ok(())
}

fn read_queued<'r>(mut record: Record<'r>, row: &Row<'r>, sink: &mut Sink) {
    let either = row.raw(Column::NodesOrReason);
    match either.strip_prefix('(') {
        Some(reason) => record.reason = values::present(reason.strip_suffix(')').unwrap_or(reason)),
        None => {
            (record.reason, record.nodes) =
                (row.get(Column::Why), if either.is_empty() { record.nodes } else { either })
        }
    }
    let details = Details {
        dependency: owned(row.raw(Column::Dependency)),
        features: owned(row.raw(Column::Features)),
        required_nodes: owned(row.raw(Column::RequiredNodes)),
        ..Details::default()
    };
    let details = if record.state_is(State::is_waiting) { details.to_json() } else { String::new() };
    let mut record = Record { kind: Kind::Snapshot, at: sink.snapshot_time(None, None), details: &details, ..record };
    sink.job(Topic::JobSnapshot, super::without_forecasts(&mut record, false), row.line);
}
