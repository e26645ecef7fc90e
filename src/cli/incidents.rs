use anyhow::{Context as _, Result};
use itertools::Itertools;

use super::Outcome;
use super::context::{Context, only_one, show, show_json};
use super::when::Span;
use crate::analysis::Engine;
use crate::model::Incident;
use crate::render::{json, text};

/// List faults with the jobs and users they hit and the hours lost, or tell one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobtrace incidents --since 24h
  jobtrace incidents 20260301-090000-node-cn004")]
pub struct Arguments {
    /// The incident to tell in full
    id: Option<String>,
    #[command(flatten)]
    span: Span,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn find<'e, 's>(engines: &'e [Engine<'s>], id: &str) -> Result<(&'e Engine<'s>, Incident)> {
    let found = engines
        .iter()
        .map(|engine| engine.find_incident(id).map(|found| found.map(|incident| (engine, (engine, incident)))));
    only_one(&format!("incident {id}"), found.flatten_ok().try_collect()?)?
        .with_context(|| format!("there is no incident {id}; `jobtrace incidents` lists them"))
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    let store = context.store()?;
    let engines = context.engines(&store)?;
    if let Some(id) = &arguments.id {
        let (engine, incident) = find(&engines, id)?;
        let story = engine.story_for(incident, None)?;
        return if arguments.json {
            show_json(&json::story(&story))
        } else {
            show(|screen| text::incident(screen, &story))
        };
    }
    let mut all = Vec::new();
    for cluster in engines.iter().map(|engine| &engine.cluster) {
        all.extend(
            store
                .incidents(cluster.id, arguments.span.period(cluster.zone, context.now))?
                .into_iter()
                .map(|incident| (cluster, incident)),
        );
    }
    all.sort_by_key(|(_, incident)| incident.at);
    match arguments.json {
        true => show_json(&all.iter().map(|(cluster, incident)| json::incident(incident, cluster)).collect_vec()),
        false => show(|screen| text::incidents(screen, &all)),
    }
}
