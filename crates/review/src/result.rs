use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{CommitId, Finding, Publication, Usage};

/// What a completed run gives back. `markdown` and `publication` each stay under 120,000 bytes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ReviewResult {
    pub outcome: Outcome,
    pub head_sha: CommitId,
    pub merge_base_sha: CommitId,
    pub markdown: String,
    pub fails_check: bool,
    /// Worst first, open ones before closed ones.
    pub findings: Vec<Finding>,
    /// The one piece of polish that a review may mention.
    pub optional_note: Option<String>,
    /// What the reader should know about this run, as plain text: why it was skipped, or what could not be run.
    pub notices: Vec<String>,
    pub coverage: Coverage,
    pub usage: Usage,
    pub publication: Publication,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    Skipped,
}

/// Every changed file is in exactly one of the two lists.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Coverage {
    pub reviewed: Vec<String>,
    pub skipped: Vec<SkippedFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SkippedFile {
    pub path: String,
    pub reason: String,
}
