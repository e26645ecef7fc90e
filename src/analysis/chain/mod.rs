//! Links the records of one job number into attempts, and attempts into jobs.

mod clocks;
mod pbs;
mod slurm;
mod slurm_log;

pub use clocks::Shift;
use itertools::Itertools;

use crate::model::{JobId, Kind, Origin, Part, Record, Scheduler, Seen, State, TaskRange, Time, Zone, comparable};

/// One attempt, with every record that tells of it.
#[derive(Clone, Debug, Default)]
pub struct Run<'a> {
    /// The best of what the records say.
    pub facts: Record<'a>,
    pub seen: Vec<Seen<'a>>,
    /// A log shows that a requeue opened it.
    pub opened_by_requeue: bool,
    pub resized: bool,
}

impl<'a> Run<'a> {
    pub fn clue(&self, kind: Kind) -> Option<&Seen<'a>> {
        self.seen.iter().find(|seen| seen.kind == kind)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.clue(kind).is_some()
    }

    pub fn rows(&self) -> impl Iterator<Item = &Seen<'a>> {
        self.seen.iter().filter(|seen| seen.kind.is_row())
    }

    /// The record that shows the state it is in.
    pub fn origin(&self) -> Origin {
        let stating = self.seen.iter().find(|seen| seen.state == self.facts.state);
        stating.or(self.seen.last()).map(|seen| seen.origin).unwrap_or_default()
    }

    /// The highest restart counter on it. While a job is completing, the counter is already that of the next attempt.
    pub fn counter(&self) -> Option<(u32, Origin)> {
        let settled = self.seen.iter().rev().filter(|seen| seen.state != Some(State::Completing));
        settled.filter_map(|seen| Some((seen.restarts?, seen.origin))).max_by_key(|(count, _)| *count)
    }

    /// The scheduler is known to have sent it back to the queue.
    pub fn was_requeued(&self) -> bool {
        let says_so = |seen: &Seen| {
            matches!(seen.kind, Kind::Requeued | Kind::RequeuedForNode | Kind::Preempted | Kind::RequeuedOnRequest)
        };
        self.facts.state == Some(State::Requeued) || self.seen.iter().any(says_so)
    }

    pub fn began(&self) -> Option<Time> {
        self.facts.submit.or(self.facts.start).or(self.facts.end.map(|end| end - 1))
    }
}

/// One job: its attempts, oldest first. Never empty.
#[derive(Clone, Debug)]
pub struct Chain<'a> {
    pub id: JobId<'a>,
    pub runs: Vec<Run<'a>>,
    /// Sources whose times had to be moved to fit the others.
    pub shifts: Vec<Shift>,
}

impl<'a> Chain<'a> {
    pub fn belongs_to(&self, user: &str) -> bool {
        self.runs.iter().any(|run| run.facts.user == user)
    }

    pub fn last(&self) -> &Run<'a> {
        &self.runs[self.runs.len() - 1]
    }
}

/// The zone in which each source was read, and the cluster's own.
pub struct Zones<'z> {
    pub of_source: &'z dyn Fn(u32) -> Zone,
    pub cluster: Zone,
}

fn member<'a>(seen: &Seen<'a>) -> (Part, Option<&'a str>) {
    (if seen.id.part == Part::Raw { Part::Whole } else { seen.id.part }, comparable(seen.id.range))
}

/// The jobs among the records of one number: array tasks, components, and jobs that reused the id.
pub fn build<'a>(records: &[Seen<'a>], scheduler: Scheduler, zones: &Zones) -> Vec<Chain<'a>> {
    let groups = records.chunk_by(|a, b| member(a) == member(b)).collect_vec();
    // An array is submitted and cancelled under its plain number, which is then no job of its own.
    let is_about_the_whole = |group: &[Seen]| match group[0].id.part {
        Part::Whole => group.iter().all(|seen| matches!(seen.kind, Kind::Submitted | Kind::Cancelled)),
        Part::Range => {
            scheduler == Scheduler::Pbs && groups.iter().any(|other| matches!(other[0].id.part, Part::Task(_)))
        }
        _ => false,
    };
    let (whole, members): (Vec<&[Seen]>, Vec<_>) =
        groups.iter().partition(|group| groups.len() > 1 && is_about_the_whole(group));
    let shared =
        whole.into_iter().flatten().filter(|seen| matches!(seen.kind, Kind::Submitted | Kind::Cancelled)).collect_vec();
    let mut chains = Vec::with_capacity(members.len());
    for group in members {
        let (part, range) = member(&group[0]);
        let server = group.iter().map(|seen| seen.id.server).max_by_key(|server| server.len()).unwrap_or("");
        let id = JobId { number: group[0].id.number, part, range: range.unwrap_or_default(), server };
        let mut own = group.iter().chain(shared.iter().copied().filter(|_| part != Part::Range)).copied().collect_vec();
        let shifts = clocks::align(&mut own, zones);
        let jobs = match scheduler {
            Scheduler::Slurm => slurm::jobs(own),
            Scheduler::Pbs => pbs::jobs(own),
        };
        chains.extend(jobs.into_iter().filter(|runs| !runs.is_empty()).map(|runs| Chain {
            id,
            runs,
            shifts: shifts.clone(),
        }));
    }
    if scheduler == Scheduler::Slurm && chains.len() > 1 {
        drop_outdated_ranges(&mut chains);
    }
    chains
}

/// A waiting range shrinks as its tasks start, and every dump shows it at another size. Only the last is still true.
fn drop_outdated_ranges(chains: &mut Vec<Chain>) {
    let waits = |chain: &Chain| chain.id.part == Part::Range && !chain.last().facts.state_is(State::has_ended);
    if !chains.iter().any(waits) {
        return;
    }
    let task = |chain: &Chain| if let Part::Task(task) = chain.id.part { Some(task) } else { None };
    let started: foldhash::HashSet<u32> = chains.iter().filter_map(task).collect();
    let ranges = chains
        .iter()
        .filter(|chain| chain.id.part == Part::Range)
        .map(|chain| (chain.id.range, TaskRange::parse(chain.id.range), waits(chain)))
        .collect_vec();
    let is_outdated = |(text, range, _): &&(&str, Option<TaskRange>, bool)| {
        let Some(range) = range else {
            return ranges.iter().any(|(other, parsed, _)| parsed.is_some() || other > text);
        };
        let later = ranges.iter().filter_map(|(other_text, other, waits)| {
            other.as_ref().filter(|other| !waits || (other.count(), other_text) < (range.count(), text))
        });
        let later = later.collect_vec();
        range.tasks().all(|task| started.contains(&task) || later.iter().any(|other| other.contains(task)))
    };
    let outdated = ranges.iter().filter(is_outdated).map(|(text, ..)| *text).collect_vec();
    chains.retain(|chain| !(waits(chain) && outdated.contains(&chain.id.range)));
}

/// Whether two spellings can be the same name, given that tables cut them.
fn may_be_same(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim_end_matches('+'), b.trim_end_matches('+'));
    a.is_empty() || b.is_empty() || a == b || (a.len().min(b.len()) >= 8 && (a.starts_with(b) || b.starts_with(a)))
}
