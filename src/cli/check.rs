use itertools::Itertools;

use super::Outcome;
use super::context::{Context, show, show_json};
use crate::render::{json, text};

/// Point out faults in the scheduler's set-up, each with its evidence and fix; changes nothing
#[derive(clap::Args)]
#[command(after_help = "Example:
  jobtrace check")]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    let store = context.store()?;
    let engines = context.engines(&store)?;
    let mut findings = Vec::new();
    for engine in &engines {
        findings.extend(engine.check()?.into_iter().map(|finding| (&engine.cluster, finding)));
    }
    match arguments.json {
        true => {
            show_json(&findings.iter().map(|(cluster, finding)| json::with_cluster(finding, cluster)).collect_vec())
        }
        false => show(|screen| text::findings(screen, &findings)),
    }
}
