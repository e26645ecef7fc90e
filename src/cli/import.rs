use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use itertools::Itertools;

use super::Outcome;
use super::context::{Context, show, show_json};
use super::ingest::{Ingest, Reading, Summary};
use crate::render::count;
use crate::render::text::Screen;

/// Read scheduler output into the database; each file is recognised by its content
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobtrace import --tz Europe/Berlin dumps/ /var/log/slurm/slurmctld.log*
  sacct -a -D -X -P -S now-30days -o ALL | jobtrace import -")]
pub struct Arguments {
    /// Files, folders, or - for standard input; plain, gzip, zstd or xz
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

/// A mistyped path stops the command before anything is created.
pub fn check_paths(paths: &[PathBuf]) -> anyhow::Result<()> {
    paths
        .iter()
        .filter(|path| path.as_os_str() != "-")
        .try_for_each(|path| path.metadata().map(drop).with_context(|| path.display().to_string()))
}

fn tell(screen: &mut Screen, summary: &Summary) {
    let Summary { files, tally, skipped, passed_over, ignored, .. } = summary;
    let other = if *passed_over > 0 {
        format!(" {} of other types passed over.", count(*passed_over, "record"))
    } else {
        String::new()
    };
    screen.paragraph(&format!(
        "Read {}: {} new, {} changed, {} already known, {skipped} skipped.{other}",
        count(*files, "file"),
        tally.new,
        tally.changed,
        tally.known
    ));
    if !ignored.is_empty() {
        let more = if ignored.len() > 10 { format!(" and {} more", ignored.len() - 10) } else { String::new() };
        screen.paragraph(&format!("Nothing to import in: {}{more}", ignored.iter().take(10).join(", ")));
    }
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    check_paths(&arguments.paths)?;
    ensure!(
        arguments.paths.iter().filter(|path| path.as_os_str() == "-").count() <= 1,
        "standard input can be read only once"
    );
    let store = context.writable_store(None)?;
    let mut ingest = Ingest::new(context, &store, context.cluster.as_ref(), &arguments.reading)?;
    ingest.add_paths(&arguments.paths)?;
    let summary = ingest.finish()?;
    if arguments.json { show_json(&summary) } else { show(|screen| tell(screen, &summary)) }?;
    Ok(summary.done())
}
