use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{CommitId, Coverage, Finding};

/// What one completed review of a pull request hands to the next. This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionState {
    pub head_sha: CommitId,
    pub merge_base_sha: CommitId,
    /// A digest of the instructions that the review followed. Other instructions give a full review.
    pub instructions_digest: String,
    /// The reviewed files, by path.
    pub files: BTreeMap<String, ReviewedFile>,
    pub findings: Vec<TrackedFinding>,
    pub coverage: Coverage,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewedFile {
    /// A digest of the file's patch that does not depend on line numbers.
    pub patch_digest: String,
    /// Its path in the merge base, which identifies it through renames. An added file has none.
    pub base_path: Option<String>,
}

/// A finding with what is needed to find its code again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TrackedFinding {
    pub finding: Finding,
    /// The code on the finding's lines.
    pub quote: String,
    /// The lines just above and below, which tell copies of the quote apart.
    pub above: String,
    pub below: String,
    /// Once closed: the commit that fixed it, or the maintainer's reason.
    pub closed_by: Option<String>,
}
