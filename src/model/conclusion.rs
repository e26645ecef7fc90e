//! What the analysis concludes. Text, JSON, HTML and PNG all draw these values.

use super::{
    Cause, Cluster, Confidence, Details, Exit, JobId, NodeClass, Origin, Part, Period, Resources, State, StuckCause,
    TaskRange, Time, Topic,
};

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Evidence {
    pub source: String,
    pub line: u64,
    pub says: String,
}

/// Hours of work in a run that was cut short. An upper bound: checkpoints are invisible to the scheduler.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Loss {
    pub cpu_hours: Option<f64>,
    pub gpu_hours: Option<f64>,
    pub billing_hours: Option<f64>,
}

impl Loss {
    pub const NONE: Loss = Loss { cpu_hours: Some(0.0), gpu_hours: Some(0.0), billing_hours: Some(0.0) };

    pub fn of(resources: Resources, seconds: Option<i64>) -> Loss {
        let hours = seconds.filter(|_| resources.cpus > 0).map(|seconds| seconds.max(0) as f64 / 3600.0);
        let times = |count: u32| hours.map(|hours| hours * f64::from(count));
        Loss {
            cpu_hours: times(resources.cpus),
            gpu_hours: times(resources.gpus),
            billing_hours: times(resources.billing),
        }
    }

    /// The sum of what is known; unknown only when nothing is.
    pub fn total(losses: impl IntoIterator<Item = Loss>) -> Loss {
        let add = |a: Option<f64>, b: Option<f64>| a.zip(b).map(|(a, b)| a + b).or(a).or(b);
        let sum = losses.into_iter().reduce(|a, b| Loss {
            cpu_hours: add(a.cpu_hours, b.cpu_hours),
            gpu_hours: add(a.gpu_hours, b.gpu_hours),
            billing_hours: add(a.billing_hours, b.billing_hours),
        });
        sum.unwrap_or(Loss::NONE)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Attempt {
    /// How many restarts came before it.
    pub ordinal: u32,
    pub submit: Option<Time>,
    pub eligible: Option<Time>,
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub state: Option<State>,
    pub state_word: Option<String>,
    /// A host list, which ends in `+` when the source cut it.
    pub nodes: String,
    pub exit: Option<Exit>,
    pub resources: Resources,
    pub cancelled_by: Option<String>,
    pub resized: bool,
    pub qos: Option<String>,
    /// What last kept it waiting, which is not why it ended.
    pub reason: Option<String>,
    pub failed_node: Option<String>,
    /// When a snapshot last showed it.
    pub last_seen: Option<Time>,
    pub origin: Origin,
}

/// A run that ended before its time, and why.
#[derive(Clone, Debug, Default)]
pub struct Interruption {
    /// Which restart it was, from 1; None when the job was not run again.
    pub restart: Option<u32>,
    /// The index of the attempt that it ended, when that is on record.
    pub attempt: Option<usize>,
    pub at: Option<Time>,
    /// When the node went down, where the job was taken off it only later.
    pub fault_at: Option<Time>,
    pub cause: Cause,
    pub confidence: Option<Confidence>,
    pub nodes: Vec<String>,
    pub by: Option<String>,
    /// The reason given for the node's state.
    pub reason: Option<String>,
    pub evidence: Vec<Evidence>,
    pub loss: Loss,
    /// The node came back with no reboot on record, so the old run may have gone on beside the new one.
    pub may_have_run_twice: bool,
    /// The scheduler itself resumed it from a checkpoint.
    pub kept_its_work: bool,
    pub incident: Option<String>,
}

/// Where the first submission lies, when no record shows it.
#[derive(Clone, Debug, Default)]
pub struct FirstSubmission {
    pub not_before: Option<(Time, u64)>,
    pub not_after: Option<(Time, u64)>,
}

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub number: u64,
    pub part: Part,
    pub label: String,
    pub raw_id: Option<u64>,
    pub user: Option<String>,
    pub account: Option<String>,
    pub partition: Option<String>,
    pub name: Option<String>,
    pub time_limit: Option<u32>,
    pub details: Details,
    /// Never empty.
    pub attempts: Vec<Attempt>,
    pub restart_count: u32,
    pub count_is_exact: bool,
    pub restarts: Vec<Interruption>,
    pub killed: Option<Interruption>,
    pub first_submission: FirstSubmission,
    /// Where the sources disagree, and other things that the reader should know.
    pub notes: Vec<Evidence>,
}

impl Job {
    pub fn last(&self) -> &Attempt {
        &self.attempts[self.attempts.len() - 1]
    }

    /// How many tasks it stands for: more than one for a range that is still a single record.
    pub fn task_count(&self) -> u64 {
        JobId::slurm(&self.label).and_then(|id| TaskRange::parse(id.range)).map_or(1, |range| range.count())
    }

    pub fn interruptions(&self) -> impl Iterator<Item = &Interruption> {
        self.restarts.iter().chain(&self.killed)
    }

    pub fn loss(&self) -> Loss {
        Loss::total(self.interruptions().map(|interruption| interruption.loss))
    }

    pub fn times(&self) -> impl Iterator<Item = Time> {
        self.attempts.iter().flat_map(|attempt| [attempt.submit, attempt.start, attempt.end]).flatten()
    }
}

/// One line of a job list.
#[derive(Clone, Debug, Default)]
pub struct JobLine {
    pub number: u64,
    pub label: String,
    pub user: Option<String>,
    pub name: Option<String>,
    pub state: Option<String>,
    pub restart_count: u32,
    pub count_is_exact: bool,
    pub causes: Vec<Cause>,
    /// The host lists of all its attempts.
    pub nodes: String,
    pub first: Option<Time>,
    /// None while it has not ended.
    pub last: Option<Time>,
}

/// One job's part in an incident.
#[derive(Clone, Debug, Default)]
pub struct Hit {
    pub number: u64,
    pub job: String,
    pub at: Option<Time>,
    pub restart: Option<u32>,
    pub user: Option<String>,
    pub account: Option<String>,
    pub partition: Option<String>,
    pub cause: Cause,
    pub confidence: Option<Confidence>,
    pub nodes: Vec<String>,
    pub by: Option<String>,
    /// How many nodes the interrupted run had; 0 when unknown.
    pub width: u32,
    pub loss: Loss,
    pub incident: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Incident {
    pub id: String,
    pub at: Time,
    pub cause: Cause,
    pub confidence: Option<Confidence>,
    pub nodes: Vec<String>,
    pub requeued: Vec<String>,
    pub killed: Vec<String>,
    pub users: Vec<String>,
    pub loss: Loss,
}

/// A time when a node was out of service.
#[derive(Clone, Debug)]
pub struct Outage {
    pub node: String,
    pub from: Time,
    /// None when no record shows it back.
    pub until: Option<Time>,
    pub cause: Option<Cause>,
    pub reason: Option<String>,
    pub by: Option<String>,
    pub reconnected: bool,
    pub origin: Origin,
}

/// Something about an incident that a reader could miss.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Pattern {
    SharedCause { nodes: usize },
    Flapping { node: String, faults: usize },
    RestartLoop { job: String, restarts: u32 },
    PreemptedInTurn { by: String, jobs: Vec<String> },
    MayHaveRunTwice { jobs: Vec<String> },
}

#[derive(Clone, Debug)]
pub struct IncidentStory {
    pub cluster: Cluster,
    pub incident: Incident,
    pub hits: Vec<Hit>,
    pub jobs: Vec<Job>,
    pub outages: Vec<Outage>,
    pub patterns: Vec<Pattern>,
    pub evidence: Vec<Evidence>,
}

/// One requirement of a waiting job, and how many nodes are left after it.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Narrowing {
    pub requirement: String,
    pub nodes_left: usize,
    pub enough: bool,
}

#[derive(Clone, Debug)]
pub struct Stuck {
    pub cause: StuckCause,
    pub confidence: Option<Confidence>,
    pub says: String,
    pub nodes: Vec<String>,
    pub narrowing: Vec<Narrowing>,
    pub evidence: Vec<Evidence>,
    /// Who has to do what.
    pub remedies: Vec<String>,
    pub waiting_helps: Option<bool>,
    /// When the job was last seen in this state.
    pub as_of: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct Explanation {
    pub cluster: Cluster,
    pub job: Job,
    pub stuck: Option<Stuck>,
    /// The incidents behind its interruptions.
    pub incidents: Vec<Incident>,
    /// Earlier jobs that had the same id.
    pub namesakes: Vec<Job>,
    /// The other tasks of its array, or components of its heterogeneous job, when the whole was asked for.
    pub members: Vec<Job>,
    /// Whether the site is known to keep a job's output across restarts.
    pub site_appends_output: bool,
    /// The scheduler was just asked, so there is nothing more to fetch from it.
    pub is_live: bool,
    /// The answer comes from a database, in which its incidents can be looked up.
    pub is_stored: bool,
    /// What could not be seen, as opposed to what was not there.
    pub not_visible: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct NodeLine {
    pub node: String,
    pub state: Option<String>,
    pub class: NodeClass,
    pub meaning: String,
    pub reason: Option<String>,
    pub as_of: Option<Time>,
    pub faults: u32,
    pub suspect: bool,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Finding {
    pub finding: &'static str,
    pub says: String,
    pub evidence: Vec<Evidence>,
    pub advice: String,
}

#[derive(Clone, Debug)]
pub struct TopicStatus {
    pub topic: Topic,
    pub sources: Vec<String>,
    pub records: u64,
    pub period: Option<Period>,
    pub gaps: Vec<Period>,
}

#[derive(Clone, Debug)]
pub struct ClusterStatus {
    pub cluster: Cluster,
    pub topics: Vec<TopicStatus>,
    /// Sources whose import was interrupted.
    pub unfinished: Vec<String>,
    pub last_collected: Option<Time>,
    pub last_failed: Option<Time>,
}

impl ClusterStatus {
    pub fn has(&self, topic: Topic) -> bool {
        self.topics.iter().any(|own| own.topic == topic)
    }

    pub fn period(&self) -> Option<Period> {
        self.topics.iter().filter_map(|own| own.period).reduce(Period::union)
    }
}
