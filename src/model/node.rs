//! One observation about a node.

use serde::{Deserialize, Serialize};

use super::{Cause, NodeState, Origin, Time};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum NodeChange {
    Unresponsive,
    ResumeTimedOut,
    Rebooted,
    SetDown,
    /// Slurm itself set it down, for a reason that names none of the above.
    Failed,
    PrologFailed,
    LaunchFailed,
    Drained,
    ReasonSet,
    /// Maintenance, power saving and other events that interrupt nothing.
    Planned,
    /// It answered again and took up service by itself, with no reboot seen.
    Reconnected,
    Resumed,
    /// No change: its state in a snapshot.
    #[default]
    Seen,
}

impl NodeChange {
    /// What a node event means, from its state and the reasons that Slurm itself writes.
    pub fn of_event(state: &NodeState, reason: &str, by: &str) -> NodeChange {
        // Slurm adds its own reason after one that is already there.
        let newest = reason.rsplit(" : ").next().unwrap_or(reason);
        let stem = newest.trim_end_matches('+').to_ascii_lowercase();
        // sinfo and sacctmgr cut reasons, so either may be the start of the other.
        let is = |known: &str| stem.starts_with(known) || (stem.len() >= 14 && known.starts_with(&stem));
        let is_reboot = ["reboot asap", "reboot requested", "reboot issued", "reboot complete"].into_iter().any(is);
        match () {
            _ if is("not responding") => NodeChange::Unresponsive,
            _ if is("node unexpectedly rebooted") => NodeChange::Rebooted,
            _ if is("resumetimeout") || is("reboot timed out") => NodeChange::ResumeTimedOut,
            _ if is("prolog error") || is("prolog not responding") || is("prolog/epilog failure") => {
                NodeChange::PrologFailed
            }
            _ if is("slurmdspooldir is full") || is("batch job complete failure") => NodeChange::LaunchFailed,
            _ if is("job env setup error") || is("duplicate jobid") => NodeChange::LaunchFailed,
            _ if is_reboot || is("powered down") || is("future") => NodeChange::Planned,
            _ if state.has("DOWN") && by == "slurm" => NodeChange::Failed,
            _ if state.has("DOWN") => NodeChange::SetDown,
            _ if state.is_drained() => NodeChange::Drained,
            _ => NodeChange::Planned,
        }
    }

    /// The cause of a restart that this change brought about.
    pub fn cause(self) -> Option<Cause> {
        Some(match self {
            NodeChange::Unresponsive => Cause::NodeUnresponsive,
            NodeChange::ResumeTimedOut => Cause::NodeResumeTimeout,
            NodeChange::Rebooted => Cause::NodeReboot,
            NodeChange::SetDown => Cause::NodeAdminDown,
            NodeChange::Failed => Cause::Node,
            NodeChange::PrologFailed => Cause::LaunchProlog,
            NodeChange::LaunchFailed => Cause::LaunchError,
            _ => return None,
        })
    }

    pub fn takes_down(self) -> bool {
        self <= NodeChange::Failed
    }

    pub fn brings_back(self) -> bool {
        matches!(self, NodeChange::Reconnected | NodeChange::Resumed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeFacts {
    pub cpus: Option<u32>,
    pub cpus_in_use: Option<u32>,
    pub memory_mb: Option<u64>,
    pub gpus: Option<u32>,
    pub features: Option<Vec<String>>,
    pub partitions: Vec<String>,
    /// What the node says of itself, such as Torque's `ERROR: torque spool filesystem full`.
    pub message: Option<String>,
    /// The state is Maui's or Moab's, which may differ from the PBS server's.
    pub scheduler_view: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeRecord {
    pub node: String,
    pub change: NodeChange,
    pub at: Option<Time>,
    pub until: Option<Time>,
    pub state: String,
    pub reason: String,
    pub by: String,
    pub facts: NodeFacts,
    pub origin: Origin,
}
