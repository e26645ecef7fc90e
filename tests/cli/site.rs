//! A scratch folder with a database in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::simulation::formats::{self, Format};
use crate::simulation::{Attempt, Cluster, Plan, Shape};

pub const JOBTRACE: &str = env!("CARGO_BIN_EXE_jobtrace");

pub fn project(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path).display().to_string()
}

/// Writes `@08:00` out as a full time.
pub fn dated(text: &str) -> String {
    regex::Regex::new(r"@(\d\d:\d\d)(:\d\d)?")
        .unwrap()
        .replace_all(text, |time: &regex::Captures| {
            format!("2026-03-01T{}{}", &time[1], time.get(2).map_or(":00", |seconds| seconds.as_str()))
        })
        .into_owned()
}

pub fn simulated(seed: u64, attempts: u64) -> Vec<Attempt> {
    Cluster::new(Plan { seed, attempts, shape: Shape::ManyRestarts, bad_nodes: 0 }).collect()
}

pub fn dump(format: Format, attempts: impl IntoIterator<Item = Attempt>) -> Vec<u8> {
    let mut bytes = Vec::new();
    formats::write(&mut bytes, format, attempts.into_iter(), i64::MAX).unwrap();
    bytes
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Ran {
        let done = command.output().unwrap();
        Ran {
            code: done.status.code(),
            out: String::from_utf8(done.stdout).unwrap(),
            err: String::from_utf8(done.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// On either stream, wherever lines were wrapped.
    #[track_caller]
    pub fn says(self, words: &str) -> Ran {
        let flat = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            flat(&format!("{} {}", self.out, self.err)).contains(words),
            "no {words:?} in:\n{}\n{}",
            self.out,
            self.err
        );
        self
    }
}

pub struct Site(tempfile::TempDir);

impl Site {
    pub fn new() -> Site {
        Site(tempfile::tempdir().unwrap())
    }

    pub fn with(text: &str) -> Site {
        let site = Site::new();
        site.import(text).exits(0);
        site
    }

    pub fn of(paths: &[&str], zone: &str) -> Site {
        let site = Site::new();
        Ran::of(site.command(&format!("import --tz {zone}")).args(paths.iter().map(|path| project(path)))).exits(0);
        site
    }

    pub fn sample() -> Site {
        Site::of(&["sample-data/slurm"], "Europe/Berlin")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Site {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn prepare(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_clear().stdin(Stdio::null());
        command
            .env("PATH", self.path("bin"))
            .env("HOME", self.0.path())
            .env("TZ", "UTC")
            .env("JOBTRACE_DB", self.path("db"));
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.prepare(JOBTRACE);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    pub fn import(&self, text: &str) -> Ran {
        self.write("in.txt", dated(text)).run("import in.txt")
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).exits(0).out).unwrap()
    }

    #[track_caller]
    pub fn job(&self, id: &str) -> Value {
        self.json(&format!("explain '{id}'"))
    }

    /// One field of every entry of a list.
    #[track_caller]
    pub fn column(&self, line: &str, field: &str) -> Vec<Value> {
        field_of(&self.json(line), field)
    }

    /// Everything that must not depend on how the evidence arrived.
    pub fn answers(&self) -> [Value; 4] {
        ["jobs", "jobs --restarted", "incidents", "nodes"].map(|question| self.json(question))
    }
}

pub fn field_of(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

pub fn causes(job: &Value) -> Vec<Value> {
    field_of(&job["restarts"], "cause")
}
