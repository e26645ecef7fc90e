//! Bytes to observations. A file is recognised by its content, and may hold the output of several commands.

mod clock;
mod command_line;
mod date_text;
mod input;
mod json;
mod lines;
mod pbs;
mod scanner;
mod sink;
mod slurm;
mod table;
mod values;

use std::io::{self, Read};
use std::path::Path;

pub use date_text::DateOrder;
pub use input::{MAX_LINE_BYTES, unpack};
pub use sink::{Findings, Problem};
pub use table::{column_list, names_a_table};

use crate::model::{Batch, Cluster, ClusterRef, Time, Zone};
use crate::parallel::{IN_FLIGHT, pipeline};
use input::{Chunk, Chunks};
use scanner::Carry;
use sink::{Context, Sink};

#[derive(Clone, Debug)]
pub struct Options {
    /// The zone that the user stated; it outranks every other.
    pub stated_zone: Option<Zone>,
    pub machine_zone: Zone,
    /// The clusters already stored, for their zones.
    pub clusters: Vec<Cluster>,
    pub stated_cluster: Option<String>,
    pub columns: Option<Vec<String>>,
    pub date_order: Option<DateOrder>,
    pub now: Time,
    /// A time from other evidence, for dates that lack their year.
    pub year_hint: Option<Time>,
    /// When the command ran, if jobtrace ran it.
    pub taken_at: Option<Time>,
    /// The lines of the file that come before this input, when only its end is read.
    pub lines_before: u64,
}

impl Options {
    pub fn new(machine_zone: Zone, now: Time) -> Options {
        Options {
            stated_zone: None,
            machine_zone,
            clusters: Vec::new(),
            stated_cluster: None,
            columns: None,
            date_order: None,
            now,
            year_hint: None,
            taken_at: None,
            lines_before: 0,
        }
    }

    pub fn zone_of(&self, cluster: &ClusterRef) -> Zone {
        let name = Some(&cluster.name).filter(|name| !name.is_empty()).or(self.stated_cluster.as_ref());
        let alike = || self.clusters.iter().filter(|known| known.scheduler == cluster.scheduler);
        let known = alike().find(|known| Some(&known.name) == name).or_else(|| alike().next());
        self.stated_zone.or(known.map(|known| known.zone)).unwrap_or(self.machine_zone)
    }
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub digest: String,
    pub findings: Findings,
}

/// Why reading stopped early: the input's fault, or the receiver's.
enum Stop<E> {
    Input(Problem),
    Receiver(E),
}

/// Reads one input, and hands what it holds to `take` a piece at a time.
/// A fault in the input ends up among the outcome's problems, with everything before it kept.
pub fn read<E>(
    bytes: impl Read,
    path: &Path,
    source: u32,
    options: &Options,
    mut take: impl FnMut(Batch) -> Result<(), E>,
) -> Result<Outcome, E> {
    let mut findings = Findings::default();
    let mut digest = String::new();
    let result = Chunks::open(bytes).map_err(|error| Stop::Input(unreadable(1, &error))).and_then(|mut chunks| {
        let context = Context::new(options, path, source, chunks.head());
        let mut deliver = |sink: Sink| {
            let (batch, found) = sink.finish();
            findings.absorb(found);
            take(batch).map_err(Stop::Receiver)
        };
        let result = match () {
            _ if chunks.is_binary() => Ok(()),
            _ if json::starts_a_document(&context.head) => json::read(&mut chunks, &context, &mut deliver),
            _ => read_lines(&mut chunks, &context, &mut deliver),
        };
        digest = chunks.digest();
        result
    });
    match result {
        Err(Stop::Receiver(error)) => return Err(error),
        Err(Stop::Input(problem)) => {
            findings.problems.push(problem);
            findings.skipped += 1;
        }
        Ok(()) => findings.report_lone_steps(),
    }
    Ok(Outcome { digest, findings })
}

fn unreadable(line: u64, error: &io::Error) -> Problem {
    Problem { line, reason: format!("{error}; nothing after this point was read") }
}

/// Chunks are scanned side by side, each on the guess that it starts as the last finished one ended.
/// That nearly always holds; where it does not, the chunk is scanned again.
fn read_lines<E>(
    chunks: &mut Chunks,
    context: &Context,
    deliver: &mut impl FnMut(Sink) -> Result<(), Stop<E>>,
) -> Result<(), Stop<E>> {
    let scan = |chunk: &Chunk, carry: Carry| {
        let mut sink = Sink::new(context);
        let left = scanner::scan(chunk, carry, &mut sink);
        (sink, left)
    };
    let mut carry = Carry::default();
    pipeline(
        IN_FLIGHT,
        &mut carry,
        |carry| {
            let chunk = chunks.next_lines().map_err(|error| Stop::Input(unreadable(chunks.line(), &error)))?;
            Ok(chunk.map(|chunk| {
                let guess = if chunk.first_line == 1 { Carry::default() } else { carry.guess(context) };
                (chunk, guess)
            }))
        },
        |(chunk, guess)| (scan(&chunk, guess.clone()), chunk, guess),
        |carry, (scanned, chunk, guess)| {
            let (sink, left) = if guess == *carry { scanned } else { scan(&chunk, carry.clone()) };
            *carry = left;
            deliver(sink)
        },
    )
}
