use std::io::{self, IsTerminal};

use anyhow::{Context as _, Result, bail};

use super::Outcome;
use super::context::{Context, print, show};
use super::when::When;
use crate::analysis::{Engine, Pruned, Selection};
use crate::render::count;

/// Remove old history, or one user's jobs; a job is always removed whole
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobtrace prune --before 2y
  jobtrace prune --user hqiu --yes")]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Arguments {
    /// Jobs that ended before this date or age, and the node history of that time
    #[arg(long, alias = "older-than", value_name = "WHEN", group = "what")]
    before: Option<When>,
    /// This user's jobs
    #[arg(long, group = "what")]
    user: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

fn prune(context: &Context, arguments: &Arguments, engines: &[Engine], remove: bool) -> Result<Pruned> {
    engines.iter().try_fold(Pruned::default(), |sum, engine| {
        let before = arguments.before.map(|when| when.start(engine.cluster.zone, context.now).min(context.now));
        let own = engine.prune(&Selection { before, user: arguments.user.clone() }, remove)?;
        Ok(Pruned { jobs: sum.jobs + own.jobs, attempts: sum.attempts + own.attempts })
    })
}

fn in_words(pruned: Pruned, arguments: &Arguments) -> String {
    let nodes = if arguments.user.is_none() { ", and the node history of that time" } else { "" };
    format!("{} with {}{nodes}", count(pruned.jobs, "job"), count(pruned.attempts, "attempt"))
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    if !arguments.yes {
        let store = context.store()?;
        let planned = prune(context, arguments, &context.engines(&store)?, false)?;
        if planned.jobs == 0 && arguments.user.is_some() {
            return show(|screen| screen.paragraph("No job matches, so there is nothing to remove."));
        }
        print(&format!("This will remove {}. It cannot be undone.\n", in_words(planned, arguments)))?;
        if !io::stdin().is_terminal() {
            bail!("nothing was removed: add --yes to confirm");
        }
        print("Type yes to go on: ")?;
        if !io::stdin().lines().next().transpose()?.is_some_and(|answer| answer.trim().eq_ignore_ascii_case("yes")) {
            bail!("nothing was removed");
        }
    }
    context.store()?;
    let store = context.writable_store(None)?;
    store.erase_on_delete()?;
    let pruned = prune(context, arguments, &context.engines(&store)?, true)?;
    store
        .compact()
        .context("the jobs are removed, but the file could not be rewritten and may still hold traces of them; use --yes to try again")?;
    let elsewhere =
        " Earlier reports and exports still name the user, and `collect` brings back jobs of the last two days.";
    let reminder = if arguments.user.is_some() && pruned.jobs > 0 { elsewhere } else { "" };
    show(|screen| screen.paragraph(&format!("Removed {}.{reminder}", in_words(pruned, arguments))))
}
