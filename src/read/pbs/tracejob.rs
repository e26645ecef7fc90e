//! `tracejob`: one job's lines from all the logs, with the accounting records stripped of their type.

use std::sync::LazyLock;

use regex::Regex;

use super::logs::{Daemon, Moment, starts_with_stamp};
use crate::model::JobId;
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;

fn accounting_type(message: &str) -> &'static str {
    let has = |key: &str| message.starts_with(key) || message.contains(&format!(" {key}"));
    match () {
        _ if message.is_empty() => "R",
        _ if has("requestor=") => "D",
        _ if has("end=") => "E",
        _ if has("start=") => "S",
        _ => "Q",
    }
}

pub fn read(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    // An R record is printed without a line break, so an entry can start in mid-line.
    static ENTRY: LazyLock<Regex> = pattern!(r"(?-u)(\d\d/\d\d/\d{4} \d\d:\d\d:\d\d(?:\.\d+)?) +([SAML])(?: +|$)");
    let (id, _) = lines.take(|line| line.trim().strip_prefix("Job: ").filter(|id| JobId::pbs(id).is_some()))?;
    super::open(sink);
    let mut moment = Moment::default();
    while let Some((first, line)) = lines.take(|line| starts_with_stamp(line).then_some(line)) {
        let mut text = first.to_owned();
        while let Some((wrapped, _)) = lines.take(|line| line.starts_with("          ").then(|| line.trim())) {
            text = text + " " + wrapped;
        }
        for (entry, message) in ENTRY.captures_iter(&text).zip(ENTRY.split(&text).skip(1).map(str::trim)) {
            let read = moment.advance(&entry[1], line, sink).and_then(|()| {
                let daemon = match &entry[2] {
                    "A" => return moment.account(accounting_type(message), id, message, sink),
                    "S" => Daemon::Server,
                    "M" => Daemon::Mom,
                    _ => Daemon::Scheduler,
                };
                let _: () = moment.message(daemon, id, message, sink);
                Ok(())
            });
            read.unwrap_or_else(|reason| sink.skip(line, reason));
        }
    }
    Some(())
}
