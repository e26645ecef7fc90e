//! Observations about nodes, and the site's settings.

use rusqlite::{Row, params};

use super::{Result, Store, Tally, sql};
use crate::model::{NodeChange, NodeFacts, NodeRecord, Origin, Period, Scope, Setting, Settings, Time};

const COLUMNS: &str = "node, change, at, until, state, reason, set_by, facts, source, line";
/// Of two sources that say the same, the one whose name sorts first is cited, whichever came first.
const CITED_FIRST: &str = "((SELECT name FROM source WHERE id = excluded.source), excluded.line) < ((SELECT name FROM source WHERE id = source), line)";

fn node_record(row: &Row) -> rusqlite::Result<NodeRecord> {
    Ok(NodeRecord {
        node: row.get(0)?,
        change: row.get(1)?,
        at: Time::from_epoch(row.get(2)?),
        until: row.get(3)?,
        state: row.get(4)?,
        reason: row.get(5)?,
        by: row.get(6)?,
        facts: serde_json::from_str(row.get_ref(7)?.as_str()?).unwrap_or_default(),
        origin: sql::origin(row, 8)?,
    })
}

fn one(is_new: bool) -> Tally {
    Tally { new: is_new.into(), changed: 0, known: (!is_new).into() }
}

impl Store {
    pub(super) fn put_node_record(&self, cluster: i64, record: &NodeRecord, origin: Origin) -> Result<Tally> {
        let facts = if record.facts == NodeFacts::default() {
            "{}".into()
        } else {
            serde_json::to_string(&record.facts).unwrap_or_default()
        };
        let NodeRecord { node, change, at, until, state, reason, by, .. } = record;
        let values = params![
            node,
            change,
            at.unwrap_or_default(),
            until,
            state,
            reason,
            by,
            facts,
            origin.source,
            origin.line as i64,
            cluster
        ];
        let insert = format!(
            "INSERT INTO node_record ({COLUMNS}, cluster) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO"
        );
        let is_new = self.run(&format!("{insert} NOTHING"), values)? > 0;
        let update = "UPDATE SET until = excluded.until, source = excluded.source, line = excluded.line";
        let better =
            format!("ifnull(excluded.until, 0) > ifnull(until, 0) OR excluded.until IS until AND {CITED_FIRST}");
        if !is_new {
            self.run(&format!("{insert} {update} WHERE {better}"), values)?;
        }
        self.run("INSERT OR IGNORE INTO node VALUES (?, ?)", params![cluster, node])?;
        if let Some(at) = at.filter(|_| is_new && *change != NodeChange::Seen) {
            self.mark_stale(cluster, Period::around(at, 60))?;
        }
        Ok(one(is_new))
    }

    pub(super) fn put_setting(&self, cluster: i64, setting: &Setting, origin: Origin) -> Result<Tally> {
        let Setting { scope, name, key, value, at, .. } = setting;
        let values =
            params![cluster, scope, name, key, value, at.unwrap_or_default(), origin.source, origin.line as i64];
        let insert = "INSERT INTO setting VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO";
        let is_new = self.run(&format!("{insert} NOTHING"), values)? > 0;
        let update = "UPDATE SET at = excluded.at, source = excluded.source, line = excluded.line";
        self.run(&format!("{insert} {update} WHERE excluded.at > at OR excluded.at = at AND {CITED_FIRST}"), values)?;
        if is_new && *scope == Scope::Server {
            self.mark_stale(cluster, Period::ALL)?;
        }
        Ok(if *scope == Scope::Listing { Tally::default() } else { one(is_new) })
    }

    pub fn settings(&self, cluster: i64) -> Result<Settings> {
        self.settings_where("cluster = ?", cluster)
    }

    /// Without the thousands of limits that a large site has.
    pub fn server_settings(&self, cluster: i64) -> Result<Settings> {
        self.settings_where("cluster = ? AND scope = 'server'", cluster)
    }

    fn settings_where(&self, condition: &str, cluster: i64) -> Result<Settings> {
        let query = format!("SELECT scope, name, key, value, at, source, line FROM setting WHERE {condition}");
        let all = self.all(&query, [cluster], |row| {
            let at = Time::from_epoch(row.get(4)?);
            Ok(Setting {
                scope: row.get(0)?,
                name: row.get(1)?,
                key: row.get(2)?,
                value: row.get(3)?,
                at,
                origin: sql::origin(row, 5)?,
            })
        })?;
        Ok(Settings::newest(all))
    }

    pub fn node_names(&self, cluster: i64) -> Result<Vec<String>> {
        self.all("SELECT name FROM node WHERE cluster = ?", [cluster], |row| row.get(0))
    }

    /// What happened to any node in a period, oldest first.
    pub fn node_changes(&self, cluster: i64, period: Period) -> Result<Vec<NodeRecord>> {
        let query = format!(
            "SELECT {COLUMNS} FROM node_record INDEXED BY node_change_by_time WHERE cluster = ? AND change <> 'seen' AND at BETWEEN ? AND ? ORDER BY at"
        );
        self.all(&query, params![cluster, period.from, period.to], node_record)
    }

    /// One node's changes and snapshots in a period, oldest first.
    pub fn node_history(&self, cluster: i64, node: &str, period: Period) -> Result<Vec<NodeRecord>> {
        let query = format!(
            "SELECT {COLUMNS} FROM node_record WHERE cluster = ? AND node = ? AND at BETWEEN ? AND ? ORDER BY at"
        );
        self.all(&query, params![cluster, node, period.from, period.to], node_record)
    }

    /// A node's newest records and those without a date, which together give its present state.
    pub fn recent_node_records(&self, cluster: i64, node: &str) -> Result<Vec<NodeRecord>> {
        const NEWEST: u32 = 40;
        let query = format!(
            "SELECT * FROM (SELECT {COLUMNS} FROM node_record WHERE cluster = ?1 AND node = ?2 AND at > 0 ORDER BY at DESC LIMIT {NEWEST})
             UNION ALL SELECT {COLUMNS} FROM node_record WHERE cluster = ?1 AND node = ?2 AND at = 0"
        );
        self.all(&query, params![cluster, node], node_record)
    }
}
