//! Goes through the jobs of a cluster.

use itertools::Itertools;

use super::conclude::outline;
use super::derive::{array_submit, needs_analysis};
use super::engine::Engine;
use crate::model::{Job, JobLine, Period, State, Stuck, StuckCause, hostlist};
use crate::store::{BlockFilter, Error, Result};

#[derive(Clone, Debug)]
pub struct JobFilter {
    pub period: Period,
    pub user: Option<String>,
    pub node: Option<String>,
}

impl JobFilter {
    pub fn accepts(&self, job: &JobLine) -> bool {
        let life = Period { from: job.first.unwrap_or(Period::ALL.from), to: job.last.unwrap_or(Period::ALL.to) };
        self.period.overlaps(life)
            && self.user.as_ref().is_none_or(|user| job.user.as_ref() == Some(user))
            && self.node.as_ref().is_none_or(|node| hostlist::expand(&job.nodes).names.contains(node))
    }
}

impl Engine<'_> {
    /// Goes through the blocks that reach into the period, in order of their job ids.
    pub(super) fn each_block<R: Send, E: From<Error>>(
        &self,
        period: Period,
        work: impl Fn(&Engine, i64) -> Result<R> + Sync,
        mut take: impl FnMut(R) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        const BLOCKS_TO_A_THREAD: usize = 16;
        let ids = self.store.block_ids(self.cluster.id, BlockFilter { period, only_open: false })?;
        self.in_parts(
            ids.chunks(BLOCKS_TO_A_THREAD),
            |engine, ids| ids.iter().map(|id| work(engine, *id)).collect(),
            |results: Vec<R>| results.into_iter().try_for_each(&mut take),
        )
    }

    /// Calls `prepare` with the jobs of each block that reaches into the period, and `visit` with its results in order.
    /// Only the jobs that show a sign of trouble get causes and an exact count.
    pub fn scan<R: Send, E: From<Error>>(
        &self,
        period: Period,
        prepare: impl Fn(Vec<Job>) -> R + Sync,
        visit: impl FnMut(R) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        self.each_block(period, |engine, id| engine.jobs_in_block(id).map(&prepare), visit)
    }

    fn jobs_in_block(&self, id: i64) -> Result<Vec<Job>> {
        let Some(block) = self.store.block(id)? else { return Ok(Vec::new()) };
        let records = block.records(|_| true)?;
        let Some((first, last)) = records.first().zip(records.last()) else { return Ok(Vec::new()) };
        let notable = self.store.notable_between(self.cluster.id, first.id.number, last.id.number)?;
        let mut jobs = Vec::with_capacity(records.len());
        for family in records.chunk_by(|a, b| a.id.number == b.id.number) {
            self.link(family, |chains| {
                if !notable.contains(&family[0].id.number) {
                    jobs.extend(chains.iter().map(|chain| outline(chain, self.cluster.scheduler)));
                    return Ok(());
                }
                let submit = array_submit(chains);
                let mut concluded = self.conclude_all(chains, |chain| needs_analysis(chain, submit))?;
                self.name_incidents(&mut concluded)?;
                let mut concluded = concluded.into_iter();
                jobs.extend(chains.iter().filter_map(|chain| {
                    if needs_analysis(chain, submit) {
                        concluded.next()
                    } else {
                        Some(outline(chain, self.cluster.scheduler))
                    }
                }));
                Ok(())
            })?;
        }
        Ok(jobs)
    }

    pub fn restarted_jobs(&self, filter: &JobFilter) -> Result<Vec<JobLine>> {
        Ok(self.store.restarted_jobs(self.cluster.id)?.into_iter().filter(|job| filter.accepts(job)).collect())
    }

    /// Every job whose newest record waits, or runs on a dead node.
    pub fn waiting_jobs(&self, filter: &JobFilter) -> Result<Vec<(Job, Stuck)>> {
        let site = std::cell::OnceCell::new();
        let mut found = Vec::new();
        self.with_open_chains(filter.period, |chains| {
            for chain in chains.iter().filter(|chain| !chain.last().facts.state_is(State::has_ended)) {
                let mut job = outline(chain, self.cluster.scheduler);
                if filter.accepts(&job.line())
                    && (job.last().state.is_some_and(State::is_waiting) || self.stuck(chain, &job, &site)?.is_some())
                {
                    job = self.conclude_all(chains, |other| std::ptr::eq(other, chain))?.pop().unwrap_or(job);
                    found.extend(self.stuck(chain, &job, &site)?.map(|stuck| (job, stuck)));
                }
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Those for which something is wrong, as opposed to those that only wait their turn.
    pub fn stuck_jobs(&self, filter: &JobFilter) -> Result<Vec<(Job, Stuck)>> {
        Ok(self.waiting_jobs(filter)?.into_iter().filter(|(_, stuck)| stuck.cause < StuckCause::Waiting).collect())
    }

    /// The jobs that have no record of their end.
    pub fn open_jobs(&self) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        self.with_open_chains(Period::ALL, |chains| {
            for chain in chains
                .iter()
                .filter(|chain| chain.last().was_requeued() || !chain.last().facts.state_is(State::has_ended))
            {
                let details = super::conclude::snapshots(chain.last())
                    .fold(crate::model::Details::default(), |details, seen| details.or(&seen.details()));
                jobs.push(Job { details, ..outline(chain, self.cluster.scheduler) });
            }
            Ok(())
        })?;
        Ok(jobs)
    }

    fn with_open_chains(
        &self,
        period: Period,
        mut visit: impl FnMut(&[super::chain::Chain]) -> Result<()>,
    ) -> Result<()> {
        for id in self.store.block_ids(self.cluster.id, BlockFilter { period, only_open: true })? {
            let Some(block) = self.store.block(id)? else { continue };
            let records = block.records(|_| true)?;
            let has_ended = |family: &[crate::model::Seen]| matches!(family, [only] if only.state_is(|state| state.has_ended() && state != State::Requeued));
            for family in
                records.chunk_by(|a, b| a.id.number == b.id.number).filter(|family| !has_ended(family)).collect_vec()
            {
                self.link(family, &mut visit)?;
            }
        }
        Ok(())
    }
}
