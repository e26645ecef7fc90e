//! `tracejob`: one job's lines from all the logs, with the accounting records stripped of their type.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::logs::{Daemon, Moment, starts_with_stamp};
use crate::model::{JobId, Part};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::values::word_after;

struct Entry {
    stamp: String,
    /// None for an accounting record.
    daemon: Option<Daemon>,
    message: String,
    line: u64,
}

fn take_entries(lines: &mut Lines) -> Vec<Entry> {
    // An R record is printed without a line break, so an entry can start in mid-line.
    static START: LazyLock<Regex> = pattern!(r"(?-u)(\d\d/\d\d/\d{4} \d\d:\d\d:\d\d(?:\.\d+)?) +([SAML])(?: +|$)");
    let mut entries = Vec::new();
    while let Some((first, line)) = lines.take(|line| starts_with_stamp(line).then_some(line)) {
        let mut text = first.to_owned();
        while let Some((wrapped, _)) = lines.take(|line| line.starts_with("          ").then(|| line.trim())) {
            text = text + " " + wrapped;
        }
        for (start, message) in START.captures_iter(&text).zip(START.split(&text).skip(1)) {
            let daemon = match &start[2] {
                "A" => None,
                "S" => Some(Daemon::Server),
                "M" => Some(Daemon::Mom),
                _ => Some(Daemon::Scheduler),
            };
            entries.push(Entry { stamp: start[1].to_owned(), daemon, message: message.trim().to_owned(), line });
        }
    }
    entries
}

/// A rerun and an abort both leave an empty record, but only a job that has started can be rerun.
fn accounting_type(message: &str, before: &str) -> &'static str {
    let has = |key: &str| message.starts_with(key) || message.contains(&format!(" {key}"));
    match () {
        _ if message.is_empty() && before == "Q" => "A",
        _ if message.is_empty() => "R",
        _ if message.starts_with("Restart from checkpoint") => "T",
        _ if has("requestor=") => "D",
        _ if has("end=") => "E",
        _ if has("start=") => "S",
        _ if has("queue=") => "Q",
        _ => "?",
    }
}

/// Given an array's number, tracejob prints the lines of all its tasks under the id of the first.
fn mixes_tasks(id: &JobId, entries: &[Entry], command: Option<&CommandLine>) -> bool {
    let accounted = || entries.iter().filter(|entry| entry.daemon.is_none()).map(|entry| entry.message.as_str());
    let asked_by_number = command.is_some_and(|command| {
        command.program == "tracejob" && !command.arguments.iter().any(|word| word.contains('['))
    });
    id.part != Part::Whole
        && (asked_by_number
            || id.part == Part::Range
            || !accounted().filter_map(|message| word_after(message, "jobname=")).all_equal()
            || !accounted().filter(|message| message.starts_with("queue=")).all_unique())
}

pub fn read(lines: &mut Lines, sink: &mut Sink, command: Option<&CommandLine>) -> Option<()> {
    let ((name, id), line) = lines.take(|line| {
        let name = line.trim().strip_prefix("Job: ")?;
        Some((name, JobId::pbs(name)?))
    })?;
    super::open(sink);
    let entries = take_entries(lines);
    if mixes_tasks(&id, &entries, command) {
        sink.skip(
            line,
            format!("this trace mixes the tasks of an array: trace one, as in tracejob -z '{}[1]'", id.number),
        );
        return Some(());
    }
    let (mut moment, mut letter) = (Moment::default(), "");
    for Entry { stamp, daemon, message, line } in &entries {
        let read = moment.advance(stamp, *line, sink).and_then(|()| match daemon {
            Some(daemon) => {
                moment.message(*daemon, name, message, sink);
                Ok(())
            }
            None => {
                letter = accounting_type(message, letter);
                moment.account(letter, name, message, sink)
            }
        });
        read.unwrap_or_else(|reason| sink.skip(*line, reason));
    }
    Some(())
}
