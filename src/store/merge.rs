//! Merges new records into their blocks. What is kept depends on content alone, never on the order of arrival.

use std::cmp::Ordering;

use itertools::Itertools;

use super::blocks::{Block, Packed, block_id};
use super::derived::{Notable, Screen};
use super::{Result, Tally};
use crate::model::{Frame, Record, Seen};

/// Records of one attempt from one kind of source are few; the bound keeps odd input from costing quadratic time.
const COMPARED_WITH: usize = 32;

pub(super) struct Rules<'r> {
    /// The stored id of each staged source; None when its records are to be ignored.
    pub source_ids: &'r [Option<u32>],
    pub source_names: &'r foldhash::HashMap<u32, String>,
    pub replaced_sources: &'r [u32],
    pub screen: Screen,
}

#[derive(Default)]
pub(super) struct Merged {
    pub cluster: i64,
    pub blocks: Vec<Packed>,
    /// The job numbers whose records changed, and whether each had any before.
    pub changed: Vec<(u64, bool)>,
    pub notable: Vec<Notable>,
    pub tally: Tally,
}

/// The records kept so far, packed and unpacked.
#[derive(Default)]
struct Kept<'a> {
    frames: Vec<Frame<'a>>,
    records: Vec<Seen<'a>>,
}

#[derive(Clone, Copy)]
struct Entry<'e, 'a> {
    frame: Frame<'a>,
    seen: &'e Seen<'a>,
    is_new: bool,
}

impl Rules<'_> {
    /// Of two records that say the same, the one with the better clock and then the first name is kept.
    fn order(&self, a: &Entry, b: &Entry) -> Ordering {
        fn attempt<'r>(record: &Record<'r>) -> impl Ord + use<'r> {
            (record.id.member(), record.submit, record.kind, record.at, record.repeat)
        }
        let content = |a: &Record, b: &Record| Record { basis: b.basis, ..*a }.cmp(b);
        let origin = |entry: &Entry| {
            (entry.seen.basis, self.source_names.get(&entry.frame.source), entry.frame.line, entry.is_new)
        };
        attempt(a.seen)
            .cmp(&attempt(b.seen))
            .then_with(|| content(a.seen, b.seen))
            .then_with(|| origin(a).cmp(&origin(b)))
    }

    /// Keeps the records of one job number that no other covers. True when that differs from what was stored.
    fn merge_job<'a>(&self, entries: &mut [Entry<'_, 'a>], kept: &mut Kept<'a>, tally: &mut Tally) -> bool {
        entries.sort_by(|a, b| self.order(a, b));
        let mut changed = false;
        let same_attempt =
            |a: &Entry, b: &Entry| (a.seen.id.member(), a.seen.submit) == (b.seen.id.member(), b.seen.submit);
        for group in entries.chunk_by(same_attempt) {
            let had_a_row = group.iter().any(|entry| !entry.is_new && entry.seen.kind.is_row());
            for (index, entry) in group.iter().enumerate() {
                let nearby =
                    group.iter().enumerate().take(index + COMPARED_WITH).skip(index.saturating_sub(COMPARED_WITH));
                let mut covering =
                    nearby.filter(|(other_index, other)| *other_index != index && other.seen.covers(entry.seen));
                let is_redundant =
                    covering.clone().any(|(other_index, other)| other_index < index || !entry.seen.covers(other.seen));
                if entry.is_new {
                    *match () {
                        _ if is_redundant || covering.any(|(_, other)| !other.is_new) => &mut tally.known,
                        _ if had_a_row && entry.seen.kind.is_row() => &mut tally.changed,
                        _ => &mut tally.new,
                    } += 1;
                }
                changed |= entry.is_new != is_redundant;
                if !is_redundant {
                    kept.frames.push(entry.frame);
                    kept.records.push(*entry.seen);
                }
            }
        }
        changed
    }

    pub fn merge(&self, cluster: i64, staged: &[Vec<u8>], stored: &[(i64, Vec<u8>)]) -> Result<Merged> {
        let stored: Vec<_> = stored.iter().map(|(id, packed)| Block::unpack(*id, packed)).try_collect()?;
        let mut frames: Vec<(Frame, bool)> =
            stored.iter().flat_map(Block::frames).map_ok(|frame| (frame, false)).try_collect()?;
        for frame in staged.iter().flat_map(|bytes| Frame::all(bytes)) {
            let frame = frame?;
            frames.extend(self.source_ids[frame.source as usize].map(|source| (Frame { source, ..frame }, true)));
        }
        frames.sort_by_key(|(frame, _)| frame.number);

        let mut merged = Merged { cluster, ..Merged::default() };
        let mut kept = Kept { frames: Vec::with_capacity(frames.len()), records: Vec::with_capacity(frames.len()) };
        let (mut opened, mut scratch) = (Vec::new(), Vec::new());
        let block_of = |(frame, _): &(Frame, bool)| block_id(cluster, frame.number);
        let mut blocks = frames.chunk_by(|a, b| block_of(a) == block_of(b)).peekable();
        while let Some(block) = blocks.next() {
            let (start, changed_before) = (kept.frames.len(), merged.changed.len());
            for job in block.chunk_by(|a, b| a.0.number == b.0.number) {
                let changed = if let [(frame, true)] = job {
                    merged.tally.new += 1;
                    kept.frames.push(*frame);
                    frame.open_into(&mut kept.records)?;
                    true
                } else {
                    let wanted = || job.iter().filter(|(frame, _)| !self.replaced_sources.contains(&frame.source));
                    opened.clear();
                    wanted().try_for_each(|(frame, _)| frame.open_into(&mut opened))?;
                    let mut entries = wanted()
                        .zip(&opened)
                        .map(|(&(frame, is_new), seen)| Entry { frame, seen, is_new })
                        .collect_vec();
                    self.merge_job(&mut entries, &mut kept, &mut merged.tally) || entries.len() < job.len()
                };
                merged.changed.extend(changed.then(|| (job[0].0.number, !job[0].1)));
            }
            let id = block_of(&block[0]);
            if merged.changed.len() > changed_before {
                merged.blocks.push(Packed::new(id, &kept.frames[start..], &kept.records[start..], &mut scratch));
            }
            // The screen compares neighbouring jobs, so it must not see across a stored block that was not loaded.
            if blocks.peek().is_none_or(|next| !stored.is_empty() && block_of(&next[0]) != id + 1) {
                merged.notable.extend((self.screen)(&kept.records));
                kept.frames.clear();
                kept.records.clear();
            }
        }
        Ok(merged)
    }
}
