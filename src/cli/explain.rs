use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;

use super::context::{Context, only_one, show, show_json, warn};
use super::files::Permissions;
use super::ingest::{Ingest, Reading};
use super::live::Live;
use super::{Done, Outcome};
use crate::analysis::{Engine, JobFilter};
use crate::collect::local_scheduler;
use crate::model::{Explanation, JobId, Period, Scheduler};
use crate::render::{chart, html, json, text};
use crate::store::Store;

/// How many of someone's latest restarted jobs are listed.
const RECENT_JOBS: usize = 20;

/// Tell one job's story: why it restarted, how it ended, or why it is stuck
#[derive(clap::Args, Clone)]
#[command(after_help = "Examples:
  jobtrace explain 1144481
  jobtrace explain slurm-1144481.out --html job.html
  jobtrace explain 1144481 --from ticket.txt --tz Asia/Hong_Kong")]
pub struct Arguments {
    /// A job id, an array or a slurm-N.out file; without one, your own restarted, killed and stuck jobs
    job: Option<String>,
    /// Use these files or folders alone (- for standard input), and no database
    #[arg(long, num_args = 1.., value_name = "PATH", conflicts_with = "live")]
    from: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// Ask the local scheduler, even where there is a database of imported files
    #[arg(long, conflicts_with = "offline")]
    live: bool,
    /// Use the database alone
    #[arg(long)]
    offline: bool,
    /// How long to wait for each scheduler command
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    timeout: u64,
    /// Also write the story as a page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also draw the attempts as a picture
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn job_id(typed: &str) -> Result<JobId<'_>> {
    let name = Path::new(typed).file_name().and_then(|name| name.to_str()).unwrap_or(typed);
    let of_output = name.strip_prefix("slurm-").and_then(|rest| rest.split('.').next());
    JobId::typed(of_output.unwrap_or(typed)).with_context(|| {
        let hint = if Path::new(typed).exists() {
            format!("\nTo read that file: jobtrace explain --from {typed}")
        } else {
            String::new()
        };
        format!("{typed:?} is not a job id such as 71, 75_3 or 320.head{hint}")
    })
}

fn find(engines: &[Engine], id: &JobId, typed: &str) -> Result<Option<Explanation>> {
    // `320.head` can only be PBS's, and `75_3` only Slurm's.
    let is_pbs = typed.contains('[') && !typed.contains('_') || !id.server.is_empty();
    let fits = |engine: &&Engine| {
        if engine.cluster.scheduler == Scheduler::Pbs {
            !typed.contains(['_', '+']) || is_pbs
        } else {
            !is_pbs || engines.len() == 1
        }
    };
    let found = engines
        .iter()
        .filter(fits)
        .map(|engine| Ok::<_, anyhow::Error>(engine.explain(id)?.map(|told| (engine, told))));
    only_one(&format!("job {typed}"), found.flatten_ok().try_collect()?)
}

fn not_found(engines: &[Engine], id: &JobId, typed: &str, place: &str) -> Result<anyhow::Error> {
    let mut lines = vec![format!("there is no job {typed} in {place}")];
    for engine in engines {
        let (cluster, zone) = (&engine.cluster.name, engine.cluster.zone);
        lines.extend(engine.status()?.period().map(|period| {
            format!("It covers {cluster} from {} to {}.", period.from.plain(zone), period.to.plain(zone))
        }));
    }
    let command = match engines.first().map(|engine| engine.cluster.scheduler) {
        Some(Scheduler::Pbs) => Some(format!("tracejob -z -n 30 '{}'", id.label(Scheduler::Pbs))),
        Some(Scheduler::Slurm) => Some(format!("sacct -D -X -P -j {} -o ALL", id.number)),
        None => None,
    };
    let is_stored = engines.iter().any(|engine| engine.store.path().is_some());
    lines.extend(command.map(|command| match is_stored {
        true => format!("To get it in: {command} | jobtrace import -"),
        false => format!("This prints its history: {command}"),
    }));
    Ok(anyhow::anyhow!(lines.join("\n")))
}

fn tell(context: &Context, arguments: &Arguments, told: &Explanation, permissions: Permissions) -> Outcome {
    if let Some(path) = &arguments.html {
        permissions.write(path, html::job_page(told)?.as_bytes())?;
    }
    if let Some(path) = &arguments.png {
        permissions.write(
            path,
            &chart::job(told).context("the job's records have no times, so there is nothing to draw")?.png()?,
        )?;
    }
    if arguments.json {
        show_json(&json::explanation(told))
    } else {
        show(|screen| text::explanation(screen, told, context.now))
    }
}

/// With no job named: the latest restarted jobs and, in the text, the killed and the stuck.
fn list(context: &Context, arguments: &Arguments, engines: &[Engine], user: Option<String>) -> Outcome {
    let filter = JobFilter { period: Period::ALL, user, node: None };
    let jobs: Vec<_> = engines
        .iter()
        .map(|engine| Ok::<_, anyhow::Error>(engine.restarted_jobs(&filter)?.into_iter().map(move |job| (engine, job))))
        .flatten_ok()
        .try_collect()?;
    let jobs = jobs
        .into_iter()
        .sorted_by_key(|(_, job)| (job.last.is_none(), job.last, job.first))
        .tail(RECENT_JOBS)
        .collect_vec();
    if arguments.html.is_some() || arguments.png.is_some() {
        bail!("--html and --png draw one job: name it");
    }
    if arguments.json {
        return show_json(&jobs.iter().map(|(engine, job)| json::job_entry(job, &engine.cluster)).collect_vec());
    }
    let (mut killed, mut stuck) = (Vec::new(), Vec::new());
    for engine in engines {
        killed
            .extend(engine.hits(Period::ALL, filter.user.as_deref())?.into_iter().filter(|hit| hit.restart.is_none()));
        stuck.extend(engine.stuck_jobs(&filter)?.into_iter().map(|(job, why)| (&engine.cluster, job, why)));
    }
    let restarted = jobs.into_iter().map(|(_, job)| job).collect_vec();
    let troubles = text::Troubles {
        restarted: &restarted,
        killed: &killed[killed.len().saturating_sub(RECENT_JOBS)..],
        stuck: &stuck[stuck.len().saturating_sub(RECENT_JOBS)..],
    };
    let options = if arguments.from.is_empty() { "" } else { " --from ..." };
    show(|screen| text::troubles(screen, &troubles, filter.user.as_deref(), options, context.now))
}

fn own_name() -> Option<String> {
    ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok()).or(Some("you".into()))
}

fn answer(context: &Context, arguments: &Arguments, store: &Store, place: &str, user: Option<String>) -> Outcome {
    let engines = context.engines(store)?;
    let Some(typed) = &arguments.job else { return list(context, arguments, &engines, user) };
    let id = job_id(typed)?;
    match find(&engines, &id, typed)? {
        Some(told) => tell(context, arguments, &told, Permissions::of(store)?),
        None => Err(not_found(&engines, &id, typed, place)?),
    }
}

/// Ok(None) when the database should answer instead.
fn ask_the_scheduler(
    context: &Context,
    arguments: &Arguments,
    scheduler: Scheduler,
    stored: Option<&Store>,
) -> Result<Option<Done>> {
    let store = Store::in_memory()?;
    let mut live = Live::new(context, &store, scheduler, Duration::from_secs(arguments.timeout));
    let Some(typed) = &arguments.job else {
        if stored.is_some() && !arguments.live {
            return Ok(None);
        }
        live.own_jobs()?;
        return list(context, arguments, &live.engines()?, own_name().filter(|_| scheduler == Scheduler::Pbs))
            .map(Some);
    };
    let id = job_id(typed)?;
    let output = Some(Path::new(typed)).filter(|path| {
        path.metadata().is_ok_and(|about| about.is_file() && about.len() > 0) && typed.contains("slurm-")
    });
    match live.explain(&id, output, stored, arguments.live)? {
        Some(told) => tell(context, arguments, &told, Permissions::of(stored.unwrap_or(&store))?).map(Some),
        None if stored.is_some() => Ok(None),
        None => bail!(
            "the scheduler shows no job {typed}\nIt may have been purged, belong to another cluster, or be hidden from you (PrivateData)."
        ),
    }
}

impl Arguments {
    /// `--from` takes every word after it, a job id at the end included.
    fn with_job_from_paths(mut self) -> Arguments {
        let is_an_id = |word: &mut PathBuf| !word.exists() && word.to_str().and_then(JobId::typed).is_some();
        if self.job.is_none() && self.from.len() > 1 {
            self.job = self.from.pop_if(is_an_id).map(|word| word.display().to_string());
        }
        self
    }
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    let arguments = &arguments.clone().with_job_from_paths();
    if !arguments.from.is_empty() {
        super::import::check_paths(&arguments.from)?;
        let store = Store::in_memory()?;
        let mut ingest = Ingest::new(context, &store, context.cluster.as_ref(), &arguments.reading)?;
        ingest.add_paths(&arguments.from)?;
        let done = ingest.finish()?.done();
        return answer(context, arguments, &store, "what was read", None).map(|_| done);
    }
    arguments.job.as_deref().map(job_id).transpose()?;
    let stored = context.existing_store()?;
    let was_collected = |store: &Store| {
        Ok::<_, anyhow::Error>(
            context
                .engines(store)?
                .iter()
                .any(|engine| store.collection_note(engine.cluster.id, "since").is_ok_and(|note| note.is_some())),
        )
    };
    let wants_live = !arguments.offline && (arguments.live || stored.as_ref().map_or(Ok(true), was_collected)?);
    match wants_live.then(local_scheduler).flatten() {
        Some(scheduler) => match ask_the_scheduler(context, arguments, scheduler, stored.as_ref()) {
            Ok(Some(done)) => return Ok(done),
            Ok(None) => {}
            Err(error) if stored.is_some() && error.is::<crate::collect::RunError>() => {
                warn(format!("{error}; answering from the database"))
            }
            Err(error) => return Err(error),
        },
        None if arguments.live => bail!("sacct is not installed, or not on PATH; nor is pbsnodes"),
        None if stored.is_none() && wants_live => bail!(
            "there is no database at {}, and neither sacct nor pbsnodes is on PATH\nRun this on a login node, or read saved output: jobtrace explain JOB --from FILE",
            context.db_path()?.display()
        ),
        None if !wants_live && !arguments.offline && local_scheduler().is_some() => {
            warn("answering from the imported files in the database; add --live to ask the scheduler")
        }
        None => {}
    }
    answer(context, arguments, &stored.map_or_else(|| context.store(), Ok)?, "the database", own_name())
}
