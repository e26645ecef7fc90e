//! Clusters, and the sources that observations came from.

use super::{Period, Scheduler, Zone};

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub id: i64,
    pub name: String,
    pub scheduler: Scheduler,
    pub zone: Zone,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    pub source: u32,
    pub line: u64,
}

/// What a source tells about.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum Topic {
    Accounting,
    CompletionLog,
    SchedulerLog,
    NodeEvents,
    JobSnapshot,
    NodeSnapshot,
    JobOutput,
    Settings,
}

#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    /// The zone in which its wall-clock times were read.
    pub zone: Zone,
    /// Of the text, so that a file is known again under any compression.
    pub digest: String,
    /// The options that changed how it was read, apart from the zone.
    pub reading: String,
    /// The period that was asked of the scheduler, when known; otherwise the records show it.
    pub window: Option<Period>,
}
