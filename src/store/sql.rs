//! The model's types as SQL values, and shorthands for cached statements.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Params, Row};

use super::{Result, Store};
use crate::model::{Cause, Confidence, NodeChange, Origin, Period, Scheduler, Scope, Time, Topic, Zone};

impl ToSql for Time {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(parameter)
    }
}

impl FromSql for Time {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Time)
    }
}

macro_rules! stored_by_name {
    ($($kind:ty),*) => {$(
        impl ToSql for $kind {
            fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
                <&str>::from(self).to_sql(parameter)
            }
        }

        impl FromSql for $kind {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str()?.parse().map_err(|error| FromSqlError::Other(Box::new(error)))
            }
        }
    )*};
}

stored_by_name!(Cause, Confidence, NodeChange, Scheduler, Scope, Topic);

pub fn zone(row: &Row, index: usize) -> rusqlite::Result<Zone> {
    row.get_ref(index)?.as_str()?.parse().map_err(|error| FromSqlError::Other(Box::new(error)).into())
}

pub fn number(row: &Row, index: usize) -> rusqlite::Result<u64> {
    row.get::<_, i64>(index).map(|number| number as u64)
}

/// From the columns `source, line`.
pub fn origin(row: &Row, index: usize) -> rusqlite::Result<Origin> {
    Ok(Origin { source: row.get(index)?, line: number(row, index + 1)? })
}

/// From the columns `first_at, last_at`.
pub fn period(row: &Row, index: usize) -> rusqlite::Result<Option<Period>> {
    Ok(row.get::<_, Option<Time>>(index)?.zip(row.get(index + 1)?).map(|(from, to)| Period { from, to }))
}

/// From a column of names set apart by commas.
pub fn names(row: &Row, index: usize) -> rusqlite::Result<Vec<String>> {
    Ok(row.get_ref(index)?.as_str()?.split(',').filter(|name| !name.is_empty()).map(str::to_owned).collect())
}

impl Store {
    pub(super) fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    pub(super) fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, read)?.next().transpose()?)
    }

    pub(super) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.db.prepare_cached(sql)?.exists(params)?)
    }
}
