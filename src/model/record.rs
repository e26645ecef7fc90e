//! One observation about a job: a row of accounting, a snapshot, or a line of a log.

use serde::{Deserialize, Serialize};

use super::{JobId, Origin, Period, Resources, State, Time};

/// Stored by position: add variants only at the end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, strum::FromRepr)]
pub enum Kind {
    #[default]
    Accounting,
    /// A line of Slurm's job completion log.
    Completion,
    Snapshot,
    Submitted,
    Started,
    Exited,
    /// The scheduler put the job back in the queue.
    Requeued,
    RequeuedForNode,
    KilledByNode,
    /// A failed node was taken out of a job that goes on without it.
    LostNode,
    /// The job was no longer on its node when the node reported back.
    MissingFromNode,
    Preempted,
    KilledByPreemption,
    /// Slurm's "per user/system request", which it also logs when a launch goes unanswered.
    RequeuedOnRequest,
    LaunchFailed,
    PrologFailed,
    TimedOut,
    Cancelled,
    CronEntry,
    /// A `*** JOB ... CANCELLED AT` line in the job's own output.
    OutputNotice,
    /// The PBS server was told to run the job; the node may yet refuse it.
    RunRequested,
    RerunRequested,
    Modified,
    LaunchRefused,
    /// The mom gave up on a launch; the exit code says why.
    LaunchAborted,
    /// PBS accounting's E record.
    Ended,
    StartedByPbsSched,
    /// Started again from a checkpoint.
    Resumed,
}

impl Kind {
    /// Rows describe an attempt; everything else is something that happened at one moment.
    pub fn is_row(self) -> bool {
        self <= Kind::Snapshot
    }
}

/// How far a record's times can be trusted, best first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
pub enum Basis {
    #[default]
    Absolute,
    /// Wall-clock text, read in the source's zone.
    Local,
    /// Wall-clock text that lost its seconds, as spreadsheets save it.
    Minute,
    Yearless,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exit {
    pub code: i32,
    pub signal: u8,
}

/// Empty text and `None` mean that the source does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record<'a> {
    pub id: JobId<'a>,
    pub kind: Kind,
    /// When the event happened, or the snapshot was taken.
    pub at: Option<Time>,
    /// Tells apart PBS lines that repeat word for word within one second.
    pub repeat: u16,
    pub basis: Basis,
    /// PBS Pro rather than Torque; their negative exit codes differ.
    pub pbs_pro: bool,
    /// The source has an Eligible field, and it is unset.
    pub never_eligible: bool,
    pub failed_node: &'a str,
    /// The user or job behind a cancellation, rerun or preemption.
    pub by: &'a str,
    pub other_state: &'a str,
    /// [`Details`] as JSON; few records have any.
    pub details: &'a str,
    pub restarts: Option<u32>,
    pub state: Option<State>,
    pub exit: Option<Exit>,
    pub reason: &'a str,
    pub qos: &'a str,
    pub partition: &'a str,
    pub account: &'a str,
    pub user: &'a str,
    pub name: &'a str,
    pub limit: Option<u32>,
    pub resources: Resources,
    pub nodes: &'a str,
    pub raw_id: Option<u64>,
    pub submit: Option<Time>,
    pub eligible: Option<Time>,
    pub start: Option<Time>,
    pub end: Option<Time>,
}

/// The fuller of two spellings of one value, when one is the other cut short.
fn fuller<'a>(first: &'a str, second: &'a str) -> &'a str {
    let longer = second.len() >= first.len() && second.starts_with(first.trim_end_matches('+'));
    if first.is_empty() || (longer && (second.len() > first.len() || first.ends_with('+'))) { second } else { first }
}

impl<'a> Record<'a> {
    pub fn event(id: JobId<'a>, kind: Kind, at: Time) -> Self {
        Record { id, kind, at: Some(at), ..Record::default() }
    }

    /// The instants at which something happened. Eligible is left out, since it may lie in the future.
    pub fn times(&self) -> impl Iterator<Item = Time> + use<> {
        [self.submit, self.start, self.end, self.at].into_iter().flatten()
    }

    #[inline]
    pub fn period(&self) -> Option<Period> {
        let times = [self.submit, self.start, self.end, self.at];
        let [from, to] = times.iter().fold([Period::ALL.to, Period::ALL.from], |[from, to], at| {
            at.map_or([from, to], |at| [from.min(at), to.max(at)])
        });
        (from <= to).then_some(Period { from, to })
    }

    /// Submit, Eligible, Start and End.
    pub fn row_times_mut(&mut self) -> [&mut Option<Time>; 4] {
        [&mut self.submit, &mut self.eligible, &mut self.start, &mut self.end]
    }

    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut Time> {
        [&mut self.submit, &mut self.eligible, &mut self.start, &mut self.end, &mut self.at].into_iter().flatten()
    }

    /// Fills what this record lacks, or has only cut short, from `other`.
    pub fn filled_from(mut self, other: &Record<'a>) -> Self {
        let cut_only =
            |mine: &'a str, theirs| if mine.is_empty() || mine.ends_with('+') { fuller(mine, theirs) } else { mine };
        self.id.server = fuller(self.id.server, other.id.server);
        self.name = fuller(self.name, other.name);
        self.user = fuller(self.user, other.user);
        self.account = cut_only(self.account, other.account);
        self.partition = cut_only(self.partition, other.partition);
        self.qos = cut_only(self.qos, other.qos);
        self.nodes = cut_only(self.nodes, other.nodes);
        self.reason = cut_only(self.reason, other.reason);
        self.failed_node = cut_only(self.failed_node, other.failed_node);
        self.by = cut_only(self.by, other.by);
        self.details = cut_only(self.details, other.details);
        self.resources = self.resources.or(other.resources);
        self.pbs_pro |= other.pbs_pro;
        self.never_eligible |= other.never_eligible;
        self.raw_id = self.raw_id.or(other.raw_id);
        self.restarts = self.restarts.or(other.restarts);
        self.state = self.state.or(other.state);
        self.exit = self.exit.or(other.exit);
        self.limit = self.limit.or(other.limit);
        self.submit = self.submit.or(other.submit);
        self.eligible = self.eligible.or(other.eligible);
        self.start = self.start.or(other.start);
        self.end = self.end.or(other.end);
        self
    }

    /// Whether `other` says nothing that this record does not.
    pub fn covers(&self, other: &Record<'a>) -> bool {
        self.kind == other.kind
            && self.submit == other.submit
            && (self.at, self.repeat, self.id.part) == (other.at, other.repeat, other.id.part)
            && Record { basis: self.basis, ..other.filled_from(self) } == *self
    }

    pub fn state_word(&self) -> Option<&'a str> {
        self.state.map(|state| if state == State::Other { self.other_state } else { state.word() })
    }

    pub fn state_is(&self, test: impl FnOnce(State) -> bool) -> bool {
        self.state.is_some_and(test)
    }

    pub fn details(&self) -> Details {
        if self.details.is_empty() {
            Details::default()
        } else {
            serde_json::from_str(self.details).unwrap_or_default()
        }
    }
}

/// A stored record and where it was read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Seen<'a> {
    pub record: Record<'a>,
    pub origin: Origin,
}

impl<'a> std::ops::Deref for Seen<'a> {
    type Target = Record<'a>;
    fn deref(&self) -> &Record<'a> {
        &self.record
    }
}

/// What only snapshots tell: the request, and what holds the job back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// A Slurm constraint, or PBS properties joined by `&`.
    pub features: Option<String>,
    pub required_nodes: Option<String>,
    pub excluded_nodes: Option<String>,
    pub cpus_per_node: Option<u32>,
    pub memory_mb_per_node: Option<u64>,
    pub group: Option<String>,
    pub dependency: Option<String>,
    pub reservation: Option<String>,
    pub hold: Option<String>,
    /// The scheduler's own words on why the job does not start.
    pub message: Option<String>,
    /// The Maui partitions that the job may use.
    pub partitions: Option<String>,
    pub output: Option<String>,
    pub appends_output: Option<bool>,
    pub may_requeue: Option<bool>,
    pub is_cron: Option<bool>,
    /// The files that PBS copies to the node before the start.
    pub stage_in: Option<String>,
}

impl Details {
    fn known(&self) -> serde_json::Map<String, serde_json::Value> {
        let Ok(serde_json::Value::Object(mut fields)) = serde_json::to_value(self) else { return Default::default() };
        fields.retain(|_, value| !value.is_null());
        fields
    }

    pub fn to_json(&self) -> String {
        let known = self.known();
        if known.is_empty() { String::new() } else { serde_json::Value::Object(known).to_string() }
    }

    pub fn or(&self, other: &Details) -> Details {
        let mut fields = other.known();
        fields.extend(self.known());
        serde_json::from_value(fields.into()).unwrap_or_default()
    }
}
