//! Answers from the local scheduler, through a database in memory. Each round of questions runs side by side.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::context::Context;
use super::ingest::{Ingest, Reading};
use crate::analysis::Engine;
use crate::collect::slurm::{self, Sacct};
use crate::collect::{Capture, Query, RunError, pbs, run_side_by_side};
use crate::model::{Cause, DAY, Explanation, Family, JobId, Period, Scheduler, State};
use crate::store::Store;

/// Node failures are rare, so the last week's are fetched at once, before it is known which are needed.
const RECENT: i64 = 7 * DAY;
const OWN_JOBS_SINCE: i64 = 14 * DAY;
/// How many of a job's latest interruptions get a search for other victims.
const MOMENTS_SEARCHED: usize = 4;
const SAME_MOMENT: i64 = 5;

pub struct Live<'l> {
    context: &'l Context,
    store: &'l Store,
    scheduler: Scheduler,
    limit: Duration,
    cluster: Option<String>,
    not_visible: Vec<String>,
}

impl<'l> Live<'l> {
    pub fn new(context: &'l Context, store: &'l Store, scheduler: Scheduler, limit: Duration) -> Self {
        Live { context, store, scheduler, limit, cluster: None, not_visible: Vec::new() }
    }

    pub fn engines(&self) -> Result<Vec<Engine<'l>>> {
        Ok(self.store.clusters()?.into_iter().map(|cluster| Engine::new(self.store, cluster)).collect())
    }

    fn ingest(&self) -> Result<Ingest<'l>> {
        Ingest::new(self.context, self.store, self.cluster.as_ref(), &Reading::default())
    }

    /// Runs a round and stores what came back. Returns the failures, each with its place in the round.
    fn ask(&mut self, queries: &[Query]) -> Result<Vec<(usize, RunError)>> {
        let (captures, failures): (Vec<Capture>, Vec<_>) = run_side_by_side(queries, self.limit)
            .into_iter()
            .enumerate()
            .map(|(index, result)| result.map_err(|error| (index, error)))
            .partition_result();
        self.cluster =
            self.cluster.take().or_else(|| captures.iter().find_map(|capture| capture.setting("ClusterName")));
        let mut ingest = self.ingest()?;
        for capture in &captures {
            self.note_privacy(capture);
            if capture.query.name != slurm::database_config().name {
                ingest.add_capture(capture, &capture.query.name, self.context.now)?;
            }
        }
        ingest.finish()?;
        Ok(failures.into_iter().filter(|(_, error)| !error.is_unknown_job()).collect())
    }

    fn note_privacy(&mut self, capture: &Capture) {
        let private =
            capture.setting("PrivateData").filter(|_| !rustix::process::geteuid().is_root()).unwrap_or_default();
        let hidden = [
            ("jobs", "Other users' jobs are not visible to you (PrivateData), so more may have been hit."),
            (
                "events",
                "Node events are not visible to you (PrivateData), so the cause may stop short of what an administrator can see.",
            ),
        ];
        self.not_visible
            .extend(hidden.into_iter().filter(|(what, _)| private.contains(what)).map(|(_, note)| note.to_owned()));
    }

    /// A round whose failures only leave the answer thinner.
    fn ask_also(&mut self, queries: &[Query]) -> Result<()> {
        let failures =
            self.ask(queries)?.into_iter().filter(|(index, _)| queries[*index].name != slurm::database_config().name);
        self.not_visible
            .extend(failures.map(|(index, error)| format!("Not visible ({}): {error}.", queries[index].name)));
        Ok(())
    }

    pub fn own_jobs(&mut self) -> Result<()> {
        let uid = rustix::process::getuid().as_raw();
        let queries = match self.scheduler {
            Scheduler::Slurm => {
                let sacct = Sacct::probe(self.limit)?.without_qos().without_sizes();
                vec![sacct.of_user(uid, self.context.now - OWN_JOBS_SINCE), slurm::waiting_jobs(uid)]
            }
            Scheduler::Pbs => vec![pbs::all_jobs()],
        };
        self.ask(&queries)?.into_iter().find(|(index, _)| *index == 0).map_or(Ok(()), |(_, error)| Err(error.into()))
    }

    fn told(&self, id: &JobId) -> Result<Option<Explanation>> {
        Ok(self.engines()?.first().map(|engine| engine.explain(id)).transpose()?.flatten())
    }

    /// Adds the job's output file, and what `collect` stored from this cluster. False when the database is of another.
    fn add_own_evidence(
        &self,
        number: u64,
        output: Option<&Path>,
        stored: Option<&Store>,
        is_forced: bool,
    ) -> Result<bool> {
        let live = self.store.clusters()?.pop();
        let mut ingest = self.ingest()?;
        ingest.add_paths(&output.map(Path::to_owned).into_iter().collect_vec())?;
        if let Some(stored) = stored {
            let is_local = |name: &String| {
                live.as_ref().is_some_and(|live| live.name == *name) || self.scheduler == Scheduler::Pbs
            };
            let local = stored
                .clusters()?
                .into_iter()
                .find(|cluster| cluster.scheduler == self.scheduler && is_local(&cluster.name));
            let is_asked_for = |name: &String| self.context.cluster.as_ref().is_none_or(|wanted| wanted == name);
            match local.filter(|cluster| {
                is_asked_for(&cluster.name)
                    && (is_forced || stored.collection_note(cluster.id, "since").is_ok_and(|note| note.is_some()))
            }) {
                Some(cluster) => stored.copy_job(&cluster, number, &mut ingest.staging)?,
                None if !is_forced => return Ok(false),
                None => {}
            }
        }
        ingest.finish()?;
        Ok(true)
    }

    pub fn explain(
        &mut self,
        id: &JobId,
        output: Option<&Path>,
        stored: Option<&Store>,
        is_forced: bool,
    ) -> Result<Option<Explanation>> {
        let recent = Period { from: self.context.now - RECENT, to: self.context.now + 60 };
        let probed =
            (self.scheduler == Scheduler::Slurm).then(|| Sacct::probe(self.limit).map(|sacct| sacct.without_qos()));
        let controller = [slurm::job(Some(id.number)), slurm::config()];
        // Sizes only put a figure on a loss, so they wait until one is found.
        let first = match probed.as_ref().map(|probed| probed.as_ref().map(Sacct::without_sizes)) {
            Some(Ok(sacct)) => {
                [sacct.jobs(&[id.number]), sacct.ended("NF", recent)].into_iter().chain(controller).collect()
            }
            Some(Err(_)) => controller.to_vec(),
            None => pbs::job(&id.label(Scheduler::Pbs)).into_iter().chain(pbs::site()).collect(),
        };
        let mut failures = self.ask(&first)?;
        let (sacct, main_failure) = match probed.transpose() {
            Ok(sacct) => (sacct, failures.extract_if(.., |(index, _)| *index == 0).next().map(|(_, error)| error)),
            Err(error) => (None, Some(error)),
        };
        // Without accounting, the controller alone can still tell of a job that it holds.
        match main_failure {
            Some(error) if stored.is_some() || self.told(id)?.is_none() => return Err(error.into()),
            Some(ref error) => self.not_visible.push(format!("Earlier runs are not visible: {error}.")),
            None => self.not_visible.extend(
                failures.iter().map(|(index, error)| format!("Not visible ({}): {error}.", first[*index].name)),
            ),
        }
        let number = self.told(id)?.map_or(id.number, |told| told.job.number);
        if (output.is_some() || stored.is_some()) && !self.add_own_evidence(number, output, stored, is_forced)? {
            return Ok(None);
        }
        let Some(told) = self.told(id)? else { return Ok(None) };
        let waits = told.job.last().state.is_some_and(State::is_waiting);
        match sacct.as_ref().filter(|_| main_failure.is_none()) {
            Some(sacct) => self.follow_up(sacct, &told, recent)?,
            None if waits && self.scheduler == Scheduler::Slurm => self.ask_also(&[slurm::nodes()])?,
            None => {}
        }
        let mut told = self.told(id)?.unwrap_or(told);
        if main_failure.is_none() && (told.job.attempts.len() as u32) < told.job.last().ordinal + 1 {
            self.not_visible
                .push("Some earlier runs are not visible: accounting has purged them, or never got them.".into());
        }
        // `sacct -D -j` hides nothing, so a chain that starts at the first submission is whole.
        told.job.count_is_exact |=
            sacct.is_some() && main_failure.is_none() && told.job.attempts.len() as u32 == told.job.last().ordinal + 1;
        told.not_visible = std::mem::take(&mut self.not_visible).into_iter().unique().collect();
        Ok(Some(Explanation { is_live: true, ..told }))
    }

    fn follow_up(&mut self, sacct: &Sacct, told: &Explanation, recent: Period) -> Result<()> {
        let interruptions = told
            .members
            .iter()
            .chain([&told.job])
            .flat_map(|job| job.interruptions())
            .filter(|own| own.cause != Cause::RequeuedCron);
        let moments =
            interruptions.filter_map(|own| Some((own.at?, own.cause.family()))).sorted().dedup().collect_vec();
        let mut queries = Vec::new();
        if let Some(span) = Period::spanning(moments.iter().map(|(at, _)| *at)) {
            queries.extend([
                slurm::events(Period { from: span.from - 60, to: (span.to + DAY).min(recent.to) }),
                slurm::database_config(),
            ]);
        }
        let (fetched, others): (Vec<_>, Vec<_>) =
            moments.iter().copied().partition(|(at, family)| *family == Family::Node && recent.contains(*at));
        let with_sizes = Period::spanning(fetched.iter().map(|(at, _)| *at));
        queries.extend(with_sizes.map(|span| sacct.ended("NF", span.widened(SAME_MOMENT))));
        let windows = others.iter().map(|(at, _)| Period::around(*at, SAME_MOMENT));
        queries.extend(
            Period::merged(windows.collect(), 600)
                .into_iter()
                .tail(MOMENTS_SEARCHED)
                .map(|window| sacct.ended("NF,PR,RQ", window)),
        );
        queries.extend((!moments.is_empty()).then(|| sacct.jobs(&[told.job.number])));
        if told.job.last().state.is_some_and(State::is_waiting) {
            queries.extend(slurm::site().into_iter().chain([slurm::associations(told.job.account.as_deref())]));
        }
        // Only their later rows show whether the other victims were requeued or killed.
        let mut asked = vec![told.job.number];
        for _ in 0..2 {
            let Some(cluster) = self.store.clusters()?.pop() else { break };
            let hits: Vec<_> = moments
                .iter()
                .map(|(at, _)| self.store.hits(cluster.id, Period::around(*at, SAME_MOMENT)))
                .flatten_ok()
                .try_collect()?;
            let victims = hits
                .iter()
                .filter(|hit| hit.restart.is_none() && !asked.contains(&hit.number))
                .map(|hit| hit.number)
                .unique()
                .take(4 * slurm::IDS_PER_QUERY)
                .collect_vec();
            queries.extend(victims.chunks(slurm::IDS_PER_QUERY).map(|numbers| sacct.without_sizes().jobs(numbers)));
            asked.extend(victims);
            if !queries.is_empty() {
                self.ask_also(&std::mem::take(&mut queries))?;
            }
        }
        Ok(())
    }
}
