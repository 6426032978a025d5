//! Decides which files go to the model: all of them, or those whose own patch changed since the last review.

use std::collections::{BTreeMap, HashSet};

use plori_review::diff::{ChangedFile, FileDiff};
use plori_review::{ReviewedFile, SessionState, SkipRules, Trigger};

use crate::run::Run;

#[derive(Default)]
pub(crate) struct Plan<'a> {
    pub to_review: Vec<&'a FileDiff>,
    /// Changed by the pull request, in the same way as at the last review.
    pub unchanged: Vec<&'a str>,
    /// Changed at the last review, and no longer.
    pub reverted: Vec<&'a str>,
}

impl<'a> Plan<'a> {
    pub fn new(run: &'a Run, digests: &BTreeMap<String, ReviewedFile>, instructions_digest: &str) -> Self {
        let everything = || Self { to_review: run.change.diffs.iter().collect(), ..Self::default() };
        let Some(earlier) = run.job.earlier.as_ref().filter(|earlier| can_build_on(run, earlier, instructions_digest))
        else {
            return everything();
        };
        let (unchanged, to_review): (Vec<&FileDiff>, _) = run
            .change
            .diffs
            .iter()
            .partition(|diff| earlier.files.get(&diff.file.path) == digests.get(&diff.file.path));
        let still_changed: HashSet<&str> =
            run.change.files.iter().flat_map(|file| [Some(file.path.as_str()), file.old_path()]).flatten().collect();
        let has_left = |(path, file): &(&String, &ReviewedFile)| {
            !still_changed.contains(path.as_str())
                && file.base_path.as_deref().is_none_or(|path| !still_changed.contains(path))
        };
        let reverted = earlier.files.iter().filter(has_left).map(|(path, _)| path.as_str()).collect();
        Self { to_review, unchanged: unchanged.iter().map(|diff| diff.file.path.as_str()).collect(), reverted }
    }

    /// Adds what undid the reverted files. If the model can neither see that nor read the rest, it gets the rest.
    pub fn show_reverts(&mut self, run: &'a Run, reverts: &'a [FileDiff]) {
        if !self.reverted.is_empty() && (reverts.is_empty() || !run.uses_tools()) {
            self.to_review = run.change.diffs.iter().collect();
            self.unchanged.clear();
        }
        if !run.change.diffs.is_empty() {
            self.to_review.extend(reverts);
        }
    }
}

fn can_build_on(run: &Run, earlier: &SessionState, instructions_digest: &str) -> bool {
    let request = &run.job.request;
    let is_asked_again = match request.trigger {
        Trigger::Rerun | Trigger::Comment => true,
        Trigger::Opened | Trigger::Other => earlier.head_sha == request.head_sha,
        Trigger::Synchronize | Trigger::Reopened | Trigger::ReadyForReview => false,
    };
    !is_asked_again && earlier.instructions_digest == instructions_digest
}

/// The reverted files' patches from the last reviewed head to this one. Empty if that head is no longer on disk.
pub(crate) async fn reverts(run: &Run, reverted: &[&str]) -> Vec<FileDiff> {
    let Some(earlier) = run.job.earlier.as_ref().filter(|_| !reverted.is_empty()) else { return Vec::new() };
    let Ok(rules) = SkipRules::new(&run.settings.skip_paths) else { return Vec::new() };
    let (from, to) = (&earlier.head_sha, &run.job.request.head_sha);
    let mut files: Vec<ChangedFile> = run.workspace.changes(from, to).await.unwrap_or_default();
    let reverted: HashSet<&str> = reverted.iter().copied().collect();
    let still_changed: HashSet<&String> = run.change.files.iter().map(|file| &file.path).collect();
    files.retain(|file| {
        let is_reverted =
            file.old_path().is_some_and(|old| reverted.contains(old)) || reverted.contains(file.path.as_str());
        is_reverted && !still_changed.contains(&file.path) && rules.reason(&file.path, false).is_none()
    });
    if files.is_empty() {
        return Vec::new();
    }
    let mut diffs = run.workspace.diffs(from, to, &files).await.unwrap_or_default();
    diffs.retain(|diff| !diff.hunks().is_empty());
    diffs
}
