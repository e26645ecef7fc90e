//! The daily logs of the PBS server, its moms and pbs_sched, and the lines of the accounting log, which look alike.

use super::accounting;
use crate::model::{Basis, Exit, JobId, Kind, NodeChange, NodeRecord, Part, Record, Time, Topic};
use crate::read::command_line::CommandLine;
use crate::read::lines::Lines;
use crate::read::sink::Sink;
use crate::read::values::{between, user_name, word_after};

/// A job that ends this soon after its mom came up did not survive whatever took the mom down.
const RECOVERY_SECONDS: i64 = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Daemon {
    Server,
    Mom,
    Scheduler,
}

/// Where a log has got to.
#[derive(Default)]
pub struct Moment {
    at: Time,
    line: u64,
    /// A job can start twice in one second, and the two lines are then the same.
    this_second: foldhash::HashMap<(u64, Part, Kind), u16>,
    mom_came_up: Option<Time>,
    /// Accounting shows its own zone, so that it is read right whatever zone was assumed.
    zone_error: Option<i64>,
}

impl Moment {
    pub fn advance(&mut self, stamp: &str, line: u64, sink: &mut Sink) -> Result<(), String> {
        let at = sink.clock.stamp(stamp).map_err(|why| format!("{stamp:?} {why}"))?;
        if at != self.at {
            self.this_second.clear();
        }
        (self.at, self.line) = (at, line);
        Ok(())
    }

    pub fn put(&mut self, topic: Topic, record: Record, sink: &mut Sink) {
        let seen = self.this_second.entry((record.id.number, record.id.part, record.kind)).or_default();
        let zone_error = self.zone_error.filter(|_| topic == Topic::Accounting);
        if record.at.is_some() || zone_error.is_some() {
            sink.clock.settle(&mut Record::default(), || None);
        }
        let at = record.at.or(Some(self.at + zone_error.unwrap_or(0)));
        sink.job(topic, &mut Record { at, repeat: *seen, basis: Basis::Absolute, ..record }, self.line);
        *seen = seen.saturating_add(1);
    }

    pub fn account(&mut self, letter: &str, id: &str, message: &str, sink: &mut Sink) -> Result<(), String> {
        self.zone_error = accounting::zone_error(letter, message, self.at).or(self.zone_error);
        accounting::read(letter, id, message, self, sink)
    }

    /// A log message about `object`, which is a job id, a node or a function's name.
    pub fn message(&mut self, daemon: Daemon, object: &str, text: &str, sink: &mut Sink) {
        if daemon == Daemon::Mom && text == "Is up" {
            self.mom_came_up = Some(self.at);
        }
        let recovering = self.mom_came_up.is_some_and(|up| self.at.near(up, RECOVERY_SECONDS));
        if let Some(record) = job_event(daemon, object, text, recovering) {
            if record.kind == Kind::StartedByPbsSched && self.this_second.is_empty() {
                super::note_in_use("pbs_sched", self.line, sink);
            }
            self.put(Topic::SchedulerLog, record, sink);
        } else if let Some((node, change, reason)) = node_event(object, text).filter(|_| daemon == Daemon::Server) {
            let record = NodeRecord {
                node: node.to_owned(),
                change,
                at: Some(self.at),
                reason: reason.to_owned(),
                ..NodeRecord::default()
            };
            sink.node(Topic::SchedulerLog, record, self.line);
        }
    }
}

fn job_event<'t>(daemon: Daemon, object: &'t str, text: &'t str, recovering: bool) -> Option<Record<'t>> {
    let mut record = Record::default();
    let mut id = object;
    let exit = |mark| Some(Exit { code: word_after(text, mark)?.parse().ok()?, signal: 0 });
    let starts = |start: &str| text.starts_with(start);
    record.kind = match daemon {
        Daemon::Scheduler if starts("Job Run") => Kind::StartedByPbsSched,
        Daemon::Scheduler if starts("Job preempted by requeu") => Kind::Preempted,
        Daemon::Server if starts("enqueuing into") => Kind::Submitted,
        Daemon::Server if starts("Job Run at") => Kind::RunRequested,
        Daemon::Server if starts("Job Rerun") => Kind::RerunRequested,
        Daemon::Server if starts("Job Modified at") => Kind::Modified,
        Daemon::Server if starts("Job deleted, execution node ") => {
            record.failed_node = word_after(text, "execution node ")?;
            Kind::KilledByNode
        }
        Daemon::Server if starts("Job deleted a") || starts("Job to be deleted at") => Kind::Cancelled,
        Daemon::Server if starts("purging job ") && text.contains("without checking MOM") => Kind::Cancelled,
        Daemon::Server if starts("unable to run job, MOM rejected") => Kind::LaunchRefused,
        Daemon::Server if starts("Exit_status=") => {
            record.exit = exit("Exit_status=");
            Kind::Exited
        }
        Daemon::Server if starts("rerun req to ") || starts("Job requeued, execution node ") => {
            record.failed_node = word_after(text, "req to ").or(word_after(text, "execution node "))?;
            Kind::RequeuedForNode
        }
        Daemon::Server if text.contains("retried due to a failed prologue") => {
            id = word_after(text, "Job ")?;
            Kind::PrologFailed
        }
        Daemon::Mom if starts("bailing on job ") => {
            (id, record.exit) = (word_after(text, "on job ")?, exit(" code "));
            Kind::LaunchAborted
        }
        Daemon::Mom if recovering && starts("job was terminated") => Kind::MissingFromNode,
        _ => return None,
    };
    if matches!(record.kind, Kind::RerunRequested | Kind::Cancelled) {
        record.by = user_name(word_after(text, "request of ").unwrap_or(""));
    }
    Some(Record { id: JobId::pbs(id)?, ..record })
}

fn node_event<'t>(object: &'t str, text: &'t str) -> Option<(&'t str, NodeChange, &'t str)> {
    if text.ends_with("marking node down") {
        return Some((word_after(text, "node ")?, NodeChange::Unresponsive, ""));
    }
    if text.ends_with(" marked free") {
        return Some((word_after(text, "node ")?, NodeChange::Resumed, ""));
    }
    if let Some(reason) = text.strip_prefix("node down: ") {
        return Some((object, NodeChange::Unresponsive, reason));
    }
    let state =
        if text == "node up" { "free" } else { between(text, " state changed from ", "\n")?.split_once(" to ")?.1 };
    let change = match () {
        _ if state.contains("offline") => NodeChange::Drained,
        _ if state.contains("down") => NodeChange::SetDown,
        _ => NodeChange::Resumed,
    };
    Some((object, change, ""))
}

pub fn starts_with_stamp(line: &str) -> bool {
    matches!(line.as_bytes(), [b'0' | b'1', _, b'/', _, _, b'/', _, _, _, _, b' ', _, _, b':', _, _, b':', _, _, ..])
}

/// The stamp, and the next three fields; the last runs to the end of the line.
fn fields(line: &str) -> Option<[&str; 4]> {
    let mut fields = line.splitn(4, ';').map(str::trim_ascii);
    starts_with_stamp(line).then_some([
        fields.next()?,
        fields.next()?,
        fields.next().unwrap_or(""),
        fields.next().unwrap_or(""),
    ])
}

pub fn read(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    fields(lines.peek()?)?;
    super::open(sink);
    let mut ahead = lines.rest().iter().take(1000).filter_map(|line| fields(line));
    let zone_error = ahead.find_map(|[stamp, letter, _, message]| {
        accounting::zone_error(letter, message, sink.clock.lenient_month_first(stamp)?)
    });
    let mut moment = Moment { zone_error, ..Moment::default() };
    while let Some(([stamp, code, subject, rest], line)) = lines.take(fields) {
        let read = moment.advance(stamp, line, sink).and_then(|()| {
            if code.len() == 1 {
                return moment.account(code, subject, rest, sink);
            }
            let daemon = match subject.as_bytes() {
                [b'P' | b'S', ..] => Daemon::Server,
                [b'p', b'b', b's', b'_', b'm', ..] => Daemon::Mom,
                _ => Daemon::Scheduler,
            };
            if let [_class, object, text] = rest.splitn(3, ';').map(str::trim_ascii).collect::<Vec<_>>()[..] {
                moment.message(daemon, object, text, sink);
            }
            Ok(())
        });
        read.unwrap_or_else(|reason| sink.skip(line, reason));
    }
    Some(())
}
