//! Unpacks an input and cuts it into chunks that can be read side by side.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::Regex;
use xxhash_rust::xxh3::Xxh3;

const CHUNK_BYTES: usize = 1 << 20;
/// Torque lists every core of a job on one line, which for 100,000 cores is about 2 MiB.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// Scheduler output packs 10 to 200 times.
const MAX_UNPACK_RATIO: u64 = 500;
const ALWAYS_UNPACKED_BYTES: u64 = 64 << 20;

pub struct Chunk {
    pub bytes: Vec<u8>,
    pub first_line: u64,
    pub is_last: bool,
}

pub fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

/// The text as a terminal showed it: without colours and window titles, and with plain spaces and line ends.
pub fn as_shown(bytes: &[u8]) -> Cow<'_, str> {
    // Only whole sequences go, so that a stray escape in a job's name cannot swallow the rows after it.
    static STYLE: LazyLock<Regex> = pattern!(r"\x1b\[[0-9;]*[mK]|\x1b\[\?[0-9]+[hl]|\x1b\][02];[^\x07\n|]*\x07");
    let has = |what: &str| memchr::memmem::find(bytes, what.as_bytes()).is_some();
    let mut text = text_of(bytes);
    if has("\x1b") {
        text = STYLE.replace_all(&text, "").into_owned().into();
    }
    if has("\u{a0}") {
        text = text.replace('\u{a0}', " ").into();
    }
    if !has("\n") && has("\r") { text.replace('\r', "\n").into() } else { text }
}

struct Counted<R>(R, Rc<Cell<u64>>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.set(self.1.get() + count as u64))
    }
}

/// The content of a plain, gzip, zstd or xz stream, and whether it was compressed.
pub fn unpack<'a>(bytes: impl Read + 'a) -> io::Result<(Box<dyn Read + 'a>, bool)> {
    let mut bytes = BufReader::new(bytes);
    Ok(match bytes.fill_buf()? {
        [0x1f, 0x8b, ..] => (Box::new(flate2::bufread::MultiGzDecoder::new(bytes)), true),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => (Box::new(zstd::Decoder::with_buffer(bytes)?), true),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => (Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(bytes)), true),
        _ => (Box::new(bytes), false),
    })
}

pub struct Chunks<'a> {
    text: Box<dyn Read + 'a>,
    packed: Rc<Cell<u64>>,
    unpacked: u64,
    hash: Xxh3,
    pending: Vec<u8>,
    line: u64,
    ended: bool,
    /// Reported once the text before it has been handed out.
    failure: Option<io::Error>,
}

impl<'a> Chunks<'a> {
    pub fn open(bytes: impl Read + 'a) -> io::Result<Chunks<'a>> {
        let packed = Rc::new(Cell::new(0));
        let (unpacked, _) = unpack(Counted(bytes, packed.clone()))?;
        let text = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(unpacked));
        let mut chunks = Chunks {
            text,
            packed,
            unpacked: 0,
            hash: Xxh3::new(),
            pending: Vec::new(),
            line: 1,
            ended: false,
            failure: None,
        };
        chunks.fill();
        Ok(chunks)
    }

    fn fill(&mut self) {
        if self.ended {
            return;
        }
        let before = self.pending.len();
        self.pending.reserve(CHUNK_BYTES);
        self.failure = self.text.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut self.pending).err();
        let fresh = &self.pending[before..];
        self.hash.update(fresh);
        self.unpacked += fresh.len() as u64;
        if self.unpacked > ALWAYS_UNPACKED_BYTES + MAX_UNPACK_RATIO * self.packed.get() {
            self.failure = Some(io::Error::other(format!("it unpacks to over {MAX_UNPACK_RATIO} times its size")));
        }
        self.ended = fresh.len() < CHUNK_BYTES || self.failure.is_some();
    }

    pub fn head(&self) -> String {
        text_of(&self.pending).into_owned()
    }

    /// A crash can leave a few zero bytes in a log; a program or an archive is full of them.
    pub fn is_binary(&self) -> bool {
        memchr::memchr_iter(0, &self.pending[..self.pending.len().min(512)]).count() > 4
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    pub fn digest(&self) -> String {
        format!("{:032x}", self.hash.digest128())
    }

    fn cut(&mut self, length: usize) -> Chunk {
        let mut rest = Vec::with_capacity(self.pending.len() - length + CHUNK_BYTES);
        rest.extend_from_slice(&self.pending[length..]);
        self.pending.truncate(length);
        let bytes = std::mem::replace(&mut self.pending, rest);
        let first_line = self.line;
        self.line += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        Chunk { bytes, first_line, is_last: self.ended }
    }

    /// The next bytes, cut anywhere.
    pub fn next_bytes(&mut self) -> io::Result<Option<Chunk>> {
        if self.pending.is_empty() {
            self.fill();
        }
        if self.pending.is_empty() {
            self.failure.take().map_or(Ok(None), Err)
        } else {
            Ok(Some(self.cut(self.pending.len())))
        }
    }

    /// The next whole lines, cut between records where that can be seen.
    pub fn next_lines(&mut self) -> io::Result<Option<Chunk>> {
        loop {
            if self.pending.len() < CHUNK_BYTES {
                self.fill();
            }
            if self.ended {
                if self.failure.is_some() {
                    // The half line before a failure must not pass for a whole one.
                    self.pending.truncate(memchr::memrchr(b'\n', &self.pending).map_or(0, |end| end + 1));
                }
                return self.next_bytes();
            }
            if let Some(length) = record_boundary(&self.pending) {
                return Ok(Some(self.cut(length)));
            }
            if self.pending.len() > MAX_LINE_BYTES {
                return Err(io::Error::other(format!("a line is longer than {} MiB", MAX_LINE_BYTES >> 20)));
            }
            self.fill();
        }
    }
}

/// The last place where a line starts that is not indented and does not share its time stamp with the one before.
/// After an empty line is best, since that is how multi-line records are set apart.
fn record_boundary(bytes: &[u8]) -> Option<usize> {
    const STAMP: usize = 19;
    let tail = bytes.len().saturating_sub(16 << 10);
    if let Some(blank) = memchr::memmem::rfind(&bytes[tail..], b"\n\n") {
        return Some(tail + blank + 2);
    }
    let starts = || memchr::memrchr_iter(b'\n', bytes).map(|end| end + 1);
    let stamp = |start: usize| bytes.get(start..start + STAMP);
    let is_boundary = |&(start, before): &(usize, usize)| {
        stamp(start).is_some_and(|own| !own[0].is_ascii_whitespace() && Some(own) != stamp(before))
    };
    let boundary = starts().zip(starts().skip(1)).take(4096).find(is_boundary).map(|(start, _)| start);
    // Torque's XML is one line of any length; it is cut between its records.
    let between_elements =
        || ["</Job>", "</Node>"].iter().find_map(|end| Some(memchr::memmem::rfind(bytes, end.as_bytes())? + end.len()));
    boundary
        .or_else(|| starts().next().filter(|&start| start > 256))
        .or_else(between_elements)
        .or_else(|| starts().next())
}
