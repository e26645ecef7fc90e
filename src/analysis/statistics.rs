//! Lost hours, added up with polars.

use chrono::{Datelike, Days};
use itertools::Itertools;
use polars::prelude::*;

use crate::model::{Cause, Family, Hit, Zone};

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum GroupBy {
    User,
    Account,
    Partition,
    Node,
    Cause,
    Week,
}

/// What one user, node or week lost. Only runs whose size and length are known add to the hours.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct LossRow {
    /// None where the evidence does not name one.
    pub key: Option<String>,
    pub interruptions: u32,
    pub lost_cpu_hours: f64,
    pub lost_gpu_hours: f64,
    pub lost_billing_hours: f64,
    pub site_fault_cpu_hours: f64,
    pub preempted_cpu_hours: f64,
    pub requeued_cpu_hours: f64,
    pub unknown_cause_cpu_hours: f64,
    /// Interruptions whose hours are not known.
    pub unmeasured: u32,
}

fn keys(hit: &Hit, by: GroupBy, zone: Zone) -> Vec<Option<String>> {
    let monday = |at: crate::model::Time| {
        Some(at.local(zone).date_naive())
            .and_then(|day| day.checked_sub_days(Days::new(day.weekday().num_days_from_monday().into())))
    };
    match by {
        GroupBy::Node if !hit.nodes.is_empty() => hit.nodes.iter().cloned().map(Some).collect(),
        GroupBy::Node => vec![None],
        GroupBy::User => vec![hit.user.clone()],
        GroupBy::Account => vec![hit.account.clone()],
        GroupBy::Partition => vec![hit.partition.clone()],
        GroupBy::Cause => vec![Some(hit.cause.to_string())],
        GroupBy::Week => vec![hit.at.and_then(monday).map(|day| day.to_string())],
    }
}

/// The greatest loss first; weeks in their order. A run that several nodes ended is shared evenly among them.
pub fn losses<'h>(hits: impl IntoIterator<Item = (&'h Hit, Zone)>, by: GroupBy) -> PolarsResult<Vec<LossRow>> {
    let shares = hits.into_iter().filter(|(hit, _)| hit.cause != Cause::RequeuedCron).flat_map(|(hit, zone)| {
        let keys = keys(hit, by, zone);
        let share = 1.0 / keys.len() as f64;
        keys.into_iter().map(move |key| (key, hit, share))
    });
    let shares = shares.collect_vec();
    let hours = |pick: fn(&Hit) -> Option<f64>| {
        shares.iter().map(|(_, hit, share)| pick(hit).map(|hours| hours * share)).collect_vec()
    };
    let table = df!(
        "key" => shares.iter().map(|(key, ..)| key.as_deref()).collect_vec(),
        "family" => shares.iter().map(|(_, hit, _)| hit.cause.family() as u32).collect_vec(),
        "cpu" => hours(|hit| hit.loss.cpu_hours),
        "gpu" => hours(|hit| hit.loss.gpu_hours),
        "billing" => hours(|hit| hit.loss.billing_hours),
    )?;
    let cpu_of = |first: Family, last: Family, name| {
        col("cpu")
            .filter(col("family").gt_eq(lit(first as u32)).and(col("family").lt_eq(lit(last as u32))))
            .sum()
            .alias(name)
    };
    let sums = [
        len().alias("count"),
        col("cpu").null_count().alias("unmeasured"),
        col("cpu").sum(),
        col("gpu").sum(),
        col("billing").sum(),
        cpu_of(Family::Node, Family::Launch, "site"),
        cpu_of(Family::Preempted, Family::Preempted, "preempted"),
        cpu_of(Family::Requeued, Family::Requeued, "requeued"),
        cpu_of(Family::Unknown, Family::Unknown, "unknown"),
    ];
    let (order, descending) = if by == GroupBy::Week {
        (["key", "cpu", "count"], [false; 3])
    } else {
        (["cpu", "count", "key"], [true, true, false])
    };
    let summed = table
        .lazy()
        .group_by([col("key")])
        .agg(sums)
        .sort(order, SortMultipleOptions::new().with_order_descending_multi(descending).with_nulls_last(true))
        .collect()?;
    let row = |index| {
        let number = |name| Ok::<_, PolarsError>(summed.column(name)?.get(index)?.extract::<f64>().unwrap_or(0.0));
        Ok(LossRow {
            key: summed.column("key")?.str()?.get(index).map(str::to_owned),
            interruptions: number("count")? as u32,
            lost_cpu_hours: number("cpu")?,
            lost_gpu_hours: number("gpu")?,
            lost_billing_hours: number("billing")?,
            site_fault_cpu_hours: number("site")?,
            preempted_cpu_hours: number("preempted")?,
            requeued_cpu_hours: number("requeued")?,
            unknown_cause_cpu_hours: number("unknown")?,
            unmeasured: number("unmeasured")? as u32,
        })
    };
    (0..summed.height()).map(row).collect()
}
