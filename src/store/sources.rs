//! The sources that were imported, and the periods that they cover.

use rusqlite::params;

use super::{Result, Store, sql};
use crate::model::{Period, Source, Time, Topic, Zone};

#[derive(Clone, Debug)]
pub struct Coverage {
    pub topic: Topic,
    pub source: String,
    pub records: u64,
    pub period: Option<Period>,
    pub complete: bool,
}

pub(super) struct Registered {
    pub id: u32,
    /// All of it is already stored.
    pub is_known: bool,
    /// Earlier readings of the same text in another zone or with other options, which this one corrects.
    pub replaces: Vec<(u32, Zone)>,
}

impl Store {
    pub(super) fn register(&self, source: &Source) -> Result<Registered> {
        let query = "SELECT id, zone, reading, name, complete AND NOT pruned FROM source WHERE digest = ?";
        let alike = self.all(query, [&source.digest], |row| {
            Ok((
                row.get::<_, u32>(0)?,
                sql::zone(row, 1)?,
                row.get::<_, String>(2)?,
                row.get::<_, String>(3)?,
                row.get::<_, bool>(4)?,
            ))
        })?;
        let (same, other): (Vec<_>, Vec<_>) =
            alike.into_iter().partition(|(_, zone, reading, ..)| *zone == source.zone && *reading == source.reading);
        let replaces: Vec<_> = other.into_iter().map(|(id, zone, ..)| (id, zone)).collect();
        if let Some(&(id, .., complete)) = same.iter().find(|(.., name, _)| *name == source.name) {
            return Ok(Registered { id, is_known: complete && replaces.is_empty(), replaces });
        }
        let insert = "INSERT INTO source (name, zone, digest, reading) VALUES (?, ?, ?, ?) RETURNING id";
        let id = self
            .all(insert, params![source.name, source.zone.name(), source.digest, source.reading], |row| row.get(0))?[0];
        Ok(Registered { id, is_known: false, replaces })
    }

    /// A replaced source keeps its row, without a digest, in case a record still points to it.
    pub(super) fn retire(&self, source: u32) -> Result<()> {
        self.run("UPDATE source SET digest = '' WHERE id = ?", [source]).map(drop)
    }

    pub fn source(&self, id: u32) -> Result<Option<(String, Zone)>> {
        self.first("SELECT name, zone FROM source WHERE id = ?", [id], |row| Ok((row.get(0)?, sql::zone(row, 1)?)))
    }

    pub(super) fn source_names(&self) -> Result<foldhash::HashMap<u32, String>> {
        Ok(self.all("SELECT id, name FROM source", [], |row| Ok((row.get(0)?, row.get(1)?)))?.into_iter().collect())
    }

    pub fn coverage(&self, cluster: i64) -> Result<Vec<Coverage>> {
        let query = "SELECT topic, name, records, first_at, last_at, complete FROM coverage JOIN source ON id = source
                     WHERE cluster = ? ORDER BY first_at, name";
        self.all(query, [cluster], |row| {
            Ok(Coverage {
                topic: row.get(0)?,
                source: row.get(1)?,
                records: sql::number(row, 2)?,
                period: sql::period(row, 3)?,
                complete: row.get(5)?,
            })
        })
    }

    /// Whether a source on this topic covers the moment, so that its silence means something.
    pub fn covers(&self, cluster: i64, topic: Topic, at: Time) -> Result<bool> {
        let query =
            "SELECT 1 FROM coverage WHERE cluster = ?1 AND topic = ?2 AND first_at <= ?3 + 5 AND last_at >= ?3 - 5";
        self.exists(query, params![cluster, topic, at])
    }
}
