//! Where nightly collection has got to.

use rusqlite::params;

use super::{Placement, Result, Store, sql};
use crate::model::{ClusterRef, Period, Time};

fn outcome(succeeded: bool) -> &'static str {
    if succeeded { "succeeded" } else { "failed" }
}

impl Store {
    /// The cluster that a collection fills, which exists even while it has no jobs.
    pub fn cluster_to_collect(&self, reference: &ClusterRef, placement: &Placement) -> Result<i64> {
        self.atomically(|| {
            Ok(self.place(&[(reference.clone(), "the scheduler".to_owned())].into(), placement)?[reference])
        })
    }

    pub fn collection_note(&self, cluster: i64, key: &str) -> Result<Option<String>> {
        self.first("SELECT value FROM collection WHERE cluster = ? AND key = ?", params![cluster, key], |row| {
            row.get(0)
        })
    }

    pub fn set_collection_note(&self, cluster: i64, key: &str, value: &str) -> Result<()> {
        self.run("INSERT OR REPLACE INTO collection VALUES (?, ?, ?)", params![cluster, key, value]).map(drop)
    }

    /// When a collection last succeeded, or last failed.
    pub fn last_collection(&self, cluster: i64, succeeded: bool) -> Result<Option<Time>> {
        Ok(self.collection_note(cluster, outcome(succeeded))?.and_then(|seconds| seconds.parse().ok()).map(Time))
    }

    pub fn mark_collection(&self, cluster: i64, succeeded: bool, at: Time) -> Result<()> {
        self.set_collection_note(cluster, outcome(succeeded), &at.0.to_string())
    }

    /// Merged, oldest first.
    pub fn collected_windows(&self, cluster: i64) -> Result<Vec<Period>> {
        let windows =
            self.all("SELECT first_at, last_at FROM collected_window WHERE cluster = ?", [cluster], |row| {
                sql::period(row, 0)
            })?;
        Ok(Period::merged(windows.into_iter().flatten().collect(), 0))
    }

    pub fn mark_collected(&self, cluster: i64, window: Period) -> Result<()> {
        self.run("INSERT OR IGNORE INTO collected_window VALUES (?, ?, ?)", params![cluster, window.from, window.to])
            .map(drop)
    }

    /// The nodes and jobs that digests have told of, and when it happened to them.
    pub fn announced(&self, cluster: i64) -> Result<Vec<(String, Time)>> {
        self.all("SELECT subject, at FROM announced WHERE cluster = ?", [cluster], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn mark_announced(&self, cluster: i64, subject: &str, at: Time) -> Result<()> {
        self.run("INSERT OR IGNORE INTO announced VALUES (?, ?, ?)", params![cluster, subject, at]).map(drop)
    }
}
