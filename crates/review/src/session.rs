use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::text::{clip, one_line};
use crate::{CommitId, Coverage, FindingState, TrackedFinding};

/// How many fixed findings are kept, so that a thread still gets its note after a comment job that did not run.
const FIXED_KEPT: usize = 30;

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
    /// The `request-changes` setting of that review, which a dismissal needs and does not load.
    #[serde(default)]
    pub request_changes: bool,
    /// When that review was asked for, in Unix milliseconds.
    #[serde(default)]
    pub requested_at: i64,
}

/// A maintainer's `/dismiss`, as they typed it.
#[derive(Debug, Clone, Deserialize)]
pub struct Dismissal {
    pub finding_id: String,
    pub reason: String,
}

impl Dismissal {
    pub fn id(&self) -> String {
        self.finding_id.trim().trim_matches('`').to_ascii_lowercase()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewedFile {
    /// A digest of the file's patch that does not depend on line numbers.
    pub patch_digest: String,
    /// Its path in the merge base, which identifies it through renames. An added file has none.
    pub base_path: Option<String>,
}

impl SessionState {
    /// Gives the finding, if it was open until now.
    pub fn dismiss(&mut self, dismissal: &Dismissal) -> Option<&TrackedFinding> {
        let id = dismissal.id();
        let tracked = self.findings.iter_mut().find(|tracked| tracked.finding.id == id && tracked.finding.is_open())?;
        tracked.close(FindingState::Dismissed, clip(&one_line(&dismissal.reason), 200).into_owned());
        Some(tracked)
    }

    pub fn dismissals(&self) -> impl Iterator<Item = Dismissal> {
        self.findings.iter().filter(|tracked| tracked.finding.state == FindingState::Dismissed).map(|tracked| {
            Dismissal { finding_id: tracked.finding.id.clone(), reason: tracked.closed_by.clone().unwrap_or_default() }
        })
    }

    /// Carries over dismissals that were stored while the review that made this state was running.
    pub fn keep_dismissals(&mut self, stored: &Self) {
        for dismissed in stored.findings.iter().filter(|tracked| tracked.finding.state == FindingState::Dismissed) {
            match self.findings.iter_mut().find(|tracked| tracked.finding.id == dismissed.finding.id) {
                Some(tracked) => {
                    tracked.close(FindingState::Dismissed, dismissed.closed_by.clone().unwrap_or_default())
                }
                None => self.findings.push(dismissed.clone()),
            }
        }
    }

    /// Drops what no later run needs: closed findings' proofs, and the oldest fixed findings.
    pub fn prune(&mut self) {
        let is_fixed = |tracked: &TrackedFinding| tracked.finding.state == FindingState::Fixed;
        let mut excess = self.findings.iter().filter(|tracked| is_fixed(tracked)).count().saturating_sub(FIXED_KEPT);
        self.findings.retain_mut(|tracked| {
            if is_fixed(tracked) && excess > 0 {
                excess -= 1;
                return false;
            }
            if !tracked.finding.is_open() {
                tracked.finding.proof = None;
            }
            true
        });
    }
}
