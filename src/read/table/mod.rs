//! Tables from sacct, squeue, sinfo and sacctmgr, however their cells are set apart.

mod align;
mod columns;
mod header;
mod layout;
mod mend;

use std::sync::Arc;

pub use columns::{Column, Subject, plain};
pub use header::{column_list, names_a_table};
pub use layout::is_rule;
pub use mend::Mending;
use strum::EnumCount;

use super::lines::Lines;
use super::sink::Sink;
use super::{slurm, values};
use crate::model::{JobId, State};
use layout::Layout;

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub subject: Subject,
    pub names: Vec<String>,
    columns: Vec<Column>,
    positions: [Option<usize>; Column::COUNT],
    layout: Layout,
}

pub struct Row<'r> {
    pub table: &'r Table,
    pub cells: &'r [&'r str],
    pub line: u64,
}

impl<'r> Row<'r> {
    #[inline]
    pub fn raw(&self, column: Column) -> &'r str {
        self.table.positions[column as usize].and_then(|position| self.cells.get(position)).copied().unwrap_or("")
    }

    /// The cell, or nothing when it is missing or stands for "no value".
    #[inline]
    pub fn get(&self, column: Column) -> &'r str {
        values::present(self.raw(column))
    }
}

/// Whether a line outside any table holds a job state and a time or an id, as rows do and prose does not.
pub fn looks_like_a_row(line: &str) -> bool {
    let cells: Vec<_> = line
        .split(|c: char| !(c.is_ascii_alphanumeric() || "_:-+.".contains(c)))
        .filter(|cell| !cell.is_empty())
        .take(200)
        .collect();
    let is_time = |cell: &&str| cell.len() == 19 && cell.matches(':').count() == 2 && cell.contains('T');
    let has_state = cells.iter().any(|cell| cell.len() > 5 && cell.trim_end_matches('+').parse::<State>().is_ok());
    let starts_with_id = cells.first().is_some_and(|cell| JobId::slurm(cell).is_some());
    let is_delimited = line.matches('|').count() >= 3;
    !line.contains("State=")
        && ((has_state && line.is_ascii() && starts_with_id)
            || (has_state && cells.iter().filter(|cell| is_time(cell)).count() >= 2)
            || (is_delimited && (has_state || cells.iter().any(is_time) || line.contains("|Unknown|"))))
}

impl Table {
    pub fn without_header(subject: Subject, names: &[String]) -> Table {
        let columns: Vec<_> = names.iter().map(|name| Column::named(name, subject).unwrap_or(Column::Other)).collect();
        let mut positions = [None; Column::COUNT];
        for (position, column) in columns.iter().enumerate() {
            // Where a name is repeated the later is the fuller: squeue's JOBID, sinfo's STATE.
            if matches!(subject, Subject::Queue | Subject::Nodes) || positions[*column as usize].is_none() {
                positions[*column as usize] = Some(position);
            }
        }
        Table { subject, names: names.to_vec(), columns, positions, layout: Layout::Open }
    }

    pub fn may_be_from_a_spreadsheet(&self) -> bool {
        matches!(self.layout, Layout::Delimited { quoted: true, .. })
    }

    pub fn has(&self, column: Column) -> bool {
        self.positions[column as usize].is_some()
    }

    /// The table, once a row has shown how it is laid out.
    pub fn laid_out<'t>(table: &'t mut Arc<Table>, line: &str) -> Option<&'t Table> {
        if table.layout == Layout::Open {
            let delimited = layout::delimiters(line).into_iter().flat_map(|delimiter| {
                let trailing = line.ends_with(&delimiter) && line.matches(&delimiter).count() >= table.columns.len();
                [Layout::delimited(&delimiter, trailing, line)]
            });
            let is_header = table
                .names
                .first()
                .is_some_and(|name| line.trim_start().to_lowercase().starts_with(&name.to_lowercase()));
            let layout =
                delimited.chain([Layout::Words]).find(|layout| !is_header && table.fit(layout, line).is_some())?;
            Arc::make_mut(table).layout = layout;
        }
        Some(table)
    }

    fn fit(&self, layout: &Layout, text: &str) -> Option<Vec<String>> {
        let cells = layout.fit(text, &self.columns)?;
        // Node and limit tables have few typed columns, so prose could fit them once spaces are all that is left.
        let spaced = !matches!(layout, Layout::Delimited { .. });
        let cell = |column: Column| self.positions[column as usize].map(|position| cells[position].as_str());
        let plausible = match self.subject {
            Subject::Nodes if spaced => {
                cell(Column::Nodes).is_some_and(|nodes| !nodes.is_empty())
                    && cell(Column::NodeState).is_none_or(|state| crate::model::NodeState::parse(state).is_known())
            }
            Subject::Qos | Subject::Associations => !spaced,
            _ => true,
        };
        plausible.then_some(cells)
    }

    fn convert(&self, cells: &[&str], line: u64, sink: &mut Sink) -> Result<(), String> {
        let row = Row { table: self, cells, line };
        let repeats_header = cells.first().zip(self.names.first()).is_some_and(|(cell, name)| cell == name)
            && cells.get(1).copied() == self.names.get(1).map(String::as_str);
        match self.subject {
            _ if repeats_header || cells.iter().all(|cell| cell.bytes().all(|byte| b"-=".contains(&byte))) => Ok(()),
            Subject::Accounting | Subject::Queue => slurm::job_rows::read(&row, sink),
            Subject::Nodes => slurm::node_rows::read_state(&row, sink),
            Subject::Events => slurm::node_rows::read_event(&row, sink),
            Subject::Qos | Subject::Associations => slurm::config::read_limits(&row, sink),
        }
    }

    fn convert_fitted(&self, cells: &[String], line: u64, sink: &mut Sink) {
        let cells: Vec<_> = cells.iter().map(String::as_str).collect();
        self.convert(&cells, line, sink).unwrap_or_else(|reason| sink.skip(line, reason));
    }

    /// Reads rows for as long as each line is one.
    pub fn read_rows(&self, lines: &mut Lines, sink: &mut Sink) {
        let mut cells = Vec::with_capacity(self.columns.len());
        while let Some(line) = lines.peek().filter(|line| !line.is_empty() && !is_rule(line)) {
            let number = lines.number();
            if !(self.layout.split(line, &self.columns, &mut cells) && self.convert(&cells, number, sink).is_ok()) {
                // The first part of a wrapped row can pass for a row with empty cells.
                let is_full = |text: &str| layout::fills_every_column(text, &self.columns);
                if self.join_wrapped(lines, sink, |joined| !is_full(line) && is_full(joined)).is_some() {
                    continue;
                }
                let Some(cells) = self.fit(&self.layout, line) else { return };
                self.convert_fitted(&cells, number, sink);
            }
            lines.advance(1);
        }
    }
}
