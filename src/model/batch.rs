//! Observations on their way from a reader to the store, packed and grouped by job number.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{NodeRecord, Origin, Period, Record, Scheduler, Seen, Setting, Topic};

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

/// A packed record with just enough in front to find it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Frame<'a> {
    pub number: u64,
    pub source: u32,
    pub line: u64,
    #[serde(serialize_with = "as_bytes")]
    pub body: &'a [u8],
}

fn as_bytes<S: serde::Serializer>(body: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(body)
}

fn append(value: &impl Serialize, bytes: &mut Vec<u8>) {
    postcard::to_io(value, bytes).expect("plain fields always fit in a growing buffer");
}

impl<'a> Frame<'a> {
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = postcard::Result<Frame<'a>>> {
        std::iter::from_fn(move || {
            let taken = (!bytes.is_empty()).then(|| postcard::take_from_bytes(bytes))?;
            bytes = taken.as_ref().map_or(&[], |(_, rest)| rest);
            Some(taken.map(|(frame, _)| frame))
        })
    }

    pub fn open(&self) -> postcard::Result<Seen<'a>> {
        let mut record: Record = postcard::from_bytes(self.body)?;
        record.id.number = self.number;
        Ok(Seen { record, origin: Origin { source: self.source, line: self.line } })
    }

    pub fn write(&self, bytes: &mut Vec<u8>) {
        append(self, bytes);
    }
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
        append(record, &mut self.scratch);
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
