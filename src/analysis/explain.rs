//! The whole story of one job.

use itertools::Itertools;

use super::chain::Chain;
use super::engine::Engine;
use crate::model::{Cause, Explanation, Job, JobId, Kind, Part, Period, State, TaskRange, hostlist};
use crate::store::Result;

/// More incidents than fit on a screen are not looked up.
const INCIDENTS_TOLD: usize = 50;

impl Engine<'_> {
    /// None when nothing is known of the job.
    pub fn explain(&self, id: &JobId) -> Result<Option<Explanation>> {
        if let found @ Some(_) = self.explain_member(id.number, id)? {
            return Ok(found);
        }
        match self.store.owner_of_raw_id(self.cluster.id, id.number)?.filter(|_| id.part == Part::Whole) {
            Some((number, part)) => self.explain_member(number, &JobId::new(number, part)),
            None => Ok(None),
        }
    }

    fn explain_member(&self, number: u64, id: &JobId) -> Result<Option<Explanation>> {
        self.with_chains(number, |chains| {
            let newest = |a: &&Chain, b: &&Chain| a.runs[0].began().cmp(&b.runs[0].began());
            let exact = chains.iter().filter(|chain| chain.id.part == id.part && (chain.id.range == id.range || id.range.is_empty()));
            let holds_task = |chain: &&Chain| matches!(id.part, Part::Task(task) if chain.id.part == Part::Range && (chain.id.range.is_empty() || TaskRange::parse(chain.id.range).is_some_and(|range| range.contains(task))));
            let one = exact.max_by(newest).or_else(|| chains.iter().find(holds_task));
            let any = chains.iter().max_by(newest).filter(|_| matches!(id.part, Part::Whole | Part::Range) && id.range.is_empty());
            // A plain number stands for the array or heterogeneous job that has it, unless a plain job had it later.
            let is_whole = any.is_some_and(|any| any.id.part > Part::Raw && chains.len() > 1);
            let Some(chosen) = (if is_whole { any } else { one.or(any) }) else { return Ok(None) };

            let is_same = |chain: &Chain| if is_whole { chain.id.part > Part::Raw } else { chain.id.member() == chosen.id.member() };
            let mut jobs = self.conclude_all(chains, is_same)?;
            let position = if is_whole { jobs.iter().position_max_by_key(|job| (job.restart_count, job.killed.is_some(), job.last().state.is_some_and(State::is_waiting))) } else { jobs.len().checked_sub(1) };
            let Some((position, chain)) = position.and_then(|position| Some((position, chains.iter().filter(|chain| is_same(chain)).nth(position)?))) else { return Ok(None) };
            self.name_incidents(&mut jobs)?;
            let mut job = if is_whole { jobs[position].clone() } else { jobs.remove(position) };
            self.name_preemptors(&mut job)?;
            let (members, namesakes) = if is_whole { (jobs, Vec::new()) } else { (Vec::new(), jobs) };
            let told = members.iter().chain([&job]).flat_map(Job::interruptions).filter_map(|told| told.fault_at.or(told.at).zip(told.incident.as_ref()));
            let mut incidents = Vec::new();
            for (at, id) in told.unique_by(|(_, id)| *id).tail(INCIDENTS_TOLD) {
                let nearby = self.store.incidents(self.cluster.id, Period { from: at - 3600, to: at })?;
                incidents.extend(nearby.into_iter().find(|incident| incident.id == *id));
            }
            Ok(Some(Explanation {
                cluster: self.cluster.clone(),
                stuck: self.stuck(chain, &job, &std::cell::OnceCell::new())?,
                site_appends_output: self.server()?.server("jobfileappend").is_some_and(|setting| setting.is_true()),
                is_live: false,
                is_stored: self.store.path().is_some(),
                not_visible: Vec::new(),
                job,
                incidents,
                namesakes,
                members,
            }))
        })
    }

    /// The jobs are those of one number.
    pub(super) fn name_incidents(&self, jobs: &mut [Job]) -> Result<()> {
        let Some(number) = jobs.first().map(|job| job.number) else { return Ok(()) };
        let hits = self.store.hits_of(self.cluster.id, number)?;
        let ids: foldhash::HashMap<_, _> =
            hits.iter().map(|hit| ((hit.job.as_str(), hit.restart, hit.at), &hit.incident)).collect();
        for Job { label, restarts, killed, .. } in jobs {
            for told in restarts.iter_mut().chain(killed) {
                told.incident =
                    ids.get(&(label.as_str(), told.restart, told.fault_at.or(told.at))).and_then(|id| (*id).clone());
            }
        }
        Ok(())
    }

    /// Without a log, the preemptor is the one job that started on the victim's nodes right after it.
    fn name_preemptors(&self, job: &mut Job) -> Result<()> {
        const MOST_LOOKED_UP: usize = 5;
        const HANDOVER_SECONDS: i64 = 90;
        let Job { restarts, killed, attempts, number, .. } = job;
        let unnamed =
            restarts.iter_mut().chain(killed).rev().filter(|told| told.cause == Cause::Preempted && told.by.is_none());
        for told in unnamed.take(MOST_LOOKED_UP) {
            let Some((at, index)) = told.at.zip(told.attempt) else { continue };
            let own = hostlist::expand(&attempts[index].nodes).names;
            let blocks = self.store.blocks_submitted_by(self.cluster.id, at, 2)?;
            let records: Vec<_> =
                blocks.iter().map(|block| block.records(|other| other != *number)).flatten_ok().try_collect()?;
            let took_over = records.iter().filter(|seen| {
                let start = if seen.kind == Kind::Started { seen.at } else { seen.start };
                start.is_some_and(|start| (at..=at + HANDOVER_SECONDS).contains(&start))
                    && seen.submit <= Some(at)
                    && hostlist::expand(seen.nodes).names.iter().any(|node| own.contains(node))
            });
            if let Ok(seen) = took_over.unique_by(|seen| (seen.id.number, seen.id.part)).exactly_one() {
                let by = seen.id.label(self.cluster.scheduler);
                told.evidence.push(self.cite(
                    seen.origin,
                    format!("job {by} started on the same nodes right after, so it likely took them"),
                ));
                told.by = Some(by);
            }
        }
        Ok(())
    }
}
