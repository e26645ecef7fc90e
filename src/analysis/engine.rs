//! The analysis of one cluster in one store. Files, live queries and the database all go through it.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use itertools::Itertools;

use super::chain::{self, Chain, Shift, Zones};
use super::memo::Memo;
use super::order::Neighbour;
use crate::model::{Cluster, Evidence, NodeRecord, Origin, Part, Period, Seen, Settings, Zone};
use crate::parallel::{IN_FLIGHT, pipeline};
use crate::store::{Direction, Error, Failure, Result, Store};

/// It remembers what it has looked up, so a new one is made after an import.
pub struct Engine<'s> {
    pub store: &'s Store,
    pub cluster: Cluster,
    sources: RefCell<foldhash::HashMap<u32, (String, Zone)>>,
    server: OnceCell<Settings>,
    neighbours: Memo<i64, Neighbour>,
    failures: Memo<Period, Failure>,
    node_changes: Memo<Period, NodeRecord>,
}

/// A source whose wall-clock times disagree with other records of the same runs by a whole zone offset.
#[derive(Clone, Debug, PartialEq)]
pub struct ZoneMismatch {
    pub source: String,
    pub read_in: Zone,
    /// Zones in which the times would agree, likeliest first.
    pub fitting: Vec<Zone>,
}

/// One much-used zone for each offset, to be suggested before obscure ones.
const COMMON_ZONES: &str = "UTC Europe/London Europe/Berlin Europe/Helsinki Europe/Moscow Asia/Dubai Asia/Kolkata Asia/Shanghai \
    Asia/Tokyo Australia/Sydney Pacific/Auckland America/Sao_Paulo America/St_Johns America/New_York America/Chicago \
    America/Denver America/Los_Angeles";

impl<'s> Engine<'s> {
    pub fn new(store: &'s Store, cluster: Cluster) -> Self {
        Engine {
            store,
            cluster,
            sources: RefCell::default(),
            server: OnceCell::new(),
            neighbours: Memo::new(),
            failures: Memo::new(),
            node_changes: Memo::new(),
        }
    }

    /// Runs `work` on each part, side by side where there are several, and hands the results to `take` in order.
    /// `work` may only read, and only what is committed.
    pub(super) fn in_parts<P: Sync, R: Send, E: From<Error>>(
        &self,
        parts: std::slice::Chunks<P>,
        work: impl Fn(&Engine, &[P]) -> Result<R> + Sync,
        mut take: impl FnMut(R) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (mut parts, cluster) = (parts, &self.cluster);
        let Some(reopen) = self.store.reopener().filter(|_| parts.len() > 1) else {
            return parts.try_for_each(|part| take(work(self, part)?));
        };
        let apart = |part| work(&Engine::new(&reopen()?, cluster.clone()), part);
        pipeline(IN_FLIGHT, &mut (), |_| Ok(parts.next()), apart, |_, result| take(result?))
    }

    fn source<T>(&self, id: u32, pick: impl FnOnce(&(String, Zone)) -> T) -> T {
        let look_up =
            || self.store.source(id).ok().flatten().unwrap_or_else(|| ("an unknown source".into(), self.cluster.zone));
        pick(self.sources.borrow_mut().entry(id).or_insert_with(look_up))
    }

    pub(super) fn zone_of(&self, source: u32) -> Zone {
        self.source(source, |(_, zone)| *zone)
    }

    pub fn cite(&self, origin: Origin, says: impl Into<String>) -> Evidence {
        Evidence { source: self.source(origin.source, |(name, _)| name.clone()), line: origin.line, says: says.into() }
    }

    pub(super) fn server(&self) -> Result<&Settings> {
        if let Some(settings) = self.server.get() {
            return Ok(settings);
        }
        let settings = self.store.server_settings(self.cluster.id)?;
        Ok(self.server.get_or_init(|| settings))
    }

    pub(super) fn mismatch(&self, shift: &Shift) -> ZoneMismatch {
        let (source, read_in) = self.source(shift.origin.source, Clone::clone);
        let fits = |zone: &Zone| {
            (shift.at + shift.seconds).local(*zone).naive_local() == shift.at.local(read_in).naive_local()
        };
        let common = COMMON_ZONES.split_whitespace().filter_map(|name| name.parse().ok());
        let mut fitting = [self.cluster.zone].into_iter().chain(common).filter(fits).unique().collect_vec();
        if fitting.is_empty() {
            fitting.extend(chrono_tz::TZ_VARIANTS.into_iter().filter(fits).take(2));
        }
        ZoneMismatch { source, read_in, fitting }
    }

    /// Links the records of one job number, together with those that know its tasks only by their raw ids.
    pub(super) fn link<T>(&self, records: &[Seen], then: impl FnOnce(&[Chain]) -> Result<T>) -> Result<T> {
        let zones = Zones { of_source: &|source| self.zone_of(source), cluster: self.cluster.zone };
        let build = |records: &[Seen]| then(&chain::build(records, self.cluster.scheduler, &zones));
        let Some(number) = records.first().map(|seen| seen.id.number) else { return build(&[]) };
        if records.iter().all(|seen| seen.id.part == Part::Raw)
            && self.store.owner_of_raw_id(self.cluster.id, number)?.is_some()
        {
            return build(&[]);
        }
        let members =
            || records.iter().filter(|seen| seen.id.part > Part::Raw).filter_map(|seen| Some((seen.raw_id?, seen.id)));
        let Some(last) = members().map(|(raw_id, _)| raw_id).max() else { return build(records) };
        let blocks = self.store.blocks_with_raw_ids(self.cluster.id, number, last)?;
        if blocks.is_empty() {
            return build(records);
        }
        let owners: foldhash::HashMap<_, _> = members().collect();
        let is_adopted = |seen: &Seen| seen.id.part == Part::Raw && owners.contains_key(&seen.id.number);
        let mut all = records.iter().filter(|seen| !is_adopted(seen)).copied().collect_vec();
        for block in &blocks {
            for mut seen in block.records(|number| owners.contains_key(&number))?.into_iter().filter(is_adopted) {
                seen.record.id = owners[&seen.id.number];
                all.push(seen);
            }
        }
        all.sort_by_key(|seen| seen.id.member());
        build(&all)
    }

    pub(super) fn with_chains<T>(&self, number: u64, then: impl FnOnce(&[Chain]) -> Result<T>) -> Result<T> {
        let block = self.store.block_of(self.cluster.id, number)?;
        self.link(
            &block.as_ref().map(|block| block.records(|other| other == number)).transpose()?.unwrap_or_default(),
            then,
        )
    }

    fn neighbours_in(&self, block: i64) -> Result<Rc<[Neighbour]>> {
        self.neighbours.get(block, || {
            let Some(block) = self.store.block(block)? else { return Ok(Vec::new()) };
            Ok(block.records(|_| true)?.chunk_by(|a, b| a.id.number == b.id.number).filter_map(Neighbour::of).collect())
        })
    }

    pub(super) fn failures(&self, period: Period) -> Result<Rc<[Failure]>> {
        self.failures.get(period, || self.store.failures(self.cluster.id, period))
    }

    pub(super) fn node_changes(&self, period: Period) -> Result<Rc<[NodeRecord]>> {
        self.node_changes.get(period, || self.store.node_changes(self.cluster.id, period))
    }

    /// Up to `count` of the nearest job numbers on one side, in ascending order.
    pub(super) fn neighbours(&self, number: u64, direction: Direction, count: usize) -> Result<Vec<Neighbour>> {
        /// Two blocks are enough, unless arrays have taken most of the ids.
        const BLOCKS_SEARCHED: [u32; 3] = [2, 16, 80];
        let mut found = Vec::<Neighbour>::with_capacity(count);
        for most in BLOCKS_SEARCHED {
            found.clear();
            for block in self.store.block_ids_from(self.cluster.id, number, direction, most)? {
                let (own, wanted) = (self.neighbours_in(block)?, count - found.len());
                match direction {
                    Direction::Up => found.extend(own.iter().filter(|other| other.number > number).take(wanted)),
                    Direction::Down => {
                        found.extend(own.iter().rev().filter(|other| other.number < number).take(wanted))
                    }
                }
                if found.len() == count {
                    break;
                }
            }
            if found.len() == count {
                break;
            }
        }
        found.sort_by_key(|neighbour| neighbour.number);
        Ok(found)
    }
}
