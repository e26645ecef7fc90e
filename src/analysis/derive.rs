//! Brings the stored conclusions up to date with the observations.

use itertools::Itertools;

use super::chain::Chain;
use super::engine::{Engine, ZoneMismatch};
use super::order::shows_a_wait;
use crate::model::{Hit, Interruption, Job, JobLine, Part, Period, State, hostlist};
use crate::store::Result;

/// Jobs to a transaction: about a second's work at most.
const JOBS_AT_A_TIME: u32 = 16_000;
const JOBS_TO_A_THREAD: usize = 300;

/// What is concluded of one job number, ready to be stored.
struct Derived {
    number: u64,
    restarted: Vec<JobLine>,
    hits: Vec<Hit>,
    mismatches: Vec<ZoneMismatch>,
    /// Its tasks' lowest and highest raw id; the outer None when it has no jobs of its own.
    raw_ids: Option<Option<(u64, u64)>>,
}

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
                let conclude =
                    |engine: &Engine, numbers: &[u64]| numbers.iter().map(|number| engine.derived(*number)).collect();
                self.in_parts(stale.chunks(JOBS_TO_A_THREAD), conclude, |part: Vec<Derived>| {
                    for derived in part {
                        periods.extend(self.put(&derived)?);
                        for mismatch in derived.mismatches {
                            if !mismatches.iter().any(|known| known.source == mismatch.source) {
                                mismatches.push(mismatch);
                            }
                        }
                    }
                    Result::Ok(())
                })?;
                self.regroup(periods)?;
                store.forget_stale_periods(cluster)?;
                Ok(store.stale_jobs(cluster, 1)?.is_empty())
            })?;
            if is_done {
                return Ok(mismatches);
            }
        }
    }

    fn derived(&self, number: u64) -> Result<Derived> {
        self.with_chains(number, |chains| {
            let shifts = chains.iter().flat_map(|chain| &chain.shifts).unique_by(|shift| shift.origin.source);
            let submit = array_submit(chains);
            let jobs = self.conclude_all(chains, |chain| needs_analysis(chain, submit))?;
            let raw_ids = chains
                .iter()
                .filter(|chain| chain.id.part > Part::Raw)
                .flat_map(|chain| &chain.runs)
                .filter_map(|run| run.facts.raw_id);
            Ok(Derived {
                number,
                restarted: jobs.iter().filter(|job| job.restart_count > 0).map(Job::line).collect(),
                hits: jobs
                    .iter()
                    .flat_map(|job| job.interruptions().map(|interruption| hit(job, interruption)))
                    .collect(),
                mismatches: shifts.map(|shift| self.mismatch(shift)).collect(),
                raw_ids: (!chains.is_empty()).then(|| raw_ids.minmax().into_option()),
            })
        })
    }

    /// Returns the periods in which its incidents may have changed.
    fn put(&self, derived: &Derived) -> Result<Vec<Period>> {
        let (store, cluster, &Derived { number, ref restarted, ref hits, raw_ids, .. }) =
            (self.store, self.cluster.id, derived);
        let mut times = store.replace_conclusions(cluster, number, restarted, hits)?;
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
