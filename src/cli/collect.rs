use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;

use super::context::{Context, machine_zone, print, warn};
use super::files::Permissions;
use super::ingest::{Ingest, Reading};
use super::when::When;
use super::{Done, Outcome};
use crate::analysis::{Engine, JobFilter};
use crate::collect::log_tail::{Positions, Tail, files_since};
use crate::collect::slurm::{self, Sacct};
use crate::collect::{Capture, Query, RunError, local_scheduler, pbs, windows_to_collect};
use crate::model::{ClusterRef, DAY, Period, Scheduler, Time, Zone};
use crate::store::{Placement, Store};

const FIRST_RUN_DAYS: i64 = 30;
/// A window that slurmdbd finds too large is halved down to this.
const LEAST_WINDOW: i64 = 600;

/// Run the scheduler's read-only commands, store what is new, and print the new incidents
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobtrace collect
  jobtrace collect --since 2026-01-01 --report ~/public_html/jobtrace")]
pub struct Arguments {
    /// Also fill in history back to this date or age [first run: 30d]
    #[arg(long, value_name = "WHEN")]
    since: Option<When>,
    /// Refresh the HTML report in this folder afterwards
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// Keep the commands' raw output in this folder, for import elsewhere
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Print the commands, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The zone of the scheduler's log files [default: the cluster's, else this machine's]
    #[arg(long, value_name = "ZONE", value_parser = super::ingest::zone)]
    tz: Option<Zone>,
    /// How long to wait for each command
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u64,
}

struct Collection<'c> {
    context: &'c Context,
    arguments: &'c Arguments,
    store: &'c Store,
    /// None in a dry run against a cluster that is not stored yet.
    engine: Option<Engine<'c>>,
    name: Option<String>,
    done: Done,
}

fn stamp(at: Time) -> String {
    at.plain(Zone::UTC).replace(['-', ':'], "").replace(' ', "T") + "Z"
}

impl Collection<'_> {
    /// None in a dry run, which only prints the command.
    fn ask(&self, query: &Query) -> Result<Option<Capture>, RunError> {
        if self.arguments.dry_run {
            let _ = print(&format!("{query}\n"));
            return Ok(None);
        }
        crate::collect::run(query, Duration::from_secs(self.arguments.timeout)).map(Some)
    }

    /// What the site hides from this user is no failure.
    fn ask_if_allowed(&self, query: &Query) -> Result<Option<Capture>, RunError> {
        self.ask(query).or_else(|error| if error.is_refusal() { Ok(None) } else { Err(error) })
    }

    fn ingest(&self) -> Result<Ingest<'_>> {
        Ingest::new(
            self.context,
            self.store,
            self.name.as_ref(),
            &Reading { tz: self.arguments.tz, ..Reading::default() },
        )
    }

    fn keep(&mut self, captures: &[Capture]) -> Result<()> {
        if captures.is_empty() {
            return Ok(());
        }
        let taken_at = Time(chrono::Utc::now().timestamp());
        let mut ingest = self.ingest()?;
        for (index, capture) in captures.iter().enumerate() {
            let from = capture.query.window.map_or(String::new(), |window| format!("-from-{}", window.from.0));
            let again = captures[..index].iter().filter(|other| other.query.name == capture.query.name).count();
            let name = format!(
                "{}-{}{from}{}.txt",
                capture.query.name,
                stamp(taken_at),
                if again > 0 { format!("-{again}") } else { String::new() }
            );
            if let Some(folder) = &self.arguments.save {
                Permissions::of(self.store)?.write_in(folder, &name, &capture.output)?;
            }
            ingest.add_capture(capture, &name, taken_at)?;
        }
        if ingest.finish()?.done() == Done::InPart {
            self.done = Done::InPart;
        }
        Ok(())
    }

    /// Keeps every snapshot that can be had, and then reports the first that could not.
    fn snapshots(&mut self, queries: &[Query], known: Option<Capture>) -> Result<()> {
        let mut captures = known.into_iter().collect_vec();
        let mut failure = None;
        for query in queries {
            match self.ask_if_allowed(query) {
                Ok(capture) => captures.extend(capture),
                // Waiting for each of a dead daemon's commands in turn would take minutes.
                Err(error @ RunError::Hung(..)) => {
                    failure = Some(error);
                    break;
                }
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        self.keep(&captures)?;
        failure.map_or(Ok(()), |error| Err(error.into()))
    }

    /// One at a time, and each marked collected only once it is stored.
    fn windows(&mut self, sacct: &Sacct, wanted: Period) -> Result<()> {
        let cluster = self.engine.as_ref().map(|engine| engine.cluster.id);
        let collected = cluster.map(|cluster| self.store.collected_windows(cluster)).transpose()?.unwrap_or_default();
        let mut windows = VecDeque::from(windows_to_collect(wanted, &collected));
        while let Some(window) = windows.pop_front() {
            let rows = match self.ask(&sacct.window(window)) {
                Err(error) if error.asks_too_much() && window.seconds() > LEAST_WINDOW => {
                    let middle = window.from + window.seconds() / 2;
                    windows.push_front(Period { from: middle, ..window });
                    windows.push_front(Period { to: middle, ..window });
                    continue;
                }
                rows => rows?,
            };
            self.keep(&rows.into_iter().chain(self.ask_if_allowed(&slurm::events(window))?).collect_vec())?;
            if let Some(cluster) = cluster.filter(|_| !self.arguments.dry_run) {
                self.store.mark_collected(cluster, window)?;
            }
        }
        Ok(())
    }

    /// Held and never-eligible rows are in no window, and a chain can begin before the first.
    fn unfinished_jobs(&mut self, sacct: &Sacct) -> Result<()> {
        let Some(engine) = &self.engine else { return Ok(()) };
        let lately =
            JobFilter { period: Period { from: self.context.now - 3 * DAY, ..Period::ALL }, user: None, node: None };
        let partial = engine
            .restarted_jobs(&lately)?
            .into_iter()
            .filter(|job| !job.count_is_exact || job.causes.contains(&crate::model::Cause::Unknown));
        let killed =
            engine.hits(lately.period, None)?.into_iter().filter(|hit| hit.restart.is_none()).map(|hit| hit.number);
        let numbers = engine
            .open_jobs()?
            .into_iter()
            .map(|job| job.number)
            .chain(partial.map(|job| job.number))
            .chain(killed)
            .sorted()
            .dedup()
            .collect_vec();
        let captures: Vec<_> = numbers
            .chunks(slurm::IDS_PER_QUERY)
            .map(|numbers| self.ask(&sacct.jobs(numbers)))
            .flatten_ok()
            .try_collect()?;
        self.keep(&captures)
    }

    /// Most users may not read the logs, which `status` then shows as a lack.
    fn logs(&mut self, places: &[(&Path, &str)], since: Time) -> Result<()> {
        let files = places
            .iter()
            .flat_map(|(folder, name_start)| files_since(folder, name_start, since).unwrap_or_default())
            .collect_vec();
        let Some(cluster) = self.engine.as_ref().map(|engine| engine.cluster.id).filter(|_| !self.arguments.dry_run)
        else {
            return Ok(files.iter().try_for_each(|file| print(&format!("# read {}\n", file.display())))?);
        };
        let before: Positions = self
            .store
            .collection_note(cluster, "logs")?
            .and_then(|note| serde_json::from_str(&note).ok())
            .unwrap_or_default();
        let mut after = Positions::new();
        let mut ingest = self.ingest()?;
        for (file, mut tail) in files.iter().filter_map(|file| Some((file, Tail::open(file, &before).ok()??))) {
            if tail.has_news() {
                let lines_before = tail.start.lines;
                ingest.add_log(&mut tail, file, lines_before)?;
            }
            after.insert(tail.key, tail.position);
        }
        if ingest.finish()?.done() == Done::InPart {
            self.done = Done::InPart;
        }
        Ok(self.store.set_collection_note(cluster, "logs", &serde_json::to_string(&after)?)?)
    }

    /// Each part is tried whatever became of the others, since the controller and slurmdbd fail separately.
    fn slurm(&mut self, config: Result<Option<Capture>, RunError>, wanted: Period) -> Vec<anyhow::Error> {
        let log =
            config.as_ref().ok().and_then(|config| config.as_ref()?.setting("SlurmctldLogFile")).map(PathBuf::from);
        let mut errors = Vec::new();
        match config {
            Ok(config) => errors.extend(
                self.snapshots(
                    &[slurm::job(None)]
                        .into_iter()
                        .chain(slurm::site())
                        .chain([slurm::associations(None)])
                        .collect_vec(),
                    config,
                )
                .err(),
            ),
            Err(error) => errors.push(error.into()),
        }
        let sacct = Sacct::probe(Duration::from_secs(self.arguments.timeout)).map_err(anyhow::Error::from);
        errors.extend(
            sacct.and_then(|sacct| self.windows(&sacct, wanted).and_then(|()| self.unfinished_jobs(&sacct))).err(),
        );
        if let Some((folder, name)) =
            log.as_ref().filter(|log| log.is_absolute()).and_then(|log| log.parent().zip(log.file_name()?.to_str()))
        {
            errors.extend(self.logs(&[(folder, name)], wanted.from).err());
        }
        errors
    }

    fn pbs(&mut self, wanted: Period) -> Vec<anyhow::Error> {
        let snapshots = self.snapshots(&[pbs::all_jobs()].into_iter().chain(pbs::site()).collect_vec(), None);
        let (folders, maui) = (pbs::log_folders(), pbs::maui_home());
        let maui_log = maui.as_ref().map(|home| home.join("log"));
        let places = folders
            .iter()
            .map(|folder| (folder.as_path(), "2"))
            .chain(maui_log.iter().map(|folder| (folder.as_path(), "maui.log")));
        let settings =
            maui.and_then(|home| std::fs::read(home.join("maui.cfg")).ok()).filter(|_| !self.arguments.dry_run);
        let settings = settings
            .map(|output| Capture { query: Query::new(Scheduler::Pbs, "maui-cfg", "maui.cfg", [""; 0]), output });
        [snapshots, self.keep(settings.as_slice()), self.logs(&places.collect_vec(), wanted.from)]
            .into_iter()
            .filter_map(Result::err)
            .collect()
    }
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    let scheduler = local_scheduler().context("sacct is not installed, or not on PATH; nor is pbsnodes\nRun this on a login node, or import saved output with `jobtrace import`.")?;
    let store = match arguments.dry_run {
        true => context.existing_store()?.map_or_else(Store::in_memory, Ok)?,
        false => context.writable_store(Some(
            "another collection or import is writing to this database; this run leaves the work to it",
        ))?,
    };
    let limit = Duration::from_secs(arguments.timeout);
    let config = (scheduler == Scheduler::Slurm).then(|| crate::collect::run(&slurm::config(), limit)).transpose();
    let own_name = config.as_ref().ok().and_then(|config| config.as_ref()?.setting("ClusterName"));
    if let Some((own, asked)) = own_name.as_ref().zip(context.cluster.as_ref()).filter(|(own, asked)| own != asked) {
        bail!("this machine belongs to cluster {own}, not {asked}");
    }
    let name = own_name.or(context.cluster.clone());
    let is_it = |cluster: &crate::model::Cluster| {
        cluster.scheduler == scheduler && name.as_ref().is_none_or(|name| cluster.name == *name)
    };
    let cluster = if arguments.dry_run {
        store.clusters()?.into_iter().find(is_it)
    } else {
        let placement = Placement { cluster: name.clone(), stated_zone: arguments.tz, machine_zone: machine_zone() };
        let id = store.cluster_to_collect(&ClusterRef { scheduler, name: String::new() }, &placement)?;
        store.clusters()?.into_iter().find(|cluster| cluster.id == id)
    };

    // The start is kept, so that a run which fails is taken up from the same place.
    let earlier = cluster
        .as_ref()
        .map(|cluster| store.collection_note(cluster.id, "since"))
        .transpose()?
        .flatten()
        .and_then(|note| note.parse().ok())
        .map(Time);
    let asked = arguments
        .since
        .map(|when| when.start(cluster.as_ref().map_or_else(machine_zone, |cluster| cluster.zone), context.now));
    let wanted = Period {
        from: asked.into_iter().chain(earlier).min().unwrap_or(context.now - FIRST_RUN_DAYS * DAY),
        to: context.now,
    };
    if let Some(cluster) = cluster.as_ref().filter(|_| !arguments.dry_run) {
        store.set_collection_note(cluster.id, "since", &wanted.from.0.to_string())?;
    }

    let mut collection = Collection {
        context,
        arguments,
        store: &store,
        engine: cluster.map(|cluster| Engine::new(&store, cluster)),
        name,
        done: Done::Whole,
    };
    let mut errors = match scheduler {
        Scheduler::Slurm if arguments.dry_run => {
            print(&format!("{}\n", slurm::config()))?;
            collection.slurm(config.map(|_| None), wanted)
        }
        Scheduler::Slurm => collection.slurm(config, wanted),
        Scheduler::Pbs => collection.pbs(wanted),
    };
    if let Some(engine) = collection.engine.as_ref().filter(|_| !arguments.dry_run) {
        store.mark_collection(engine.cluster.id, errors.is_empty(), context.now)?;
        super::digest::announce(engine)?;
        arguments.report.as_ref().map(|folder| super::report::refresh(context, &store, folder)).transpose()?;
    }
    let last = errors.pop();
    errors.iter().for_each(|error| warn(format!("{error:#}")));
    last.map_or(Ok(collection.done), |error| {
        Err(anyhow::anyhow!("{error:#}\nWhat was collected is kept, and the next run takes up the rest."))
    })
}
