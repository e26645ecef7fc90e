//! The questions put to Torque, PBS Pro and Maui, and where their logs lie.

use std::path::PathBuf;

use super::Query;
use crate::model::Scheduler;

/// How many days of logs tracejob searches.
const TRACED_DAYS: &str = "30";

fn query(name: &str, program: &'static str, arguments: &[&str]) -> Query {
    Query::new(Scheduler::Pbs, name, program, arguments)
}

pub fn all_jobs() -> Query {
    query("qstat-f", "qstat", &["-f", "-t"])
}

/// Maui's commands are asked only where they are installed.
pub fn site() -> Vec<Query> {
    let own = [
        query("pbsnodes", "pbsnodes", &["-a"]),
        query("qstat-queues", "qstat", &["-Q", "-f"]),
        query("qstat-server", "qstat", &["-B", "-f"]),
    ];
    own.into_iter().chain(installed([query("showq", "showq", &[]), query("diagnose-q", "diagnose", &["-q"])])).collect()
}

pub fn job(id: &str) -> Vec<Query> {
    let short = id.split('.').next().unwrap_or(id);
    let optional = [
        // Without -z, a message that occurs 15 times is printed once.
        query("tracejob", "tracejob", &["-z", "-n", TRACED_DAYS, short]),
        query("checkjob", "checkjob", &["-v", short]),
    ];
    [query("qstat-f", "qstat", &["-f", "-t", id])].into_iter().chain(installed(optional)).collect()
}

fn installed<const N: usize>(queries: [Query; N]) -> impl Iterator<Item = Query> {
    queries.into_iter().filter(|query| which::which(query.program).is_ok())
}

fn home(variable: &str, usual: &[&str]) -> Option<PathBuf> {
    std::env::var_os(variable)
        .map(PathBuf::from)
        .or_else(|| usual.iter().map(PathBuf::from).find(|folder| folder.is_dir()))
}

/// Folders with one file a day.
pub fn log_folders() -> Vec<PathBuf> {
    let home = home("PBS_HOME", &["/var/spool/torque", "/var/spool/pbs"]);
    home.iter()
        .flat_map(|home| ["server_priv/accounting", "server_logs", "sched_logs"].map(|folder| home.join(folder)))
        .collect()
}

/// Holds maui.cfg and the folder `log`.
pub fn maui_home() -> Option<PathBuf> {
    home("MAUIHOMEDIR", &["/var/spool/maui", "/usr/local/maui"])
}
