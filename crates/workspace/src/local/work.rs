//! Turns uncommitted work into a commit that only the mirror holds.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use plori_review::CommitId;
use plori_review::text::count;

use super::Checkout;
use crate::git::Git;
use crate::limits::{FILE_BYTES, size};
use crate::workspace::id;
use crate::{Error, Workspace, paths};

pub struct Work {
    /// HEAD itself if nothing is uncommitted. The same work always gives the same id.
    pub commit: CommitId,
    /// A sentence for each kind of work that was left out.
    pub warnings: Vec<String>,
}

impl Workspace {
    /// Commits staged, unstaged and untracked files on top of `head`, the checkout's HEAD. Ignored files stay out.
    pub async fn commit_work(&self, checkout: &Checkout, head: &CommitId) -> Result<Work, Error> {
        let Some(top) = &checkout.top else { return Ok(Work { commit: head.clone(), warnings: Vec::new() }) };
        let scratch = self.mirror().scratch()?;
        let index = scratch.path().join("index");
        copy_index(&checkout.index, &index)?;
        let filters = checkout.filters().await?;
        let git = || {
            let git =
                checkout.git().env("GIT_INDEX_FILE", &index).env("GIT_OBJECT_DIRECTORY", self.mirror().objects_dir());
            let git = git.config("core.splitIndex=false").config("core.safecrlf=false");
            filters.iter().fold(git.config("core.fsync=loose-object").config("core.fsyncMethod=batch"), without_filter)
        };

        let listing = git().args(["ls-files", "-z", "--modified", "--others", "--exclude-standard"]).run().await?;
        // An untracked folder is listed only when it is a repository of its own.
        let mut edited: BTreeSet<_> = paths::fields(&listing).filter(|path| !path.ends_with(b"/")).collect();
        let limit = self.limits().changed_files;
        if edited.len() > limit {
            return Err(Error::TooLarge(format!(
                "Over {limit} files are uncommitted. Add build output to .gitignore, or review a commit with --head."
            )));
        }
        let mut answers = Vec::new();
        if !filters.is_empty() && !edited.is_empty() {
            answers = git().args(["check-attr", "--stdin", "-z", "filter"]).input(joined(&edited)).run().await?;
        }
        let answers: Vec<_> = paths::fields(&answers).collect();
        let filtered = answers.chunks_exact(3).filter(|answer| filters.contains(&*String::from_utf8_lossy(answer[2])));
        // Only the filter could say what would be committed, and for git-crypt that is not the plain text.
        let filtered: BTreeSet<_> = filtered.map(|answer| answer[0]).collect();
        let is_large = |path: &[u8]| {
            top.join(OsStr::from_bytes(path)).symlink_metadata().is_ok_and(|file| file.len() > FILE_BYTES)
        };
        let warnings = [
            leave_out(&mut edited, "with a Git filter", |path| filtered.contains(path)),
            leave_out(&mut edited, &format!("over {}", size(FILE_BYTES)), is_large),
        ];
        let warnings = warnings.into_iter().flatten().collect();
        if !edited.is_empty() {
            let add = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            git().args(add).input(joined(&edited)).run().await?;
        }
        let tree = git().args(["write-tree", "--missing-ok"]).answer().await?.unwrap_or_default();
        if self.mirror().root(&id(head)).await?.as_deref() == Some(&tree) {
            return Ok(Work { commit: head.clone(), warnings });
        }
        let author = "Plori <> 0 +0000";
        let text = format!("tree {tree}\nparent {head}\nauthor {author}\ncommitter {author}\n\nUncommitted work\n");
        let commit = git().args(["hash-object", "-t", "commit", "-w", "--stdin"]).input(text).answer().await?;
        let commit = commit.and_then(|commit| commit.parse().ok());
        Ok(Work { commit: commit.ok_or_else(|| Error::Damaged("no commit was written".into()))?, warnings })
    }
}

impl Checkout {
    /// The names of the filters that the configuration defines.
    async fn filters(&self) -> Result<BTreeSet<String>, Error> {
        let keys = self.git().args(["config", "--name-only", "--get-regexp", r"^filter\."]).answer().await?;
        let name = |key: &str| Some(key.strip_prefix("filter.")?.rsplit_once('.')?.0.to_owned());
        Ok(keys.unwrap_or_default().lines().filter_map(name).collect())
    }
}

/// Takes some paths out of `edited`, and says so if there were any.
fn leave_out(edited: &mut BTreeSet<&[u8]>, kind: &str, is_chosen: impl Fn(&[u8]) -> bool) -> Option<String> {
    let chosen: Vec<_> = edited.extract_if(.., |path| is_chosen(path)).collect();
    let (files, first) = (count(chosen.len(), "file"), paths::decode(chosen.first()?));
    Some(format!("Unstaged edits to {files} {kind}, such as {first}, were left out. Stage them to include them."))
}

fn without_filter(git: Git, name: &String) -> Git {
    ["clean", "process", "required"].iter().fold(git, |git, key| git.blank_config(&format!("filter.{name}.{key}")))
}

/// Git looks harder at files as new as the index, so the copy keeps its time.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(metadata) = fs::metadata(from) else { return Ok(()) };
    fs::copy(from, to)?;
    File::open(to)?.set_modified(metadata.modified()?)
}

fn joined(paths: &BTreeSet<&[u8]>) -> Vec<u8> {
    paths.iter().flat_map(|path| path.iter().copied().chain([0])).collect()
}
