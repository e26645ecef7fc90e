//! Observations on their way from a reader to the store, packed and grouped by job number.

use std::collections::BTreeMap;

use super::{Frame, NodeRecord, Origin, Period, Record, Scheduler, Setting, Topic};

/// The store keeps the records of this many consecutive job numbers together.
pub const BLOCK_IDS: u64 = 256;
/// An import merges this many job numbers at a time.
pub const SHELF_IDS: u64 = 16 * BLOCK_IDS;

/// A cluster as a file names it; the name is empty when it does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterRef {
    pub scheduler: Scheduler,
    pub name: String,
}

/// What one stretch of input says about one cluster.
#[derive(Debug, Default)]
pub struct Piece {
    pub shelves: foldhash::HashMap<u64, Vec<u8>>,
    pub nodes: Vec<NodeRecord>,
    pub settings: Vec<Setting>,
    pub topics: BTreeMap<Topic, (u64, Option<Period>)>,
    scratch: Vec<u8>,
}

impl Piece {
    pub fn push(&mut self, record: &Record, origin: Origin) {
        self.scratch.clear();
        record.pack(&mut self.scratch);
        let frame = Frame { number: record.id.number, source: origin.source, line: origin.line, body: &self.scratch };
        frame.write(self.shelves.entry(frame.number / SHELF_IDS).or_default());
    }

    pub fn note(&mut self, topic: Topic, records: u64, period: Option<Period>) {
        let (count, known) = self.topics.entry(topic).or_default();
        *count += records;
        *known = known.iter().copied().chain(period).reduce(Period::union);
    }
}

pub type Batch = Vec<(ClusterRef, Piece)>;
