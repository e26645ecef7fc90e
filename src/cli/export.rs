use std::collections::BTreeMap;
use std::convert::identity;
use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::Result;
use chrono::Datelike;

use super::Outcome;
use super::context::{Context, show};
use super::files::{Output, Permissions};
use super::when::Span;
use crate::analysis::Engine;
use crate::model::{Attempt, Cluster, Evidence, Job, Period, Time};
use crate::render::count;
use crate::render::export::{self, Columns, Row};

/// Rows held in memory before they are written out as Parquet.
const ROWS_HELD: usize = 250_000;

#[derive(Clone, Copy, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Format {
    Parquet,
    Csv,
}

/// Write attempts, restarts, incidents and node events for DuckDB, Spark or a spreadsheet
#[derive(clap::Args)]
#[command(after_help = "Example:
  jobtrace export --format parquet --out history --since 2026-01-01")]
pub struct Arguments {
    /// One CSV file for each table, or a Parquet folder partitioned by cluster and month
    #[arg(long)]
    format: Format,
    /// The folder to write to; an earlier export there is replaced
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    span: Span,
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Table {
    Attempts,
    Restarts,
    Incidents,
    NodeEvents,
}

/// Takes each row with the time that decides its month.
type Emit<'e> = &'e mut dyn FnMut(&Cluster, Option<Time>, Row) -> Result<()>;

impl Table {
    fn rows(self, engine: &Engine, period: Period, emit: Emit) -> Result<()> {
        let (cluster, store) = (&engine.cluster, engine.store);
        match self {
            Table::Attempts => engine.scan(period, identity, |jobs| {
                for (job, (index, attempt)) in
                    jobs.iter().flat_map(|job| job.attempts.iter().enumerate().map(move |attempt| (job, attempt)))
                {
                    let at = attempt.submit.or(attempt.start).or(attempt.end);
                    if period.overlaps(Period {
                        from: at.unwrap_or(Period::ALL.from),
                        to: attempt.end.unwrap_or(Period::ALL.to),
                    }) {
                        emit(cluster, at, export::attempt(job, index, &engine.cite(attempt.origin, "")))?;
                    }
                }
                Ok(())
            }),
            Table::Restarts => {
                engine.hits(period, None)?.iter().try_for_each(|hit| emit(cluster, hit.at, export::restart(hit)))
            }
            Table::Incidents => store
                .incidents(cluster.id, period)?
                .iter()
                .try_for_each(|own| emit(cluster, Some(own.at), export::incident(own))),
            Table::NodeEvents => store
                .node_changes(cluster.id, period)?
                .iter()
                .try_for_each(|own| emit(cluster, own.at, export::node_event(own, &engine.cite(own.origin, "")))),
        }
    }

    fn column_names(self) -> Vec<&'static str> {
        let nowhere = Evidence { source: String::new(), line: 0, says: String::new() };
        let names = |row: Row| ["cluster"].into_iter().chain(row.into_iter().map(|(name, _)| name)).collect();
        match self {
            Table::Attempts => {
                names(export::attempt(&Job { attempts: vec![Attempt::default()], ..Job::default() }, 0, &nowhere))
            }
            Table::Restarts => names(export::restart(&Default::default())),
            Table::Incidents => names(export::incident(&Default::default())),
            Table::NodeEvents => names(export::node_event(&Default::default(), &nowhere)),
        }
    }
}

fn write_csv(table: Table, output: &mut Output, rows: impl FnOnce(Emit) -> Result<()>) -> Result<()> {
    output.write(&format!("{table}.csv"), |file| {
        let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(file);
        writer.write_record(table.column_names())?;
        rows(&mut |cluster, _, row| Ok(export::write_csv_row(&mut writer, &cluster.name, cluster.zone, &row)?))?;
        Ok(writer.flush()?)
    })
}

/// Folder names as Hive, DuckDB and Spark expect them.
fn partition(cluster: &Cluster, month: Option<(i32, u32)>) -> String {
    let escaped = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"_-".contains(&byte) {
            (byte as char).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    let month = month.map_or("unknown".into(), |(year, month)| format!("{year}-{month:02}"));
    format!("cluster={}/month={month}", cluster.name.bytes().map(escaped).collect::<String>())
}

fn write_parquet(table: Table, output: &mut Output, rows: impl FnOnce(Emit) -> Result<()>) -> Result<()> {
    let (mut held, mut count, mut part) = (BTreeMap::<_, (String, Columns)>::new(), 0, 0);
    let mut flush = |held: &mut BTreeMap<_, (String, Columns)>| {
        part += 1;
        let mut parts = std::mem::take(held).into_values();
        parts.try_for_each(|(folder, columns)| {
            output.write(&format!("{table}/{folder}/part-{part:05}.parquet"), |file| {
                Ok(columns.write_parquet(BufWriter::new(file))?)
            })
        })
    };
    rows(&mut |cluster, at, row| {
        let month = at.map(|at| at.local(cluster.zone)).map(|at| (at.year(), at.month()));
        held.entry((cluster.id, month)).or_insert_with(|| (partition(cluster, month), Columns::default())).1.push(&row);
        count += 1;
        if count % ROWS_HELD == 0 { flush(&mut held) } else { Ok(()) }
    })?;
    flush(&mut held)
}

pub fn run(context: &Context, arguments: &Arguments) -> Outcome {
    let store = context.store()?;
    let engines = context.engines(&store)?;
    let mut output = Output::open(&arguments.out, &arguments.format.to_string(), Permissions::of(&store)?)?;
    let mut counts = Vec::new();
    for table in [Table::Attempts, Table::Restarts, Table::Incidents, Table::NodeEvents] {
        let mut written = 0u64;
        let rows = |emit: Emit| {
            engines.iter().try_for_each(|engine| {
                table.rows(engine, arguments.span.period(engine.cluster.zone, context.now), &mut |cluster, at, row| {
                    written += 1;
                    emit(cluster, at, row)
                })
            })
        };
        match arguments.format {
            Format::Csv => write_csv(table, &mut output, rows)?,
            Format::Parquet => write_parquet(table, &mut output, rows)?,
        }
        counts.push(count(written, table.to_string().replace('_', " ").trim_end_matches('s')));
    }
    output.finish()?;
    show(|screen| screen.paragraph(&format!("Wrote {} to {}", counts.join(", "), arguments.out.display())))
}
