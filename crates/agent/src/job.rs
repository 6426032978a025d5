use std::time::Duration;

use futures::future::BoxFuture;
use plori_llm::Endpoint;
use plori_review::{CommitId, Coverage, Dismissal, Links, Report, ReviewRequest, ReviewResult, SessionState, Usage};

/// Everything that a run needs besides its workspace.
pub struct Job {
    pub request: ReviewRequest,
    /// Whether the head's set-up may last, and the run may write memory.
    pub head_trusted: bool,
    pub endpoint: Endpoint,
    pub limits: Limits,
    /// What the last completed review of this pull request left.
    pub earlier: Option<SessionState>,
    pub memory: Vec<String>,
    /// Unix milliseconds.
    pub requested_at: i64,
    pub links: Links,
}

/// Every dismissal on the pull request. It is awaited last, as maintainers go on dismissing while a review runs.
pub type Dismissals = BoxFuture<'static, Vec<Dismissal>>;

#[derive(Debug, Clone)]
pub struct Limits {
    pub time: Duration,
    /// A ceiling that no setting can raise.
    pub tokens: Option<u64>,
    /// By earlier attempts at this run.
    pub tokens_spent: u64,
    /// Settings may then only lower the default limits.
    pub operator_paid: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(30 * 60), tokens: None, tokens_spent: 0, operator_paid: false }
    }
}

#[derive(Debug)]
pub struct Reviewed {
    pub result: ReviewResult,
    /// For the next run of this pull request. `None` leaves the earlier state as it is.
    pub state: Option<SessionState>,
    /// To add to the repository's memory.
    pub notes: Vec<String>,
}

impl From<ReviewResult> for Reviewed {
    fn from(result: ReviewResult) -> Self {
        Self { result, state: None, notes: Vec::new() }
    }
}

impl Job {
    /// A report with nothing in it yet.
    pub(crate) fn report(&self, merge_base: &CommitId) -> Report {
        Report {
            head_sha: self.request.head_sha.clone(),
            merge_base_sha: merge_base.clone(),
            requested_at: self.requested_at,
            links: self.links.clone(),
            notices: Vec::new(),
            coverage: Coverage::default(),
            usage: Usage::default(),
        }
    }

    /// A report for a run that used neither model nor sandbox, and so gets its free run back.
    pub(crate) fn refunded_report(&self, merge_base: &CommitId) -> Report {
        let mut report = self.report(merge_base);
        report.links.free_runs_left = report.links.free_runs_left.map(|left| left + 1);
        report
    }
}
