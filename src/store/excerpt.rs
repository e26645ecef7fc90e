//! Copies what is stored about one job into an import, so that a live answer can use it without writing.

use itertools::Itertools;

use super::{Result, Staging, Store};
use crate::model::{Cluster, ClusterRef, Origin, Period, Piece, Source};

/// The node records that bear on a restart lie within this of it.
const MARGIN: i64 = 60;

impl Store {
    pub fn copy_job(&self, cluster: &Cluster, number: u64, staging: &mut Staging) -> Result<()> {
        let Some(block) = self.block_of(cluster.id, number)? else { return Ok(()) };
        let records = block.records(|other| other == number)?;
        let moments = self
            .hits_of(cluster.id, number)?
            .iter()
            .filter_map(|hit| hit.at)
            .map(|at| Period::around(at, MARGIN))
            .collect();
        let changes: Vec<_> = Period::merged(moments, 0)
            .into_iter()
            .map(|period| self.node_changes(cluster.id, period))
            .flatten_ok()
            .try_collect()?;
        for stored in records
            .iter()
            .map(|seen| seen.origin.source)
            .chain(changes.iter().map(|record| record.origin.source))
            .unique()
        {
            let Some((name, zone)) = self.source(stored)? else { continue };
            let (source, mut piece) = (staging.next_source(), Piece::default());
            for seen in records.iter().filter(|seen| seen.origin.source == stored) {
                piece.push(seen, Origin { source, ..seen.origin });
            }
            piece.nodes.extend(
                changes
                    .iter()
                    .filter(|record| record.origin.source == stored)
                    .cloned()
                    .update(|record| record.origin.source = source),
            );
            staging
                .add(source, vec![(ClusterRef { scheduler: cluster.scheduler, name: cluster.name.clone() }, piece)])?;
            staging.describe(
                source,
                Source { name, zone, digest: format!("stored {stored}"), reading: String::new(), window: None },
            );
        }
        Ok(())
    }
}
