//! What changed between two commits, and the patches.

use std::collections::HashMap;
use std::sync::Arc;

use plori_review::CommitId;
use plori_review::diff::{self, ChangedFile, FileDiff, Hunk, Opaque, Patch, Status};

use crate::limits::{FILE_BYTES, size};
use crate::mirror::{Kind, ObjectId, object_id};
use crate::pool::locked;
use crate::{Error, Workspace, paths};

const NARROW: &str = "Split the pull request, or leave generated files out with `skip-paths`.";

pub(crate) struct Changes {
    range: (CommitId, CommitId),
    list: Vec<Change>,
}

#[derive(Debug)]
struct Change {
    file: ChangedFile,
    old: Option<(Kind, ObjectId)>,
    new: Option<(Kind, ObjectId)>,
}

/// The old and the new blob of a file, where it is a regular file.
type Pair = [Option<ObjectId>; 2];

impl Workspace {
    /// The changed files, in Git's order. It fetches no commit: one that is not on disk is `CommitGone`.
    pub async fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<ChangedFile>, Error> {
        let changes = self.healing(|| self.compare(from, to)).await?;
        Ok(changes.list.iter().map(|change| change.file.clone()).collect())
    }

    /// The patch of each of `files`, which come from `changes` of the same commits.
    pub async fn diffs(&self, from: &CommitId, to: &CommitId, files: &[ChangedFile]) -> Result<Vec<FileDiff>, Error> {
        self.healing(|| async {
            let changes = self.compare(from, to).await?;
            let chosen = changes.choose(files)?;
            let patches = self.patches(&chosen).await?;
            Ok(files.iter().cloned().zip(patches).map(|(file, patch)| FileDiff { file, patch }).collect())
        })
        .await
    }

    async fn compare(&self, from: &CommitId, to: &CommitId) -> Result<Arc<Changes>, Error> {
        let range = (from.clone(), to.clone());
        if let Some(known) = locked(&self.run.changes).iter().find(|changes| changes.range == range) {
            return Ok(known.clone());
        }
        let trees = [self.root(from).await?, self.root(to).await?];
        let mut list = self.list_changes(&trees, &["--no-renames"]).await?;
        // Only pairing deleted files with added ones needs their content.
        let has = |status: Status| list.iter().any(|change| change.file.status == status);
        if has(Status::Added) && has(Status::Deleted) {
            let unpaired = list.iter().filter(|change| change.file.status != Status::Modified);
            let sides = unpaired.flat_map(|change| change.old.iter().chain(&change.new));
            let blobs: Vec<_> = sides.filter(|(kind, _)| *kind != Kind::Submodule).map(|(_, id)| id.clone()).collect();
            self.fetch_blobs(&blobs).await?;
            list = self.list_changes(&trees, &["--find-renames", "-l3000"]).await?;
        }
        let changes = Arc::new(Changes { range, list });
        locked(&self.run.changes).push(changes.clone());
        Ok(changes)
    }

    async fn list_changes(&self, [from, to]: &[ObjectId; 2], options: &[&str]) -> Result<Vec<Change>, Error> {
        let limit = self.limits().changed_files;
        let too_many = || Error::TooLarge(format!("The change is over the limit of {limit} files. Split it."));
        let git = self.mirror().git().args(["diff-tree", "-r", "-z", "--raw", "--ignore-submodules=none"]);
        let output =
            git.args(options).args([&**from, &**to]).output_limit(limit as u64 * 1024, too_many()).run().await?;
        let list = parse_changes(&output)?;
        if list.len() > limit { Err(too_many()) } else { Ok(list) }
    }

    async fn patches(&self, changes: &[&Change]) -> Result<Vec<Patch>, Error> {
        let mut pairs: Vec<Pair> = changes.iter().map(|change| change.pair()).collect();
        let blobs: Vec<_> = pairs.iter().flatten().flatten().cloned().collect();
        let sizes: HashMap<_, _> = blobs.iter().zip(self.fetch_blobs(&blobs).await?).collect();
        let mut patches: Vec<_> = changes.iter().map(|change| Patch::Opaque(change.without_text())).collect();
        for (pair, patch) in pairs.iter_mut().zip(&mut patches) {
            if pair.iter().flatten().any(|blob| sizes[blob] > FILE_BYTES) {
                *patch = Patch::Opaque(Opaque::TooLarge);
                *pair = [None, pair[1].take().filter(|blob| sizes[blob] <= FILE_BYTES)];
            }
        }
        while pairs.iter().flatten().any(Option::is_some) {
            let sections = self.diff_pairs(&pairs).await?;
            let mut again = vec![Pair::default(); pairs.len()];
            for section in sections {
                let place = section.header.rsplit('/').next().and_then(|name| name.parse::<usize>().ok());
                let place = place.filter(|&place| place < pairs.len());
                let place = place.ok_or_else(|| Error::Damaged("a patch is for an unknown file".into()))?;
                if section.binary {
                    patches[place] = Patch::Opaque(Opaque::Binary);
                    // Text that replaces a binary file is still there to be read.
                    again[place][1] = pairs[place][0].as_ref().and(pairs[place][1].clone());
                } else if is_lfs_pointer(&section.hunks) {
                    patches[place] = Patch::Opaque(Opaque::LfsPointer);
                } else if !section.hunks.is_empty() {
                    patches[place] = Patch::Text(section.hunks);
                }
            }
            pairs = again;
        }
        Ok(patches)
    }

    /// Compares two made-up trees whose files are numbered. Git so sees only the blobs we chose, and no name or
    /// attribute from the repository can change what it prints.
    async fn diff_pairs(&self, pairs: &[Pair]) -> Result<Vec<diff::Section>, Error> {
        let mut listing = String::new();
        for side in 0..2 {
            for (place, pair) in pairs.iter().enumerate() {
                listing.extend(pair[side].as_ref().map(|blob| format!("100644 blob {blob}\t{place}\n")));
            }
            listing.push('\n');
        }
        let scratch = self.mirror().scratch()?;
        let git = || self.mirror().git().env("GIT_OBJECT_DIRECTORY", scratch.path());
        let trees = git().args(["mktree", "--batch", "--missing"]).input(listing).answer().await?.unwrap_or_default();
        let limit = self.limits().diff_bytes;
        let patch = git()
            // The variable is a list, so a path relative to the mirror keeps any colon in the mirror's own out of it.
            .current_dir(self.mirror().dir())
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", "objects")
            .args(["diff-tree", "--patch", "--no-renames"])
            .args(trees.lines())
            .output_limit(limit, Error::TooLarge(format!("The diff is over the limit of {}. {NARROW}", size(limit))))
            .run();
        diff::parse(&patch.await?).map_err(|error| Error::Damaged(error.to_string()))
    }
}

impl Changes {
    fn choose(&self, files: &[ChangedFile]) -> Result<Vec<&Change>, Error> {
        let by_path: HashMap<_, _> = self.list.iter().map(|change| (&change.file.path, change)).collect();
        let unchanged = |file: &ChangedFile| Error::Invalid(format!("{} did not change.", file.path));
        files.iter().map(|file| by_path.get(&file.path).copied().ok_or_else(|| unchanged(file))).collect()
    }
}

impl Change {
    fn pair(&self) -> Pair {
        if self.old == self.new {
            return Pair::default();
        }
        [&self.old, &self.new].map(|side| side.clone().and_then(|(kind, id)| (kind == Kind::File).then_some(id)))
    }

    /// Why this change has no text, if it turns out to have none.
    fn without_text(&self) -> Opaque {
        let is = |wanted| self.old.iter().chain(&self.new).any(|(kind, _)| *kind == wanted);
        match &self.file.status {
            _ if is(Kind::Submodule) => Opaque::Submodule,
            _ if is(Kind::Link) => Opaque::Symlink,
            Status::Renamed { .. } => Opaque::PureRename,
            Status::Modified => Opaque::ModeChange,
            Status::Added | Status::Deleted => Opaque::EmptyFile,
        }
    }
}

/// Every line must belong to a pointer, so that code cannot hide below a pointer's first line.
fn is_lfs_pointer(hunks: &[Hunk]) -> bool {
    const VERSION: &str = "version https://git-lfs.github.com/spec/v1";
    let [Hunk { lines, .. }] = hunks else { return false };
    let is_field = |text: &str| match (text.strip_prefix("oid sha256:"), text.strip_prefix("size ")) {
        (Some(digits), _) | (_, Some(digits)) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        _ => text == VERSION,
    };
    lines.first().is_some_and(|line| line.text == VERSION) && lines.iter().all(|line| is_field(&line.text))
}

/// Reads the output of `git diff-tree --raw -z`.
fn parse_changes(output: &[u8]) -> Result<Vec<Change>, Error> {
    let (mut fields, mut list) = (paths::fields(output), Vec::new());
    while let Some(header) = fields.next() {
        let change = parse_change(header, &mut fields).ok_or_else(|| Error::Damaged("unreadable changes".into()))?;
        let names = change.file.old_path().into_iter().chain([&*change.file.path]).flat_map(|path| path.split('/'));
        names.into_iter().try_for_each(paths::check_name)?;
        list.push(change);
    }
    let mut seen = std::collections::HashSet::new();
    match list.iter().find(|change| !seen.insert(&change.file.path)) {
        Some(twin) => Err(paths::malformed(&twin.file.path)),
        None => Ok(list),
    }
}

fn parse_change<'a>(header: &[u8], fields: &mut impl Iterator<Item = &'a [u8]>) -> Option<Change> {
    let words: Vec<_> = str::from_utf8(header).ok()?.strip_prefix(':')?.split(' ').collect();
    let [old_mode, new_mode, old, new, status] = words[..] else { return None };
    let side = |mode: &str, id| Kind::of_mode(mode.as_bytes()).zip(object_id(id));
    let status = match status.chars().next()? {
        'A' => Status::Added,
        'D' => Status::Deleted,
        'M' | 'T' => Status::Modified,
        'R' => Status::Renamed { from: paths::decode(fields.next()?) },
        _ => return None,
    };
    let file = ChangedFile { path: paths::decode(fields.next()?), status };
    Some(Change { file, old: side(old_mode, old), new: side(new_mode, new) })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_listing_yields_a_path_that_leaves_the_repository(
            output in prop::string::bytes_regex(
                r"(?-u)(:?100644 (100644|0|) a{40} b{39,40} (A|D|M|R9|X)?\x00((\.|/|a|a|a|\xff){0,4}\x00){1,2}){1,2}"
            ).unwrap()
        ) {
            for change in parse_changes(&output).unwrap_or_default() {
                for path in change.file.old_path().into_iter().chain([&*change.file.path]) {
                    prop_assert!(path.split('/').all(|name| !matches!(name, "" | "." | "..")));
                }
            }
        }
    }
}
