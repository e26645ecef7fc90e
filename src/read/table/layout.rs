//! How the cells of a row are set apart.

use std::ops::Range;

use super::align::{Pieces, align};
use super::columns::Column;

#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    /// `trailing` is sacct's `-p`. `quoted` is CSV, as spreadsheets save it; Slurm itself never quotes.
    Delimited {
        delimiter: String,
        trailing: bool,
        quoted: bool,
    },
    /// The byte ranges under the header's dashes.
    Fixed(Vec<Range<usize>>),
    Words,
    /// The columns are known, but no row has been seen yet.
    Open,
}

pub fn words(line: &str) -> Vec<Range<usize>> {
    let offset = |word: &str| word.as_ptr().addr() - line.as_ptr().addr();
    line.split_ascii_whitespace().map(|word| offset(word)..offset(word) + word.len()).collect()
}

pub fn fills_every_column(text: &str, columns: &[Column]) -> bool {
    align(text, &words(text), columns, Pieces::Words).is_some()
}

pub fn is_rule(line: &str) -> bool {
    line.contains("--") && line.bytes().all(|byte| byte == b'-' || byte == b' ')
}

/// What could be the delimiter: the usual ones, and whatever follows the first value.
pub fn delimiters(line: &str) -> Vec<String> {
    let in_value = |c: char| c.is_ascii_alphanumeric() || " _\"()[]+./-".contains(c);
    let rest = line.trim_start_matches(in_value);
    let run = &rest[..rest.find(in_value).unwrap_or(rest.len())];
    let first = &run[..run.chars().next().map_or(0, char::len_utf8)];
    let repeats = run.len() > first.len() && run.trim_start_matches(first).is_empty();
    let own = if repeats { [first, run] } else { [run, first] };
    let all = own.into_iter().chain(["|", "\t", "\x1f", ";", ","]);
    all.filter(|delimiter| !delimiter.is_empty() && delimiter.len() <= 16 && line.contains(delimiter))
        .map(str::to_owned)
        .collect()
}

pub fn unquote(line: &str, delimiter: &str) -> Option<csv::StringRecord> {
    let &[delimiter] = delimiter.as_bytes() else { return None };
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).delimiter(delimiter).buffer_capacity(line.len() + 1);
    reader.from_reader(line.as_bytes()).into_records().next()?.ok()
}

/// Looks at eight bytes at a time. Cells are so short that starting a search for each costs more than the search.
fn each_position(byte: u8, text: &[u8], mut found: impl FnMut(usize)) {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (words, rest) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let differences = u64::from_le_bytes(*word) ^ u64::from_ne_bytes([byte; 8]);
        let mut matches = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        while matches != 0 {
            found(index * 8 + matches.trailing_zeros() as usize / 8);
            matches &= matches - 1;
        }
    }
    rest.iter().enumerate().filter(|(_, own)| **own == byte).for_each(|(index, _)| found(words.len() * 8 + index));
}

fn trimmed(cell: &str) -> &str {
    match cell.as_bytes() {
        [b' ', ..] | [.., b' '] => cell.trim_ascii(),
        _ => cell,
    }
}

impl Layout {
    pub fn delimited(delimiter: &str, trailing: bool, line: &str) -> Layout {
        let quoted = matches!(delimiter, "," | ";" | "\t") || line.starts_with('"');
        Layout::Delimited { delimiter: delimiter.to_owned(), trailing, quoted }
    }

    /// The quick way, for a row with nothing odd in it.
    pub fn split<'t>(&self, line: &'t str, columns: &[Column], cells: &mut Vec<&'t str>) -> bool {
        cells.clear();
        match self {
            Layout::Delimited { delimiter, trailing, quoted } => {
                if *quoted && memchr::memchr(b'"', line.as_bytes()).is_some() {
                    return false;
                }
                let line = if *trailing { line.strip_suffix(delimiter.as_str()).unwrap_or(line) } else { line };
                if let &[byte] = delimiter.as_bytes() {
                    let mut start = 0;
                    each_position(byte, line.as_bytes(), |end| {
                        cells.push(trimmed(&line[std::mem::replace(&mut start, end + 1)..end]))
                    });
                    cells.push(trimmed(&line[start..]));
                } else {
                    cells.extend(line.split(delimiter.as_str()).map(trimmed));
                }
                cells.len() == columns.len()
            }
            Layout::Fixed(spans) => spans.iter().zip(columns).all(|(span, column)| {
                let cell = line.get(span.start.min(line.len())..span.end.min(line.len())).map(str::trim_ascii);
                cells.extend(cell);
                let ends_in_a_gap = line.as_bytes().get(span.end).is_none_or(|&byte| byte == b' ');
                cell.is_some_and(|cell| ends_in_a_gap && !(cell.is_empty() && column.is_never_empty()))
            }),
            Layout::Words | Layout::Open => false,
        }
    }

    /// The careful way: every cell must look like its column.
    pub fn fit(&self, text: &str, columns: &[Column]) -> Option<Vec<String>> {
        let all_fit = |cells: &[&str]| {
            cells.len() == columns.len() && columns.iter().zip(cells).all(|(column, cell)| column.fits(cell))
        };
        let mut cells = Vec::new();
        let record;
        let cells = match self {
            _ if self.split(text, columns, &mut cells) && all_fit(&cells) => cells,
            Layout::Delimited { delimiter, trailing, quoted } => {
                let text = if *trailing { text.strip_suffix(delimiter.as_str()).unwrap_or(text) } else { text };
                record = (*quoted && text.contains('"') && text.matches('"').count() % 2 == 0)
                    .then(|| unquote(text, delimiter))
                    .flatten();
                let unquoted: Vec<_> = record.iter().flatten().map(str::trim).collect();
                if all_fit(&unquoted) {
                    unquoted
                } else {
                    let ends = text.match_indices(delimiter.as_str()).map(|(end, _)| end).chain([text.len()]);
                    let pieces: Vec<_> =
                        ends.scan(0, |start, end| Some(std::mem::replace(start, end + delimiter.len())..end)).collect();
                    let kind = if delimiter == "," { Pieces::CommaCells } else { Pieces::Cells };
                    // Some rows end in a delimiter although their header does not.
                    let without_last = || {
                        pieces
                            .split_last()
                            .filter(|(last, _)| last.is_empty())
                            .and_then(|(_, rest)| align(text, rest, columns, kind))
                    };
                    align(text, &pieces, columns, kind).or_else(without_last)?
                }
            }
            _ => {
                let pieces = words(text);
                align(text, &pieces, columns, Pieces::Words)
                    .or_else(|| align(text, &pieces, columns, Pieces::SparseWords))?
            }
        };
        Some(cells.into_iter().map(str::to_owned).collect())
    }
}
