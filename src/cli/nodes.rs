use anyhow::{Context as _, ensure};
use itertools::Itertools;

use super::Outcome;
use super::context::{Context, only_one, show, show_json};
use super::when::Span;
use crate::analysis::Engine;
use crate::model::hostlist;
use crate::render::{json, text};

/// Show node states and rank nodes by their faults, or show one node's history
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobtrace nodes cn004
  sbatch --exclude=\"$(jobtrace nodes --exclude-list --since 30d)\" job.sh")]
pub struct Arguments {
    /// The node whose history to show
    name: Option<String>,
    /// Print the suspect nodes as a host list for sbatch --exclude; it may be empty
    #[arg(long, conflicts_with_all = ["name", "json"])]
    exclude_list: bool,
    #[command(flatten)]
    span: Span,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    let store = context.store()?;
    let engines = context.engines(&store)?;
    let period = |engine: &Engine| arguments.span.period(engine.cluster.zone, context.now);
    let mut nodes = Vec::new();
    for engine in &engines {
        nodes.extend(engine.rank_nodes(period(engine))?.into_iter().map(|node| (engine, node)));
    }
    if arguments.exclude_list {
        ensure!(engines.len() <= 1, "a host list is for one cluster: say which with --cluster");
        let suspects = nodes.iter().filter(|(_, node)| node.suspect).map(|(_, node)| &node.node).collect_vec();
        return show(|screen| screen.verbatim("", &hostlist::compress(&suspects)));
    }
    if let Some(name) = &arguments.name {
        let found = nodes
            .iter()
            .filter(|(_, node)| node.node == *name)
            .map(|(engine, node)| (*engine, (engine, node)))
            .collect();
        let (engine, node) = only_one(&format!("node {name}"), found)?.with_context(|| {
            format!("no fault or state of node {name} is on record; `jobtrace jobs --node {name}` lists its jobs")
        })?;
        let (outages, incidents) = engine.node_history(name, period(engine))?;
        return match arguments.json {
            true => show_json(&json::node_history(node, &engine.cluster, &outages, &incidents)),
            false => show(|screen| text::node_history(screen, &engine.cluster, node, &outages, &incidents)),
        };
    }
    let nodes = nodes.into_iter().map(|(engine, node)| (&engine.cluster, node)).collect_vec();
    match arguments.json {
        true => show_json(&nodes.iter().map(|(cluster, node)| json::node(node, cluster)).collect_vec()),
        false => show(|screen| text::nodes(screen, &nodes)),
    }
}
