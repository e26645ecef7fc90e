//! Conclusions kept for speed, and the marks that say which of them new evidence has put in doubt.

use itertools::Itertools;
use rusqlite::{Row, params};

use super::{Result, Store, sql};
use crate::model::{Hit, Incident, JobLine, Loss, Origin, Period, Seen, Time};

/// How many notable jobs on either side of new job numbers may have leant on their neighbours.
const NEIGHBOURS_IN_DOUBT: u32 = 16;

/// A job that a node failure ended.
#[derive(Clone, Debug)]
pub struct Failure {
    pub at: Time,
    pub number: u64,
    pub job: String,
    /// Empty unless the record shows which node it was.
    pub node: String,
    pub origin: Origin,
}

impl Failure {
    /// The tasks of an array share their number, and count as other jobs.
    pub fn is_of(&self, number: u64) -> bool {
        self.number == number && self.job == number.to_string()
    }
}

/// A job number with a sign of an interruption.
pub struct Notable {
    pub number: u64,
    pub moments: Vec<Time>,
    pub failures: Vec<Failure>,
}

/// Picks the notable from the records of consecutive job numbers.
pub type Screen = fn(&[Seen]) -> Vec<Notable>;

const HIT: &str = "number, job, at, restart, user, account, partition, cause, confidence, nodes, caused_by, width, \
                   cpu_hours, gpu_hours, billing_hours, incident";

fn loss(row: &Row, index: usize) -> rusqlite::Result<Loss> {
    Ok(Loss { cpu_hours: row.get(index)?, gpu_hours: row.get(index + 1)?, billing_hours: row.get(index + 2)? })
}

fn hit(row: &Row) -> rusqlite::Result<Hit> {
    Ok(Hit {
        number: sql::number(row, 0)?,
        job: row.get(1)?,
        at: row.get(2)?,
        restart: row.get(3)?,
        user: row.get(4)?,
        account: row.get(5)?,
        partition: row.get(6)?,
        cause: row.get(7)?,
        confidence: row.get(8)?,
        nodes: sql::names(row, 9)?,
        by: row.get(10)?,
        width: row.get(11)?,
        loss: loss(row, 12)?,
        incident: row.get(15)?,
    })
}

impl Store {
    pub(super) fn mark_stale(&self, cluster: i64, period: Period) -> Result<()> {
        self.run("INSERT INTO stale_period VALUES (?, ?, ?)", params![cluster, period.from, period.to]).map(drop)
    }

    pub fn mark_job_stale(&self, cluster: i64, number: u64) -> Result<()> {
        self.run("INSERT INTO notable VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET stale = 1", (cluster, number as i64))
            .map(drop)
    }

    pub fn notable_between(&self, cluster: i64, low: u64, high: u64) -> Result<Vec<u64>> {
        let query = "SELECT number FROM notable WHERE cluster = ? AND number BETWEEN ? AND ? ORDER BY number";
        self.all(query, (cluster, low as i64, high.min(i64::MAX as u64) as i64), |row| sql::number(row, 0))
    }

    /// `changed` is sorted, and says of each job number whether it had records before.
    pub(super) fn put_notable(&self, cluster: i64, notable: &[Notable], changed: &[(u64, bool)]) -> Result<()> {
        let Some(((low, _), (high, _))) = changed.first().zip(changed.last()) else { return Ok(()) };
        let has_changed = |number: u64| changed.binary_search_by_key(&number, |(changed, _)| *changed).is_ok();
        let low = notable.first().map_or(*low, |first| first.number.min(*low));
        let known = self.notable_between(cluster, low, notable.last().map_or(*high, |last| last.number.max(*high)))?;
        let has_new_numbers = changed.iter().any(|(_, existed)| !existed);
        for &number in known.iter().filter(|number| has_new_numbers || has_changed(**number)) {
            self.mark_job_stale(cluster, number)?;
        }
        if has_new_numbers {
            for (side, order, edge) in [("<", "DESC", low), (">", "ASC", *high)] {
                let nearest = format!(
                    "SELECT number FROM notable WHERE cluster = ?1 AND number {side} ?2 ORDER BY number {order} LIMIT {NEIGHBOURS_IN_DOUBT}"
                );
                self.run(
                    &format!("UPDATE notable SET stale = 1 WHERE cluster = ?1 AND NOT stale AND number IN ({nearest})"),
                    (cluster, edge as i64),
                )?;
            }
        }
        for job in notable.iter().filter(|job| has_changed(job.number) || known.binary_search(&job.number).is_err()) {
            self.mark_job_stale(cluster, job.number)?;
            self.put_moments(cluster, job)?;
        }
        Ok(())
    }

    /// Moments are never taken back: one whose record is gone is left out when failures are looked up.
    fn put_moments(&self, cluster: i64, job: &Notable) -> Result<()> {
        let insert = "INSERT OR REPLACE INTO moment VALUES (?, ?, ?, ?, ?, ?, ?)";
        for at in &job.moments {
            self.run(insert, params![cluster, at, job.number as i64, "", "", 0, 0])?;
        }
        for Failure { at, number, job, node, origin } in &job.failures {
            self.run(insert, params![cluster, at, *number as i64, job, node, origin.source, origin.line as i64])?;
            self.mark_stale(cluster, Period::around(*at, 5))?;
        }
        Ok(())
    }

    pub fn failures(&self, cluster: i64, period: Period) -> Result<Vec<Failure>> {
        let query = "SELECT at, number, failed_job, failed_node, source, line FROM moment JOIN source ON id = source
                     WHERE cluster = ? AND at BETWEEN ? AND ? AND failed_job <> '' AND digest <> ''";
        self.all(query, params![cluster, period.from, period.to], |row| {
            Ok(Failure {
                at: row.get(0)?,
                number: sql::number(row, 1)?,
                job: row.get(2)?,
                node: row.get(3)?,
                origin: sql::origin(row, 4)?,
            })
        })
    }

    /// Marks the jobs in the stale periods, and returns those periods.
    pub fn spread_staleness(&self, cluster: i64) -> Result<Vec<Period>> {
        let periods = self.all("SELECT first_at, last_at FROM stale_period WHERE cluster = ?", [cluster], |row| {
            sql::period(row, 0)
        })?;
        let periods = Period::merged(periods.into_iter().flatten().collect(), 60);
        if self.exists("SELECT 1 FROM notable WHERE cluster = ? AND NOT stale", [cluster])? {
            let update = "UPDATE notable SET stale = 1 WHERE cluster = ?1 AND NOT stale
                          AND number IN (SELECT number FROM moment WHERE cluster = ?1 AND at BETWEEN ?2 AND ?3)";
            periods
                .iter()
                .try_for_each(|period| self.run(update, params![cluster, period.from, period.to]).map(drop))?;
        }
        Ok(periods)
    }

    pub fn forget_stale_periods(&self, cluster: i64) -> Result<()> {
        self.run("DELETE FROM stale_period WHERE cluster = ?", [cluster]).map(drop)
    }

    pub fn stale_jobs(&self, cluster: i64, most: u32) -> Result<Vec<u64>> {
        let query =
            "SELECT number FROM notable INDEXED BY notable_stale WHERE cluster = ? AND stale ORDER BY number LIMIT ?";
        self.all(query, (cluster, most), |row| sql::number(row, 0))
    }

    /// Whether an import stopped before it had drawn its conclusions.
    pub fn has_unfinished_work(&self) -> Result<bool> {
        self.exists(
            "SELECT 1 FROM notable INDEXED BY notable_stale WHERE stale UNION ALL SELECT 1 FROM stale_period",
            [],
        )
    }

    /// Replaces the conclusions about one job number, and returns when its former hits were.
    pub fn replace_conclusions(
        &self,
        cluster: i64,
        number: u64,
        restarted: &[JobLine],
        hits: &[Hit],
    ) -> Result<Vec<Time>> {
        let key = (cluster, number as i64);
        let former: Vec<Option<Time>> =
            self.all("SELECT at FROM hit WHERE cluster = ? AND number = ?", key, |row| row.get(0))?;
        if !former.is_empty() {
            self.run("DELETE FROM hit WHERE cluster = ? AND number = ?", key)?;
        }
        self.run("DELETE FROM restarted_job WHERE cluster = ? AND number = ?", key)?;
        self.run("UPDATE notable SET stale = 0 WHERE cluster = ? AND number = ?", key)?;
        for (position, job) in (0..).zip(restarted) {
            let JobLine { label, user, name, state, restart_count, count_is_exact, nodes, first, last, .. } = job;
            let causes = job.causes.iter().join(",");
            let values = params![
                key.0,
                key.1,
                position,
                label,
                user,
                name,
                state,
                restart_count,
                count_is_exact,
                causes,
                nodes,
                first,
                last
            ];
            self.run("INSERT INTO restarted_job VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
        }
        for (position, hit) in (0..).zip(hits) {
            let Hit { job, at, restart, user, account, partition, cause, confidence, by, width, .. } = hit;
            let (nodes, Loss { cpu_hours, gpu_hours, billing_hours }) = (hit.nodes.join(","), hit.loss);
            let values = params![
                key.0,
                key.1,
                position,
                job,
                at,
                restart,
                user,
                account,
                partition,
                cause,
                confidence,
                nodes,
                by,
                width,
                cpu_hours,
                gpu_hours,
                billing_hours
            ];
            self.run("INSERT INTO hit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", values)?;
        }
        Ok(former.into_iter().flatten().collect())
    }

    pub fn restarted_jobs(&self, cluster: i64) -> Result<Vec<JobLine>> {
        let query = "SELECT number, job, user, name, state, restart_count, is_exact, causes, nodes, first_at, last_at
                     FROM restarted_job WHERE cluster = ?";
        self.all(query, [cluster], |row| {
            Ok(JobLine {
                number: sql::number(row, 0)?,
                label: row.get(1)?,
                user: row.get(2)?,
                name: row.get(3)?,
                state: row.get(4)?,
                restart_count: row.get(5)?,
                count_is_exact: row.get(6)?,
                causes: row.get_ref(7)?.as_str()?.split(',').filter_map(|cause| cause.parse().ok()).collect(),
                nodes: row.get(8)?,
                first: row.get(9)?,
                last: row.get(10)?,
            })
        })
    }

    /// Oldest first.
    pub fn hits(&self, cluster: i64, period: Period) -> Result<Vec<Hit>> {
        let query =
            format!("SELECT {HIT} FROM hit WHERE cluster = ? AND at BETWEEN ? AND ? ORDER BY at, number, position");
        self.all(&query, params![cluster, period.from, period.to], hit)
    }

    pub fn undated_hits(&self, cluster: i64) -> Result<Vec<Hit>> {
        self.all(&format!("SELECT {HIT} FROM hit WHERE cluster = ? AND at IS NULL"), [cluster], hit)
    }

    pub fn hits_of(&self, cluster: i64, number: u64) -> Result<Vec<Hit>> {
        self.all(&format!("SELECT {HIT} FROM hit WHERE cluster = ? AND number = ?"), (cluster, number as i64), hit)
    }

    pub fn replace_incidents(&self, cluster: i64, period: Period, incidents: &[(Incident, Vec<&Hit>)]) -> Result<()> {
        self.run(
            "DELETE FROM incident WHERE cluster = ? AND at BETWEEN ? AND ?",
            params![cluster, period.from, period.to],
        )?;
        for (incident, hits) in incidents {
            let Incident { id, at, cause, confidence, loss, .. } = incident;
            let [nodes, requeued, killed, users] =
                [&incident.nodes, &incident.requeued, &incident.killed, &incident.users].map(|names| names.join(","));
            let values = params![
                cluster,
                at,
                id,
                cause,
                confidence,
                nodes,
                requeued,
                killed,
                users,
                loss.cpu_hours,
                loss.gpu_hours,
                loss.billing_hours
            ];
            self.run("INSERT OR REPLACE INTO incident VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
            for hit in hits.iter().filter(|hit| hit.incident.as_ref() != Some(id)) {
                let update = "UPDATE hit INDEXED BY hit_by_time SET incident = ? WHERE cluster = ? AND at = ? AND number = ? AND job = ? AND restart IS ?";
                self.run(update, params![id, cluster, hit.at, hit.number as i64, hit.job, hit.restart])?;
            }
        }
        Ok(())
    }

    /// Oldest first.
    pub fn incidents(&self, cluster: i64, period: Period) -> Result<Vec<Incident>> {
        let query =
            "SELECT id, at, cause, confidence, nodes, requeued, killed, users, cpu_hours, gpu_hours, billing_hours
                     FROM incident WHERE cluster = ? AND at BETWEEN ? AND ? ORDER BY at, id";
        self.all(query, params![cluster, period.from, period.to], |row| {
            Ok(Incident {
                id: row.get(0)?,
                at: row.get(1)?,
                cause: row.get(2)?,
                confidence: row.get(3)?,
                nodes: sql::names(row, 4)?,
                requeued: sql::names(row, 5)?,
                killed: sql::names(row, 6)?,
                users: sql::names(row, 7)?,
                loss: loss(row, 8)?,
            })
        })
    }
}
