//! The way in for all evidence: read, store, and bring the conclusions up to date.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use super::Done;
use super::context::{Context, machine_zone, warn};
use crate::analysis::{Engine, screen};
use crate::collect::Capture;
use crate::model::{Period, Scheduler, Source, Time, Zone};
use crate::read::{self, DateOrder, Findings, Options};
use crate::render::count;
use crate::store::{Placement, Staging, Store, Tally};

/// How to read files that do not say everything themselves.
#[derive(clap::Args, Clone, Default)]
pub struct Reading {
    /// The zone of times that carry no offset, such as Europe/Berlin [default: the cluster's, else this machine's]
    #[arg(long, value_name = "ZONE", value_parser = zone)]
    pub tz: Option<Zone>,
    /// The columns of a table without a header, as given to --format; or `xdmod`
    #[arg(long, value_name = "LIST", value_parser = columns)]
    pub columns: Option<String>,
    /// How to read a date such as 01/02/2026: `dmy` or `mdy`
    #[arg(long, value_name = "ORDER", value_parser = |text: &str| text.parse::<DateOrder>().map_err(|_| "give dmy or mdy"))]
    pub date_order: Option<DateOrder>,
}

pub fn zone(name: &str) -> Result<Zone, &'static str> {
    chrono_tz::TZ_VARIANTS
        .into_iter()
        .find(|zone| zone.name().eq_ignore_ascii_case(name))
        .ok_or("give a zone name such as Europe/Berlin or UTC")
}

fn columns(list: &str) -> Result<String, &'static str> {
    read::names_a_table(list)
        .then(|| list.to_owned())
        .ok_or("the list needs JobID (or NodeList and State), and a name for every column")
}

#[derive(Default, serde::Serialize)]
pub struct Summary {
    pub files: u64,
    #[serde(flatten)]
    pub tally: Tally,
    pub skipped: u64,
    pub passed_over: u64,
    /// Files inside folders that hold nothing of use.
    pub ignored: Vec<String>,
    /// Files that were named, and could not be read or recognised.
    pub failed: Vec<String>,
}

impl Summary {
    pub fn done(&self) -> Done {
        if self.skipped == 0 && self.failed.is_empty() { Done::Whole } else { Done::InPart }
    }
}

pub struct Ingest<'s> {
    store: &'s Store,
    pub staging: Staging,
    options: Options,
    placement: Placement,
    summary: Summary,
    newest: Option<Time>,
    bar: ProgressBar,
}

/// Torque names its logs by their date alone, so those keep their folder's name.
fn source_name(path: &Path) -> String {
    let name = |path: &Path| path.file_name().map(|name| name.to_string_lossy().into_owned());
    let own = name(path).unwrap_or_default();
    let is_a_date = own.len() >= 8 && own.bytes().take(8).all(|byte| byte.is_ascii_digit());
    path.parent().and_then(name).filter(|_| is_a_date).map_or(own.clone(), |folder| format!("{folder}/{own}"))
}

impl<'s> Ingest<'s> {
    pub fn new(context: &Context, store: &'s Store, cluster: Option<&String>, reading: &Reading) -> Result<Self> {
        let placement = Placement { cluster: cluster.cloned(), stated_zone: reading.tz, machine_zone: machine_zone() };
        let options = Options {
            stated_zone: reading.tz,
            clusters: store.clusters()?,
            stated_cluster: cluster.cloned(),
            columns: reading.columns.as_deref().map(read::column_list),
            date_order: reading.date_order,
            ..Options::new(placement.machine_zone, context.now)
        };
        Ok(Ingest {
            store,
            staging: Staging::new(store),
            options,
            placement,
            summary: Summary::default(),
            newest: None,
            bar: ProgressBar::hidden(),
        })
    }

    /// Stages one input. Its records count only once the returned source is kept.
    fn read(&mut self, bytes: impl Read, path: &Path, options: &Options) -> Result<(u32, Source, Findings)> {
        let index = self.staging.next_source();
        let outcome =
            read::read(self.bar.wrap_read(bytes), path, index, options, |batch| self.staging.add(index, batch));
        let read::Outcome { digest, findings } =
            outcome.context("there is no room for the import's temporary file beside the database")?;
        let reading = format!("{:?} {:?}", options.columns, options.date_order);
        Ok((
            index,
            Source { name: source_name(path), zone: findings.zone.unwrap_or(Zone::UTC), digest, reading, window: None },
            findings,
        ))
    }

    fn keep(&mut self, (index, source, findings): (u32, Source, Findings), path: &Path, was_named: bool) {
        let shown = path.display().to_string();
        if !findings.recognised && findings.skipped == 0 {
            if was_named {
                self.bar.suspend(|| {
                    warn(format!("{shown}: this is no scheduler output that jobtrace knows, or it is empty"))
                });
            }
            return if was_named { &mut self.summary.failed } else { &mut self.summary.ignored }.push(shown);
        }
        for problem in &findings.problems {
            self.bar.suspend(|| warn(format!("{shown}:{}: {}", problem.line, problem.reason)));
        }
        if let more @ 1.. = findings.skipped - findings.problems.len() as u64 {
            self.bar.suspend(|| warn(format!("{shown}: {} skipped", count(more, "more record"))));
        }
        self.summary.files += u64::from(findings.recognised);
        self.summary.skipped += findings.skipped;
        self.summary.passed_over += findings.passed_over;
        self.newest = self.newest.max(findings.newest);
        self.staging.describe(index, source);
    }

    /// Files, folders, and `-` for standard input.
    pub fn add_paths(&mut self, paths: &[PathBuf]) -> Result<()> {
        let mut files = Vec::new();
        for path in paths {
            if path.is_dir() {
                let is_shown = |entry: &walkdir::DirEntry| entry.depth() == 0 || entry.file_name() != ".git";
                for entry in walkdir::WalkDir::new(path)
                    .follow_links(true)
                    .sort_by_file_name()
                    .into_iter()
                    .filter_entry(is_shown)
                {
                    match entry {
                        Ok(entry) => files.extend(entry.file_type().is_file().then(|| (entry.into_path(), false))),
                        Err(error) => self.fail(path, &error),
                    }
                }
            } else {
                files.push((path.clone(), true));
            }
        }
        let total: u64 = files.iter().filter_map(|(path, _)| path.metadata().ok()).map(|about| about.len()).sum();
        let look = if total > 0 { "{msg} {wide_bar} {percent}%" } else { "{msg} {spinner} {bytes}" };
        self.bar = ProgressBar::new(total)
            .with_style(ProgressStyle::with_template(look)?)
            .with_message("reading")
            .with_finish(ProgressFinish::AndClear);

        let options = self.options.clone();
        let mut undated = Vec::new();
        for (path, was_named) in files {
            if path == Path::new("-") {
                let read = self.read(io::stdin().lock(), Path::new("stdin"), &options)?;
                self.keep(read, Path::new("stdin"), true);
            } else if let Some(read) = self.read_file(&path, &options)? {
                if read.2.guessed_year && path.is_file() {
                    undated.push((read, path, was_named))
                } else {
                    self.keep(read, &path, was_named)
                }
            }
        }
        // Dates without a year take it from the other files, wherever in the list those stand.
        let options = Options { year_hint: self.newest, ..options };
        for (first, path, was_named) in undated {
            let again = if options.year_hint.is_some() { self.read_file(&path, &options)? } else { None };
            self.keep(again.unwrap_or(first), &path, was_named);
        }
        Ok(())
    }

    fn fail(&mut self, path: &Path, error: &dyn std::error::Error) {
        self.bar.suspend(|| warn(format!("{}: {error}", path.display())));
        self.summary.failed.push(path.display().to_string());
    }

    fn read_file(&mut self, path: &Path, options: &Options) -> Result<Option<(u32, Source, Findings)>> {
        match File::open(path) {
            Ok(file) => self.read(file, path, options).map(Some),
            Err(error) => {
                self.fail(path, &error);
                Ok(None)
            }
        }
    }

    /// The output of a command that jobtrace ran at `taken_at`. Slurm's are run in UTC.
    pub fn add_capture(&mut self, capture: &Capture, name: &str, taken_at: Time) -> Result<()> {
        let stated_zone =
            (capture.query.scheduler == Scheduler::Slurm).then_some(Zone::UTC).or(self.options.stated_zone);
        let options = Options { stated_zone, taken_at: Some(taken_at), ..self.options.clone() };
        let (index, source, findings) = self.read(&capture.output[..], Path::new(name), &options)?;
        let window: Option<Period> = capture.query.window;
        self.keep((index, Source { window, ..source }, findings), Path::new(name), false);
        Ok(())
    }

    /// The new end of a log, which follows `lines_before` lines.
    pub fn add_log(&mut self, bytes: impl Read, path: &Path, lines_before: u64) -> Result<()> {
        let read = self.read(bytes, path, &Options { lines_before, ..self.options.clone() })?;
        self.keep(read, path, false);
        Ok(())
    }

    pub fn finish(self) -> Result<Summary> {
        let Ingest { store, staging, placement, summary, bar, .. } = self;
        bar.set_style(ProgressStyle::with_template("{msg} {wide_bar} {percent}%")?);
        bar.set_message("storing");
        let tally = store.take_in(staging, &placement, screen, |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        })?;
        bar.set_message("linking");
        let mismatches: Vec<_> = store
            .clusters()?
            .into_iter()
            .map(|cluster| Engine::new(store, cluster).derive())
            .flatten_ok()
            .try_collect()?;
        bar.finish_and_clear();
        for mismatch in mismatches {
            let fitting = mismatch.fitting.iter().take(3).map(|zone| format!("--tz {zone}")).join(" or ");
            warn(format!(
                "{} was read in {}, but other records show the same runs at other times\nThey count as the same runs. To correct all its times, import it again with {fitting}",
                mismatch.source, mismatch.read_in
            ));
        }
        Ok(Summary { tally, ..summary })
    }
}
