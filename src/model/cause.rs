//! Why a job restarted, why it waits, and how sure that is.

use strum::{Display, EnumIter, EnumString, IntoStaticStr};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, IntoStaticStr)]
pub enum Cause {
    #[strum(serialize = "node.unresponsive")]
    NodeUnresponsive,
    #[strum(serialize = "node.reboot")]
    NodeReboot,
    #[strum(serialize = "node.admin_down")]
    NodeAdminDown,
    #[strum(serialize = "node.resume_timeout")]
    NodeResumeTimeout,
    #[strum(serialize = "node")]
    Node,
    #[strum(serialize = "launch.prolog")]
    LaunchProlog,
    #[strum(serialize = "launch.error")]
    LaunchError,
    #[strum(serialize = "launch")]
    Launch,
    #[strum(serialize = "preempted")]
    Preempted,
    #[strum(serialize = "requeued.command")]
    RequeuedCommand,
    #[strum(serialize = "requeued.exit_code")]
    RequeuedExitCode,
    #[strum(serialize = "requeued.cron")]
    RequeuedCron,
    #[strum(serialize = "requeued")]
    Requeued,
    #[default]
    #[strum(serialize = "unknown")]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Family {
    Node,
    Launch,
    Preempted,
    Requeued,
    Unknown,
}

impl Cause {
    pub fn family(self) -> Family {
        match self {
            _ if self <= Cause::Node => Family::Node,
            _ if self <= Cause::Launch => Family::Launch,
            Cause::Preempted => Family::Preempted,
            Cause::Unknown => Family::Unknown,
            _ => Family::Requeued,
        }
    }
}

impl Family {
    pub fn is_site_fault(self) -> bool {
        self <= Family::Launch
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Confidence {
    Likely,
    Confirmed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "snake_case")]
pub enum StuckCause {
    NodeUnhealthy,
    LimitReached,
    NeverSatisfiable,
    SchedulerNotRunning,
    Held,
    Waiting,
    Unknown,
}
