use anyhow::ensure;
use itertools::Itertools;

use super::Outcome;
use super::context::{Context, show, show_json};
use crate::render::{json, text};

/// Show which clusters, sources and periods the database covers, and its gaps
#[derive(clap::Args)]
#[command(after_help = "Example:
  jobtrace status --max-age 36h || echo 'the nightly run is failing'")]
pub struct Arguments {
    /// Exit with 1 unless a collection succeeded within this time, such as 36h
    #[arg(long, value_name = "AGE", value_parser = super::when::length)]
    max_age: Option<i64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    let store = context.store()?;
    let all: Vec<_> = context.engines(&store)?.iter().map(|engine| engine.status()).try_collect()?;
    let heading =
        format!("Database {}{}", context.db_path()?.display(), if all.is_empty() { " is empty." } else { "" });
    let done = match arguments.json {
        true => show_json(&all.iter().map(json::status).collect_vec())?,
        false => show(|screen| {
            screen.verbatim("", &heading);
            text::status(screen, &all, context.now);
        })?,
    };
    if let Some(most) = arguments.max_age {
        let oldest = all.iter().filter_map(|status| status.last_collected).min();
        ensure!(oldest.is_some_and(|at| context.now - at <= most), "no collection has succeeded within that time");
    }
    Ok(done)
}
