//! Which cluster a file's records belong to, and each cluster's zone.

use std::collections::BTreeMap;

use itertools::Itertools;
use rusqlite::params;

use super::{Error, Result, Store, sql};
use crate::model::{Cluster, ClusterRef, Period, Zone};

/// What the user said about where the records belong.
#[derive(Clone, Debug)]
pub struct Placement {
    pub cluster: Option<String>,
    pub stated_zone: Option<Zone>,
    pub machine_zone: Zone,
}

impl Store {
    pub fn clusters(&self) -> Result<Vec<Cluster>> {
        self.all("SELECT id, name, scheduler, zone FROM cluster ORDER BY name, scheduler", [], |row| {
            Ok(Cluster { id: row.get(0)?, name: row.get(1)?, scheduler: row.get(2)?, zone: sql::zone(row, 3)? })
        })
    }

    /// Finds or makes the cluster for each reference. Each comes with the name of a file that used it.
    pub(super) fn place(
        &self,
        references: &BTreeMap<ClusterRef, String>,
        placement: &Placement,
    ) -> Result<BTreeMap<ClusterRef, i64>> {
        let name_of = |reference: &ClusterRef| {
            Some(reference.name.clone()).filter(|name| !name.is_empty()).or(placement.cluster.clone())
        };
        let mut placed = BTreeMap::new();
        // The named come first, so that the others can join them whatever the order of the files.
        for (reference, file) in references.iter().sorted_by_key(|(reference, _)| name_of(reference).is_none()) {
            let alike =
                self.clusters()?.into_iter().filter(|known| known.scheduler == reference.scheduler).collect_vec();
            // Slurm ignores the letter case of a cluster's name.
            let as_stored = |name: String| {
                let same = || alike.iter().map(|known| &known.name).filter(|known| known.eq_ignore_ascii_case(&name));
                same().find(|known| **known == name).or(same().next()).unwrap_or(&name).clone()
            };
            let id = match (name_of(reference).map(as_stored), &alike[..]) {
                (None, [only]) => only.id,
                (None, [_, ..]) => {
                    return Err(Error::WhichCluster(file.clone(), alike.iter().map(|known| &known.name).join(", ")));
                }
                (name, _) => {
                    let names =
                        references.keys().filter(|other| other.scheduler == reference.scheduler).filter_map(name_of);
                    if let (Some(name), [only], true) =
                        (&name, &alike[..], names.unique_by(|name| name.to_ascii_lowercase()).count() == 1)
                    {
                        self.run(
                            "UPDATE cluster SET name = ?, is_named = 1 WHERE id = ? AND NOT is_named",
                            params![name, only.id],
                        )?;
                    }
                    let shown = name.clone().unwrap_or_else(|| reference.scheduler.to_string());
                    let insert =
                        "INSERT INTO cluster (name, scheduler, zone, is_named, zone_stated) VALUES (?, ?, ?, ?, 0)
                                  ON CONFLICT DO UPDATE SET name = name RETURNING id";
                    let values = params![shown, reference.scheduler, placement.machine_zone.name(), name.is_some()];
                    self.all(insert, values, |row| row.get(0))?[0]
                }
            };
            if let Some(zone) = placement.stated_zone {
                self.set_zone(id, zone, None)?;
            }
            placed.insert(reference.clone(), id);
        }
        Ok(placed)
    }

    /// The first stated zone stays, unless a file that was read in it has been read again in another (`wrong`).
    pub(super) fn set_zone(&self, cluster: i64, zone: Zone, wrong: Option<Zone>) -> Result<()> {
        let before = self.first("SELECT zone FROM cluster WHERE id = ?", [cluster], |row| sql::zone(row, 0))?;
        let update = "UPDATE cluster SET zone = ?2, zone_stated = 1 WHERE id = ?1 AND (NOT zone_stated OR zone = ?3)";
        if self.run(update, params![cluster, zone.name(), wrong.map(Zone::name)])? > 0 && before != Some(zone) {
            // Incident ids hold the local time.
            self.mark_stale(cluster, Period::ALL)?;
        }
        Ok(())
    }
}
