//! Builds terminal output. All text goes through `harmless`, so that a job's name can never drive the terminal.

use std::borrow::Cow;
use std::fmt::Write;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::model::Evidence;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// Control characters, and those that reorder text, are written out as escapes.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| {
        c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
    };
    if !text.contains(is_active) {
        return text.into();
    }
    text.chars().map(|c| if is_active(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub struct Screen {
    text: String,
    width: usize,
}

impl Screen {
    pub fn new(width: usize) -> Screen {
        Screen { text: String::new(), width }
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    fn wrapped(&mut self, text: &str, first: &str, rest: &str, style: Style) {
        let options =
            textwrap::Options::new(self.width).initial_indent(first).subsequent_indent(rest).break_words(false);
        let options = options
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for line in textwrap::wrap(&harmless(text), options) {
            let _ = writeln!(self.text, "{style}{line}{style:#}");
        }
    }

    pub fn title(&mut self, text: &str) {
        self.wrapped(text, "", "", BOLD);
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.title(text);
    }

    pub fn paragraph(&mut self, text: &str) {
        self.wrapped(text, "", "", Style::new());
    }

    pub fn item(&mut self, text: &str) {
        self.wrapped(text, "  ", "    ", Style::new());
    }

    /// Never wrapped, so that it can be copied.
    pub fn verbatim(&mut self, indent: &str, text: &str) {
        let _ = writeln!(self.text, "{indent}{}", harmless(text).trim_end());
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Aligned columns. A header that starts with `>` is a column of numbers; an empty header row is not printed.
    pub fn table(&mut self, indent: &str, header: &[&str], rows: &[Vec<String>]) {
        let titles: Vec<_> = header.iter().map(|title| title.trim_start_matches('>').to_owned()).collect();
        let widest =
            |column: usize| rows.iter().chain([&titles]).map(|row| harmless(&row[column]).width()).max().unwrap_or(0);
        let widths: Vec<_> = (0..header.len()).map(widest).collect();
        let has_titles = titles.iter().any(|title| !title.is_empty());
        for (row, style) in
            has_titles.then_some((&titles, BOLD)).into_iter().chain(rows.iter().map(|row| (row, Style::new())))
        {
            let mut line = String::from(indent);
            for ((cell, width), title) in
                row.iter().map(|cell| harmless(cell)).zip(&widths).zip(header).filter(|((_, width), _)| **width > 0)
            {
                let padding = width - cell.width();
                let _ = if title.starts_with('>') {
                    write!(line, "{:padding$}{cell}  ", "")
                } else {
                    write!(line, "{cell}{:padding$}  ", "")
                };
            }
            let _ = writeln!(self.text, "{style}{}{style:#}", line.trim_end());
        }
    }

    /// What each record says, with its file and line beside it where there is room.
    pub fn evidence(&mut self, lines: &[Evidence]) {
        let place = |line: &Evidence| format!("{}:{}", harmless(&line.source), line.line);
        let room = self.width.saturating_sub(4 + lines.iter().map(|line| place(line).width()).max().unwrap_or(0));
        let column =
            lines.iter().map(|line| harmless(&line.says).width()).filter(|width| *width <= room).max().unwrap_or(0);
        for line in lines {
            let says = harmless(&line.says);
            match column.checked_sub(says.width()) {
                Some(padding) => drop(writeln!(self.text, "  {says}{:padding$}  {DIM}{}{DIM:#}", "", place(line))),
                None => self.item(&format!("{} ({})", line.says, place(line))),
            }
        }
    }
}
