//! Each node's present state, from its newest snapshots and whatever happened after them.

use itertools::Itertools;

use super::engine::Engine;
use crate::model::{NodeChange, NodeClass, NodeFacts, NodeRecord, NodeState, Origin, Time, hostlist};
use crate::store::Result;

/// Snapshots this close together are taken as one look at the cluster.
const ONE_LOOK: i64 = 5;
/// How long Maui's view of a node counts beside a newer one from the server.
const VIEW_STAYS_TRUE: i64 = 600;

#[derive(Clone, Debug, Default)]
pub struct NodeStatus {
    pub name: String,
    /// Empty when no record shows it.
    pub state: String,
    pub reason: String,
    /// When the reason was set.
    pub since: Option<Time>,
    pub as_of: Option<Time>,
    pub facts: NodeFacts,
    pub origin: Origin,
    /// Maui's or Moab's state for it.
    pub view: Option<(String, Origin)>,
}

impl NodeStatus {
    /// Maui takes a node out when its mom's message starts with exactly this, while the server goes on calling it free.
    pub fn error_message(&self) -> Option<&str> {
        self.facts.message.as_deref().filter(|message| message.starts_with("ERROR"))
    }

    fn states(&self) -> impl Iterator<Item = NodeState> {
        [Some(&self.state), self.view.as_ref().map(|(state, _)| state)]
            .into_iter()
            .flatten()
            .map(|state| NodeState::parse(state))
    }

    pub fn is_unhealthy(&self) -> bool {
        self.error_message().is_some() || self.states().any(|state| state.is_unhealthy())
    }

    /// Out of touch, rather than only closed to new jobs.
    pub fn is_dead(&self) -> bool {
        self.error_message().is_none() && self.states().any(|state| state.is_dead())
    }

    pub fn class(&self) -> NodeClass {
        match NodeState::parse(&self.state).class() {
            NodeClass::Idle | NodeClass::Unknown if self.is_unhealthy() => NodeClass::Unavailable,
            NodeClass::Idle if self.facts.cpus_in_use > Some(0) => NodeClass::Working,
            class => class,
        }
    }

    /// What is wrong with it, in a few words.
    pub fn trouble(&self) -> String {
        let view = self
            .view
            .as_ref()
            .filter(|(view, _)| !view.eq_ignore_ascii_case(&self.state) && NodeState::parse(view).is_unhealthy());
        let view = view.map_or(String::new(), |(view, _)| format!(" for the server and {view} for Maui"));
        let why = self
            .error_message()
            .or(Some(&self.reason))
            .filter(|why| !why.is_empty())
            .map_or(String::new(), |why| format!(": {why}"));
        format!("{} is {}{view}{why}", self.name, self.state)
    }
}

/// `records` are the dated ones, newest first, and then the undated.
fn status(name: String, records: &[NodeRecord]) -> NodeStatus {
    let snapshots = || records.iter().filter(|record| record.change == NodeChange::Seen);
    let (views, own): (Vec<_>, Vec<_>) = snapshots().partition(|record| record.facts.scheduler_view);
    let newest = own.iter().find(|record| !record.state.is_empty()).and_then(|record| record.at);
    let is_within =
        |record: &NodeRecord, seconds| record.at.zip(newest).is_none_or(|(at, newest)| at >= newest - seconds);
    let look = own
        .iter()
        .filter(|record| is_within(record, ONE_LOOK) && (record.at.is_some() || newest.is_none()))
        .collect_vec();
    let view = views
        .iter()
        .filter(|record| is_within(record, VIEW_STAYS_TRUE))
        .max_by_key(|record| (record.at, NodeState::parse(&record.state).is_unhealthy()));
    let fullest = look
        .iter()
        .filter(|record| !record.state.is_empty())
        .max_by_key(|record| (record.facts.cpus.is_some(), record.at, record.state.len()))
        .map(|record| **record);
    let shown = fullest.or(view.copied());
    let all = || own.iter().chain(&views).map(|record| &record.facts);
    let mut status = NodeStatus {
        name,
        state: shown.map(|record| record.state.clone()).unwrap_or_default(),
        reason: look.iter().map(|record| record.reason.clone()).max_by_key(String::len).unwrap_or_default(),
        as_of: shown.and_then(|record| record.at),
        origin: shown.or(records.first()).map(|record| record.origin).unwrap_or_default(),
        view: view.map(|record| (record.state.clone(), record.origin)),
        since: None,
        facts: NodeFacts {
            cpus: all().find_map(|facts| facts.cpus),
            memory_mb: all().find_map(|facts| facts.memory_mb),
            gpus: all().find_map(|facts| facts.gpus),
            features: all().find_map(|facts| facts.features.clone()),
            partitions: look.iter().flat_map(|record| record.facts.partitions.clone()).unique().collect(),
            ..fullest.map(|record| record.facts.clone()).unwrap_or_default()
        },
    };
    let mut changes =
        records.iter().filter(|record| record.change <= NodeChange::Drained || record.change.brings_back());
    status.since = changes
        .clone()
        .filter(|record| !status.reason.is_empty() && record.reason == status.reason)
        .find_map(|record| record.at);
    let is_newer =
        |record: &&NodeRecord| shown.is_none() || status.as_of.is_some_and(|as_of| record.at > Some(as_of + 2));
    if let Some(change) = changes.next().filter(is_newer) {
        let is_over = change.change.brings_back()
            || changes
                .take_while(|other| other.at >= change.at.map(|at| at - 2))
                .chain([change])
                .any(|record| record.until.is_some());
        let word = if change.change.takes_down() { "DOWN" } else { "DRAIN" };
        status.state = if is_over {
            String::new()
        } else {
            Some(change.state.clone()).filter(|state| !state.is_empty()).unwrap_or(word.into())
        };
        status.reason = if is_over { String::new() } else { change.reason.clone() };
        (status.as_of, status.since, status.origin) = (change.until.or(change.at), change.at, change.origin);
    }
    status
}

impl Engine<'_> {
    pub(super) fn node_status(&self, name: &str) -> Result<NodeStatus> {
        Ok(status(name.to_owned(), &self.store.recent_node_records(self.cluster.id, name)?))
    }

    pub(super) fn node_statuses(&self) -> Result<Vec<NodeStatus>> {
        let names = self.store.node_names(self.cluster.id)?;
        names.iter().sorted_by_key(|name| hostlist::natural(name)).map(|name| self.node_status(name)).collect()
    }
}
