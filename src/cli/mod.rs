//! The command line: one file for each command. Only this layer prints, exits or looks at the clock.

mod check;
mod collect;
mod context;
mod digest;
mod explain;
mod export;
mod files;
mod import;
mod incidents;
mod ingest;
mod jobs;
mod live;
mod losses;
mod manual;
mod nodes;
mod prune;
mod report;
mod schedule;
mod status;
mod when;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use context::{Context, warn};

/// Finds out why batch jobs restarted or are stuck, from Slurm, Torque, Maui and PBS history
#[derive(Parser)]
#[command(name = "jobtrace", version, max_term_width = 100)]
#[command(after_help = "Examples:
  jobtrace explain 1144481                 ask this cluster's scheduler
  jobtrace explain --from ticket.txt       read a terminal paste
  jobtrace collect && jobtrace report      keep a history, and draw it

Exit status: 0 done, 1 failed or no such job, 2 wrong usage, 3 done but some input was skipped")]
struct Arguments {
    /// The database [default: jobtrace/jobtrace.db in your data folder]
    #[arg(long, global = true, env = "JOBTRACE_DB", value_name = "PATH", help_heading = "Global options")]
    db: Option<PathBuf>,
    /// The cluster to ask about, or that imported files belong to when they name none
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    cluster: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Explain(explain::Arguments),
    Import(import::Arguments),
    Collect(collect::Arguments),
    Jobs(jobs::Arguments),
    Incidents(incidents::Arguments),
    Nodes(nodes::Arguments),
    Losses(losses::Arguments),
    Check(check::Arguments),
    Report(report::Arguments),
    Export(export::Arguments),
    Status(status::Arguments),
    Schedule(schedule::Arguments),
    Prune(prune::Arguments),
    Manual(manual::Arguments),
}

#[derive(Clone, Copy, PartialEq)]
enum Done {
    Whole,
    /// Some records were skipped, or a named file was not recognised.
    InPart,
}

type Outcome = anyhow::Result<Done>;

fn run(Arguments { db, cluster, command }: Arguments) -> Outcome {
    let context = Context::new(db, cluster);
    match command {
        Command::Explain(arguments) => explain::run(&context, &arguments),
        Command::Import(arguments) => import::run(&context, &arguments),
        Command::Collect(arguments) => collect::run(&context, &arguments),
        Command::Jobs(arguments) => jobs::run(&context, &arguments),
        Command::Incidents(arguments) => incidents::run(&context, &arguments),
        Command::Nodes(arguments) => nodes::run(&context, &arguments),
        Command::Losses(arguments) => losses::run(&context, &arguments),
        Command::Check(arguments) => check::run(&context, &arguments),
        Command::Report(arguments) => report::run(&context, &arguments),
        Command::Export(arguments) => export::run(&context, &arguments),
        Command::Status(arguments) => status::run(&context, &arguments),
        Command::Schedule(arguments) => schedule::run(&context, &arguments),
        Command::Prune(arguments) => prune::run(&context, &arguments),
        Command::Manual(arguments) => manual::run(&arguments),
    }
}

pub fn main() -> ExitCode {
    let is_closed_pipe = |cause: &(dyn std::error::Error + 'static)| {
        cause.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    };
    match run(Arguments::parse()) {
        Ok(Done::Whole) => ExitCode::SUCCESS,
        Ok(Done::InPart) => ExitCode::from(3),
        Err(error) if error.chain().any(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            warn(format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
