//! Times whole processes, and installs the tools that jobtrace is compared with.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

pub const JOBTRACE: &str = env!("CARGO_BIN_EXE_jobtrace");

pub fn folder() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compare");
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn command(program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder()).env("TZ", "UTC").stdin(Stdio::null()).stdout(Stdio::null());
    command
}

pub fn jobtrace(db: &str, arguments: &[&str]) -> Command {
    command(JOBTRACE, &[&["--db", db], arguments].concat())
}

pub fn succeed(command: &mut Command) {
    assert!(command.status().unwrap_or_else(|error| panic!("{command:?}: {error}")).success(), "{command:?} failed");
}

pub fn json(db: &str, arguments: &[&str]) -> serde_json::Value {
    serde_json::from_slice(&jobtrace(db, arguments).arg("--json").stdout(Stdio::piped()).output().unwrap().stdout)
        .unwrap()
}

pub fn remove(name: &str) {
    let _ = std::fs::remove_file(folder().join(name));
}

pub fn bytes(name: &str) -> f64 {
    folder().join(name).metadata().unwrap().len() as f64
}

/// A command to time, and what to do before each run of it.
pub type Contender<'c> = (Command, &'c dyn Fn());

/// Median seconds of each. They take turns, so that a busy moment of the machine falls on all alike.
pub fn race<const N: usize>(runs: usize, mut contenders: [Contender; N]) -> [f64; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..runs {
        for ((command, prepare), times) in contenders.iter_mut().zip(&mut times) {
            prepare();
            let started = Instant::now();
            succeed(command);
            times.push(started.elapsed().as_secs_f64());
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}

/// Seconds and peak MiB of one run, by GNU time.
pub fn once(db: &str, arguments: &[&str]) -> (f64, f64) {
    succeed(&mut command(
        "/usr/bin/time",
        &[&["-f", "%e %M", "-o", "usage", JOBTRACE, "--db", db], arguments].concat(),
    ));
    let usage = std::fs::read_to_string(folder().join("usage")).unwrap();
    let (seconds, kibibytes) = usage.trim().split_once(' ').unwrap();
    (seconds.parse().unwrap(), kibibytes.parse::<f64>().unwrap() / 1024.0)
}

pub struct Peers {
    pub duckdb: String,
    pub slurm2sql: String,
}

pub fn install_peers() -> Peers {
    if which::which("sqlite3").is_err() || !Path::new("/usr/bin/time").exists() {
        let sudo = if rustix::process::geteuid().is_root() { "env" } else { "sudo" };
        succeed(&mut command(sudo, &["apt-get", "install", "-y", "sqlite3", "time", "python3-venv"]));
    }
    let slurm2sql = folder().join("peers/bin/slurm2sql");
    if !slurm2sql.exists() {
        succeed(&mut command("python3", &["-m", "venv", "peers"]));
        succeed(&mut command(
            folder().join("peers/bin/pip").to_str().unwrap(),
            &["install", "--quiet", "duckdb-cli", "slurm2sql"],
        ));
    }
    // DuckDB's own binary rather than its launcher, so that Python's start-up does not count against it.
    let mut files = walkdir::WalkDir::new(folder().join("peers/lib")).into_iter().flatten();
    let duckdb = files
        .find(|entry| entry.file_name() == "duckdb" && entry.file_type().is_file())
        .expect("duckdb-cli holds a binary");
    Peers { duckdb: duckdb.path().display().to_string(), slurm2sql: slurm2sql.display().to_string() }
}
