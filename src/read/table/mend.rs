//! Lines that are no row by themselves: parts of one, damaged ones, or prose.

use super::layout::Layout;
use super::{Column, Table, looks_like_a_row};
use crate::read::lines::Lines;
use crate::read::sink::Sink;

/// The most lines that one value is taken to span: a long script in `sbatch --wrap`.
const MAX_ROW_LINES: usize = 100;

#[derive(PartialEq)]
pub enum Mending {
    Done,
    NeedsMoreLines,
}

impl Table {
    /// Deals with a line that is no row by itself: the start of one with a line break in it, a damaged one, or prose.
    pub fn mend(&self, lines: &mut Lines, sink: &mut Sink, is_last_chunk: bool) -> Mending {
        let (number, Some(first)) = (lines.number(), lines.peek()) else { return Mending::Done };
        let first_cell = match &self.layout {
            Layout::Delimited { delimiter, .. } => {
                first.split_once(delimiter.as_str()).map(|(cell, _)| cell.trim().trim_matches('"'))
            }
            _ => first.split_whitespace().next(),
        };
        let starts_a_row = first_cell.zip(self.columns.first()).is_some_and(|(cell, column)| column.fits(cell));
        if starts_a_row && matches!(self.layout, Layout::Delimited { .. } | Layout::Fixed(_)) {
            let mut text = first.to_owned();
            for (index, next) in lines.rest().iter().enumerate().skip(1).take(MAX_ROW_LINES) {
                if self.fit(&self.layout, next).is_some() {
                    break;
                }
                text = text + "\n" + next;
                if let Some(cells) = self.fit(&self.layout, &text) {
                    self.convert_fitted(&cells, number, sink);
                    lines.advance(index + 1);
                    return Mending::Done;
                }
                if index + 1 == lines.rest().len() && !is_last_chunk {
                    return Mending::NeedsMoreLines;
                }
            }
            if lines.rest().len() == 1 && !is_last_chunk {
                return Mending::NeedsMoreLines;
            }
        }
        if starts_a_row && self.join_wrapped(lines, sink, |_| true).is_some() {
            return Mending::Done;
        }
        if let Some(reason) = self.damage(first, starts_a_row) {
            sink.skip(number, reason);
        }
        lines.advance(1);
        Mending::Done
    }

    /// Reads a row that a mail program broke at its spaces, if `is_better` accepts the joined text.
    pub(super) fn join_wrapped(
        &self,
        lines: &mut Lines,
        sink: &mut Sink,
        is_better: impl Fn(&str) -> bool,
    ) -> Option<()> {
        const MOST_PIECES: usize = 4;
        let first_column = self.columns.first().filter(|_| !matches!(self.layout, Layout::Delimited { .. }))?;
        let goes_on = |line: &&&str| {
            line.split_whitespace().next().is_some_and(|word| !first_column.fits(word) && !word.starts_with(['$', '[']))
        };
        let pieces = 1 + lines.rest().iter().take(MOST_PIECES).skip(1).take_while(goes_on).count();
        // The longest that fits, since a row can also fit without its last columns.
        let (count, cells) = (2..=pieces).rev().find_map(|count| {
            let joined = Some(lines.rest()[..count].join(" ")).filter(|joined| is_better(joined))?;
            Some((count, self.fit(&Layout::Words, &joined)?))
        })?;
        self.convert_fitted(&cells, lines.number(), sink);
        lines.advance(count);
        Some(())
    }

    /// What is wrong with the line, if it was meant as a row.
    fn damage(&self, line: &str, starts_a_row: bool) -> Option<String> {
        let cells: Vec<_> = match &self.layout {
            Layout::Delimited { delimiter, .. } => line.split(delimiter.as_str()).map(str::trim).collect(),
            _ => line.split_whitespace().collect(),
        };
        let is_delimited = matches!(self.layout, Layout::Delimited { .. });
        let starts_with_id = matches!(self.columns.first(), Some(Column::JobId | Column::RawId)) && starts_a_row;
        let ends_in_free_text = self.columns.last().is_some_and(|column| column.is_free_text());
        let mostly_there = cells.len() > 2
            && cells.len() * 2 > self.columns.len()
            && cells.iter().any(|cell| cell.contains(|c: char| c.is_ascii_digit()));
        let has_a_time = cells.iter().any(|cell| cell.len() == 19 && cell.contains('T'));
        let was_a_row = looks_like_a_row(line)
            || if is_delimited {
                starts_with_id || (mostly_there && !ends_in_free_text) || cells.len() > 8 && mostly_there
            } else {
                starts_with_id && has_a_time && line.is_ascii()
            };
        if !was_a_row {
            return None;
        }
        let misfit = self.columns.iter().zip(&self.names).zip(&cells).find(|((column, _), cell)| !column.fits(cell));
        Some(match misfit.filter(|_| cells.len() == self.columns.len()) {
            Some(((_, name), cell)) => format!("{name} cannot be {:?}", cell.chars().take(60).collect::<String>()),
            None => {
                let hint = if cells.len() < self.columns.len() { ": it may be cut short, or wrapped" } else { "" };
                format!("the row has {} values, which do not fit the {} columns{hint}", cells.len(), self.columns.len())
            }
        })
    }
}
