//! Writes what an import staged, committing as it goes and marking its sources complete last.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rusqlite::params;

use super::blocks::block_id;
use super::derived::Screen;
use super::merge::{Merged, Rules};
use super::staging::{Shelf, Staged};
use super::{Placement, Result, Staging, Store};
use crate::model::{Frame, Origin, Period, SHELF_IDS, Topic};
use crate::parallel::pipeline;

const COMMIT_EVERY: Duration = Duration::from_secs(1);
/// Uncommitted pages stay in memory.
const COMMIT_BYTES: usize = 8 << 20;
/// Enough to keep the workers busy during a commit.
const SHELVES_IN_FLIGHT: usize = 48;

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Tally {
    pub new: u64,
    /// Records that add to, or differ from, what was known of the same attempt.
    pub changed: u64,
    pub known: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        *self =
            Tally { new: self.new + other.new, changed: self.changed + other.changed, known: self.known + other.known };
    }
}

impl Store {
    /// `progress` hears how many of how many parts are written.
    pub fn take_in(
        &self,
        mut staging: Staging,
        placement: &Placement,
        screen: Screen,
        progress: impl Fn(u64, u64),
    ) -> Result<Tally> {
        self.atomically(|| {
            let name_of = |staged: &Staged| {
                staging.sources[staged.source as usize].as_ref().map_or("a file".into(), |source| source.name.clone())
            };
            let placed = self.place(
                &staging.clusters.iter().map(|(cluster, staged)| (cluster.clone(), name_of(staged))).collect(),
                placement,
            )?;
            let registered: Vec<_> = staging
                .sources
                .iter()
                .map(|source| source.as_ref().map(|source| self.register(source)).transpose())
                .try_collect()?;
            let source_ids = registered
                .iter()
                .map(|source| source.as_ref().filter(|source| !source.is_known).map(|source| source.id))
                .collect_vec();
            let replaced =
                registered.iter().flatten().flat_map(|source| &source.replaces).map(|(id, _)| *id).collect_vec();
            let source_names = self.source_names()?;
            let rules =
                Rules { source_ids: &source_ids, source_names: &source_names, replaced_sources: &replaced, screen };
            replaced.iter().try_for_each(|source| self.forget_source(*source))?;

            let mut tally = Tally::default();
            let mut shelves = BTreeMap::<(i64, u64), Shelf>::new();
            for (reference, staged) in std::mem::take(&mut staging.clusters) {
                let cluster = placed[&reference];
                for (&(index, topic), &(records, period)) in &staged.topics {
                    let (Some(source), Some(stored)) = (&staging.sources[index as usize], &registered[index as usize])
                    else {
                        continue;
                    };
                    stored
                        .replaces
                        .iter()
                        .try_for_each(|(_, wrong)| self.set_zone(cluster, source.zone, Some(*wrong)))?;
                    if stored.is_known {
                        tally.known += records;
                    } else {
                        self.put_coverage(cluster, topic, stored.id, records, source.window.or(period))?;
                    }
                }
                tally += self.put_small_records(cluster, &staged, &source_ids)?;
                staged
                    .shelves
                    .into_iter()
                    .for_each(|(index, shelf)| shelves.entry((cluster, index)).or_default().absorb(shelf));
            }
            if source_ids.iter().any(Option::is_some) {
                tally += self.put_shelves(shelves, &staging, &rules, progress)?;
            }
            replaced.iter().try_for_each(|source| self.retire(*source))?;
            source_ids.iter().flatten().try_for_each(|id| {
                self.run("UPDATE source SET complete = 1, pruned = 0 WHERE id = ?", [id]).map(drop)
            })?;
            Ok(tally)
        })
    }

    /// All but its job records, which go as their blocks are merged.
    fn forget_source(&self, source: u32) -> Result<()> {
        for (cluster, period) in
            self.all("SELECT cluster, first_at, last_at FROM coverage WHERE source = ?", [source], |row| {
                Ok((row.get(0)?, super::sql::period(row, 1)?))
            })?
        {
            period.map_or(Ok(()), |period| self.mark_stale(cluster, period))?;
        }
        ["coverage", "node_record", "setting"]
            .iter()
            .try_for_each(|table| self.run(&format!("DELETE FROM {table} WHERE source = ?"), [source]).map(drop))
    }

    fn put_coverage(
        &self,
        cluster: i64,
        topic: Topic,
        source: u32,
        records: u64,
        period: Option<Period>,
    ) -> Result<()> {
        let (from, to) = period.map(|period| (period.from, period.to)).unzip();
        self.run(
            "INSERT OR REPLACE INTO coverage VALUES (?, ?, ?, ?, ?, ?)",
            params![cluster, topic, source, records as i64, from, to],
        )?;
        // The silence of these sources is evidence too.
        match period.filter(|_| matches!(topic, Topic::NodeEvents | Topic::SchedulerLog)) {
            Some(period) => self.mark_stale(cluster, period.widened(60)),
            None => Ok(()),
        }
    }

    fn put_small_records(&self, cluster: i64, staged: &Staged, source_ids: &[Option<u32>]) -> Result<Tally> {
        let stored = |origin: Origin| source_ids[origin.source as usize].map(|source| Origin { source, ..origin });
        let mut tally = Tally::default();
        for record in &staged.nodes {
            stored(record.origin)
                .map_or(Ok(()), |origin| self.put_node_record(cluster, record, origin).map(|one| tally += one))?;
        }
        for setting in &staged.settings {
            stored(setting.origin)
                .map_or(Ok(()), |origin| self.put_setting(cluster, setting, origin).map(|one| tally += one))?;
        }
        Ok(tally)
    }

    fn put_shelves(
        &self,
        shelves: BTreeMap<(i64, u64), Shelf>,
        staging: &Staging,
        rules: &Rules,
        progress: impl Fn(u64, u64),
    ) -> Result<Tally> {
        let (total, mut done, mut tally) = (shelves.len() as u64, 0, Tally::default());
        let (mut last_commit, mut uncommitted) = (Instant::now(), 0);
        let mut shelves = shelves.into_iter();
        let load = |_: &mut ()| {
            let Some(((cluster, index), shelf)) = shelves.next() else { return Ok(None) };
            let staged = shelf.load(staging.spill.as_ref())?;
            let mut ids = self.block_ids_between(cluster, index * SHELF_IDS, (index + 1) * SHELF_IDS - 1, false)?;
            if !ids.is_empty() {
                let frames = staged.iter().flat_map(|bytes| Frame::all(bytes)).flatten();
                let touched =
                    frames.map(|frame| block_id(cluster, frame.number)).dedup().sorted().dedup().collect_vec();
                ids.retain(|id| touched.contains(id));
            }
            let stored: Vec<_> = ids
                .into_iter()
                .filter_map(|id| self.packed_block(id).transpose().map(|packed| packed.map(|packed| (id, packed))))
                .try_collect()?;
            Ok(Some((cluster, staged, stored)))
        };
        let write = |_: &mut (), merged: Result<Merged>| {
            let merged = merged?;
            merged.blocks.iter().try_for_each(|block| self.write_block(block))?;
            self.put_notable(merged.cluster, &merged.notable, &merged.changed)?;
            tally += merged.tally;
            uncommitted += merged.blocks.iter().map(|block| block.bytes.len()).sum::<usize>();
            if uncommitted > COMMIT_BYTES || last_commit.elapsed() > COMMIT_EVERY {
                self.commit_so_far()?;
                (last_commit, uncommitted) = (Instant::now(), 0);
            }
            done += 1;
            progress(done, total);
            Ok::<(), super::Error>(())
        };
        pipeline(
            SHELVES_IN_FLIGHT,
            &mut (),
            load,
            |(cluster, staged, stored)| rules.merge(cluster, &staged, &stored),
            write,
        )?;
        Ok(tally)
    }
}
