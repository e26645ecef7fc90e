//! Turns a chain of attempts into a job: how often it restarted, how sure that is, and why each time.

use itertools::Itertools;

use super::causes::Case;
use super::chain::{Chain, Run};
use super::engine::Engine;
use super::order::Neighbour;
use crate::model::{Attempt, Cause, Details, Interruption, Job, JobLine, Kind, Loss, Part, Scheduler, Seen, State};
use crate::store::Result;

/// A hidden run in between would have had to wait out the requeue delay first.
const NO_ROOM_FOR_A_RUN: i64 = 60;

fn owned(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// Whether `next` follows with no run in between.
fn is_seamless(before: &Run, next: &Run, scheduler: Scheduler) -> bool {
    let gap = before.facts.end.zip(next.facts.submit).map(|(end, submit)| submit - end);
    scheduler == Scheduler::Pbs
        || (next.opened_by_requeue && before.was_requeued())
        || gap.is_some_and(|gap| gap <= NO_ROOM_FOR_A_RUN)
}

/// How many restarts came before each run, by the counters where there are any.
fn ordinals(runs: &[Run], scheduler: Scheduler) -> Vec<u32> {
    let mut least = 0;
    let mut ordinals = Vec::with_capacity(runs.len());
    for run in runs {
        let ordinal = run.counter().map_or(least, |(count, _)| count.max(least));
        ordinals.push(ordinal);
        least = ordinal.saturating_add(1);
    }
    for index in (1..runs.len()).rev() {
        if runs[index - 1].counter().is_none() && is_seamless(&runs[index - 1], &runs[index], scheduler) {
            ordinals[index - 1] = ordinals[index] - 1;
        }
    }
    ordinals
}

/// The snapshots of a run, newest first.
pub(super) fn snapshots<'r, 'a>(run: &'r Run<'a>) -> impl Iterator<Item = &'r Seen<'a>> {
    run.seen
        .iter()
        .filter(|seen| seen.kind == Kind::Snapshot)
        .sorted_by_key(|seen| std::cmp::Reverse((seen.at, seen.restarts.is_some())))
}

/// What the chain shows by itself: everything but hidden restarts and causes.
pub(super) fn outline(chain: &Chain, scheduler: Scheduler) -> Job {
    let attempt = |(run, ordinal): (&Run, u32)| Attempt {
        ordinal,
        submit: run.facts.submit,
        eligible: run.facts.eligible,
        start: run.facts.start,
        end: run.facts.end,
        state: run.facts.state,
        state_word: run.facts.state_word().map(str::to_owned),
        nodes: run.facts.nodes.to_owned(),
        exit: run.facts.exit,
        resources: run.facts.resources,
        cancelled_by: owned(run.facts.by).filter(|_| run.facts.state == Some(State::Cancelled)),
        resized: run.resized,
        qos: owned(run.facts.qos),
        reason: owned(run.facts.reason),
        failed_node: owned(run.facts.failed_node),
        last_seen: run.seen.iter().filter(|seen| seen.kind == Kind::Snapshot).filter_map(|seen| seen.at).max(),
        origin: run.origin(),
    };
    let attempts = chain.runs.iter().zip(ordinals(&chain.runs, scheduler)).map(attempt).collect_vec();
    let facts =
        chain.runs.iter().rev().skip(1).fold(chain.last().facts, |facts, earlier| facts.filled_from(&earlier.facts));
    Job {
        number: chain.id.number,
        part: chain.id.part,
        label: chain.id.label(scheduler),
        raw_id: facts.raw_id,
        user: owned(facts.user),
        account: owned(facts.account),
        partition: owned(facts.partition),
        name: owned(facts.name),
        time_limit: facts.limit,
        restart_count: attempts[attempts.len() - 1].ordinal.saturating_add(chain.last().was_requeued().into()),
        attempts,
        ..Job::default()
    }
}

impl Job {
    pub fn line(&self) -> JobLine {
        let last = self.last();
        JobLine {
            number: self.number,
            label: self.label.clone(),
            user: self.user.clone(),
            name: self.name.clone(),
            state: last.state_word.clone(),
            restart_count: self.restart_count,
            count_is_exact: self.count_is_exact,
            causes: self.restarts.iter().map(|restart| restart.cause).collect(),
            nodes: self
                .attempts
                .iter()
                .map(|attempt| attempt.nodes.as_str())
                .filter(|nodes| !nodes.is_empty())
                .unique()
                .join(","),
            first: self.times().min(),
            last: self.times().max().filter(|_| last.state.is_some_and(State::has_ended)),
        }
    }
}

impl Engine<'_> {
    /// Every job among the chains of one number, with its causes.
    pub(super) fn conclude_all(&self, chains: &[Chain], wanted: impl Fn(&Chain) -> bool) -> Result<Vec<Job>> {
        let firsts = chains.iter().flat_map(|chain| &chain.runs[0].seen).copied().collect_vec();
        let own = Neighbour::of(&firsts).filter(|_| chains.iter().any(|chain| chain.id.part > Part::Raw));
        chains.iter().filter(|chain| wanted(chain)).map(|chain| self.conclude(chain, chains, own)).collect()
    }

    fn conclude(&self, chain: &Chain, family: &[Chain], own: Option<Neighbour>) -> Result<Job> {
        let (runs, last, scheduler) = (&chain.runs, chain.last(), self.cluster.scheduler);
        let mut job = outline(chain, scheduler);
        let described = runs.iter().rev().flat_map(snapshots).filter(|seen| !seen.details.is_empty()).take(8);
        job.details = described.fold(Details::default(), |details, seen| details.or(&seen.details()));

        let past = self.past(chain, own, job.attempts[0].ordinal)?;
        if past.has_restart && job.attempts[0].ordinal == 0 {
            job.attempts.iter_mut().for_each(|attempt| attempt.ordinal += 1);
            job.restart_count += 1;
        }
        job.first_submission = past.first_submission;

        let tell = |before: Option<usize>, after: Option<&Run>, restart: Option<u32>| -> Result<Interruption> {
            let case = Case::new(self, chain, family, before.map(|index| &runs[index]), after, &job.details)?;
            let mut told = Interruption { restart, attempt: before, at: case.at, ..case.verdict()? };
            told.loss = match before.map(|index| &runs[index].facts) {
                Some(facts)
                    if told.cause == Cause::RequeuedCron
                        || told.kept_its_work
                        || facts.state == Some(State::Completed) =>
                {
                    Loss::NONE
                }
                Some(facts) => {
                    Loss::of(facts.resources, facts.end.or(told.at).zip(facts.start).map(|(end, start)| end - start))
                }
                None => Loss::default(),
            };
            Ok(told)
        };
        let mut restarts = Vec::new();
        for (index, attempt) in job.attempts.iter().enumerate().filter(|(_, attempt)| attempt.ordinal > 0) {
            let before = index.checked_sub(1);
            let is_next = before.is_some_and(|before| job.attempts[before].ordinal + 1 == attempt.ordinal);
            if let Some(before) =
                before.filter(|&before| !is_next && runs[before].facts.state_is(State::is_interruption))
            {
                restarts.push(tell(Some(before), None, Some(job.attempts[before].ordinal + 1))?);
            }
            let mut restart = tell(before.filter(|_| is_next), Some(&runs[index]), Some(attempt.ordinal))?;
            restart.evidence.extend(past.signs.iter().filter(|_| index == 0).cloned());
            restarts.push(restart);
        }
        let was_lost = last.facts.state_is(State::is_interruption)
            || (last.facts.state == Some(State::Failed) && last.has(Kind::LaunchFailed))
            || (scheduler == Scheduler::Pbs && last.has(Kind::MissingFromNode) && last.facts.end.is_some());
        let counted_from = runs.iter().rposition(|run| run.counter().is_some());
        // A requeued job stays COMPLETING until its nodes are clean, and only its counter shows that it will run again.
        let completing =
            last.rows().filter(|row| row.state == Some(State::Completing)).filter_map(|row| row.restarts).max();
        let is_on_its_way_back =
            completing == job.restart_count.checked_add(1) && (counted_from.is_some() || past.is_empty);
        job.restart_count = job.restart_count.max(completing.unwrap_or(0));
        if last.was_requeued() || is_on_its_way_back {
            restarts.push(tell(Some(runs.len() - 1), None, Some(job.restart_count))?);
        } else if was_lost {
            job.killed = Some(tell(Some(runs.len() - 1), None, None)?);
        }
        job.restarts = restarts;

        let is_unbroken = runs[counted_from.unwrap_or(0)..]
            .iter()
            .tuple_windows()
            .all(|(before, next)| is_seamless(before, next, scheduler));
        let is_known_final = last.has(Kind::KilledByNode)
            || last.has(Kind::KilledByPreemption)
            || last.has(Kind::Ended)
            || job.details.may_requeue == Some(false);
        // A requeued attempt is missing from sacct's time windows until it is eligible.
        let may_go_on = last.facts.state_is(State::is_interruption) && !is_known_final && !last.has(Kind::Snapshot);
        job.count_is_exact = (counted_from.is_some() || past.is_empty) && is_unbroken && !may_go_on;
        job.notes = self.notes(chain)?;
        Ok(job)
    }
}
