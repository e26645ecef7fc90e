use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use chrono::{NaiveTime, Timelike};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use strum::VariantNames;

use super::context::{Context, print, warn};
use super::{Done, Outcome};
use crate::collect::local_scheduler;
use crate::collect::schedule::{Nightly, Timer};

/// What the scheduler's commands need to find their cluster, and to read its logs in the right zone.
const VARIABLES_KEPT: [&str; 9] = [
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "LD_LIBRARY_PATH",
    "PBS_HOME",
    "PBS_DEFAULT",
    "PBS_CONF_FILE",
    "MAUIHOMEDIR",
    "MOABHOMEDIR",
    "TZ",
];
const PROGRAMS: [&str; 7] = ["sacct", "scontrol", "sacctmgr", "qstat", "pbsnodes", "showq", "diagnose"];

/// Print the nightly collection job, ready to install
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobtrace schedule cron
  jobtrace schedule systemd --at 03:30 --report ~/public_html/jobtrace")]
pub struct Arguments {
    /// What is to run it
    #[arg(value_parser = PossibleValuesParser::new(Timer::VARIANTS).try_map(|name| name.parse::<Timer>()))]
    timer: Timer,
    /// The time of day; the default is clear of changes to daylight saving
    #[arg(long, value_name = "HH:MM", default_value = "04:17", value_parser = |text: &str| NaiveTime::parse_from_str(text, "%H:%M"))]
    at: NaiveTime,
    /// Also refresh the HTML report in this folder
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
}

fn absolute(path: &Path) -> Result<String> {
    std::path::absolute(path)?
        .into_os_string()
        .into_string()
        .ok()
        .with_context(|| format!("{} is not valid UTF-8", path.display()))
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    if local_scheduler().is_none() {
        warn("neither sacct nor pbsnodes is on PATH here; run this where they are, so that the job finds them");
    }
    let mut command = vec![absolute(&std::env::current_exe()?)?, "--db".into(), absolute(&context.db_path()?)?];
    command.extend(context.cluster.iter().flat_map(|name| ["--cluster".into(), name.clone()]));
    command.push("collect".into());
    if let Some(folder) = &arguments.report {
        command.extend(["--report".into(), absolute(folder)?]);
    }
    let folders: Vec<_> =
        PROGRAMS.iter().filter_map(|program| Some(absolute(which::which(program).ok()?.parent()?))).try_collect()?;
    let path = folders.into_iter().chain(["/usr/bin".into(), "/bin".into()]).unique().join(":");
    let kept = VARIABLES_KEPT.iter().filter_map(|name| Some(((*name).to_owned(), std::env::var(name).ok()?)));
    let nightly = Nightly {
        command,
        variables: [("PATH".to_owned(), path)].into_iter().chain(kept).collect(),
        hour: arguments.at.hour(),
        minute: arguments.at.minute(),
    };
    print(&nightly.render(arguments.timer)?)?;
    Ok(Done::Whole)
}
