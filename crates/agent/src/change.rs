//! The pull request's diff, sorted into what is reviewed and what is left out.

use std::collections::BTreeMap;

use plori_review::diff::{ChangedFile, FileDiff, Hunk, Patch};
use plori_review::settings::Settings;
use plori_review::{
    CommitId, Coverage, Failure, FailureCode, Finding, ReviewRequest, ReviewedFile, SkipRules, SkippedFile,
    patch_digest,
};
use plori_workspace::Workspace;

/// Nobody writes a line this long by hand.
const MINIFIED_LINE_BYTES: usize = 50_000;

pub(crate) struct Change {
    pub merge_base: CommitId,
    /// Every changed file, reviewed or not.
    pub files: Vec<ChangedFile>,
    /// The files to review, in path order.
    pub diffs: Vec<FileDiff>,
    skipped: Vec<SkippedFile>,
}

impl Change {
    pub async fn load(
        workspace: &Workspace,
        request: &ReviewRequest,
        merge_base: CommitId,
        files: Vec<ChangedFile>,
        settings: &Settings,
    ) -> Result<Self, Failure> {
        let rules = SkipRules::new(&settings.skip_paths).map_err(|error| {
            Failure::new(FailureCode::InvalidSettings, format!("skip-paths cannot be used: {error}."))
        })?;
        let paths: Vec<String> = files.iter().map(|file| file.path.clone()).collect();
        let generated = workspace.generated(&request.base_sha, &paths).await?;
        let (mut wanted, mut skipped) = (Vec::new(), Vec::new());
        let mut skip = |file: &ChangedFile, reason: &str| {
            skipped.push(SkippedFile { path: file.path.clone(), reason: reason.into() })
        };
        for file in &files {
            match rules.reason(&file.path, generated.contains(&file.path)) {
                Some(reason) => skip(file, reason),
                None => wanted.push(file.clone()),
            }
        }
        let mut diffs = workspace.diffs(&merge_base, &request.head_sha, &wanted).await?;
        diffs.retain(|diff| unreadable_because(diff, &rules).map(|reason| skip(&diff.file, reason)).is_none());
        diffs.sort_by(|a, b| a.file.path.cmp(&b.file.path));
        skipped.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Self { merge_base, files, diffs, skipped })
    }

    pub fn coverage(&self) -> Coverage {
        Coverage {
            reviewed: self.diffs.iter().map(|diff| diff.file.path.clone()).collect(),
            skipped: self.skipped.clone(),
        }
    }

    pub fn digests(&self) -> BTreeMap<String, ReviewedFile> {
        let reviewed = |diff: &FileDiff| ReviewedFile {
            patch_digest: patch_digest(diff),
            base_path: diff.file.old_path().map(str::to_owned),
        };
        self.diffs.iter().map(|diff| (diff.file.path.clone(), reviewed(diff))).collect()
    }

    pub fn file(&self, path: &str) -> Option<&ChangedFile> {
        self.files.iter().find(|file| file.path == path)
    }

    /// The name on the head of the file that the merge base has at `old_path`, if the pull request changes it.
    pub fn path_now(&self, old_path: &str) -> Option<&str> {
        self.files.iter().find(|file| file.old_path() == Some(old_path)).map(|file| file.path.as_str())
    }

    pub fn hunks(&self, path: &str) -> &[Hunk] {
        let found = self.diffs.binary_search_by(|diff| diff.file.path.as_str().cmp(path));
        found.map_or(&[], |index| self.diffs[index].hunks())
    }

    /// GitHub takes an inline comment only if both of its ends are in one hunk.
    pub fn can_anchor(&self, finding: &Finding) -> bool {
        let shows = |hunk: &Hunk, number: u32| hunk.lines.iter().any(|line| line.number(finding.side) == Some(number));
        self.hunks(&finding.path).iter().any(|hunk| shows(hunk, finding.line) && shows(hunk, finding.end_line))
    }
}

fn unreadable_because(diff: &FileDiff, rules: &SkipRules) -> Option<&'static str> {
    match &diff.patch {
        Patch::Opaque(opaque) => Some(opaque.reason()),
        Patch::Text(_) if rules.brings_back(&diff.file.path) => None,
        Patch::Text(hunks) => {
            let mut lines = hunks.iter().flat_map(|hunk| &hunk.lines);
            lines.any(|line| line.text.len() > MINIFIED_LINE_BYTES).then_some("minified")
        }
    }
}
