use std::io;

use itertools::Itertools;

use super::context::{Context, print, screen, show, show_json};
use super::when::Span;
use super::{Done, Outcome};
use crate::analysis::{Engine, JobFilter};
use crate::model::{Job, JobLine};
use crate::render::{json, text};

/// List jobs with their state, restart count and causes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobtrace jobs --restarted --since 7d
  jobtrace jobs --stuck --user hqiu")]
pub struct Arguments {
    /// Only jobs that restarted
    #[arg(long)]
    restarted: bool,
    /// Only jobs that wait because something is wrong, or run on a dead node
    #[arg(long)]
    stuck: bool,
    /// Only this user's jobs
    #[arg(long)]
    user: Option<String>,
    /// Only jobs that ran on this node
    #[arg(long)]
    node: Option<String>,
    #[command(flatten)]
    span: Span,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    let store = context.store()?;
    let engines = context.engines(&store)?;
    let filter = |engine: &Engine| JobFilter {
        period: arguments.span.period(engine.cluster.zone, context.now),
        user: arguments.user.clone(),
        node: arguments.node.clone(),
    };
    if arguments.stuck {
        let mut stuck = Vec::new();
        for engine in &engines {
            let own = engine
                .stuck_jobs(&filter(engine))?
                .into_iter()
                .filter(|(job, _)| !arguments.restarted || job.restart_count > 0);
            stuck.extend(own.map(|(job, why)| (&engine.cluster, job, why)));
        }
        return match arguments.json {
            true => {
                show_json(&stuck.iter().map(|(cluster, job, why)| json::stuck_job(job, why, cluster)).collect_vec())
            }
            false => show(|screen| text::stuck_jobs(screen, &stuck, context.now)),
        };
    }

    let (mut screen, mut listed) = (screen(), 0);
    for engine in &engines {
        let (filter, cluster) = (filter(engine), &engine.cluster);
        let mut list = |jobs: &[JobLine]| -> anyhow::Result<()> {
            let mut entries = String::new();
            for job in jobs {
                if arguments.json {
                    entries += if listed == 0 { "[\n  " } else { ",\n  " };
                    entries += &serde_json::to_string(&json::job_entry(job, cluster))?;
                } else {
                    if listed == 0 {
                        text::job_header(&mut screen, engines.len() > 1);
                    }
                    text::job_row(&mut screen, (engines.len() > 1).then_some(&cluster.name), job);
                }
                listed += 1;
            }
            Ok(io::Write::write_all(&mut io::stdout(), (entries + &screen.take()).as_bytes())?)
        };
        if arguments.restarted {
            list(&engine.restarted_jobs(&filter)?)?;
        } else {
            let wanted = |jobs: Vec<Job>| jobs.iter().map(Job::line).filter(|job| filter.accepts(job)).collect_vec();
            engine.scan(filter.period, wanted, |jobs| list(&jobs))?;
        }
    }
    print(match (arguments.json, listed) {
        (true, 0) => "[]\n",
        (true, _) => "\n]\n",
        (false, 0) => "No jobs match. `jobtrace status` shows what the database covers.\n",
        (false, _) => "",
    })?;
    Ok(Done::Whole)
}
