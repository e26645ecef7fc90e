//! Streams a JSON document by cutting out the elements of its top-level lists, which are then parsed side by side.

use std::ops::Range;

use super::command_line::CommandLine;
use super::input::{Chunks, MAX_LINE_BYTES, as_shown, text_of};
use super::lines::Lines;
use super::sink::{Context, Problem, Sink};
use super::{Stop, pbs, slurm, unreadable};
use crate::parallel::{IN_FLIGHT, pipeline};

/// sacct's documents are 10 deep.
const MAX_DEPTH: usize = 64;
/// A job with tens of thousands of steps.
const MAX_ELEMENT_BYTES: usize = 4 * MAX_LINE_BYTES;

pub fn starts_a_document(text: &str) -> bool {
    text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
}

/// An object inside a top-level list or map. `name` is its key in a map.
pub struct Element<'t> {
    pub list: &'t str,
    pub name: &'t str,
    pub text: &'t str,
    pub line: u64,
    /// PBS Pro's `timestamp`, which comes before the lists.
    pub timestamp: Option<i64>,
}

struct Found {
    list: String,
    name: String,
    range: Range<usize>,
    line: u64,
}

#[derive(Default)]
struct Elements {
    bytes: Vec<u8>,
    found: Vec<Found>,
    timestamp: Option<i64>,
}

#[derive(Default)]
struct Cutter {
    /// Everything from the start of the element or string that is still open.
    bytes: Vec<u8>,
    scanned: usize,
    depth: usize,
    open_element: Option<usize>,
    element_depth: usize,
    /// The last strings seen at the top level, and inside a list or map.
    keys: [String; 2],
    timestamp: Option<i64>,
    /// The line that `bytes` starts on.
    line: u64,
}

/// The position after the closing quote of the string that opens at `start`.
fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut position = start + 1;
    loop {
        position += bytes.get(position..)?.iter().position(|byte| matches!(byte, b'"' | b'\\'))? + 1;
        if bytes[position - 1] == b'"' {
            return Some(position);
        }
        position += 1;
    }
}

impl Cutter {
    fn feed(&mut self, more: &[u8]) -> Result<Elements, Problem> {
        self.bytes.extend_from_slice(more);
        let (mut found, mut position, mut counted) = (Vec::new(), self.scanned, 0);
        let mut line_at = |bytes: &[u8], position: usize| {
            self.line += memchr::memchr_iter(b'\n', &bytes[counted..position]).count() as u64;
            counted = position;
            self.line
        };
        while let Some(step) = memchr::memchr3(b'"', b'{', b'}', &self.bytes[position..]) {
            position += step;
            match self.bytes[position] {
                b'"' => {
                    let Some(end) = string_end(&self.bytes, position) else { break };
                    if self.open_element.is_none() && self.depth > 0 {
                        let key = text_of(&self.bytes[position + 1..end - 1]).into_owned();
                        if key == "timestamp" {
                            let digits = self.bytes[end..].iter().take(16).filter(|byte| byte.is_ascii_digit());
                            self.timestamp = digits.map(|byte| *byte as char).collect::<String>().parse().ok();
                        }
                        self.keys[self.depth.min(2) - 1] = key;
                    }
                    position = end - 1;
                }
                b'{' => {
                    self.depth += 1;
                    // Lists need no brackets counted: an object after `[` or `,` is an element, one after `:` is a map.
                    let in_list = self.bytes[..position].trim_ascii_end().last() != Some(&b':');
                    if self.open_element.is_none() && (self.depth == 3 || (self.depth == 2 && in_list)) {
                        (self.open_element, self.element_depth) = (Some(position), self.depth);
                    }
                    if self.depth > MAX_DEPTH {
                        return Err(Problem {
                            line: line_at(&self.bytes, position),
                            reason: format!("the JSON is nested more than {MAX_DEPTH} deep"),
                        });
                    }
                }
                _ => {
                    if let Some(start) = self.open_element.take_if(|_| self.depth == self.element_depth) {
                        let [list, name] = self.keys.clone();
                        found.push(Found { list, name, range: start..position + 1, line: line_at(&self.bytes, start) });
                    }
                    self.depth = self.depth.saturating_sub(1);
                }
            }
            position += 1;
        }
        // What follows the last brace or string is kept too, since it tells a map from a list.
        let keep = self.open_element.unwrap_or(position);
        let line = line_at(&self.bytes, keep);
        if self.bytes.len() - keep > MAX_ELEMENT_BYTES {
            return Err(Problem {
                line,
                reason: format!("a JSON element is larger than {} MiB", MAX_ELEMENT_BYTES >> 20),
            });
        }
        (self.scanned, self.open_element) = (position - keep, self.open_element.map(|_| 0));
        if keep == 0 {
            return Ok(Elements::default());
        }
        let rest = self.bytes.split_off(keep);
        Ok(Elements { bytes: std::mem::replace(&mut self.bytes, rest), found, timestamp: self.timestamp })
    }
}

impl Elements {
    fn read(&self, sink: &mut Sink) {
        let texts: Vec<_> = self.found.iter().map(|found| as_shown(&self.bytes[found.range.clone()])).collect();
        let elements = self.found.iter().zip(&texts).map(|(found, text)| Element {
            list: &found.list,
            name: &found.name,
            text,
            line: found.line,
            timestamp: self.timestamp,
        });
        let elements: Vec<_> = elements.collect();
        for run in elements.chunk_by(|a, b| a.list == b.list) {
            match run[0].list {
                "jobs" => slurm::json::read_jobs(run, sink),
                "nodes" if run[0].timestamp.is_none() => slurm::json::read_nodes(run, sink),
                "sinfo" | "partitions" | "reservations" => {
                    run.iter().for_each(|element| slurm::json::read_other(element, sink))
                }
                "Jobs" | "Queue" | "Server" | "nodes" => run.iter().for_each(|element| pbs::json::read(element, sink)),
                "meta" if matches!(run[0].name, "plugin" | "plugins" | "slurm" | "Slurm") => sink.recognise(),
                _ => {}
            }
        }
    }
}

pub fn read<E>(
    chunks: &mut Chunks,
    context: &Context,
    deliver: &mut impl FnMut(Sink) -> Result<(), Stop<E>>,
) -> Result<(), Stop<E>> {
    let mut cutter = Cutter { line: 1, ..Cutter::default() };
    let mut next = |_: &mut ()| match chunks.next_bytes().map_err(|error| unreadable(chunks.line(), &error))? {
        Some(chunk) => cutter.feed(&chunk.bytes).map(Some),
        None if cutter.depth > 0 => Err(Problem { line: cutter.line, reason: "the JSON is cut short here".into() }),
        None => Ok(None),
    };
    let parse = |elements: Elements| {
        let mut sink = Sink::new(context);
        elements.read(&mut sink);
        sink
    };
    pipeline(IN_FLIGHT, &mut (), |nothing| next(nothing).map_err(Stop::Input), parse, |_, sink| deliver(sink))
}

/// A document in the middle of a paste.
pub fn read_pasted(lines: &mut Lines, sink: &mut Sink, _: Option<&CommandLine>) -> Option<()> {
    let first = lines.peek()?.trim();
    (starts_a_document(first) || (first == "{" && lines.following()?.trim_start().starts_with('"'))).then_some(())?;
    read_document(lines, sink).unwrap_or_else(|problem| sink.skip(problem.line, problem.reason));
    Some(())
}

/// Its elements are read together, since they date each other.
fn read_document(lines: &mut Lines, sink: &mut Sink) -> Result<(), Problem> {
    let start = || Cutter { line: lines.number(), ..Cutter::default() };
    let (mut scout, mut whole, mut text) = (start(), start(), String::new());
    while let Some(line) = lines.peek().filter(|_| text.is_empty() || scout.depth > 0) {
        lines.advance(1);
        let length = text.len();
        text.extend([line, "\n"]);
        scout.feed(&text.as_bytes()[length..])?;
    }
    whole.feed(text.as_bytes())?.read(sink);
    match scout.depth {
        0 => Ok(()),
        _ => {
            Err(Problem { line: scout.line, reason: "the JSON is cut short here: save it in a file of its own".into() })
        }
    }
}
