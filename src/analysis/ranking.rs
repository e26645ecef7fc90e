//! Ranks nodes by their faults, and names as suspect only those that fail more often than chance explains.

use itertools::Itertools;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::engine::Engine;
use super::node_status::NodeStatus;
use crate::model::{Incident, NodeLine, NodeState, Outage, Period, hostlist};
use crate::store::Result;

const LEAST_FAULTS: u32 = 3;
/// The chance of accusing any node at all on a cluster whose nodes are all alike.
const FALSE_ALARM_RATE: f64 = 0.01;
/// From this many nodes on, an incident is the fault of what they share, and says nothing against any one of them.
const SHARED_CAUSE_NODES: usize = 5;

/// The nodes whose count is beyond chance among `population` alike nodes, with the Bonferroni correction.
/// Each one found is set aside, so that it does not hide a lesser one.
fn suspects<'n>(counts: impl IntoIterator<Item = (&'n str, u32)>, population: usize) -> Vec<&'n str> {
    let counts = counts.into_iter().sorted_by_key(|(node, count)| (std::cmp::Reverse(*count), *node)).collect_vec();
    let mut total: u64 = counts.iter().map(|(_, count)| u64::from(*count)).sum();
    let is_beyond_chance = |(found, (_, count)): &(usize, (&str, u32))| {
        let others = (population.max(counts.len()) - found) as f64;
        let chance =
            Binomial::new(1.0 / others, total).map_or(1.0, |faults| faults.sf(u64::from(*count).saturating_sub(1)));
        total -= u64::from(*count);
        *count >= LEAST_FAULTS && chance * others < FALSE_ALARM_RATE
    };
    counts.iter().copied().enumerate().take_while(is_beyond_chance).map(|(_, (node, _))| node).collect()
}

impl Engine<'_> {
    /// How many nodes the newest jobs ran on. It is short of the true number, which errs on the side of no accusation.
    fn nodes_in_use(&self) -> Result<usize> {
        const BLOCKS_SAMPLED: u32 = 16;
        let mut names = foldhash::HashSet::default();
        for block in self.store.blocks_submitted_by(self.cluster.id, Period::ALL.to, BLOCKS_SAMPLED)? {
            for list in block.records(|_| true)?.iter().map(|seen| seen.nodes).unique() {
                names.extend(hostlist::expand(list).names);
            }
        }
        Ok(names.len())
    }

    /// Most faults first.
    pub fn rank_nodes(&self, period: Period) -> Result<Vec<NodeLine>> {
        let incidents = self.store.incidents(self.cluster.id, period)?;
        let faults = || incidents.iter().filter(|incident| incident.cause.family().is_site_fault());
        let nodes = |incident: &'_ &Incident| incident.nodes.len();
        let counts = faults().flat_map(|incident| &incident.nodes).map(String::as_str).counts();
        let own = faults()
            .filter(|incident| nodes(incident) < SHARED_CAUSE_NODES)
            .flat_map(|incident| &incident.nodes)
            .map(String::as_str)
            .counts();
        let mut statuses = self.node_statuses()?;
        let known: foldhash::HashSet<_> = statuses.iter().map(|status| status.name.clone()).collect();
        statuses.extend(
            counts
                .keys()
                .filter(|node| !known.contains(**node))
                .map(|node| NodeStatus { name: (*node).to_owned(), ..NodeStatus::default() }),
        );
        let needs_a_test = own.values().any(|count| *count >= LEAST_FAULTS as usize);
        let population = if needs_a_test { self.nodes_in_use()?.max(statuses.len()) } else { statuses.len() };
        let suspects = suspects(own.iter().map(|(node, count)| (*node, *count as u32)), population);
        let line = |status: NodeStatus| NodeLine {
            class: status.class(),
            meaning: NodeState::parse(&status.state).meaning(),
            reason: status
                .error_message()
                .map(str::to_owned)
                .or(Some(status.reason.clone()))
                .filter(|reason| !reason.is_empty()),
            as_of: status.as_of,
            faults: counts.get(status.name.as_str()).map_or(0, |count| *count as u32),
            suspect: suspects.contains(&status.name.as_str()),
            state: Some(status.state).filter(|state| !state.is_empty()),
            node: status.name,
        };
        Ok(statuses
            .into_iter()
            .map(line)
            .sorted_by(|a, b| {
                b.faults.cmp(&a.faults).then_with(|| hostlist::natural(&a.node).cmp(&hostlist::natural(&b.node)))
            })
            .collect())
    }

    /// One node's outages and the incidents it had a part in.
    pub fn node_history(&self, node: &str, period: Period) -> Result<(Vec<Outage>, Vec<Incident>)> {
        let mut incidents = self.store.incidents(self.cluster.id, period)?;
        incidents.retain(|incident| incident.nodes.iter().any(|own| own == node));
        Ok((self.outages_of(node, period)?, incidents))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_count_is_chance_on_a_small_cluster_and_not_on_a_large_one() {
        let counts = [("a", 4), ("b", 2), ("c", 1), ("d", 1)];
        assert!(suspects(counts, 8).is_empty());
        assert_eq!(suspects(counts, 2000), ["a"]);
    }

    #[test]
    fn alike_nodes_are_accused_in_under_two_percent_of_seeds() {
        let names = (0..2000).map(|n| format!("n{n}")).collect_vec();
        let accuses = |seed: &u64| {
            let mut rng = fastrand::Rng::with_seed(*seed);
            let faults = (0..rng.usize(20..900)).map(|_| names[rng.usize(..2000)].as_str()).counts();
            !suspects(faults.into_iter().map(|(node, count)| (node, count as u32)), 2000).is_empty()
        };
        assert!((0..1000).filter(accuses).count() < 20);
    }
}
