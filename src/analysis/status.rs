//! What a database covers, and where it has holes.

use itertools::Itertools;

use super::engine::Engine;
use crate::model::{ClusterStatus, DAY, Period, Topic, TopicStatus};
use crate::store::Result;

/// A quiet night between two dumps is not a hole.
const LEAST_GAP: i64 = DAY;

impl Engine<'_> {
    pub fn status(&self) -> Result<ClusterStatus> {
        let coverage = self.store.coverage(self.cluster.id)?;
        let collected = self.store.collected_windows(self.cluster.id)?;
        let by_topic =
            coverage.iter().into_group_map_by(|own| own.topic).into_iter().sorted_by_key(|(topic, _)| *topic);
        let topics = by_topic.map(|(topic, sources)| {
            // Once collected, accounting is covered by the windows that were asked for, not by the spans of its long jobs.
            let windows = collected.iter().copied().filter(|_| topic == Topic::Accounting);
            let own = sources
                .iter()
                .filter(|own| collected.is_empty() || !own.source.starts_with("sacct-jobs-"))
                .filter_map(|own| own.period);
            let periods = Period::merged(own.chain(windows).collect(), LEAST_GAP - 1);
            let is_continuous = topic <= Topic::NodeEvents;
            TopicStatus {
                topic,
                sources: sources.iter().map(|own| own.source.clone()).collect(),
                records: sources.iter().map(|own| own.records).sum(),
                period: periods.iter().copied().reduce(Period::union),
                gaps: periods
                    .iter()
                    .tuple_windows()
                    .filter(|_| is_continuous)
                    .map(|(before, after)| Period { from: before.to, to: after.from })
                    .collect(),
            }
        });
        Ok(ClusterStatus {
            cluster: self.cluster.clone(),
            topics: topics.collect(),
            unfinished: coverage.iter().filter(|own| !own.complete).map(|own| own.source.clone()).unique().collect(),
            last_collected: self.store.last_collection(self.cluster.id, true)?,
            last_failed: self.store.last_collection(self.cluster.id, false)?,
        })
    }
}
