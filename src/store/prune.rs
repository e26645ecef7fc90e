//! Removes records, so that nothing of them is left in the file.

use itertools::Itertools;
use rusqlite::params;

use super::blocks::Packed;
use super::{Block, Result, Store};
use crate::model::{Period, Seen, Time};

impl Store {
    /// Rewrites a block without the records at the marked positions.
    pub fn remove_records(&self, cluster: i64, block: &Block, records: &[Seen], removed: &[bool]) -> Result<()> {
        let frames: Vec<_> = block.frames().try_collect()?;
        let kept = frames.into_iter().zip(records.iter().copied()).zip(removed).filter(|(_, removed)| !**removed);
        let (frames, kept): (Vec<_>, Vec<_>) = kept.map(|(pair, _)| pair).unzip();
        self.write_block(&Packed::new(block.id, &frames, &kept, &mut Vec::new()))?;
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return Ok(()) };
        let notable = self.notable_between(cluster, first.id.number, last.id.number)?;
        let gone = records.iter().zip(removed).filter(|(seen, removed)| **removed && notable.contains(&seen.id.number));
        for (seen, _) in gone {
            self.mark_job_stale(cluster, seen.id.number)?;
            for at in seen.times() {
                let delete =
                    "DELETE FROM moment WHERE cluster = ? AND at = ? AND number = ? AND source = ? AND line = ?";
                self.run(
                    delete,
                    params![cluster, at, seen.id.number as i64, seen.origin.source, seen.origin.line as i64],
                )?;
                self.mark_stale(cluster, Period::around(at, 5))?;
            }
        }
        // A file that is imported again must not pass for already stored.
        self.run("UPDATE source SET pruned = 1 WHERE NOT pruned", []).map(drop)
    }

    /// Removes what is known of nodes before a time, but not an outage that lasted beyond it or hit a job that stays.
    pub fn remove_node_records_before(&self, cluster: i64, before: Time) -> Result<()> {
        let newest =
            "(SELECT max(at) FROM node_record other WHERE other.cluster = ?1 AND other.node = node_record.node)";
        let explains_a_job = "EXISTS (SELECT 1 FROM hit WHERE hit.cluster = ?1 AND hit.at BETWEEN node_record.at - 60 AND node_record.at + 60)";
        self.run(&format!("DELETE FROM node_record WHERE cluster = ?1 AND at > 0 AND ifnull(until, at) < ?2 AND (until IS NOT NULL OR at < {newest}) AND NOT {explains_a_job}"), params![cluster, before])?;
        self.run("DELETE FROM coverage WHERE cluster = ? AND last_at < ?", params![cluster, before])?;
        self.run("UPDATE coverage SET first_at = ?2 WHERE cluster = ?1 AND first_at < ?2", params![cluster, before])?;
        // Collection must not fetch it all again.
        self.run(
            "UPDATE collection SET value = ?2 WHERE cluster = ?1 AND key = 'since' AND CAST(value AS INTEGER) < ?2",
            params![cluster, before],
        )?;
        self.run("DELETE FROM collected_window WHERE cluster = ? AND last_at < ?", params![cluster, before])?;
        self.mark_stale(cluster, Period { from: Period::ALL.from, to: before })
    }

    pub fn remove_settings_of_user(&self, cluster: i64, user: &str) -> Result<()> {
        let delete = "DELETE FROM setting WHERE cluster = ?1 AND (name = 'USERCFG[' || ?2 || ']' OR substr(name, -length(?2) - 1) = '/' || ?2
                      OR key = 'userlist' AND instr(',' || replace(value, ':', ',') || ',', ',' || ?2 || ','))";
        self.run(delete, params![cluster, user]).map(drop)
    }

    /// From here on, what is deleted is overwritten, so that it is gone even if compacting fails.
    pub fn erase_on_delete(&self) -> Result<()> {
        Ok(self.db.pragma_update(None, "secure_delete", true)?)
    }

    /// Gives the freed pages back, with whatever earlier writes left in them.
    pub fn compact(&self) -> Result<()> {
        Ok(self.db.execute_batch("PRAGMA cache_spill = ON; VACUUM")?)
    }
}
