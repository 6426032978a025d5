//! Turns what a run found into its result: the comment, the inline comments and the verdict for the check.

mod comment;
mod finding;
mod inline;

use std::collections::HashSet;

use crate::settings::Settings;
use crate::text::{clip, plain, safe_markdown};
use crate::{
    CommitId, Coverage, Finding, FindingState, Outcome, Publication, PublicationKind, ReviewResult, SessionState,
    Severity, TrackedFinding, Usage,
};

const SUMMARY_MAX_BYTES: usize = 12_000;

#[derive(Debug, Clone, Default)]
pub struct Links {
    pub run_url: Option<String>,
    pub claim_url: Option<String>,
    pub free_runs_left: Option<u32>,
}

/// What every kind of result has.
#[derive(Debug, Clone)]
pub struct Report {
    pub head_sha: CommitId,
    pub merge_base_sha: CommitId,
    /// Unix milliseconds.
    pub requested_at: i64,
    pub links: Links,
    pub notices: Vec<String>,
    pub coverage: Coverage,
    pub usage: Usage,
}

/// What a review adds to the session's findings.
#[derive(Debug, Default)]
pub struct ReviewDetails {
    pub optional_note: Option<String>,
    /// The findings that this run closed as fixed, by id.
    pub just_fixed: HashSet<String>,
    /// The findings whose lines GitHub shows in the diff, by id.
    pub anchorable: HashSet<String>,
}

impl Report {
    pub fn review(self, state: &SessionState, details: ReviewDetails, settings: &Settings) -> ReviewResult {
        let listed = listed_findings(state, &details.just_fixed);
        let markdown = comment::render(&self, &listed, details.optional_note.as_deref());
        let anchorable = listed.iter().filter(|tracked| details.anchorable.contains(&tracked.finding.id));
        let commented: Vec<&Finding> = anchorable
            .map(|tracked| &tracked.finding)
            .filter(|finding| finding.is_open())
            .take(settings.max_comments.0 as usize)
            .collect();
        let has_high =
            listed.iter().any(|tracked| tracked.finding.is_open() && tracked.finding.severity == Severity::High);
        let mut result = self.result(Outcome::Succeeded, PublicationKind::Review, markdown);
        result.publication.block = state.request_changes && has_high;
        result.publication.review_body = inline::review_body(&result.head_sha, result.publication.block);
        result.publication.comments = inline::comments(&commented);
        result.publication.threads = state.findings.iter().rev().filter_map(inline::thread_note).take(100).collect();
        result.fails_check = settings.fail_on_high && has_high;
        result.findings = listed.into_iter().map(|tracked| tracked.finding.clone()).collect();
        result.optional_note = details.optional_note;
        result
    }

    /// `kind` says whether the pull request is told, or only the job summary.
    pub fn skipped(mut self, kind: PublicationKind, reason: String) -> ReviewResult {
        let markdown = format!("{}\n\n{}", plain(&clip(&reason, 2000)), comment::footer(&self, "Skipped"));
        self.notices.insert(0, reason);
        self.result(Outcome::Skipped, kind, markdown)
    }

    pub fn summary(self, text: &str) -> ReviewResult {
        let text = safe_markdown(&clip(text, SUMMARY_MAX_BYTES));
        let markdown = format!("{text}\n\n{}", comment::footer(&self, "Summary of"));
        self.result(Outcome::Succeeded, PublicationKind::Summary, markdown)
    }

    fn result(self, outcome: Outcome, kind: PublicationKind, markdown: String) -> ReviewResult {
        ReviewResult {
            outcome,
            publication: Publication {
                kind,
                head_sha: self.head_sha.clone(),
                requested_at: self.requested_at,
                review_body: String::new(),
                comments: Vec::new(),
                threads: Vec::new(),
                block: false,
                state: None,
            },
            head_sha: self.head_sha,
            merge_base_sha: self.merge_base_sha,
            markdown,
            fails_check: false,
            findings: Vec::new(),
            optional_note: None,
            notices: self.notices,
            coverage: self.coverage,
            usage: self.usage,
        }
    }
}

/// Worst first. A fixed finding is listed only by the run that closes it.
fn listed_findings<'a>(state: &'a SessionState, just_fixed: &HashSet<String>) -> Vec<&'a TrackedFinding> {
    let is_listed = |finding: &Finding| finding.state != FindingState::Fixed || just_fixed.contains(&finding.id);
    let mut listed: Vec<&TrackedFinding> =
        state.findings.iter().filter(|tracked| is_listed(&tracked.finding)).collect();
    listed.sort_by(|a, b| a.finding.rank().cmp(&b.finding.rank()));
    listed
}
