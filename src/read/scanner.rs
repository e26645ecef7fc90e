//! Walks the lines of a chunk and lets each reader claim what it knows. Whatever nobody claims is prose.

use std::sync::Arc;

use super::command_line::CommandLine;
use super::input::{Chunk, as_shown};
use super::lines::Lines;
use super::sink::{Context, Sink};
use super::table::{self, Mending, Table};
use super::{json, pbs, slurm};
use crate::model::Time;

/// What one chunk leaves to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Carry {
    table: Option<Arc<Table>>,
    command: Option<CommandLine>,
    /// The start of a row that the chunk ended in.
    unfinished: String,
    pasted_date: Option<Time>,
    last_repeated_stamp: Option<Time>,
    asked_for_columns: bool,
}

impl Carry {
    /// How the next chunk will probably start. Before any has finished, the first lines of the source tell.
    pub fn guess(&self, context: &Context) -> Carry {
        let from_head = || {
            let length = context.head.match_indices('\n').nth(64).map_or(0, |(end, _)| end + 1);
            let chunk = Chunk { bytes: context.head.as_bytes()[..length].to_vec(), first_line: 1, is_last: true };
            scan(&chunk, Carry::default(), &mut Sink::new(context))
        };
        let known = if *self == Carry::default() { context.carry_after_head.get_or_init(from_head) } else { self };
        Carry { unfinished: String::new(), ..known.clone() }
    }
}

/// Reads the block that starts at the current line, if it is of this reader's kind.
type Reader = fn(&mut Lines, &mut Sink, Option<&CommandLine>) -> Option<()>;

const READERS: &[Reader] = &[
    slurm::output::read,
    slurm::log::read,
    pbs::logs::read,
    slurm::jobcomp::read,
    slurm::scontrol::read,
    slurm::config::read,
    pbs::qstat::read_full,
    pbs::qstat::read_table,
    pbs::xml::read,
    pbs::tracejob::read,
    pbs::nodes::read,
    pbs::nodes::read_line,
    pbs::setup::read,
    pbs::checkjob::read,
    pbs::maui_nodes::read,
    pbs::showq::read,
    pbs::maui_log::read,
    json::read_pasted,
    read_date,
];

/// The output of `date`, which dates the snapshots after it.
fn read_date(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let is_date = |line: &str| {
        (20..40).contains(&line.len()) && line.get(..3).is_some_and(|day| day.parse::<chrono::Weekday>().is_ok())
    };
    sink.pasted_date = Some(lines.take(|line| is_date(line.trim()).then(|| sink.clock.lenient(line.trim()))?)?.0);
    Some(())
}

pub fn scan(chunk: &Chunk, mut carry: Carry, sink: &mut Sink) -> Carry {
    let unfinished = std::mem::take(&mut carry.unfinished);
    let first_line = chunk.first_line - unfinished.lines().count() as u64;
    let text = as_shown(&chunk.bytes);
    let text = if unfinished.is_empty() { text } else { (unfinished + &text).into() };
    let mut lines = Lines::new(&text, first_line);
    (sink.pasted_date, sink.clock.last_repeated_stamp) = (carry.pasted_date, carry.last_repeated_stamp);

    let only_notices = slurm::output::is_job_output(sink.context.file_name());
    if chunk.first_line == 1 {
        carry.table = sink.context.options.columns.as_deref().and_then(Table::from_column_list).map(Arc::new);
    }
    loop {
        lines.skip_blanks();
        let Some(line) = lines.peek() else { break };
        if only_notices {
            sink.recognise();
            slurm::output::read(&mut lines, sink, None).unwrap_or_else(|| lines.advance(1));
            continue;
        }
        if let Some(table) = carry.table.as_mut().and_then(|table| Table::laid_out(table, line)) {
            let before = lines.number();
            table.read_rows(&mut lines, sink);
            if lines.number() != before {
                continue;
            }
        }
        if READERS.iter().any(|read| read(&mut lines, sink, carry.command.as_ref()).is_some()) {
            continue;
        }
        if let Some(command) = CommandLine::take(&mut lines) {
            // A comment inside a table looks like a root prompt, so only a known command or `$` ends the table.
            if let table @ Some(_) = command.table() {
                carry.table = table.map(Arc::new);
            } else if !line.starts_with('#') {
                carry.table = None;
            }
            carry.command = Some(command);
        } else if let Some(table) = Table::from_header(&mut lines, sink, carry.command.as_ref()) {
            carry.table = table.map(Arc::new);
        } else if let Some(table) = &carry.table {
            if table.mend(&mut lines, sink, chunk.is_last) == Mending::NeedsMoreLines {
                carry.unfinished = lines.rest().join("\n") + "\n";
                break;
            }
        } else {
            if table::looks_like_a_row(line) && !std::mem::replace(&mut carry.asked_for_columns, true) {
                let reason = "these rows have no header, so their columns cannot be known: name them with \
                              --columns JobID,State,... (or --columns xdmod)";
                sink.skip(lines.number(), reason);
            }
            lines.advance(1);
        }
    }
    Carry { pasted_date: sink.pasted_date, last_repeated_stamp: sink.clock.last_repeated_stamp, ..carry }
}
