//! Writes reports and exports, never more readable than the database, and never over someone else's files.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use tempfile::NamedTempFile;

use crate::store::Store;

#[derive(Clone, Copy)]
pub struct Permissions {
    mode: u32,
    group: Option<u32>,
}

impl Permissions {
    /// Private for a database in memory.
    pub fn of(store: &Store) -> Result<Permissions> {
        let about = store.path().map(fs::metadata).transpose()?;
        Ok(Permissions {
            mode: about.as_ref().map_or(0o600, |about| about.mode() & 0o644 | 0o600),
            group: about.map(|about| about.gid()),
        })
    }

    /// A file beside `path`, which takes its place on `persist`. Nobody sees it half written.
    pub fn create(self, path: &Path) -> Result<NamedTempFile> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let file = NamedTempFile::new_in(folder)
            .map_err(|error| std::io::Error::from(error.kind()))
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        // The database's group may read; another group may not.
        let has_group = self.mode & 0o040 == 0
            || self.mode & 0o004 != 0
            || std::os::unix::fs::fchown(&file, None, self.group).is_ok();
        file.as_file().set_permissions(fs::Permissions::from_mode(if has_group { self.mode } else { 0o600 }))?;
        Ok(file)
    }

    pub fn write(self, path: &Path, bytes: &[u8]) -> Result<()> {
        let written = if fs::metadata(path).is_ok_and(|about| !about.is_file()) {
            // Such as /dev/stdout, which must not be replaced.
            fs::write(path, bytes)
        } else {
            let mut file = self.create(path)?;
            file.write_all(bytes).and_then(|()| file.persist(path).map(drop).map_err(|failure| failure.error))
        };
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    fn make_folder(self, folder: &Path) -> Result<()> {
        let mode = self.mode | 0o100 | (self.mode & 0o044) >> 2;
        fs::DirBuilder::new()
            .recursive(true)
            .mode(if self.mode & 0o044 == 0 { mode } else { 0o755 })
            .create(folder)
            .with_context(|| format!("cannot create {}", folder.display()))
    }

    pub fn write_in(self, folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
        self.make_folder(folder)?;
        self.write(&folder.join(name), bytes)
    }
}

/// A folder that jobtrace fills again and again. A list in it says which files are jobtrace's, so that a page or
/// part from an earlier run, perhaps with names that are now masked, never stays behind.
pub struct Output {
    folder: PathBuf,
    list: PathBuf,
    permissions: Permissions,
    earlier: BTreeSet<String>,
    written: BTreeSet<String>,
}

impl Output {
    pub fn open(folder: &Path, kind: &str, permissions: Permissions) -> Result<Output> {
        permissions.make_folder(folder)?;
        let list = folder.join(format!(".jobtrace-{kind}"));
        let stays_inside = |name: &&str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let earlier =
            fs::read_to_string(&list).unwrap_or_default().lines().filter(stays_inside).map(str::to_owned).collect();
        Ok(Output { folder: folder.to_owned(), list, permissions, earlier, written: BTreeSet::new() })
    }

    /// Refuses names that are taken by files which jobtrace did not write.
    pub fn claim<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) -> Result<()> {
        for name in names {
            let is_free = self.earlier.contains(name) || !self.folder.join(name).exists();
            ensure!(
                is_free,
                "{} exists and is not jobtrace's: choose another folder",
                self.folder.join(name).display()
            );
            self.earlier.insert(name.to_owned());
        }
        self.write_list(&self.earlier)
    }

    fn write_list(&self, names: &BTreeSet<String>) -> Result<()> {
        self.permissions.write(&self.list, names.iter().flat_map(|name| [name, "\n"]).collect::<String>().as_bytes())
    }

    pub fn write(&mut self, name: &str, fill: impl FnOnce(&mut fs::File) -> Result<()>) -> Result<()> {
        if !self.earlier.contains(name) {
            self.claim([name])?;
        }
        let path = self.folder.join(name);
        path.parent().map(|folder| self.permissions.make_folder(folder)).transpose()?;
        let mut file = self.permissions.create(&path)?;
        fill(file.as_file_mut()).with_context(|| format!("cannot write {}", path.display()))?;
        file.persist(path)?;
        self.written.insert(name.to_owned());
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        for name in self.earlier.difference(&self.written) {
            let path = self.folder.join(name);
            if path.exists() {
                fs::remove_file(&path)?;
            }
            // Only folders that are now empty go.
            let _ = path.ancestors().skip(1).take_while(|folder| *folder != self.folder).try_for_each(fs::remove_dir);
        }
        self.write_list(&self.written)
    }
}
