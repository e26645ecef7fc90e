//! How often nodes fail under jobs, how long repairs take, and how much of the work survives.

use itertools::Itertools;
use polars::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::chain::Run;
use super::engine::Engine;
use crate::model::{Cause, DAY, Family, HOUR, Hit, Period, Time, hostlist};

/// With fewer failures the rate is too uncertain to plan checkpoints on.
pub const FAILURES_FOR_ADVICE: u32 = 10;
/// The time that writing one checkpoint is taken to cost.
pub const CHECKPOINT_SECONDS: f64 = 300.0;
/// Job sizes are grouped by powers of this.
const SIZE_STEP: u32 = 4;

#[derive(Clone, Debug, serde::Serialize)]
pub struct SizeRow {
    pub least_nodes: u32,
    pub most_nodes: u32,
    pub run_hours: f64,
    /// Runs of this size that a node ended.
    pub failures: u32,
    pub mean_hours_to_failure: Option<f64>,
    /// Young and Daly's interval, from the cluster's rate and the mean size of these jobs.
    pub checkpoint_hours: Option<f64>,
}

#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Reliability {
    pub attempts: u64,
    /// Each run's nodes times its length, so a node that jobs share counts once for each of them.
    pub node_days: f64,
    pub cpu_hours: f64,
    /// Runs that a node ended.
    pub failures: u32,
    pub failures_per_1000_node_days: Option<f64>,
    /// The exact 95% interval for a Poisson rate.
    pub failure_rate_interval: Option<(f64, f64)>,
    pub repairs: u32,
    pub median_hours_to_repair: Option<f64>,
    pub mean_hours_to_repair: Option<f64>,
    pub share_not_lost: Option<f64>,
    pub by_size: Vec<SizeRow>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] crate::store::Error),
    #[error(transparent)]
    Polars(#[from] PolarsError),
}

fn poisson_interval(count: u32) -> Option<(f64, f64)> {
    let bound = |freedom: u32, share: f64| ChiSquared::new(freedom.into()).ok().map(|chi| chi.inverse_cdf(share) / 2.0);
    Some((bound(2 * count, 0.025).unwrap_or(0.0), bound(2 * count + 2, 0.975)?))
}

fn size_class(nodes: u32) -> u32 {
    if nodes <= 1 { 0 } else { (nodes - 1).ilog(SIZE_STEP) + 1 }
}

/// Run time inside the period, by size class: attempts, seconds, node-seconds and CPU-seconds.
type Exposure = std::collections::BTreeMap<u32, [f64; 4]>;

fn add(exposure: &mut Exposure, class: u32, more: [f64; 4]) {
    exposure.entry(class).or_default().iter_mut().zip(more).for_each(|(sum, own)| *sum += own);
}

/// `newest` is as far as the evidence reaches.
fn add_runs(exposure: &mut Exposure, runs: &[Run], period: Period, newest: Option<Time>) {
    for (index, Run { facts, .. }) in runs.iter().enumerate() {
        // A run with no end on record went on until the next began, or as far as the evidence and its limit reach.
        let limit = || Some(facts.start? + i64::from(runs.iter().rev().find_map(|run| run.facts.limit)?));
        let next = || runs.get(index + 1).and_then(|next| next.facts.submit.or(next.facts.start));
        let end = facts.end.or_else(|| [next(), limit(), newest].into_iter().flatten().min());
        let Some(run) = facts.start.zip(end).map(|(from, to)| Period { from, to }).filter(|run| run.overlaps(period))
        else {
            continue;
        };
        let seconds = (run.to.min(period.to) - run.from.max(period.from)).max(0) as f64;
        let nodes = Some(facts.resources.nodes)
            .filter(|nodes| *nodes > 0)
            .unwrap_or_else(|| hostlist::count(facts.nodes).clamp(1, 1 << 20) as u32);
        let own = [1.0, seconds, seconds * f64::from(nodes), seconds * f64::from(facts.resources.cpus)];
        add(exposure, size_class(nodes), own);
    }
}

impl Engine<'_> {
    fn exposure(&self, period: Period, user: Option<&str>) -> Result<Exposure, Error> {
        let newest =
            self.store.coverage(self.cluster.id)?.iter().filter_map(|own| own.period).map(|period| period.to).max();
        let of_block = |engine: &Engine, id| {
            let mut exposure = Exposure::new();
            let Some(block) = engine.store.block(id)? else { return Ok(exposure) };
            for family in block.records(|_| true)?.chunk_by(|a, b| a.id.number == b.id.number) {
                engine.link(family, |chains| {
                    let wanted = chains.iter().filter(|chain| user.is_none_or(|user| chain.belongs_to(user)));
                    wanted.for_each(|chain| add_runs(&mut exposure, &chain.runs, period, newest));
                    Ok(())
                })?;
            }
            Ok(exposure)
        };
        let mut exposure = Exposure::new();
        self.each_block(period, of_block, |own| {
            own.into_iter().for_each(|(class, sums)| add(&mut exposure, class, sums));
            Ok::<(), Error>(())
        })?;
        Ok(exposure)
    }

    fn hours_to_repair(&self, period: Period) -> Result<Float64Chunked, Error> {
        let changes = self.store.node_changes(self.cluster.id, period)?;
        let mut hours = Vec::new();
        for node in changes.iter().filter(|record| record.change.cause().is_some()).map(|record| &record.node).unique()
        {
            let repaired = self
                .outages_of(node, period)?
                .into_iter()
                .filter(|outage| outage.cause.is_some() && period.contains(outage.from));
            hours.extend(repaired.filter_map(|outage| Some((outage.until? - outage.from) as f64 / HOUR as f64)));
        }
        Ok(Float64Chunked::from_vec("hours".into(), hours))
    }

    /// `hits` are those of the same period and user.
    pub fn reliability(&self, period: Period, user: Option<&str>, hits: &[Hit]) -> Result<Reliability, Error> {
        let exposure = self.exposure(period, user)?;
        let total = |field: usize| exposure.values().map(|sums| sums[field]).sum::<f64>();
        let (node_days, cpu_hours) = (total(2) / DAY as f64, total(3) / HOUR as f64);
        // A restart whose run is not on record has no run time to set against it.
        let failed = hits
            .iter()
            .filter(|hit| hit.cause.family() == Family::Node && hit.width > 0)
            .map(|hit| size_class(hit.width))
            .counts();
        let failures = failed.values().sum::<usize>() as u32;
        let per_1000 = |count: f64| (node_days > 0.0).then(|| count * 1000.0 / node_days);
        let size_row = |(&class, &[_, seconds, node_seconds, _]): (&u32, &[f64; 4])| {
            let (own, run_hours) = (failed.get(&class).map_or(0, |count| *count as u32), seconds / HOUR as f64);
            let expected_seconds = total(2) / f64::from(failures) / (node_seconds / seconds);
            SizeRow {
                least_nodes: class.checked_sub(1).map_or(1, |below| SIZE_STEP.saturating_pow(below).saturating_add(1)),
                most_nodes: SIZE_STEP.saturating_pow(class),
                run_hours,
                failures: own,
                mean_hours_to_failure: (own > 0).then(|| run_hours / f64::from(own)),
                checkpoint_hours: (failures >= FAILURES_FOR_ADVICE && node_days >= 100.0 && seconds > 0.0)
                    .then(|| (2.0 * CHECKPOINT_SECONDS * expected_seconds).sqrt() / HOUR as f64),
            }
        };
        let lost: f64 =
            hits.iter().filter(|hit| hit.cause != Cause::RequeuedCron).filter_map(|hit| hit.loss.cpu_hours).sum();
        let repairs = self.hours_to_repair(period)?;
        Ok(Reliability {
            attempts: total(0) as u64,
            node_days,
            cpu_hours,
            failures,
            failures_per_1000_node_days: per_1000(failures.into()),
            failure_rate_interval: poisson_interval(failures).and_then(|(low, high)| per_1000(low).zip(per_1000(high))),
            repairs: repairs.len() as u32,
            median_hours_to_repair: repairs.median(),
            mean_hours_to_repair: repairs.mean(),
            share_not_lost: (cpu_hours > 0.0).then(|| (1.0 - lost / cpu_hours).max(0.0)),
            by_size: exposure.iter().map(size_row).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_the_published_poisson_table() {
        for (count, low, high) in [(0, 0.0, 3.689), (1, 0.0253, 5.572), (10, 4.795, 18.390), (100, 81.364, 121.627)] {
            let (own_low, own_high) = poisson_interval(count).unwrap();
            assert!((own_low - low).abs() < 0.002 && (own_high - high).abs() < 0.002, "{count}: {own_low} {own_high}");
        }
    }

    #[test]
    fn sizes_fall_in_powers_of_four() {
        assert_eq!([1, 2, 4, 5, 16, 17].map(size_class), [0, 1, 1, 2, 2, 3]);
    }
}
