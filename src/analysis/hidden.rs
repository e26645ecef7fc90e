//! Whether runs came before the first one on record, as when sacct was run without `-D`.

use std::rc::Rc;

use super::chain::{Chain, Run};
use super::engine::Engine;
use super::order::{self, Neighbour, Neighbours, Order, has_default_requeue_delay, shows_a_wait};
use crate::model::{Basis, Evidence, FirstSubmission, Kind, Period, Scheduler, Seen, Time};
use crate::store::{Direction, Failure, Result};

/// What lies before the first run on record.
#[derive(Default)]
pub struct Past {
    /// At least one restart does.
    pub has_restart: bool,
    /// The first run on record is known to be the first.
    pub is_empty: bool,
    pub signs: Vec<Evidence>,
    pub first_submission: FirstSubmission,
}

impl Engine<'_> {
    /// The jobs that a node failure ended in the second of a requeue, or just before it.
    pub(super) fn failures_beside(&self, run: &Run) -> Result<Rc<[Failure]>> {
        let submit = run.facts.submit.filter(|_| run.facts.basis != Basis::Minute);
        submit.map_or(Ok(Rc::default()), |submit| self.failures(Period { from: submit - 1, to: submit }))
    }

    /// Whether a node failure could have ended an earlier run that is not on record. It could not if the same source
    /// has both runs of another job that was requeued then, since it would have both of this one's too.
    fn failure_may_hide_a_run(&self, number: u64, run: &Run) -> Result<bool> {
        const MOST_CHECKED: usize = 200;
        let failures = self.failures_beside(run)?;
        let mut others = failures.iter().filter(|failure| !failure.is_of(number));
        let same_source = |failure: &&Failure| run.rows().any(|row| row.origin.source == failure.origin.source);
        for failure in others.clone().filter(same_source).take(MOST_CHECKED) {
            let Some(block) = self.store.block_of(self.cluster.id, failure.number)? else { continue };
            let is_next_run = |seen: &Seen| {
                seen.origin.source == failure.origin.source
                    && seen.origin != failure.origin
                    && seen.submit >= Some(failure.at)
                    && seen.id.label(Scheduler::Slurm) == failure.job
            };
            if block.records(|other| other == failure.number)?.iter().any(is_next_run) {
                return Ok(false);
            }
        }
        Ok(others.next().is_some())
    }

    /// Evidence that Eligible follows Submit by exactly the time that this site makes a requeued job wait.
    pub(super) fn requeue_delay_sign(&self, run: &Run) -> Result<Option<Evidence>> {
        let server = self.server()?;
        let set = server.option("schedulerparameters", "requeue_delay").or(server.option("authinfo", "cred_expire"));
        let set = set.and_then(|seconds| seconds.parse::<i64>().ok());
        Ok(run.rows().find_map(|row| {
            let delay = row.eligible? - row.submit?;
            let fits =
                has_default_requeue_delay(row) || set.is_some_and(|set| set > 2 && (set..=set + 1).contains(&delay));
            fits.then(|| self.cite(row.origin, format!("Eligible is {delay} s after Submit, Slurm's requeue delay")))
        }))
    }

    pub(super) fn past(&self, chain: &Chain, own: Option<Neighbour>, counted: u32) -> Result<Past> {
        let (first, number) = (&chain.runs[0], chain.id.number);
        let was_ready_at_once = first.facts.eligible.is_some() && !first.rows().any(|row| shows_a_wait(row));
        let is_pbs = self.cluster.scheduler == Scheduler::Pbs;
        let is_first = first.has(Kind::Submitted)
            || first.has(Kind::CronEntry)
            || (was_ready_at_once && !is_pbs)
            || first.counter().is_some();
        let Some(submit) = first.facts.submit.filter(|_| !is_pbs && (counted > 0 || !is_first)) else {
            return Ok(Past { is_empty: is_first && counted == 0, ..Past::default() });
        };

        let zone = first.rows().find(|row| row.basis != Basis::Absolute).map(|row| self.zone_of(row.origin.source));
        let lower = self.neighbours(number, Direction::Down, order::LOWER)?;
        // The very next ids nearly always settle it.
        let mut higher = self.neighbours(number, Direction::Up, 4)?;
        if !matches!((Neighbours { own, lower: &lower, higher: &higher }).judge(number, submit, zone), Order::Behind(_))
        {
            higher = self.neighbours(number, Direction::Up, order::HIGHER)?;
        }
        let neighbours = Neighbours { own, lower: &lower, higher: &higher };
        let order = neighbours.judge(number, submit, zone);

        let waited = first.rows().find(|row| shows_a_wait(row));
        let delay = self.requeue_delay_sign(first)?;
        let only_begin_time = waited.is_some_and(|row| row.eligible.is_none() && !row.never_eligible);
        let beside_a_failure = || self.failure_may_hide_a_run(number, first);
        let has_counter = chain.runs.iter().any(|run| run.counter().is_some());
        let has_restart = match order {
            _ if has_counter => counted > 0,
            Order::Behind(_) => waited.is_some() || beside_a_failure()?,
            Order::Fresh => false,
            Order::InPlace => first.rows().any(|row| has_default_requeue_delay(row)) && beside_a_failure()?,
            Order::Unknown => {
                (delay.is_some() || (only_begin_time && !neighbours.next_is_beside(submit))) && beside_a_failure()?
            }
        };
        if !has_restart {
            // A failed launch requeues a job within a second or two, so a job that waited needs more than order:
            // a requeue never keeps the second in which the id before it was handed out.
            let is_pinned = lower.iter().chain(&own).any(|other| other.is_fresh && other.submit == submit);
            let was_never_blocked = waited.is_none() && first.facts.reason.is_empty();
            let is_in_order = matches!(order, Order::Fresh) || neighbours.is_dense_above(number);
            let is_empty = !matches!(order, Order::Behind(_)) && (is_pinned || (was_never_blocked && is_in_order));
            return Ok(Past { is_empty, ..Past::default() });
        }

        let mut past = Past { has_restart, ..Past::default() };
        let mut latest = submit;
        if let Order::Behind(witness) = order {
            let says = if witness.number == number {
                "other tasks of its array have an earlier Submit".into()
            } else {
                format!("job {} has a higher id but an earlier Submit", witness.number)
            };
            past.signs.push(self.cite(witness.origin, says));
            (latest, past.first_submission.not_after) = (witness.submit, Some((witness.submit, witness.number)));
        }
        if let Some(row) = waited.filter(|_| delay.is_none()) {
            past.signs.push(self.cite(row.origin, "it had to wait before it was eligible, as a requeued job does"));
        }
        past.first_submission.not_before =
            lower_bound(own.filter(|own| own.submit < submit).iter().chain(lower.iter().rev()), latest);
        Ok(past)
    }
}

fn lower_bound<'n>(nearest_first: impl IntoIterator<Item = &'n Neighbour>, latest: Time) -> Option<(Time, u64)> {
    nearest_first
        .into_iter()
        .find(|lower| lower.is_fresh && lower.submit <= latest)
        .map(|lower| (lower.submit, lower.number))
}
