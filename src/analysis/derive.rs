//! Brings the stored conclusions up to date with the observations.

use itertools::Itertools;

use super::chain::Chain;
use super::engine::{Engine, ZoneMismatch};
use super::order::shows_a_wait;
use crate::model::{Hit, Interruption, Job, Part, Period, State, hostlist};
use crate::store::Result;

/// Jobs to a transaction: about a second's work at most.
const JOBS_AT_A_TIME: u32 = 8000;

fn hit(job: &Job, interruption: &Interruption) -> Hit {
    let attempt = interruption.attempt.map(|index| &job.attempts[index]);
    Hit {
        number: job.number,
        job: job.label.clone(),
        at: interruption.fault_at.or(interruption.at),
        restart: interruption.restart,
        user: job.user.clone(),
        account: job.account.clone(),
        partition: job.partition.clone(),
        cause: interruption.cause,
        confidence: interruption.confidence,
        nodes: interruption.nodes.clone(),
        by: interruption.by.clone(),
        width: attempt
            .map_or(0, |attempt| attempt.resources.nodes.max(hostlist::count(&attempt.nodes).try_into().unwrap_or(0))),
        loss: interruption.loss,
        incident: None,
    }
}

/// Whether the full analysis could say more of this chain than its outline does. Most tasks of a notable array are plain.
pub(super) fn needs_analysis(chain: &Chain, array_submit: Option<crate::model::Time>) -> bool {
    let [run] = &chain.runs[..] else { return true };
    let is_plain = |seen: &crate::model::Seen| !super::screen::is_alarming(seen);
    let may_hide_a_run = run.facts.restarts.is_none() && (shows_a_wait(&run.facts) || run.facts.eligible.is_none());
    let came_with_its_array = chain.id.part > Part::Raw && array_submit.is_some() && run.facts.submit == array_submit;
    !run.seen.iter().all(is_plain)
        || run.facts.state_is(State::is_interruption)
        || !chain.shifts.is_empty()
        || (may_hide_a_run && !came_with_its_array)
}

/// When an array was submitted, if one of its tasks shows it.
pub(super) fn array_submit(chains: &[Chain]) -> Option<crate::model::Time> {
    chains
        .iter()
        .map(|chain| &chain.runs[0].facts)
        .find(|facts| facts.eligible.is_some() && !shows_a_wait(facts))?
        .submit
}

impl Engine<'_> {
    /// Returns the sources that turned out to be in another zone than they were read in.
    pub fn derive(&self) -> Result<Vec<ZoneMismatch>> {
        let (store, cluster) = (self.store, self.cluster.id);
        let mut mismatches: Vec<ZoneMismatch> = Vec::new();
        let mut is_first_round = true;
        loop {
            let is_done = store.atomically(|| {
                let mut periods =
                    if std::mem::take(&mut is_first_round) { store.spread_staleness(cluster)? } else { Vec::new() };
                let stale = store.stale_jobs(cluster, JOBS_AT_A_TIME)?;
                for &number in &stale {
                    periods.extend(self.derive_number(number, &mut mismatches)?);
                }
                self.regroup(periods)?;
                store.forget_stale_periods(cluster)?;
                Ok(store.stale_jobs(cluster, 1)?.is_empty())
            })?;
            if is_done {
                return Ok(mismatches);
            }
        }
    }

    /// Returns the periods in which its incidents may have changed.
    fn derive_number(&self, number: u64, mismatches: &mut Vec<ZoneMismatch>) -> Result<Vec<Period>> {
        let (store, cluster) = (self.store, self.cluster.id);
        let (jobs, raw_ids) = self.with_chains(number, |chains| {
            for shift in chains.iter().flat_map(|chain| &chain.shifts) {
                if !mismatches.iter().any(|known| known.source == self.cite(shift.origin, "").source) {
                    mismatches.push(self.mismatch(shift));
                }
            }
            let submit = array_submit(chains);
            let raw_ids = chains
                .iter()
                .filter(|chain| chain.id.part > Part::Raw)
                .flat_map(|chain| &chain.runs)
                .filter_map(|run| run.facts.raw_id);
            Ok((
                self.conclude_all(chains, |chain| needs_analysis(chain, submit))?,
                (!chains.is_empty()).then(|| raw_ids.minmax().into_option()),
            ))
        })?;
        let restarted = jobs.iter().filter(|job| job.restart_count > 0).map(Job::line).collect_vec();
        let hits =
            jobs.iter().flat_map(|job| job.interruptions().map(|interruption| hit(job, interruption))).collect_vec();
        let mut times = store.replace_conclusions(cluster, number, &restarted, &hits)?;
        // A record that knew only a raw id may have passed for a job of its own until its array arrived, or the reverse.
        match raw_ids {
            None => store
                .owner_of_raw_id(cluster, number)?
                .filter(|(owner, _)| *owner != number)
                .map_or(Ok(()), |(owner, _)| store.mark_job_stale(cluster, owner))?,
            Some(Some((low, high))) if !store.blocks_with_raw_ids(cluster, low, high)?.is_empty() => {
                for raw_id in store.notable_between(cluster, low.max(number + 1), high)? {
                    if self.with_chains(raw_id, |chains| Ok(chains.is_empty()))? {
                        times.extend(store.replace_conclusions(cluster, raw_id, &[], &[])?);
                    }
                }
            }
            Some(_) => {}
        }
        Ok(times.into_iter().chain(hits.iter().filter_map(|hit| hit.at)).map(|at| Period::around(at, 0)).collect())
    }
}
