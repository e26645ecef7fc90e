//! maui.log, which is the only record that a rerun was a preemption.

use super::logs::Moment;
use crate::model::{JobId, Kind, Record, Scope, Topic};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::values::between;

fn stamp_and_message(line: &str) -> Option<(&str, &str)> {
    let is_stamped =
        matches!(line.as_bytes(), [b'0' | b'1', _, b'/', _, _, b' ', _, _, b':', _, _, b':', _, _, b' ', ..]);
    is_stamped.then(|| line.split_at_checked(14))?
}

pub fn read(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    stamp_and_message(lines.peek()?)?;
    super::open(sink);
    super::note_in_use("maui", lines.number(), sink);
    let mut moment = Moment::default();
    while let Some(((stamp, message), line)) = lines.take(stamp_and_message) {
        if message.contains("cannot bind to port 15004") {
            sink.setting(Scope::Listing, "maui", ("port_taken", "true"), line);
        }
        let Some(id) = between(message, " MPBSJobRequeue(", ",").and_then(JobId::pbs) else { continue };
        // Maui starts the preemptor straight away, whether or not the server lets it.
        let same_second = lines
            .rest()
            .iter()
            .take(200)
            .filter_map(|line| stamp_and_message(line))
            .take_while(|(next, _)| *next == stamp);
        let mut starts = same_second
            .filter(|(_, text)| text.contains("' successfully started") || text.contains("' cannot be started"));
        let start = starts.next().map_or("", |(_, text)| text);
        let (by, reason) = (
            between(start, "job '", "'").unwrap_or(""),
            if start.contains("cannot") { "preemptor refused" } else { "" },
        );
        match moment.advance(stamp, line, sink) {
            Ok(()) => moment.put(
                Topic::SchedulerLog,
                Record { id, kind: Kind::Preempted, by, reason, ..Record::default() },
                sink,
            ),
            Err(reason) => sink.skip(line, reason),
        }
    }
    Some(())
}
