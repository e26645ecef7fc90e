//! Reads only what is new in a log. A file is known by its first lines, so renaming or compressing it changes nothing.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::read::unpack;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    bytes: u64,
    pub lines: u64,
    /// The file's size when it was last read to its end.
    file_size: u64,
}

/// How far each file has been read, by a hash of its first line.
pub type Positions = BTreeMap<String, Position>;

pub struct Tail {
    pub key: String,
    pub start: Position,
    /// Where it has got to; final once the text has been read to its end.
    pub position: Position,
    text: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    handed_out: usize,
}

/// The files in a folder whose names start so and that were written to since then, oldest first.
pub fn files_since(folder: &Path, name_start: &str, since: Time) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let about = fs::metadata(entry.path()).ok().filter(|about| about.is_file() && about.mtime() >= since.0);
        files.extend(
            about
                .filter(|_| entry.file_name().to_string_lossy().starts_with(name_start))
                .map(|about| (about.mtime(), entry.path())),
        );
    }
    files.sort();
    Ok(files.into_iter().map(|(_, path)| path).collect())
}

impl Tail {
    /// None for a file that has no whole line yet.
    pub fn open(path: &Path, positions: &Positions) -> io::Result<Option<Tail>> {
        let mut first_line = Vec::new();
        BufReader::new(unpack(File::open(path)?)?.0.take(4096)).read_until(b'\n', &mut first_line)?;
        if !first_line.ends_with(b"\n") && first_line.len() < 4096 {
            return Ok(None);
        }
        let key = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&first_line));
        let start = positions.get(&key).copied().unwrap_or_default();
        let mut file = File::open(path)?;
        let file_size = file.metadata()?.len();
        let text: Box<dyn Read> = match unpack(File::open(path)?)? {
            _ if file_size == start.file_size => Box::new(io::empty()),
            (mut text, true) => io::copy(&mut text.by_ref().take(start.bytes), &mut io::sink()).map(|_| text)?,
            (_, false) => file.seek(SeekFrom::Start(start.bytes)).map(|_| Box::new(file))?,
        };
        Ok(Some(Tail {
            key,
            start,
            position: Position { file_size, ..start },
            text: BufReader::new(text),
            line: Vec::new(),
            handed_out: 0,
        }))
    }

    pub fn has_news(&self) -> bool {
        self.position.file_size != self.start.file_size
    }
}

/// Hands out whole lines only: one that is still being written is left for the next run.
impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.handed_out == self.line.len() {
            self.line.clear();
            self.handed_out = 0;
            self.text.by_ref().take(crate::read::MAX_LINE_BYTES as u64).read_until(b'\n', &mut self.line)?;
            if !self.line.ends_with(b"\n") && self.line.len() < crate::read::MAX_LINE_BYTES {
                self.line.clear();
                self.text = BufReader::new(Box::new(io::empty()));
            }
            self.position.bytes += self.line.len() as u64;
            self.position.lines += u64::from(!self.line.is_empty());
        }
        (&self.line[self.handed_out..]).read(buffer).inspect(|count| self.handed_out += count)
    }
}
