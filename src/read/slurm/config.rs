//! `scontrol show config`, and the limits from `sacctmgr show qos` and `show assoc`.

use crate::model::{Scheduler, Scope};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::table::{Column, Row, Subject, plain};

/// The settings that bear on restarts. The rest is no business of jobtrace's, and may be sensitive.
const WANTED: &str = "AuthInfo SchedulerParameters SlurmdTimeout ReturnToService JobRequeue RequeueExit RequeueExitHold \
    MaxBatchRequeue PreemptMode PrivateData JobFileAppend SlurmctldLogFile SLURM_VERSION ClusterName";

fn entry(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(" =")?;
    Some((key.trim(), value.trim())).filter(|(key, _)| !key.contains(' '))
}

pub fn read(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let is_wanted = |key: &str| WANTED.split_whitespace().any(|wanted| wanted == key);
    let date = lines.take(|line| line.strip_prefix("Configuration data as of "));
    // After grep, the settings stand alone.
    date.map(drop).or_else(|| entry(lines.peek()?).filter(|(key, _)| is_wanted(key)).map(drop))?;
    let entries: Vec<_> = std::iter::from_fn(|| lines.take(entry)).filter(|((key, _), _)| is_wanted(key)).collect();
    let cluster = entries.iter().find(|((key, _), _)| *key == "ClusterName").map_or("", |((_, name), _)| name);
    sink.open(Scheduler::Slurm, cluster);
    sink.pasted_date = date.and_then(|(date, _)| sink.clock.lenient(date.trim())).or(sink.pasted_date);
    for (entry, line) in entries {
        sink.setting(Scope::Server, "", entry, line);
    }
    Some(())
}

pub fn read_limits(row: &Row, sink: &mut Sink) -> Result<(), String> {
    sink.open(Scheduler::Slurm, row.get(Column::Cluster));
    let (scope, name) = match row.table.subject {
        Subject::Qos => (Scope::Qos, row.raw(Column::Name).to_owned()),
        _ => (Scope::Association, format!("{}/{}", row.raw(Column::Account), row.raw(Column::User))),
    };
    if name.is_empty() || name.starts_with('/') {
        return Ok(());
    }
    // Even a row without limits is stored, since it shows that earlier ones were lifted.
    sink.setting(scope, &name, ("listed", "true"), row.line);
    for (key, value) in row.table.names.iter().map(|name| plain(name)).zip(row.cells) {
        if !value.is_empty() && ["grp", "max", "min", "flags"].iter().any(|start| key.starts_with(start)) {
            sink.setting(scope, &name, (&key, value), row.line);
        }
    }
    Ok(())
}
