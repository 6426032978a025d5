//! Searches a commit's text.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use ignore::overrides::OverrideBuilder;
use plori_review::{CommitId, is_binary};
use regex::bytes::{Regex, RegexBuilder};
use tokio_util::task::AbortOnDropHandle;

use crate::disks::Disk;
use crate::limits::FILE_BYTES;
use crate::mirror::{Entry, Kind};
use crate::{Error, Workspace};

const BATCH_BYTES: u64 = 2 << 20;
const HIT_BYTES: usize = 300;
static LANES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get).min(4));

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hit {
    pub path: String,
    pub line: u32,
    /// The line, or the part of a long one around the match.
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Matches {
    pub hits: Vec<Hit>,
    pub more: bool,
}

impl Workspace {
    /// Lines that match a regular expression, in order of path. `path` is a file, a folder or a glob.
    pub async fn grep(
        &self,
        commit: &CommitId,
        pattern: &str,
        path: Option<&str>,
        limit: usize,
    ) -> Result<Matches, Error> {
        let pattern = &regex(pattern)?;
        self.healing(|| async move {
            let mut scan = self.scan(self.files_in(commit, path.unwrap_or_default()).await?, pattern).await?;
            let mut hits = Vec::new();
            while let Some((file, content)) = scan.next().await? {
                hits.extend(self::hits(&file.path, &content, pattern).take(limit.saturating_add(1) - hits.len()));
                if hits.len() > limit {
                    hits.pop();
                    return Ok(Matches { hits, more: true });
                }
            }
            Ok(Matches { hits, more: false })
        })
        .await
    }

    /// The regular files that `path` names. A real name wins over a glob, since `[id]` is a common folder.
    pub(crate) async fn files_in(&self, commit: &CommitId, path: &str) -> Result<Vec<Entry>, Error> {
        let mut files = self.entries(commit, path).await?;
        if files.is_empty() && path.contains(['*', '?', '[', '{']) {
            let glob = OverrideBuilder::new("").add(path.trim_start_matches("./")).and_then(|globs| globs.build());
            let glob = glob.map_err(|error| Error::BadPattern(error.to_string()))?;
            files = self.entries(commit, "").await?;
            files.retain(|file| glob.matched(&file.path, false).is_whitelist());
        }
        files.retain(|file| file.kind == Kind::File);
        Ok(files)
    }

    pub(crate) async fn scan(&self, files: Vec<Entry>, pattern: &Regex) -> Result<Scan, Error> {
        let sizes = self.fetch_files(&files).await?;
        if sizes.iter().sum::<u64>() > self.limits().repository_bytes {
            return Err(self.limits().repository_too_large());
        }
        Ok(Scan::new(self.disk().clone(), files.into_iter().zip(sizes), pattern))
    }
}

type Found = Vec<(Entry, Vec<u8>)>;

/// Yields the text files that match, in order. Unpacking them is the slow part, so a few batches are read at once.
pub(crate) struct Scan {
    disk: Arc<Disk>,
    pattern: Regex,
    batches: VecDeque<Vec<Entry>>,
    running: VecDeque<AbortOnDropHandle<Result<Found, Error>>>,
    found: std::vec::IntoIter<(Entry, Vec<u8>)>,
}

impl Scan {
    pub fn new(disk: Arc<Disk>, files: impl Iterator<Item = (Entry, u64)>, pattern: &Regex) -> Self {
        let (mut batches, mut batch, mut bytes) = (VecDeque::new(), Vec::new(), 0);
        for (file, size) in files.filter(|(_, size)| *size <= FILE_BYTES) {
            batch.push(file);
            bytes += size;
            if bytes >= BATCH_BYTES {
                batches.push_back(std::mem::take(&mut batch));
                bytes = 0;
            }
        }
        batches.push_back(batch);
        Self { disk, pattern: pattern.clone(), batches, running: VecDeque::new(), found: Vec::new().into_iter() }
    }

    pub async fn next(&mut self) -> Result<Option<(Entry, Vec<u8>)>, Error> {
        loop {
            if let Some(found) = self.found.next() {
                return Ok(Some(found));
            }
            while self.running.len() <= *LANES
                && let Some(batch) = self.batches.pop_front()
            {
                let search = search(self.disk.clone(), batch, self.pattern.clone());
                self.running.push_back(AbortOnDropHandle::new(tokio::spawn(search)));
            }
            let Some(search) = self.running.pop_front() else { return Ok(None) };
            self.found = search.await.map_err(std::io::Error::from)??.into_iter();
        }
    }
}

async fn search(disk: Arc<Disk>, files: Vec<Entry>, pattern: Regex) -> Result<Found, Error> {
    let blobs: Vec<_> = files.iter().map(|file| file.id.clone()).collect();
    let texts = disk.mirror().texts(&blobs).await?;
    let found = tokio::task::spawn_blocking(move || {
        let files = files.into_iter().zip(texts);
        let matching = files.filter(|(_, text)| !is_binary(&text.content) && pattern.is_match(&text.content));
        matching.map(|(file, text)| (file, text.content.clone())).collect()
    });
    Ok(found.await.map_err(std::io::Error::from)?)
}

pub(crate) fn regex(pattern: &str) -> Result<Regex, Error> {
    let regex = RegexBuilder::new(pattern).multi_line(true).crlf(true).size_limit(4 << 20).build();
    regex.map_err(|error| Error::BadPattern(error.to_string()))
}

/// Numbered lines without their ends.
pub(crate) fn lines(content: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    (1..).zip(content.split_inclusive(|&byte| byte == b'\n').map(|line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    }))
}

pub(crate) fn hits<'a>(path: &'a str, content: &'a [u8], pattern: &'a Regex) -> impl Iterator<Item = Hit> + 'a {
    lines(content).filter_map(move |(line, text)| {
        let start = pattern.find(text)?.start().saturating_sub(HIT_BYTES / 3).min(text.len().saturating_sub(HIT_BYTES));
        let end = text.len().min(start + HIT_BYTES);
        let mark = |is_cut| if is_cut { "…" } else { "" };
        let text =
            format!("{}{}{}", mark(start > 0), String::from_utf8_lossy(&text[start..end]), mark(end < text.len()));
        Some(Hit { path: path.to_owned(), line, text })
    })
}
