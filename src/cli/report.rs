use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::Outcome;
use super::context::{Context, show};
use super::files::{Output, Permissions};
use super::when::Span;
use crate::analysis::Engine;
use crate::model::Period;
use crate::render::html::Site;
use crate::render::{Mask, count};
use crate::store::Store;

/// Write a static HTML report with PNG charts, which needs no server or network
#[derive(clap::Args, Default)]
#[command(after_help = "Examples:
  jobtrace report --since 7d
  jobtrace report --incident 20260301-090000-node-cn004 --redact --out for-the-vendor")]
pub struct Arguments {
    /// Report on this incident alone
    #[arg(long, value_name = "ID")]
    incident: Option<String>,
    /// Hold only this user's jobs, and name no one else
    #[arg(long)]
    user: Option<String>,
    /// Replace users, accounts, job names and paths
    #[arg(long)]
    redact: bool,
    /// The folder to write to; an earlier report there is replaced
    #[arg(long, value_name = "DIR", default_value = "reports")]
    out: PathBuf,
    #[command(flatten)]
    span: Span,
}

/// Learns every name in the database, since free text can mention any of them.
fn mask(engines: &[Engine], arguments: &Arguments) -> Result<Mask> {
    let mut mask = Mask::new(arguments.user.clone(), arguments.redact);
    for engine in engines.iter().filter(|_| arguments.redact || arguments.user.is_some()) {
        let changes = engine.store.node_changes(engine.cluster.id, Period::ALL)?;
        mask.learn_from_nodes(&changes);
        engine.scan(Period::ALL, std::convert::identity, |jobs| {
            jobs.into_iter().for_each(|job| mask.learn(job));
            anyhow::Ok(())
        })?;
    }
    Ok(mask)
}

fn site(context: &Context, store: &Store, arguments: &Arguments) -> Result<Site> {
    let (engines, user) = (context.engines(store)?, arguments.user.as_deref());
    let mask = mask(&engines, arguments)?;
    if let Some(id) = &arguments.incident {
        let (engine, incident) = super::incidents::find(&engines, id)?;
        let mut story = engine.story_for(incident, user)?;
        let mut jobs = engine.job_pages(story.hits.iter().map(|hit| &hit.job), user)?;
        if mask.is_active() {
            mask.story(&mut story);
            jobs.iter_mut().for_each(|told| mask.explanation(told));
        }
        return Ok(Site::of_incident(&story, &jobs)?);
    }
    let mut overviews: Vec<_> = engines
        .iter()
        .map(|engine| engine.overview(arguments.span.period(engine.cluster.zone, context.now), user))
        .try_collect()?;
    overviews.iter_mut().filter(|_| mask.is_active()).for_each(|overview| mask.overview(overview));
    Ok(Site::of_clusters(&overviews, user.map(|user| mask.user_alias(user)).as_deref())?)
}

fn write(context: &Context, store: &Store, arguments: &Arguments) -> Result<usize> {
    let site = site(context, store, arguments)?;
    let mut output = Output::open(&arguments.out, "report", Permissions::of(store)?)?;
    output.claim(site.files.iter().map(|(name, _)| name.as_str()))?;
    site.files.iter().try_for_each(|(name, bytes)| output.write(name, |file| Ok(file.write_all(bytes)?)))?;
    output.finish()?;
    Ok(site.files.len())
}

pub fn refresh(context: &Context, store: &Store, folder: &Path) -> Result<()> {
    write(context, store, &Arguments { out: folder.to_owned(), ..Arguments::default() }).map(drop)
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    let files = write(context, &context.store()?, arguments)?;
    show(|screen| {
        screen.verbatim(
            "",
            &format!("Wrote {}. Open {}", count(files, "file"), arguments.out.join("index.html").display()),
        )
    })
}
