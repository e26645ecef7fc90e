//! The questions put to Slurm.

use std::time::Duration;

use itertools::Itertools;

use super::{Query, RunError, run};
use crate::model::{Period, Scheduler, Time, Zone};

/// JobName comes last, since it alone can hold anything.
const FIELDS: &str = "Cluster JobID JobIDRaw User Account Partition QOS State Reason Restarts FailedNode Submit Eligible Start End \
    Timelimit ExitCode NodeList ReqTRES AllocTRES JobName";
/// Keeps the command line and slurmdbd's query small.
pub const IDS_PER_QUERY: usize = 200;

fn utc(at: Time) -> String {
    at.plain(Zone::UTC).replace(' ', "T")
}

fn query(name: impl Into<String>, program: &'static str, words: &str) -> Query {
    Query::new(Scheduler::Slurm, name, program, words.split(' '))
}

pub fn config() -> Query {
    query("scontrol-config", "scontrol", "show config")
}

/// PrivateData that is set only in slurmdbd.conf shows here alone.
pub fn database_config() -> Query {
    query("sacctmgr-config", "sacctmgr", "show config")
}

pub fn job(number: Option<u64>) -> Query {
    query("scontrol-job", "scontrol", &number.map_or("-a show job".into(), |number| format!("-a show job {number}")))
}

pub fn waiting_jobs(uid: u32) -> Query {
    query("squeue", "squeue", &format!("-a -u {uid} -t PD -o %i|%u|%P|%t|%V|%r"))
}

pub fn nodes() -> Query {
    query("scontrol-node", "scontrol", "-a show node")
}

/// What bears on why a job waits.
pub fn site() -> Vec<Query> {
    vec![
        nodes(),
        query("scontrol-partition", "scontrol", "-a show partition"),
        query("scontrol-reservation", "scontrol", "show reservation"),
        query("sacctmgr-qos", "sacctmgr", "-P show qos"),
    ]
}

pub fn associations(account: Option<&str>) -> Query {
    let mut query = query("sacctmgr-assoc", "sacctmgr", "-P show assoc");
    query.arguments.extend(account.map(|account| format!("account={account}")));
    query
}

pub fn events(window: Period) -> Query {
    let words = format!(
        "-P show event Start={} End={} format=Cluster,NodeName,Start,End,State,StateRaw,User,Reason",
        utc(window.from),
        utc(window.to)
    );
    Query { window: Some(window), ..query("sacctmgr-events", "sacctmgr", &words) }
}

/// sacct, with the fields that this Slurm has. An unknown one would abort the whole command.
pub struct Sacct {
    fields: Vec<&'static str>,
}

impl Sacct {
    pub fn probe(limit: Duration) -> Result<Sacct, RunError> {
        let known = run(&query("sacct-fields", "sacct", "-e"), limit)?.output;
        let known = String::from_utf8_lossy(&known);
        let fields = FIELDS
            .split_whitespace()
            .filter(|field| known.split_whitespace().any(|name| name.eq_ignore_ascii_case(field)))
            .collect_vec();
        if fields.contains(&"JobID") {
            Ok(Sacct { fields })
        } else {
            Err(RunError::Failed("sacct", "it does not list its fields".into()))
        }
    }

    /// sacct looks up the names of QOS and of TRES in a further exchange with slurmdbd each, as slow as the query itself.
    pub fn without_qos(&self) -> Sacct {
        Sacct { fields: self.fields.iter().copied().filter(|field| *field != "QOS").collect() }
    }

    pub fn without_sizes(&self) -> Sacct {
        Sacct { fields: self.fields.iter().copied().filter(|field| !field.ends_with("TRES")).collect() }
    }

    fn query(&self, name: &str, selection: &str) -> Query {
        query(name, "sacct", &format!("-D -X -P --delimiter=\x1f --noconvert {selection} -o {}", self.fields.join(",")))
    }

    pub fn window(&self, window: Period) -> Query {
        Query {
            window: Some(window),
            ..self.query("sacct", &format!("-a -S {} -E {}", utc(window.from), utc(window.to)))
        }
    }

    /// Whole chains, held and never-eligible rows included.
    pub fn jobs(&self, numbers: &[u64]) -> Query {
        self.query("sacct-jobs", &format!("-j {}", numbers.iter().join(",")))
    }

    /// The runs that ended in these states within the window.
    pub fn ended(&self, states: &str, window: Period) -> Query {
        self.query("sacct-ended", &format!("-a -s {states} -S {} -E {}", utc(window.from), utc(window.to)))
    }

    pub fn of_user(&self, uid: u32, since: Time) -> Query {
        self.query("sacct-own", &format!("-u {uid} -S {}", utc(since)))
    }
}
