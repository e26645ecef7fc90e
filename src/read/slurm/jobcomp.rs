//! The job completion log (jobcomp/filetxt): one line for each attempt that ended.

use super::key_values::KeyValues;
use super::scontrol::{identity, put_times};
use crate::model::{Kind, Record, Resources, Scheduler, State, Topic};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::values::{self, user_name};

const FREE_TEXT: &[(&str, &[&str])] = &[("Name", &["JobState"]), ("WorkDir", &["ReservationName"])];

pub fn read(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let is_entry = |line: &str| {
        line.starts_with("JobId=") && line.split(' ').nth(1).is_some_and(|next| next.starts_with("UserId="))
    };
    let (first, line) = lines.take(|line| is_entry(line).then_some(line))?;
    let mut text = std::borrow::Cow::from(first);
    // A job's name can hold a line break.
    while !text.contains(" JobState=") && text.len() < 4096 {
        let Some((more, _)) = lines.take(|line| (!is_entry(line)).then_some(line)) else { break };
        text = format!("{text}\n{more}").into();
    }
    entry(&KeyValues::parse(&text, FREE_TEXT), line, sink).unwrap_or_else(|reason| sink.skip(line, reason));
    Some(())
}

fn entry(fields: &KeyValues, line: u64, sink: &mut Sink) -> Result<(), String> {
    sink.open(Scheduler::Slurm, fields.get("Cluster"));
    let (state, other_state, _) =
        values::state(fields.raw("JobState")).filter(|_| fields.has("NodeCnt")).ok_or("the entry is cut short")?;
    let counted = Resources {
        cpus: Resources::count(fields.raw("ProcCnt")),
        nodes: Resources::count(fields.raw("NodeCnt")),
        ..Resources::default()
    };
    let mut record = Record {
        kind: Kind::Completion,
        // This log strips the flag from a requeued attempt's state.
        state: Some(if state == State::Pending { State::Requeued } else { state }),
        other_state,
        name: fields.raw("Name"),
        user: user_name(fields.raw("UserId")),
        account: fields.get("Account"),
        partition: fields.get("Partition"),
        qos: fields.get("QOS"),
        nodes: fields.get("NodeList"),
        limit: fields.raw("TimeLimit").parse::<u32>().ok().and_then(|minutes| minutes.checked_mul(60)),
        resources: Resources::from_tres(fields.raw("Tres")).or(counted),
        exit: values::exit(fields.raw("ExitCode")),
        ..identity(fields)?
    };
    put_times(&mut record, fields, sink)?;
    sink.job(Topic::CompletionLog, super::without_forecasts(&mut record, true), line);
    Ok(())
}
