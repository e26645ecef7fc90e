//! The records of jobs, kept in blocks of consecutive job numbers.

use std::rc::Rc;

use itertools::Itertools;
use rusqlite::params;

use super::{Error, Result, Store};
use crate::model::{BLOCK_IDS, Frame, Kind, Part, Period, Seen, State, Time, Unreadable};

const CLUSTER_SHIFT: u32 = 44;
/// A job's neighbours lie in its own block or the next.
const BLOCKS_CACHED: usize = 24;

pub(super) fn block_id(cluster: i64, number: u64) -> i64 {
    (cluster << CLUSTER_SHIFT) + (number / BLOCK_IDS).min((1 << CLUSTER_SHIFT) - 1) as i64
}

fn ids_of(cluster: i64) -> (i64, i64) {
    (block_id(cluster, 0), block_id(cluster, u64::MAX))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Down,
    Up,
}

#[derive(Clone, Copy)]
pub struct BlockFilter {
    /// Blocks with a job that was submitted, running or waiting in this period.
    pub period: Period,
    pub only_open: bool,
}

pub struct Block {
    pub(super) id: i64,
    bytes: Vec<u8>,
}

impl Block {
    pub fn unpack(id: i64, packed: &[u8]) -> Result<Block> {
        // LZ4 cannot expand more than 255 times, so a larger claim is damage and not worth allocating for.
        let claimed = packed.first_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
        let bytes =
            (claimed <= 255 * packed.len()).then(|| lz4_flex::block::decompress_size_prepended(packed).ok()).flatten();
        Ok(Block { id, bytes: bytes.ok_or_else(|| Error::Damaged("a block of job records does not unpack".into()))? })
    }

    pub fn id(&self) -> i64 {
        self.id
    }

    /// In order of job number.
    pub fn frames(&self) -> impl Iterator<Item = std::result::Result<Frame<'_>, Unreadable>> {
        Frame::all(&self.bytes)
    }

    pub fn records(&self, mut wanted: impl FnMut(u64) -> bool) -> Result<Vec<Seen<'_>>> {
        let mut records = Vec::new();
        self.frames().filter_ok(|frame| wanted(frame.number)).try_for_each(|frame| frame?.open_into(&mut records))?;
        Ok(records)
    }
}

/// A block ready to be written.
pub(super) struct Packed {
    pub id: i64,
    pub bytes: Vec<u8>,
    period: Option<Period>,
    last_raw_id: Option<u64>,
    has_raw: bool,
    has_open: bool,
}

impl Packed {
    /// `frames` and `records` are the same records, sorted by job.
    pub fn new(id: i64, frames: &[Frame], records: &[Seen], scratch: &mut Vec<u8>) -> Packed {
        scratch.clear();
        frames.iter().for_each(|frame| frame.write(scratch));
        let is_open = |job: &[Seen]| {
            if let [only] = job
                && only.kind.is_row()
            {
                return !only.state_is(|state| state.has_ended() && state != State::Requeued);
            }
            let newest = job.iter().flat_map(|seen| seen.submit.max(seen.start).or(seen.at)).max();
            let ends = |seen: &Seen| {
                seen.state_is(|state| state.has_ended() && state != State::Requeued) || seen.kind == Kind::Exited
            };
            !job.iter().any(|seen| ends(seen) && seen.end.or(seen.at).is_none_or(|end| Some(end) >= newest))
        };
        Packed {
            id,
            bytes: if frames.is_empty() { Vec::new() } else { lz4_flex::block::compress_prepend_size(scratch) },
            period: records.iter().filter_map(|seen| seen.period()).reduce(Period::union),
            last_raw_id: records.iter().filter_map(|seen| seen.raw_id).max(),
            has_raw: records.iter().any(|seen| seen.id.part == Part::Raw),
            has_open: records.chunk_by(|a, b| (a.id.number, a.id.part) == (b.id.number, b.id.part)).any(is_open),
        }
    }
}

impl Store {
    pub(super) fn write_block(&self, block: &Packed) -> Result<()> {
        self.recent_blocks.borrow_mut().clear();
        if block.bytes.is_empty() {
            self.run("DELETE FROM block WHERE id = ?", [block.id])?;
            return self.run("DELETE FROM block_summary WHERE id = ?", [block.id]).map(drop);
        }
        self.run(
            "INSERT INTO block VALUES (?1, ?2) ON CONFLICT DO UPDATE SET records = ?2",
            params![block.id, block.bytes],
        )?;
        let (from, to) = block.period.map(|period| (period.from, period.to)).unzip();
        let summary = params![block.id, from, to, block.last_raw_id.map(|id| id as i64), block.has_raw, block.has_open];
        self.run("INSERT OR REPLACE INTO block_summary VALUES (?, ?, ?, ?, ?, ?)", summary).map(drop)
    }

    pub fn packed_block(&self, id: i64) -> Result<Option<Vec<u8>>> {
        self.first("SELECT records FROM block WHERE id = ?", [id], |row| row.get(0))
    }

    pub fn block(&self, id: i64) -> Result<Option<Rc<Block>>> {
        let mut recent = self.recent_blocks.borrow_mut();
        if let Some(block) = recent.iter().find(|block| block.id == id) {
            return Ok(Some(block.clone()));
        }
        let Some(packed) = self.packed_block(id)? else { return Ok(None) };
        recent.truncate(BLOCKS_CACHED - 1);
        recent.insert(0, Rc::new(Block::unpack(id, &packed)?));
        Ok(recent.first().cloned())
    }

    pub fn block_of(&self, cluster: i64, number: u64) -> Result<Option<Rc<Block>>> {
        self.block(block_id(cluster, number))
    }

    /// The blocks from that of a job number on, nearest first.
    pub fn block_ids_from(&self, cluster: i64, number: u64, direction: Direction, most: u32) -> Result<Vec<i64>> {
        let ((first, last), own) = (ids_of(cluster), block_id(cluster, number));
        let (query, from, to) = match direction {
            Direction::Down => {
                ("SELECT id FROM block_summary WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT ?", first, own)
            }
            Direction::Up => ("SELECT id FROM block_summary WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?", own, last),
        };
        self.all(query, (from, to, most), |row| row.get(0))
    }

    pub fn block_ids(&self, cluster: i64, filter: BlockFilter) -> Result<Vec<i64>> {
        let (first, last) = ids_of(cluster);
        let query = "SELECT id FROM block_summary WHERE id BETWEEN ?1 AND ?2 AND (has_open OR NOT ?5)
                     AND (first_at IS NULL OR first_at <= ?4 AND (last_at >= ?3 OR has_open))";
        self.all(query, params![first, last, filter.period.from, filter.period.to, filter.only_open], |row| row.get(0))
    }

    pub(super) fn block_ids_between(&self, cluster: i64, low: u64, high: u64, only_raw: bool) -> Result<Vec<i64>> {
        let query = "SELECT id FROM block_summary WHERE id BETWEEN ? AND ? AND (has_raw OR NOT ?)";
        self.all(query, (block_id(cluster, low), block_id(cluster, high), only_raw), |row| row.get(0))
    }

    /// The blocks between two job numbers that have records known only by a raw id.
    pub fn blocks_with_raw_ids(&self, cluster: i64, low: u64, high: u64) -> Result<Vec<Rc<Block>>> {
        self.block_ids_between(cluster, low, high, true)?
            .into_iter()
            .filter_map(|id| self.block(id).transpose())
            .collect()
    }

    /// The blocks of the jobs submitted last before a moment, newest first.
    pub fn blocks_submitted_by(&self, cluster: i64, at: Time, count: u32) -> Result<Vec<Rc<Block>>> {
        let query = "SELECT id FROM block_summary WHERE id >> 44 = ? AND first_at <= ? ORDER BY first_at DESC LIMIT ?";
        let ids: Vec<i64> = self.all(query, params![cluster, at, count], |row| row.get(0))?;
        ids.into_iter().filter_map(|id| self.block(id).transpose()).collect()
    }

    /// The array task or component that has this raw id.
    pub fn owner_of_raw_id(&self, cluster: i64, raw_id: u64) -> Result<Option<(u64, Part)>> {
        let query = "SELECT id FROM block_summary INDEXED BY block_by_raw_id
                     WHERE last_raw_id >= ? AND id BETWEEN ? AND ? ORDER BY id DESC";
        for id in self.all(query, (raw_id as i64, block_id(cluster, 0), block_id(cluster, raw_id)), |row| row.get(0))? {
            let Some(block) = self.block(id)? else { continue };
            if let Some(seen) =
                block.records(|_| true)?.iter().find(|seen| seen.raw_id == Some(raw_id) && seen.id.part > Part::Raw)
            {
                return Ok(Some((seen.id.number, seen.id.part)));
            }
        }
        Ok(None)
    }
}
