//! A hint for the model: which changed definitions are used by files that did not change.
//!
//! The first model request waits for it, so it does a fixed amount of work, on the files nearest to the change.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use plori_review::diff::FileDiff;
use plori_review::{CommitId, Side, folders_above};

use super::language::Language;
use super::{outline, words};
use crate::mirror::{Entry, Kind};
use crate::search::Scan;
use crate::{Error, Workspace};

const CHANGED_FILES: usize = 100;
const PARSED_BYTES: u64 = 160 << 10;
const NAMES: usize = 30;
const NEIGHBOURS: usize = 300;
const NEIGHBOUR_BYTES: u64 = 2 << 20;
/// If more neighbours than this are not on disk yet, none is waited for.
const DOWNLOADED: usize = 64;
/// A folder with more entries than this is too far from the change to list.
const LISTED: usize = 5000;
const PATHS_PER_NAME: usize = 5;
/// Reached only when a download is slow.
const TIME_LIMIT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutsideUse {
    pub name: String,
    pub paths: Vec<String>,
    /// Other files use it too, or may do so: not all were searched.
    pub more: bool,
}

impl Workspace {
    pub async fn outside_uses(&self, merge_base: &CommitId, head: &CommitId, diffs: &[FileDiff]) -> Vec<OutsideUse> {
        let uses = tokio::time::timeout(TIME_LIMIT, self.find_outside_uses(merge_base, head, diffs)).await;
        let uses = uses.unwrap_or(Ok(Vec::new()));
        uses.inspect_err(|error| tracing::warn!(%error, "no outside uses were found")).unwrap_or_default()
    }

    async fn find_outside_uses(
        &self,
        merge_base: &CommitId,
        head: &CommitId,
        diffs: &[FileDiff],
    ) -> Result<Vec<OutsideUse>, Error> {
        let has_code = |diff: &&FileDiff| Language::of(&diff.file.path).is_some() && !diff.hunks().is_empty();
        let code: Vec<_> = diffs.iter().filter(has_code).take(CHANGED_FILES).collect();
        if code.is_empty() {
            return Ok(Vec::new());
        }
        let (names, (files, mut is_partial)) =
            tokio::try_join!(self.changed_names(merge_base, head, &code), self.neighbours(head, &code, diffs))?;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let blobs: Vec<_> = files.iter().map(|file| file.id.clone()).collect();
        let mut sizes = self.mirror().sizes(&blobs).await?;
        if sizes.iter().filter(|size| size.is_none()).count() <= DOWNLOADED {
            sizes = self.fetch_blobs(&blobs).await?.into_iter().map(Some).collect();
        }
        let on_disk = files.into_iter().zip(sizes).filter_map(|(file, size)| Some((file, size?)));
        let files = within(on_disk, NEIGHBOUR_BYTES);
        is_partial |= files.len() < blobs.len();

        let pattern = words(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let mut scan = Scan::new(self.disk().clone(), files.into_iter(), &pattern);
        let mut users: BTreeMap<String, Vec<String>> = BTreeMap::new();
        while let Some((file, content)) = scan.next().await? {
            for name in pattern.find_iter(&content).map(|found| found.as_bytes()).collect::<BTreeSet<_>>() {
                users.entry(String::from_utf8_lossy(name).into_owned()).or_default().push(file.path.clone());
            }
        }
        let brief = |(name, mut paths): (String, Vec<String>)| {
            let more = is_partial || paths.len() > PATHS_PER_NAME;
            paths.truncate(PATHS_PER_NAME);
            OutsideUse { name, paths, more }
        };
        Ok(users.into_iter().map(brief).collect())
    }

    /// The innermost definition around each changed line. The old side gives those that were removed or renamed.
    async fn changed_names(
        &self,
        merge_base: &CommitId,
        head: &CommitId,
        code: &[&FileDiff],
    ) -> Result<BTreeSet<String>, Error> {
        let mut sources = Vec::new();
        for (side, commit) in [(Side::New, head), (Side::Old, merge_base)] {
            let root = self.root(commit).await?;
            for diff in code {
                let sign = if side == Side::New { '+' } else { '-' };
                let changed = diff.hunks().iter().flat_map(|hunk| &hunk.lines).filter(|line| line.sign() == sign);
                let lines: Vec<_> = changed.filter_map(|line| line.number(side)).collect();
                let path = if side == Side::New { Some(&*diff.file.path) } else { diff.file.old_path() };
                if let Some(path) = path.filter(|_| !lines.is_empty()) {
                    let file = self.mirror().entry(&root, path).await?.filter(|entry| entry.kind == Kind::File);
                    sources.extend(file.map(|file| (file, lines)));
                }
            }
        }
        let blobs: Vec<_> = sources.iter().map(|(file, _)| file.id.clone()).collect();
        let sources = within(sources.into_iter().zip(self.fetch_blobs(&blobs).await?), PARSED_BYTES);
        let blobs: Vec<_> = sources.iter().map(|((file, _), _)| file.id.clone()).collect();

        let mut names = BTreeSet::new();
        for (((file, lines), _), source) in sources.into_iter().zip(self.mirror().contents(&blobs).await?) {
            let Some(language) = Language::of(&file.path) else { continue };
            let Some(outline) = outline::of(&file.id, language, source).await else { continue };
            let around = |line| outline.definitions.iter().rfind(|definition| definition.lines.contains(line));
            for definition in lines.iter().filter_map(around) {
                if names.len() < NAMES && is_telling(&definition.name) {
                    names.insert(definition.name.clone());
                }
            }
        }
        Ok(names)
    }

    /// Unchanged files in the changed files' languages, nearest first, and whether any were left out.
    async fn neighbours(
        &self,
        head: &CommitId,
        code: &[&FileDiff],
        diffs: &[FileDiff],
    ) -> Result<(Vec<Entry>, bool), Error> {
        let family = |path: &str| Language::of(path).map(Language::family);
        let families: HashSet<_> = code.iter().map(|diff| family(&diff.file.path)).collect();
        let mut seen: HashSet<_> = diffs.iter().map(|diff| diff.file.path.clone()).collect();
        let above = |path| folders_above(path).collect::<Vec<_>>().into_iter().rev().enumerate();
        let above: BTreeSet<_> = code.iter().flat_map(|diff| above(&diff.file.path)).collect();
        let (root, mut files, mut walked) = (self.root(head).await?, Vec::new(), HashSet::new());
        for (_, folder) in above {
            let Some(top) = self.mirror().entry(&root, folder).await?.filter(|_| walked.insert(folder)) else {
                continue;
            };
            let entries = match self.mirror().walk(top, LISTED).await {
                Err(Error::TooLarge(_)) => return Ok((files, true)),
                entries => entries?,
            };
            for file in entries {
                if file.kind == Kind::File && families.contains(&family(&file.path)) && seen.insert(file.path.clone()) {
                    if files.len() == NEIGHBOURS {
                        return Ok((files, true));
                    }
                    files.push(file);
                }
            }
        }
        Ok((files, false))
    }
}

/// Keeps, in order, each item that still fits in `budget` bytes.
fn within<T>(items: impl Iterator<Item = (T, u64)>, mut budget: u64) -> Vec<(T, u64)> {
    items.filter(|(_, size)| budget.checked_sub(*size).inspect(|rest| budget = *rest).is_some()).collect()
}

/// A name that most files have says nothing about who uses this one.
fn is_telling(name: &str) -> bool {
    const COMMON: [&str; 11] =
        ["clone", "drop", "new", "main", "init", "default", "from", "fmt", "tests", "constructor", "toString"];
    name.len() > 2 && !name.starts_with("__") && !COMMON.contains(&name)
}
