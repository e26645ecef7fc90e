//! What every command needs: the database, the clock, and the two output streams.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use serde::Serialize;

use super::{Done, Outcome};
use crate::analysis::Engine;
use crate::model::{Cluster, Time, Zone};
use crate::render::text::{Screen, harmless};
use crate::store::Store;

const WIDEST_TEXT: usize = 110;

pub struct Context {
    db: Option<PathBuf>,
    pub cluster: Option<String>,
    pub now: Time,
}

/// A message for standard error. Its further lines are indented.
pub fn warn(message: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "jobtrace: {}", message.as_ref().lines().map(harmless).join("\n  "));
}

pub fn screen() -> Screen {
    let columns = rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .map(|size| usize::from(size.ws_col))
        .filter(|columns| *columns >= 40);
    Screen::new(columns.map_or(WIDEST_TEXT, |columns| columns.min(WIDEST_TEXT)))
}

/// Styles are kept only for a terminal, and not under NO_COLOR.
pub fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match anstream::AutoStream::choice(&out) {
        anstream::ColorChoice::Never => out.write_all(anstream::adapter::strip_str(text).to_string().as_bytes())?,
        _ => out.write_all(text.as_bytes())?,
    }
    out.flush()
}

pub fn show(draw: impl FnOnce(&mut Screen)) -> Outcome {
    let mut screen = screen();
    draw(&mut screen);
    print(&screen.take())?;
    Ok(Done::Whole)
}

pub fn show_json(value: &impl Serialize) -> Outcome {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from)?;
    writeln!(out).and_then(|()| out.flush())?;
    Ok(Done::Whole)
}

/// The zone that this machine's scheduler commands print in.
pub fn machine_zone() -> Zone {
    let named = |name: String| name.trim_start_matches(':').rsplit("zoneinfo/").next()?.parse().ok();
    std::env::var("TZ")
        .ok()
        .and_then(named)
        .or_else(|| named(iana_time_zone::get_timezone().ok()?))
        .unwrap_or(Zone::UTC)
}

impl Context {
    pub fn new(db: Option<PathBuf>, cluster: Option<String>) -> Context {
        Context { db, cluster, now: Time(chrono::Utc::now().timestamp()) }
    }

    pub fn db_path(&self) -> Result<PathBuf> {
        let default = || Some(dirs::data_dir()?.join("jobtrace/jobtrace.db"));
        self.db.clone().or_else(default).context("there is no home folder to keep the database in: give --db PATH")
    }

    /// None when there is no database yet.
    pub fn existing_store(&self) -> Result<Option<Store>> {
        let path = self.db_path()?;
        if !path.try_exists().with_context(|| in_database(&path))? {
            return Ok(None);
        }
        let store = Store::open_to_read(&path).with_context(|| in_database(&path))?;
        if store.has_unfinished_work().with_context(|| in_database(&path))? {
            warn(
                "an import is under way or was interrupted, so its jobs may be missing from lists; if it was interrupted, run it again",
            );
        }
        Ok(Some(store))
    }

    pub fn store(&self) -> Result<Store> {
        let path = self.db_path()?;
        self.existing_store()?.with_context(|| format!("there is no database at {}\nFill one with `jobtrace collect` or `jobtrace import FILE`, or name another with --db.", path.display()))
    }

    /// Waits for another writer to finish, unless `if_busy` gives a message to stop with.
    pub fn writable_store(&self, if_busy: Option<&'static str>) -> Result<Store> {
        let path = self.db_path()?;
        let should_wait =
            || if_busy.is_none().then(|| warn("waiting for another jobtrace to finish writing")).is_some();
        Store::open_to_write(&path, should_wait)
            .with_context(|| in_database(&path))?
            .context(if_busy.unwrap_or_default())
    }

    /// One for each cluster that was asked about.
    pub fn engines<'s>(&self, store: &'s Store) -> Result<Vec<Engine<'s>>> {
        let clusters = store.clusters()?;
        let is_wanted =
            |cluster: &Cluster| self.cluster.as_ref().is_none_or(|name| cluster.name.eq_ignore_ascii_case(name));
        if let Some(name) = self.cluster.as_ref().filter(|_| !clusters.iter().any(is_wanted)) {
            bail!(
                "there is no cluster named {name}; the database has: {}",
                clusters.iter().map(|cluster| &cluster.name).join(", ")
            );
        }
        Ok(clusters.into_iter().filter(is_wanted).map(|cluster| Engine::new(store, cluster)).collect())
    }
}

fn in_database(path: &Path) -> String {
    format!("database {}", path.display())
}

/// The one cluster in which something was found.
pub fn only_one<T>(what: &str, mut found: Vec<(&Engine, T)>) -> Result<Option<T>> {
    if found.len() > 1 {
        bail!(
            "{what} is known on several clusters ({}): say which with --cluster",
            found.iter().map(|(engine, _)| &engine.cluster.name).join(", ")
        );
    }
    Ok(found.pop().map(|(_, found)| found))
}
