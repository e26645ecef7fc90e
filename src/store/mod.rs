//! The SQLite database: opening it safely, merging observations into it, and typed queries.

mod blocks;
mod clusters;
mod collection;
mod derived;
mod excerpt;
mod intake;
mod merge;
mod nodes;
mod prune;
mod sources;
mod sql;
mod staging;

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use blocks::{Block, BlockFilter, Direction};
pub use clusters::Placement;
pub use derived::{Failure, Notable, Screen};
pub use intake::Tally;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};
pub use sources::Coverage;
pub use staging::Staging;

use crate::model::Unreadable;

const MIGRATIONS: &[&str] = &[include_str!("../../migrations/001_initial.sql")];
/// "jobt", which tells our databases from other programs'.
const APPLICATION_ID: i32 = 0x6a6f_6274;
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this file is not a jobtrace database; it was left as it is")]
    Foreign,
    #[error("the database has format {0}, and this jobtrace knows formats up to {known}: upgrade jobtrace", known = MIGRATIONS.len())]
    Newer(usize),
    #[error("the database has an older format: its owner must run `jobtrace import` or `jobtrace collect` once")]
    Older,
    #[error("the database is damaged ({0}); it was left as it is. Restore a backup, or import into a new one")]
    Damaged(String),
    #[error("a write to the database was interrupted: its owner must run jobtrace once, which repairs it")]
    HotJournal,
    #[error("the database stayed locked by another process for {} s", BUSY_TIMEOUT.as_secs())]
    Busy,
    #[error(
        "the disk is full or refuses the write; what was stored before is intact. Free some space and run this again"
    )]
    Full,
    #[error("it cannot be written: the database and its folder must both be writable")]
    ReadOnly,
    #[error("its lock {0} cannot be opened: {1}")]
    Lock(PathBuf, std::io::Error),
    #[error("{0} names no cluster, and there are several ({1}): say which with --cluster")]
    WhichCluster(String, String),
    #[error(transparent)]
    Sql(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Error {
        match error.sqlite_error().map(|inner| (inner.code, inner.extended_code.get())) {
            Some((ErrorCode::NotADatabase, _)) => Error::Foreign,
            Some((ErrorCode::DatabaseCorrupt, _)) => Error::Damaged(error.to_string()),
            Some((ErrorCode::DatabaseBusy, _)) => Error::Busy,
            Some((ErrorCode::DiskFull, _) | (_, rusqlite::ffi::SQLITE_IOERR_WRITE)) => Error::Full,
            Some((_, rusqlite::ffi::SQLITE_READONLY_ROLLBACK)) => Error::HotJournal,
            Some((ErrorCode::ReadOnly, _)) => Error::ReadOnly,
            _ => Error::Sql(error),
        }
    }
}

impl From<Unreadable> for Error {
    fn from(error: Unreadable) -> Error {
        Error::Damaged(error.to_string())
    }
}

pub struct Store {
    db: Connection,
    /// None in memory.
    path: Option<PathBuf>,
    recent_blocks: RefCell<Vec<std::rc::Rc<Block>>>,
    /// Held by the one process that may write. SQLite's own lock is let go at every commit.
    writer_lock: Option<File>,
}

fn private_file(path: &Path) -> std::io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Looks before SQLite does, since opening another program's database can write to it.
fn refuse_foreign(path: &Path) -> Result<()> {
    const ID_AT: usize = 68;
    let mut header = Vec::new();
    File::open(path)?.take(100).read_to_end(&mut header)?;
    let is_ours = header.get(ID_AT..ID_AT + 4) == Some(&APPLICATION_ID.to_be_bytes());
    // Until the first commit is whole, the header may be anything.
    let is_new = header.is_empty() || (header.iter().all(|byte| *byte == 0) && journal_of(path)?.exists());
    if is_ours || is_new { Ok(()) } else { Err(Error::Foreign) }
}

fn journal_of(path: &Path) -> std::io::Result<PathBuf> {
    let mut name = path.canonicalize()?.into_os_string();
    name.push("-journal");
    Ok(name.into())
}

/// Whoever may write the database may take its lock, by whichever link they reach it.
fn lock_file(path: &Path) -> Result<File> {
    let lock_path = path.canonicalize()?.with_added_extension("lock");
    let lock = private_file(&lock_path).map_err(|error| Error::Lock(lock_path, error))?;
    let database = path.metadata()?;
    let writers = database.mode() & 0o222;
    // Only the lock's owner can change these, and does so on their next run.
    let _ = std::os::unix::fs::fchown(&lock, None, Some(database.gid()));
    let _ = lock.set_permissions(fs::Permissions::from_mode(writers | writers << 1));
    Ok(lock)
}

impl Store {
    fn new(db: Connection, path: Option<&Path>) -> Result<Store> {
        db.busy_timeout(BUSY_TIMEOUT)?;
        // Otherwise a query on a partial index, or with a LIMIT, is planned anew for each set of values.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        db.set_prepared_statement_cache_capacity(64);
        Ok(Store { db, path: path.map(Path::to_owned), recent_blocks: RefCell::default(), writer_lock: None })
    }

    pub fn in_memory() -> Result<Store> {
        let store = Store::new(Connection::open_in_memory()?, None)?;
        store.migrate(0)?;
        Ok(store)
    }

    /// SQLite falls back to read-only where it must; where it may write, it can undo an interrupted commit.
    fn connect(path: &Path) -> Result<Store> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Store::new(Connection::open_with_flags(path.canonicalize()?, flags)?, Some(path))
    }

    /// Lets other threads connect to this database, unless it is in memory. They see only what is committed.
    pub fn reopener(&self) -> Option<impl Fn() -> Result<Store> + Sync> {
        let (path, is_the_writer) = (self.path()?, self.writer_lock.is_some());
        Some(move || {
            // No look at the header: closing a file gives up every lock that this process holds on it.
            let store = Store::connect(path)?;
            // One transaction saves a lock for each query, but overlapping ones would starve another process's commit.
            if is_the_writer {
                store.db.execute_batch("BEGIN")?;
            }
            Ok(store)
        })
    }

    pub fn open_to_read(path: &Path) -> Result<Store> {
        refuse_foreign(path)?;
        let store = Store::connect(path)?;
        store.db.pragma_update(None, "query_only", true)?;
        match store.format()? {
            0 => Store::in_memory(),
            format if format < MIGRATIONS.len() => Err(Error::Older),
            _ => Ok(store),
        }
    }

    /// Creates the database if need be. While another process writes, `should_wait` decides what to do.
    pub fn open_to_write(path: &Path, should_wait: impl FnOnce() -> bool) -> Result<Option<Store>> {
        if let Some(folder) = path.parent() {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        private_file(path)?;
        refuse_foreign(path)?;
        let mut store = Store::connect(path)?;
        store.format()?;
        let lock = lock_file(path)?;
        match lock.try_lock() {
            Err(fs::TryLockError::WouldBlock) if should_wait() => lock.lock()?,
            Err(fs::TryLockError::WouldBlock) => return Ok(None),
            locked => locked.map_err(std::io::Error::from)?,
        }
        store.writer_lock = Some(lock);
        // The default rollback journal stays, since WAL is unsafe on NFS. Without spills, readers wait only for commits.
        store.db.execute_batch("PRAGMA page_size = 8192; PRAGMA cache_size = -8000; PRAGMA cache_spill = OFF")?;
        store.migrate(store.format()?)?;
        Ok(Some(store))
    }

    /// 0 for an empty file.
    fn format(&self) -> Result<usize> {
        let pragma = |name| self.db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        match (pragma("application_id")?, pragma("user_version")? as usize) {
            (APPLICATION_ID, format) if format > MIGRATIONS.len() => Err(Error::Newer(format)),
            (APPLICATION_ID, format) => Ok(format),
            _ if pragma("page_count")? == 0 => Ok(0),
            _ => Err(Error::Foreign),
        }
    }

    fn migrate(&self, from: usize) -> Result<()> {
        for (done, migration) in MIGRATIONS.iter().enumerate().skip(from) {
            self.atomically(|| {
                self.db.execute_batch(migration)?;
                self.db.pragma_update(None, "application_id", APPLICATION_ID)?;
                Ok(self.db.pragma_update(None, "user_version", done as i64 + 1)?)
            })?;
        }
        Ok(())
    }

    /// Runs `work` as one transaction, which a failure undoes. Long work may call `commit_so_far` on the way.
    pub fn atomically<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.db.execute_batch("BEGIN IMMEDIATE")?;
        let result = work().and_then(|value| Ok(self.db.execute_batch("COMMIT").map(|()| value)?));
        if !self.db.is_autocommit() {
            // If even this fails, the journal undoes the work when the database is next opened.
            let _ = self.db.execute_batch("ROLLBACK");
        }
        result
    }

    fn commit_so_far(&self) -> Result<()> {
        Ok(self.db.execute_batch("COMMIT; BEGIN IMMEDIATE")?)
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }
}
