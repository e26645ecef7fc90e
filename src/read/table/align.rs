//! Matches the pieces of a line to columns when there are more or fewer pieces than columns.
//! Slurm escapes nothing, so only the typed columns show where each value belongs.

use std::collections::HashSet;
use std::ops::Range;

use super::columns::Column;

/// More stray delimiters or words than any real value holds; it bounds the search.
const MAX_EXTRA_PIECES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Pieces {
    /// Cut at a delimiter that only free text can hold.
    Cells,
    /// Cut at commas, which lists hold too.
    CommaCells,
    /// Cut at spaces, so that empty cells have vanished.
    Words,
    /// As `Words`, and even a user or partition may have been empty.
    SparseWords,
}

struct Search<'a, 't> {
    text: &'t str,
    pieces: &'a [Range<usize>],
    columns: &'a [Column],
    kind: Pieces,
    longest_first: bool,
    dead_ends: HashSet<(usize, usize)>,
    cells: Vec<&'t str>,
}

impl Search<'_, '_> {
    /// How many pieces a column may take.
    fn reach(&self, column: Column) -> (usize, usize) {
        use Column::*;
        let is_list = matches!(column, JobId | Nodes | Tres | RequestedTres);
        let most = match self.kind {
            _ if column.is_free_text() || column == NodesOrReason => usize::MAX,
            Pieces::CommaCells if is_list => usize::MAX,
            Pieces::Cells | Pieces::CommaCells => 1,
            _ if matches!(column, State | Nodes | Submit | Eligible | Start | End) => 3,
            _ => 1,
        };
        let may_vanish = match self.kind {
            Pieces::Words => matches!(column, OtherText | Features | FailedNode | Tres | RequiredNodes),
            Pieces::SparseWords => !column.is_never_empty() && column != Name,
            _ => false,
        };
        (usize::from(!may_vanish), most)
    }

    fn from(&mut self, column: usize, piece: usize) -> bool {
        let left = self.pieces.len() - piece;
        let Some(&this) = self.columns.get(column) else { return left == 0 };
        if self.dead_ends.contains(&(column, piece)) {
            return false;
        }
        let owed =
            if matches!(self.kind, Pieces::Cells | Pieces::CommaCells) { self.columns.len() - column - 1 } else { 0 };
        let (least, most) = self.reach(this);
        let most = most.min(left.saturating_sub(owed));
        for step in least..=most {
            let count = if self.longest_first { most + least - step } else { step };
            let cell = if count == 0 {
                ""
            } else {
                self.text[self.pieces[piece].start..self.pieces[piece + count - 1].end].trim()
            };
            // "None assigned" is one value, whatever text stands before it.
            if this.fits(cell) && !(this == Column::Nodes && cell == "assigned") {
                self.cells.push(cell);
                if self.from(column + 1, piece + count) {
                    return true;
                }
                self.cells.pop();
            }
        }
        self.dead_ends.insert((column, piece));
        false
    }
}

/// One cell for each column. A cell that could be read in two ways comes back empty rather than guessed.
pub fn align<'t>(text: &'t str, pieces: &[Range<usize>], columns: &[Column], kind: Pieces) -> Option<Vec<&'t str>> {
    if pieces.len() > columns.len() + MAX_EXTRA_PIECES {
        return None;
    }
    let solve = |longest_first| {
        let mut search =
            Search { text, pieces, columns, kind, longest_first, dead_ends: HashSet::new(), cells: Vec::new() };
        search.from(0, 0).then_some(search.cells)
    };
    let (one, other) = (solve(false)?, solve(true)?);
    // `CANCELLED by 7` beside a text column is a state with its tail, not a state and a comment.
    let agreed = |(column, (one, other)): (&Column, (&'t str, &'t str))| match () {
        _ if one == other => Some(one),
        _ if *column == Column::State && other.starts_with(one) => Some(other),
        _ if *column == Column::Nodes && one == "None" => Some(one),
        _ if column.is_never_empty() => None,
        _ => Some(""),
    };
    columns.iter().zip(one.into_iter().zip(other)).map(agreed).collect()
}
