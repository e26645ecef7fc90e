//! Chooses what to remove, always a whole job at a time.

use itertools::Itertools;

use super::chain::Chain;
use super::engine::Engine;
use crate::model::{Period, State, Time};
use crate::store::{BlockFilter, Result};

#[derive(Clone, Debug)]
pub struct Selection {
    /// Jobs that were over before this.
    pub before: Option<Time>,
    pub user: Option<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Pruned {
    pub jobs: u64,
    pub attempts: u64,
}

impl Selection {
    fn takes(&self, chain: &Chain) -> bool {
        let last = chain.last();
        let is_over = last.facts.state_is(State::has_ended) && !last.was_requeued();
        let ended = last.facts.end.or(last.seen.iter().flat_map(|seen| seen.times()).max());
        self.before.is_none_or(|before| is_over && ended.is_some_and(|ended| ended < before))
            && self.user.as_ref().is_none_or(|user| chain.belongs_to(user))
    }
}

impl Engine<'_> {
    /// Counts what the selection takes and, if `remove` is set, removes it.
    pub fn prune(&self, selection: &Selection, remove: bool) -> Result<Pruned> {
        const BLOCKS_AT_A_TIME: usize = 500;
        let (store, cluster) = (self.store, self.cluster.id);
        let period = Period { to: selection.before.unwrap_or(Period::ALL.to), ..Period::ALL };
        let mut pruned = Pruned::default();
        for ids in store.block_ids(cluster, BlockFilter { period, only_open: false })?.chunks(BLOCKS_AT_A_TIME) {
            let mut work = || ids.iter().try_for_each(|id| self.prune_block(*id, selection, remove, &mut pruned));
            if remove { store.atomically(work)? } else { work()? }
        }
        if remove {
            self.derive()?;
            store.atomically(|| match (selection.before, &selection.user) {
                (Some(before), None) => store.remove_node_records_before(cluster, before),
                (None, Some(user)) => store.remove_settings_of_user(cluster, user),
                _ => Ok(()),
            })?;
            // A new engine, since this one remembers the node records that are now gone.
            Engine::new(store, self.cluster.clone()).derive()?;
        }
        Ok(pruned)
    }

    fn prune_block(&self, id: i64, selection: &Selection, remove: bool, pruned: &mut Pruned) -> Result<()> {
        let Some(block) = self.store.block(id)? else { return Ok(()) };
        let records = block.records(|_| true)?;
        let mut removed = Vec::with_capacity(records.len());
        for family in records.chunk_by(|a, b| a.id.number == b.id.number) {
            self.link(family, |chains| {
                let (taken, kept): (Vec<_>, Vec<_>) = chains.iter().partition(|chain| selection.takes(chain));
                pruned.jobs += taken.len() as u64;
                pruned.attempts += taken.iter().map(|chain| chain.runs.len() as u64).sum::<u64>();
                let needed = kept
                    .iter()
                    .flat_map(|chain| &chain.runs)
                    .flat_map(|run| &run.seen)
                    .map(|seen| (seen.origin, seen.id.part));
                let needed = if taken.is_empty() { Vec::new() } else { needed.sorted().collect_vec() };
                removed.extend(
                    family
                        .iter()
                        .map(|seen| !taken.is_empty() && needed.binary_search(&(seen.origin, seen.id.part)).is_err()),
                );
                Ok(())
            })?;
        }
        if remove && removed.contains(&true) {
            self.store.remove_records(self.cluster.id, &block, &records, &removed)
        } else {
            Ok(())
        }
    }
}
