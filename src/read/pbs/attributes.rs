//! A job's attributes, which accounting, `qstat -f` and its XML and JSON forms all share.

use std::collections::HashSet;

use itertools::Itertools;

use crate::model::{Details, Exit, JobId, Kind, Record, Resources, State, Time, Topic};
use crate::read::sink::Sink;
use crate::read::values::{self, owned, user_name};

/// They stand among a request's properties, but say how its GPUs are set up.
const GPU_MODES: [&str; 7] =
    ["shared", "default", "exclusive", "exclusive_process", "exclusive_thread", "prohibited", "reseterr"];

#[derive(Default)]
pub struct Attributes<'t> {
    record: Record<'t>,
    times: [&'t str; 4],
    exec_host: &'t str,
    state: &'t str,
    starts: Option<u32>,
    nodes: &'t str,
    select: &'t str,
    memory: &'t str,
    memory_per_core: &'t str,
    features: &'t str,
    stage_in: &'t str,
    begin: &'t str,
    group: &'t str,
    holds: &'t str,
    depend: &'t str,
    comment: &'t str,
    rerunnable: &'t str,
}

/// The hosts of `n1/0+n1/1`, `n1/0-7` or `n1/0*208`, the first being where the script runs, and their cores.
fn hosts_and_cores(exec_host: &str) -> (String, u32, u32) {
    let (mut hosts, mut seen, mut last, mut cores) = (String::new(), HashSet::new(), "", 0u32);
    for (host, slots) in exec_host.split('+').filter_map(|item| item.split_once('/')) {
        // Most jobs have one host, and never need the set.
        if host != last && !last.is_empty() {
            seen.insert(last);
        }
        if host != last && !seen.contains(host) {
            hosts.push_str(if hosts.is_empty() { "" } else { "," });
            hosts.push_str(host);
        }
        last = host;
        let size = |range: &str| match range.split_once(['-', '*']) {
            Some((_, count)) if range.contains('*') => count.parse().ok(),
            Some((low, high)) => high.parse::<u32>().ok()?.checked_sub(low.parse().ok()?)?.checked_add(1),
            None => Some(1),
        };
        cores = slots.split(',').filter_map(size).fold(cores, u32::saturating_add);
    }
    let count = hosts.split_terminator(',').count() as u32;
    (hosts, count, cores)
}

/// What `2:vendorc:ppn=8+node07` or `2:ncpus=8` asks for. With several parts, only what all of them share.
fn request(spec: &str, details: &mut Details) -> Resources {
    let mut total = Resources::default();
    let (mut shared, mut hosts): (Option<Vec<&str>>, _) = (None, Vec::new());
    for part in spec.split('#').next().unwrap_or("").split('+').filter(|part| !part.is_empty()) {
        let words = part.split(':').collect_vec();
        let value = |names: &[&str]| {
            words
                .iter()
                .find_map(|word| word.split_once('=').filter(|(name, _)| names.contains(name))?.1.parse::<u32>().ok())
        };
        let (count, per_node) = (words[0].parse::<u32>().unwrap_or(1), value(&["ppn", "ncpus"]).unwrap_or(1));
        hosts.extend(Some(words[0]).filter(|first| first.parse::<u32>().is_err() && !first.contains('=')));
        let properties = words[1..].iter().copied().filter(|word| !word.contains('=') && !GPU_MODES.contains(word));
        shared = Some(properties.filter(|word| shared.as_ref().is_none_or(|shared| shared.contains(word))).collect());
        details.cpus_per_node = Some(details.cpus_per_node.map_or(per_node, |least| least.min(per_node)));
        total.nodes = total.nodes.saturating_add(count);
        total.cpus = total.cpus.saturating_add(count.saturating_mul(per_node));
        total.gpus = total.gpus.saturating_add(count.saturating_mul(value(&["gpus", "ngpus"]).unwrap_or(0)));
    }
    details.features = owned(&shared.unwrap_or_default().join("&"));
    details.required_nodes = owned(&hosts.join(",")).filter(|_| hosts.len() as u32 == total.nodes);
    total
}

pub fn state_of_letter(letter: &str) -> Option<State> {
    Some(match letter {
        "Q" | "T" | "M" => State::Queued,
        "H" => State::Held,
        "W" => State::Waiting,
        "R" | "B" => State::Running,
        "S" | "U" => State::Suspended,
        "E" => State::Exiting,
        "C" | "F" | "X" => State::Completed,
        _ => return None,
    })
}

impl<'t> Attributes<'t> {
    /// The first value stays, so that text inside a later one cannot replace it.
    pub fn set(&mut self, name: &str, value: &'t str) {
        let record = &mut self.record;
        let text = match name {
            "user" | "euser" | "Job_Owner" => &mut record.user,
            "jobname" | "Job_Name" => &mut record.name,
            "queue" => &mut record.partition,
            "account" | "Account_Name" => &mut record.account,
            "requestor" => &mut record.by,
            "group" | "egroup" => &mut self.group,
            "ctime" => &mut self.times[0],
            "etime" => &mut self.times[1],
            "start" | "start_time" | "stime" => &mut self.times[2],
            "end" | "comp_time" | "obittime" => &mut self.times[3],
            "exec_host" => &mut self.exec_host,
            "job_state" => &mut self.state,
            "Resource_List.nodes" => &mut self.nodes,
            "Resource_List.select" => &mut self.select,
            "Resource_List.mem" => &mut self.memory,
            "Resource_List.pmem" => &mut self.memory_per_core,
            "Resource_List.feature" => &mut self.features,
            "stagein" => &mut self.stage_in,
            "Execution_Time" => &mut self.begin,
            "Hold_Types" => &mut self.holds,
            "depend" => &mut self.depend,
            "comment" => &mut self.comment,
            "Rerunable" => &mut self.rerunnable,
            "Resource_List.walltime" => return record.limit = values::duration(value),
            "Resource_List.ncpus" | "Resource_List.procs" => return record.resources.cpus = Resources::count(value),
            "Resource_List.ngpus" => return record.resources.gpus = Resources::count(value),
            "Exit_status" | "exit_status" => {
                return record.exit = value.parse().ok().map(|code| Exit { code, signal: 0 });
            }
            "exec_vnode" | "project" => return record.pbs_pro = true,
            "start_count" | "run_count" => {
                record.pbs_pro |= name == "run_count";
                return self.starts = value.parse().ok();
            }
            _ => return,
        };
        if text.is_empty() {
            *text = value;
        }
    }

    /// Hands over the record that the attributes make, with the details of its request.
    pub fn finish<R>(
        &self,
        id: JobId,
        sink: &mut Sink,
        then: impl FnOnce(Record, Details, &mut Sink) -> R,
    ) -> Result<R, String> {
        let mut details = Details::default();
        let asked = request(if self.select.is_empty() { self.nodes } else { self.select }, &mut details);
        let (hosts, nodes, cpus) = hosts_and_cores(self.exec_host);
        let megabytes = |size: &str| Resources::megabytes(size).filter(|_| size.ends_with(['b', 'B'])).unwrap_or(0);
        let memory_mb = megabytes(self.memory);
        let mut record = Record {
            id,
            user: user_name(self.record.user),
            by: user_name(self.record.by),
            nodes: &hosts,
            resources: self.record.resources.or(Resources { cpus, nodes, memory_mb, ..Resources::default() }).or(asked),
            restarts: self.starts.map(|starts| starts.saturating_sub(1)),
            ..self.record
        };
        for (text, time) in self.times.into_iter().zip(record.row_times_mut()) {
            *time = sink.clock.read(text).map_err(|why| format!("{text:?} {why}"))?;
        }
        // Without a node count, the job's memory may be spread over as many nodes as it has cores.
        let share = memory_mb / u64::from(if asked.nodes > 0 { asked.nodes } else { record.resources.cpus.max(1) });
        let by_core = megabytes(self.memory_per_core).saturating_mul(details.cpus_per_node.unwrap_or(1).into());
        details.memory_mb_per_node = Some(share.max(by_core)).filter(|memory| *memory > 0);
        details.features = details.features.or_else(|| owned(&self.features.replace(':', "&")));
        Ok(then(record, details, sink))
    }

    pub fn put_snapshot(&self, id: &str, taken_at: Option<Time>, line: u64, sink: &mut Sink) {
        let Some(id) = JobId::pbs(id.trim()) else { return sink.skip(line, format!("{id:?} is not a job id")) };
        let (at, begin) = (sink.snapshot_time(taken_at, None), sink.clock.lenient(self.begin));
        let put = |mut record: Record, details: Details, sink: &mut Sink| {
            record.state = state_of_letter(self.state).map(|state| match (state, record.exit) {
                (State::Completed, Some(exit)) => State::of_pbs_exit(exit.code, record.pbs_pro),
                (State::Completed, None) if record.start.is_none() => State::Cancelled,
                _ => state,
            });
            if record.state_is(State::is_waiting) {
                // Every start so far was undone, and the hosts shown are those of the last one.
                (record.restarts, record.nodes, record.start) = (Some(self.starts.unwrap_or(0)), "", None);
                record.eligible = begin;
            }
            let details = Details {
                group: owned(self.group),
                hold: owned(self.holds).filter(|holds| holds != "n"),
                dependency: owned(self.depend).filter(|depend| depend.contains("after")),
                message: owned(if self.state == "M" { "it was moved to another server" } else { self.comment })
                    .filter(|_| record.state_is(State::is_waiting)),
                stage_in: owned(self.stage_in),
                may_requeue: owned(self.rerunnable).map(|word| word.eq_ignore_ascii_case("true")),
                ..details
            };
            sink.job(
                Topic::JobSnapshot,
                &mut Record { kind: Kind::Snapshot, at, details: &details.to_json(), ..record },
                line,
            );
        };
        self.finish(id, sink, put).unwrap_or_else(|reason| sink.skip(line, reason));
        // Only pbs_sched leaves this comment.
        if self.comment.starts_with("Job started on") && self.state == "R" {
            super::note_in_use("pbs_sched", line, sink);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exec_host_in_every_style() {
        assert_eq!(hosts_and_cores("n1/0+n1/1+n2/0+n1/2"), ("n1,n2".into(), 2, 4));
        assert_eq!(hosts_and_cores("n1/0-7+n2/0,2-3"), ("n1,n2".into(), 2, 11));
        assert_eq!(hosts_and_cores("x1/0*208"), ("x1".into(), 1, 208));
    }
}
