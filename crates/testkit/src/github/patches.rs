//! A pull request's files as GitHub lists them, and the lines that can take a comment.

use std::ops::Range;
use std::path::Path;

use serde::Serialize;

use super::git;

const MAX_FILES: usize = 3000;
const MAX_PATCH_BYTES: usize = 500_000;

#[derive(Debug, Clone, Serialize)]
pub(super) struct ChangedFile {
    pub filename: String,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_filename: Option<String>,
    /// Missing for binary and oversized files.
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
}

/// The files changed between the merge base and `head`. Empty when there is no merge base.
pub(super) fn changed_files(git_dir: &Path, base: &str, head: &str) -> Vec<ChangedFile> {
    let range = format!("{base}...{head}");
    let Ok(names) = git::try_run(git_dir, &["diff", "-M", "-z", "--name-status", &range]) else { return Vec::new() };
    let diff = git::run(git_dir, &["diff", "-M", &range]);
    let (mut fields, mut sections) = (names.split_terminator('\0'), diff.split("\ndiff --git "));
    let mut files = Vec::new();
    while let Some(letter) = fields.next().filter(|_| files.len() < MAX_FILES) {
        let mut path = || fields.next().expect("a path after the status").to_owned();
        let (status, previous_filename) = match &letter[..1] {
            "A" => ("added", None),
            "D" => ("removed", None),
            "R" => ("renamed", Some(path())),
            "T" => ("changed", None),
            _ => ("modified", None),
        };
        // Git shows a change of type as a removal and then an addition.
        let section = sections.nth(usize::from(status == "changed")).unwrap_or_default();
        let patch = section.find("\n@@ ").map(|start| section[start + 1..].to_owned());
        let patch = patch.filter(|patch| patch.len() <= MAX_PATCH_BYTES);
        files.push(ChangedFile { filename: path(), status, previous_filename, patch });
    }
    files
}

impl ChangedFile {
    /// Which hunk shows that line of the `LEFT` or `RIGHT` side.
    pub fn hunk_of(&self, side: &str, line: u32) -> Option<usize> {
        let column = ["LEFT", "RIGHT"].iter().position(|name| *name == side)?;
        let mut headers = self.patch.as_ref()?.split('\n').filter_map(|line| line.strip_prefix("@@ "));
        headers.position(|header| header.split(' ').nth(column).and_then(lines_of).is_some_and(|it| it.contains(&line)))
    }
}

/// The lines of `-12,3` or `+12`.
fn lines_of(range: &str) -> Option<Range<u32>> {
    let (start, count) = range[1..].split_once(',').unwrap_or((&range[1..], "1"));
    let start = start.parse().ok()?;
    Some(start..start + count.parse::<u32>().ok()?)
}
