//! Tables for other tools: their columns, and their form as CSV and as Parquet.

use std::borrow::Cow;
use std::io::Write;

use polars::prelude::*;
use polars_io::parquet::write::ParquetWriter;

use crate::analysis::statistics::{GroupBy, LossRow};
use crate::model::{Evidence, Hit, Incident, Job, NodeRecord, Time, Zone};

#[derive(Clone, Debug)]
pub enum Cell<'c> {
    Text(Option<Cow<'c, str>>),
    Whole(Option<i64>),
    Number(Option<f64>),
    Time(Option<Time>),
}

/// A row's cells, each with its column's name.
pub type Row<'c> = Vec<(&'static str, Cell<'c>)>;

fn text<'c>(text: impl Into<Cow<'c, str>>) -> Cell<'c> {
    Cell::Text(Some(text.into()).filter(|text| !text.is_empty()))
}

fn optional(own: &Option<String>) -> Cell<'_> {
    text(own.as_deref().unwrap_or(""))
}

fn whole(number: Option<impl TryInto<i64>>) -> Cell<'static> {
    Cell::Whole(number.and_then(|number| number.try_into().ok()))
}

pub fn attempt<'c>(job: &'c Job, index: usize, place: &Evidence) -> Row<'c> {
    let own = &job.attempts[index];
    let size = |number: u64| whole(Some(number).filter(|number| *number > 0));
    let known_size = |number: u32| whole(Some(number).filter(|_| own.resources.cpus > 0));
    vec![
        ("job", text(&job.label)),
        ("raw_id", whole(job.raw_id.or(Some(job.number)))),
        ("attempt", whole(Some(u64::from(own.ordinal) + 1))),
        ("name", optional(&job.name)),
        ("user", optional(&job.user)),
        ("account", optional(&job.account)),
        ("partition", optional(&job.partition)),
        ("qos", optional(&own.qos)),
        ("state", optional(&own.state_word)),
        ("reason", optional(&own.reason)),
        ("submit", Cell::Time(own.submit)),
        ("eligible", Cell::Time(own.eligible)),
        ("start", Cell::Time(own.start)),
        ("end", Cell::Time(own.end)),
        ("time_limit_seconds", whole(job.time_limit)),
        ("nodes", text(&own.nodes)),
        ("failed_node", optional(&own.failed_node)),
        ("exit_code", whole(own.exit.map(|exit| exit.code))),
        ("signal", whole(own.exit.map(|exit| exit.signal))),
        ("cancelled_by", optional(&own.cancelled_by)),
        ("node_count", size(own.resources.nodes.into())),
        ("cpus", size(own.resources.cpus.into())),
        ("gpus", known_size(own.resources.gpus)),
        ("billing", size(own.resources.billing.into())),
        ("memory_mb", size(own.resources.memory_mb)),
        ("source", text(place.source.clone())),
        ("line", whole(Some(place.line))),
    ]
}

pub fn restart(hit: &Hit) -> Row<'_> {
    vec![
        ("job", text(&hit.job)),
        ("at", Cell::Time(hit.at)),
        ("outcome", text(if hit.restart.is_some() { "requeued" } else { "killed" })),
        ("restart", whole(hit.restart)),
        ("user", optional(&hit.user)),
        ("account", optional(&hit.account)),
        ("partition", optional(&hit.partition)),
        ("cause", text(<&str>::from(hit.cause))),
        ("confidence", text(hit.confidence.map_or("", <&str>::from))),
        ("nodes", text(hit.nodes.join(","))),
        ("caused_by", optional(&hit.by)),
        ("incident", optional(&hit.incident)),
        ("lost_cpu_hours", Cell::Number(hit.loss.cpu_hours)),
        ("lost_gpu_hours", Cell::Number(hit.loss.gpu_hours)),
        ("lost_billing_hours", Cell::Number(hit.loss.billing_hours)),
    ]
}

pub fn incident(own: &Incident) -> Row<'_> {
    vec![
        ("id", text(&own.id)),
        ("at", Cell::Time(Some(own.at))),
        ("cause", text(<&str>::from(own.cause))),
        ("confidence", text(own.confidence.map_or("", <&str>::from))),
        ("nodes", text(own.nodes.join(","))),
        ("requeued", text(own.requeued.join(","))),
        ("killed", text(own.killed.join(","))),
        ("users", text(own.users.join(","))),
        ("lost_cpu_hours", Cell::Number(own.loss.cpu_hours)),
        ("lost_gpu_hours", Cell::Number(own.loss.gpu_hours)),
    ]
}

pub fn node_event<'c>(own: &'c NodeRecord, place: &Evidence) -> Row<'c> {
    vec![
        ("node", text(&own.node)),
        ("at", Cell::Time(own.at)),
        ("until", Cell::Time(own.until)),
        ("change", text(<&str>::from(own.change))),
        ("state", text(&own.state)),
        ("reason", text(&own.reason)),
        ("set_by", text(&own.by)),
        ("source", text(place.source.clone())),
        ("line", whole(Some(place.line))),
    ]
}

/// A spreadsheet runs a cell that starts like a formula; a quote in front keeps it text.
fn inert(text: &str) -> Cow<'_, str> {
    if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

pub fn write_csv_row<W: Write>(writer: &mut csv::Writer<W>, cluster: &str, zone: Zone, row: &Row) -> csv::Result<()> {
    writer.write_field(inert(cluster).as_bytes())?;
    for (_, cell) in row {
        match cell {
            Cell::Text(text) => writer.write_field(inert(text.as_deref().unwrap_or("")).as_bytes())?,
            Cell::Whole(number) => writer.write_field(number.map(|number| number.to_string()).unwrap_or_default())?,
            Cell::Number(number) => writer.write_field(number.map(|number| number.to_string()).unwrap_or_default())?,
            Cell::Time(at) => writer.write_field(at.map(|at| at.rfc3339(zone)).unwrap_or_default())?,
        }
    }
    writer.write_record(None::<&[u8]>)
}

enum Builder {
    Text(StringChunkedBuilder),
    Whole(Vec<Option<i64>>),
    Number(Vec<Option<f64>>),
    Time(Vec<Option<i64>>),
}

/// The rows of one Parquet file, gathered by column.
#[derive(Default)]
pub struct Columns(Vec<(&'static str, Builder)>);

impl Columns {
    pub fn push(&mut self, row: &Row) {
        if self.0.is_empty() {
            let builder = |(name, cell): &(&'static str, Cell)| match cell {
                Cell::Text(_) => (*name, Builder::Text(StringChunkedBuilder::new((*name).into(), 0))),
                Cell::Whole(_) => (*name, Builder::Whole(Vec::new())),
                Cell::Number(_) => (*name, Builder::Number(Vec::new())),
                Cell::Time(_) => (*name, Builder::Time(Vec::new())),
            };
            self.0 = row.iter().map(builder).collect();
        }
        for ((_, builder), (_, cell)) in self.0.iter_mut().zip(row) {
            match (builder, cell) {
                (Builder::Text(column), Cell::Text(text)) => column.append_option(text.as_deref()),
                (Builder::Whole(column), Cell::Whole(number)) => column.push(*number),
                (Builder::Number(column), Cell::Number(number)) => column.push(*number),
                (Builder::Time(column), Cell::Time(at)) => column.push(at.map(|at| at.0 * 1000)),
                _ => unreachable!("every row of a table comes from the same function"),
            }
        }
    }

    pub fn write_parquet(self, file: impl Write) -> PolarsResult<()> {
        let column = |(name, builder): (&str, Builder)| match builder {
            Builder::Text(column) => column.finish().into_column(),
            Builder::Whole(numbers) => Column::new(name.into(), numbers),
            Builder::Number(numbers) => Column::new(name.into(), numbers),
            Builder::Time(times) => Int64Chunked::new(name.into(), times)
                .into_datetime(TimeUnit::Milliseconds, Some(TimeZone::UTC))
                .into_column(),
        };
        let mut table = DataFrame::new_infer_height(self.0.into_iter().map(column).collect())?;
        ParquetWriter::new(file).finish(&mut table).map(drop)
    }
}

pub fn losses_csv(by: GroupBy, rows: &[LossRow]) -> csv::Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    // The header comes from a row's field names, and must be there without any rows too.
    writer.serialize(LossRow::default())?;
    for row in rows {
        writer.serialize(LossRow { key: row.key.as_deref().map(|key| inert(key).into_owned()), ..row.clone() })?;
    }
    let bytes = writer.into_inner().map_err(|failure| failure.into_error())?;
    let text = String::from_utf8_lossy(&bytes);
    let mut parts = text.splitn(3, '\n');
    let header = parts.next().unwrap_or("").replacen("key", &by.to_string(), 1);
    Ok(format!("{header}\n{}", parts.nth(1).unwrap_or("")))
}
