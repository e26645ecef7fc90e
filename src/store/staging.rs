//! Holds what an import has read until it is merged, spilling to disk so that memory stays flat.
//! Grouping by job number first keeps the merge linear, whatever the order of the input.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::model::{Batch, ClusterRef, NodeRecord, Period, Setting, Source, Topic};

const MEMORY_BYTES: usize = 32 << 20;
/// Smaller pieces are joined, since shuffled input makes very many.
const SMALL_PIECE: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Shelf {
    in_memory: Vec<Vec<u8>>,
    /// Offsets and lengths in the spill file.
    spilled: Vec<(u64, usize)>,
}

#[derive(Default)]
pub(super) struct Staged {
    pub shelves: BTreeMap<u64, Shelf>,
    pub nodes: Vec<NodeRecord>,
    pub settings: Vec<Setting>,
    pub topics: BTreeMap<(u32, Topic), (u64, Option<Period>)>,
    /// One source that named the cluster this way, for messages.
    pub source: u32,
}

pub struct Staging {
    pub(super) clusters: BTreeMap<ClusterRef, Staged>,
    /// By the index that their records carry. None for a source whose records are to be ignored.
    pub(super) sources: Vec<Option<Source>>,
    folder: PathBuf,
    pub(super) spill: Option<File>,
    spilled: u64,
    held: usize,
}

impl Shelf {
    pub fn absorb(&mut self, other: Shelf) {
        self.in_memory.extend(other.in_memory);
        self.spilled.extend(other.spilled);
    }

    pub fn load(self, spill: Option<&File>) -> io::Result<Vec<Vec<u8>>> {
        let mut bytes = vec![0; self.spilled.iter().map(|(_, length)| length).sum()];
        let mut filled = 0;
        for ((offset, length), file) in self.spilled.into_iter().zip(std::iter::repeat(spill).map_while(|file| file)) {
            file.read_exact_at(&mut bytes[filled..filled + length], offset)?;
            filled += length;
        }
        Ok([bytes].into_iter().chain(self.in_memory).collect())
    }
}

impl Staging {
    /// Spills go beside the database, since the temporary folder is often small or in memory.
    pub fn new(store: &super::Store) -> Staging {
        let beside = store.path().and_then(|path| Some(std::path::absolute(path).ok()?.parent()?.to_owned()));
        let folder = beside.unwrap_or_else(std::env::temp_dir);
        Staging { clusters: BTreeMap::new(), sources: Vec::new(), folder, spill: None, spilled: 0, held: 0 }
    }

    /// The index for the records of the next source. They count only once it is described.
    pub fn next_source(&mut self) -> u32 {
        self.sources.push(None);
        self.sources.len() as u32 - 1
    }

    pub fn describe(&mut self, index: u32, source: Source) {
        self.sources[index as usize] = Some(source);
    }

    pub fn add(&mut self, source: u32, batch: Batch) -> io::Result<()> {
        for (cluster, piece) in batch {
            let staged = self.clusters.entry(cluster).or_default();
            staged.source = source;
            staged.nodes.extend(piece.nodes);
            staged.settings.extend(piece.settings);
            for (topic, (records, period)) in piece.topics {
                let (count, known) = staged.topics.entry((source, topic)).or_default();
                (*count, *known) = (*count + records, known.iter().copied().chain(period).reduce(Period::union));
            }
            for (shelf, bytes) in piece.shelves {
                self.held += bytes.len();
                let pieces = &mut staged.shelves.entry(shelf).or_default().in_memory;
                match pieces.last_mut().filter(|last| last.len() + bytes.len() < SMALL_PIECE) {
                    Some(last) => last.extend(bytes),
                    None => pieces.push(bytes),
                }
            }
        }
        if self.held > MEMORY_BYTES { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = self.spill.take().map_or_else(|| tempfile::tempfile_in(&self.folder), Ok)?;
        let mut writer = BufWriter::with_capacity(64 << 10, &*self.spill.insert(file));
        for shelf in self.clusters.values_mut().flat_map(|staged| staged.shelves.values_mut()) {
            let start = self.spilled;
            for piece in std::mem::take(&mut shelf.in_memory) {
                writer.write_all(&piece)?;
                self.spilled += piece.len() as u64;
            }
            shelf.spilled.extend((self.spilled > start).then_some((start, (self.spilled - start) as usize)));
        }
        self.held = 0;
        writer.flush()
    }
}
