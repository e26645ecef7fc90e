use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use strum::VariantNames;

use super::context::{Context, print, show, show_json};
use super::when::Span;
use super::{Done, Outcome};
use crate::analysis::statistics::{GroupBy, losses};
use crate::render::{export, json, text};

/// Add up the hours lost to interruptions, and measure the cluster's reliability
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobtrace losses --by cause --since 30d
  jobtrace losses --by account --csv > refunds.csv")]
pub struct Arguments {
    /// What to group by
    #[arg(long, default_value = "user", value_parser = PossibleValuesParser::new(GroupBy::VARIANTS).try_map(|name| name.parse::<GroupBy>()))]
    by: GroupBy,
    #[command(flatten)]
    span: Span,
    /// Print the rows as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    let store = context.store()?;
    let engines = context.engines(&store)?;
    let mut all = Vec::new();
    for engine in &engines {
        let period = arguments.span.period(engine.cluster.zone, context.now);
        all.push((engine, period, engine.hits(period, None)?));
    }
    let rows = losses(
        all.iter().flat_map(|(engine, _, hits)| hits.iter().map(|hit| (hit, engine.cluster.zone))),
        arguments.by,
    )?;
    if arguments.csv {
        print(&export::losses_csv(arguments.by, &rows)?)?;
        return Ok(Done::Whole);
    }
    let reliability: Vec<_> = all
        .iter()
        .map(|(engine, period, hits)| engine.reliability(*period, None, hits).map(|own| (&engine.cluster, own)))
        .try_collect()?;
    if arguments.json {
        show_json(&json::losses(arguments.by, &rows, &reliability))
    } else {
        show(|screen| text::losses(screen, arguments.by, &rows, &reliability))
    }
}
