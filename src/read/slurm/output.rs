//! The notices that Slurm writes into a job's output. Nothing else in such a file is read or kept.

use crate::model::{JobId, Kind, Part, Record, Scheduler, State, Topic};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::values::between;

pub fn is_job_output(file_name: &str) -> bool {
    let file_name = file_name.to_ascii_lowercase();
    let id = file_name.strip_prefix("slurm-").and_then(|rest| rest.split_once('.'));
    id.is_some_and(|(id, ending)| {
        JobId::slurm(id).is_some() && (ending.starts_with("out") || ending.starts_with("err"))
    })
}

pub fn read(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let ((id, time, why), line) = lines.take(|line| {
        let notice = between(&line[memchr::memchr(b'*', line.as_bytes())?..], "*** JOB ", " ***")?;
        let (id, rest) = notice.split_once(" ON ").or(notice.split_once(' '))?;
        let tail = rest.split_once("CANCELLED AT ")?.1;
        let (time, why) = tail.split_once(" DUE ").unwrap_or((tail, ""));
        Some((JobId::new(id.parse().ok()?, Part::Raw), time, why))
    })?;
    let states = [
        ("NODE FAILURE", State::NodeFail),
        ("PREEMPTION", State::Preempted),
        ("JOB REQUEUE", State::Requeued),
        ("TIME LIMIT", State::Timeout),
    ];
    let state = states.into_iter().find(|(words, _)| why.contains(words)).map_or(State::Cancelled, |(_, state)| state);
    sink.open(Scheduler::Slurm, "");
    match sink.clock.stamp(time) {
        Ok(at) => sink.job(
            Topic::JobOutput,
            &mut Record { state: Some(state), ..Record::event(id, Kind::OutputNotice, at) },
            line,
        ),
        Err(why) => sink.skip(line, format!("{time:?} {why}")),
    }
    Some(())
}
