//! Runs one command with a time limit, telling "missing", "failed" and "hung" apart.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use itertools::Itertools;

use crate::model::{Period, Scheduler};

/// The user's own settings, which change or silently filter the output.
const IGNORED_VARIABLES: [&str; 8] =
    ["SACCT_", "SQUEUE_", "SINFO_", "SCONTROL_", "SLURM_CLUSTERS", "SLURM_JSON", "SLURM_YAML", "PBS_QSTAT_"];
const SLURM_VARIABLES: [(&str, &str); 3] = [("TZ", "UTC"), ("SLURM_TIME_FORMAT", "%s"), ("SLURM_BITSTR_LEN", "0")];
/// Twenty times a busy site's day of accounting.
const MAX_OUTPUT_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Query {
    pub scheduler: Scheduler,
    /// Names its output, in evidence and in saved files.
    pub name: String,
    pub program: &'static str,
    pub arguments: Vec<String>,
    /// The period that it asks about.
    pub window: Option<Period>,
}

impl Query {
    pub fn new<S: ToString>(
        scheduler: Scheduler,
        name: impl Into<String>,
        program: &'static str,
        arguments: impl IntoIterator<Item = S>,
    ) -> Query {
        Query {
            scheduler,
            name: name.into(),
            program,
            arguments: arguments.into_iter().map(|word| word.to_string()).collect(),
            window: None,
        }
    }

    fn variables(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        SLURM_VARIABLES.into_iter().filter(|_| self.scheduler == Scheduler::Slurm).chain([("LC_ALL", "C")])
    }
}

/// As it would be typed into bash.
impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let quoted = |word: &String| match word.strip_suffix('\x1f') {
            Some(option) => format!("{option}$'\\x1f'"),
            None if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-=,:._".contains(&byte)) => word.clone(),
            None => shlex::try_quote(word).unwrap_or_default().into_owned(),
        };
        let variables = self.variables().map(|(name, value)| format!("{name}={value}")).join(" ");
        write!(f, "{variables} {} {}", self.program, self.arguments.iter().map(quoted).join(" "))
    }
}

pub struct Capture {
    pub query: Query,
    pub output: Vec<u8>,
}

impl Capture {
    /// The value in a `Name = value` line.
    pub fn setting(&self, name: &str) -> Option<String> {
        let text = String::from_utf8_lossy(&self.output);
        text.lines()
            .filter_map(|line| line.split_once('='))
            .find(|(key, _)| key.trim() == name)
            .map(|(_, value)| value.trim().to_owned())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("{0} is not installed, or not on PATH")]
    Missing(&'static str),
    #[error("{0} did not answer within {1} s")]
    Hung(&'static str, u64),
    #[error("{0} has no accounting to read: this cluster is not configured to store it")]
    Unconfigured(&'static str),
    #[error("{0} failed: {1}")]
    Failed(&'static str, String),
}

impl RunError {
    fn says(&self, words: &[&str]) -> bool {
        matches!(self, RunError::Failed(_, message) if words.iter().any(|word| message.to_lowercase().contains(word)))
    }

    pub fn asks_too_much(&self) -> bool {
        self.says(&["too wide", "exceeds size limit"])
    }

    pub fn is_refusal(&self) -> bool {
        self.says(&["permission denied", "access/permission", "not authorized", "unauthorized"])
    }

    pub fn is_unknown_job(&self) -> bool {
        self.says(&["invalid job id", "unknown job id", "cannot locate job", "couldn't find job", "job has finished"])
    }
}

/// Reads a pipe to its end on a thread of its own, so that a full pipe never stalls the command.
fn drain(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = pipe.map(|pipe| pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
        let _ = sender.send(bytes);
    });
    receiver
}

pub fn run(query: &Query, limit: Duration) -> Result<Capture, RunError> {
    let (program, started) = (query.program, Instant::now());
    let failed = |error: io::Error| RunError::Failed(program, error.to_string());
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os()
        .filter(|(name, _)| IGNORED_VARIABLES.iter().any(|start| name.to_string_lossy().starts_with(start)))
    {
        command.env_remove(name);
    }
    command
        .args(&query.arguments)
        .envs(query.variables())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| {
        if error.kind() == io::ErrorKind::NotFound { RunError::Missing(program) } else { failed(error) }
    })?;
    let pipes = [drain(child.stdout.take()), drain(child.stderr.take())];
    let left = || limit.saturating_sub(started.elapsed());
    let [output, complaints] = pipes.map(|pipe| pipe.recv_timeout(left()).ok());
    let status = wait_timeout::ChildExt::wait_timeout(&mut child, left()).map_err(failed)?;
    let (Some(output), Some(complaints), Some(status)) = (output, complaints, status) else {
        let _ = child.kill().and_then(|()| child.wait());
        return Err(RunError::Hung(program, limit.as_secs()));
    };
    let complaints = String::from_utf8_lossy(&complaints);
    // sacct prints its header before it asks, and some releases exit 0 after losing the database.
    let lost_the_database = ["Problem talking to the database", "Sending PersistInit", "Error with request"]
        .iter()
        .any(|words| complaints.contains(words));
    match () {
        _ if complaints.contains("accounting storage is disabled")
            || complaints.contains("not running a supported accounting_storage") =>
        {
            Err(RunError::Unconfigured(program))
        }
        _ if status.success() && !lost_the_database => Ok(Capture { query: query.clone(), output }),
        _ => {
            let last = complaints
                .lines()
                .map(|line| line.trim_start_matches(program).trim_start_matches([':', ' ']))
                .rfind(|line| !line.is_empty());
            let said = last.map(str::to_owned).or_else(|| {
                String::from_utf8_lossy(&output).lines().last().filter(|_| output.len() < 200).map(str::to_owned)
            });
            Err(RunError::Failed(program, said.unwrap_or_else(|| status.to_string())))
        }
    }
}

pub fn run_side_by_side(queries: &[Query], limit: Duration) -> Vec<Result<Capture, RunError>> {
    thread::scope(|scope| {
        let running = queries.iter().map(|query| scope.spawn(move || run(query, limit))).collect_vec();
        running
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
