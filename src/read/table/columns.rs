//! What the columns of Slurm's tables mean, and what their cells can look like.

use crate::model::hostlist;
use crate::read::values::{self, is_absent};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    Accounting,
    Queue,
    Nodes,
    Events,
    Qos,
    Associations,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumCount)]
pub enum Column {
    JobId,
    RawId,
    Name,
    User,
    Account,
    Partition,
    Qos,
    Cluster,
    State,
    Reason,
    Submit,
    Eligible,
    Start,
    End,
    Elapsed,
    Limit,
    LimitMinutes,
    LimitSeconds,
    Nodes,
    NodesOrReason,
    NodeCount,
    Cpus,
    RequestedCpus,
    Gpus,
    Memory,
    Tres,
    RequestedTres,
    Exit,
    FailedNode,
    Restarts,
    Dependency,
    Features,
    RequiredNodes,
    NodeState,
    /// A node's state as Slurm's own number.
    RawNodeState,
    /// Free text that says why a node or a waiting job is in its state.
    Why,
    OtherText,
    OtherNumber,
    OtherDuration,
    /// A name that jobtrace does not know, or has no use for.
    Other,
}

/// `Job_ID ` and `jobid%20` are both `jobid`.
pub fn plain(name: &str) -> String {
    let name = name.split(['%', ':']).next().unwrap_or(name);
    name.chars().filter(|c| !" _-\"".contains(*c)).collect::<String>().to_ascii_lowercase()
}

/// The names of each column. Headers get cut, so the start of a name counts too; the first hit wins, as in sacct.
const NAMES: &[(Column, &str)] = {
    use Column::*;
    &[
        (JobId, "jobid jobarrayid"),
        (RawId, "jobidraw"),
        (Name, "jobname name"),
        (User, "user username"),
        (Account, "account"),
        (Partition, "partition"),
        (Qos, "qos"),
        (Cluster, "cluster"),
        (State, "state st statecompact jobstate"),
        (Reason, "reason"),
        (Submit, "submit submittime"),
        (Eligible, "eligible eligibletime"),
        (Start, "start starttime timestart timestamp"),
        (End, "end endtime timeend"),
        (Elapsed, "elapsed elapsedraw time timeused duration"),
        (Limit, "timelimit"),
        (LimitMinutes, "timelimitraw"),
        (LimitSeconds, "wallclockreq"),
        (Nodes, "nodelist nodename hostnames"),
        (NodesOrReason, "nodelist(reason) reasonlist"),
        (NodeCount, "nnodes allocnodes nodes numnodes nodesreq"),
        (Cpus, "alloccpus ncpus cpus numcpus"),
        (RequestedCpus, "reqcpus processorsreq"),
        (Gpus, "gpusreq"),
        (Memory, "memory"),
        (Tres, "alloctres tresalloc"),
        (RequestedTres, "reqtres"),
        (Exit, "exitcode"),
        (FailedNode, "failednode"),
        (Restarts, "restarts restartcnt"),
        (Dependency, "dependency"),
        (Features, "availfeatures features constraints"),
        (NodeState, "statecomplete statelong"),
        (
            OtherText,
            "comment admincomment systemcomment submitline workdir extra command container stdout stderr stdin",
        ),
        (OtherNumber, "uid gid dbindex associd cputimeraw eventraw"),
        (RawNodeState, "stateraw"),
        (OtherDuration, "suspended cputime totalcpu usercpu systemcpu timeleft planned reserved"),
        (Other, "group avail priority reqmem maxrss ntasks event tres weight derivedexitcode sluid flags reqnodes"),
    ]
};

impl Column {
    /// None for a name that is not Slurm's.
    pub fn named(name: &str, subject: Subject) -> Option<Column> {
        let name = plain(name);
        let find = |test: &dyn Fn(&str) -> bool| NAMES.iter().find(|(_, names)| names.split(' ').any(test));
        let column =
            find(&|known| known == name).or_else(|| find(&|known| name.len() >= 4 && known.starts_with(&name)))?.0;
        Some(match (subject, column) {
            (Subject::Nodes | Subject::Events, Column::State) => Column::NodeState,
            (Subject::Nodes | Subject::Events | Subject::Queue, Column::Reason) => Column::Why,
            (Subject::Nodes, Column::Limit) => Column::Other,
            (Subject::Nodes, Column::NodeCount) if name == "allocnodes" => Column::Other,
            (Subject::Queue, Column::Other) if name == "reqnodes" => Column::RequiredNodes,
            (Subject::Qos | Subject::Associations, Column::Name | Column::User | Column::Account | Column::Cluster) => {
                column
            }
            (Subject::Qos | Subject::Associations, _) => Column::Other,
            _ => column,
        })
    }

    /// Users write it, so it can hold anything, the delimiter too.
    pub fn is_free_text(self) -> bool {
        matches!(self, Column::Name | Column::Why | Column::OtherText | Column::Features)
    }

    /// Slurm prints something here in every job's row.
    pub fn is_never_empty(self) -> bool {
        use Column::*;
        matches!(self, JobId | RawId | State | Submit | Eligible | Start | End | Elapsed | NodesOrReason)
    }

    pub fn fits(self, cell: &str) -> bool {
        use Column::*;
        let starts_with_digit = cell.starts_with(|c: char| c.is_ascii_digit());
        let is_word = !cell.contains(char::is_whitespace);
        let balanced = cell.matches('[').count() == cell.matches(']').count() || cell.ends_with('+');
        match self {
            JobId | RawId => {
                starts_with_digit && is_word && (!cell.contains(',') || cell.contains("_[")) && !cell.contains(':')
                    || cell.contains("_[") && starts_with_digit && is_word
            }
            _ if self.is_free_text() || cell.is_empty() => true,
            State => values::state(cell).is_some(),
            Submit | Eligible | Start | End => {
                let is_epoch = cell.len() >= 9 && cell.parse::<f64>().is_ok();
                let is_date = cell.len() >= 12
                    && cell.matches(':').count() <= 3
                    && cell.contains(':')
                    && !cell.contains(['|', '\n']);
                // `14 Mar 20:15` is one date, but a word before a whole date is not part of it.
                let is_spelled_out = !is_word && cell.split(' ').all(|word| word.len() < 19);
                is_absent(cell) || is_epoch || (is_date && (starts_with_digit || is_spelled_out))
            }
            Elapsed | Limit | OtherDuration | LimitMinutes | LimitSeconds => {
                is_word && (starts_with_digit && !cell.contains('T') || cell.starts_with(['U', 'P', 'I', 'N']))
            }
            NodeCount | Cpus | RequestedCpus | Gpus | Memory | Restarts | RawNodeState | OtherNumber => {
                is_absent(cell) || (is_word && starts_with_digit && !cell.contains([':', ',']))
            }
            Exit => values::exit(cell).is_some(),
            Tres | RequestedTres => is_word && cell.split(',').all(|item| item.contains('=') || item.ends_with('+')),
            NodesOrReason if cell.starts_with('(') => cell.ends_with(')'),
            Nodes | NodesOrReason | FailedNode | RequiredNodes => {
                let is_list = is_word && balanced && !cell.contains(['=', ':', '|']);
                is_absent(cell)
                    || cell.starts_with("None a") && cell.len() < 14
                    || is_list && hostlist::count(cell) < u64::MAX
            }
            Other => !cell.contains('\n'),
            _ => is_word,
        }
    }
}
