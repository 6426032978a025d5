use plori_review::{CommitId, Failure, FailureCode};

/// Each message is fit for a public comment.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Commit {} is gone from the repository, as happens after a force-push. Review the current head instead.", .0.short())]
    CommitGone(CommitId),
    #[error("Commits {} and {} share no history, so there is no change to review. Check the base.", base.short(), head.short())]
    NoMergeBase { base: CommitId, head: CommitId },
    #[error(
        "This is a shallow clone, and its history ends before the change branched off. \
         Run `git fetch --unshallow` (in a workflow, check out with `fetch-depth: 0`)."
    )]
    Shallow,
    #[error("{0}")]
    TooLarge(String),
    /// The Git server turned the request down, and asking again would not help.
    #[error("The Git server refused to send the repository: {0}. Check that the job has `contents: read`.")]
    Refused(String),
    #[error("The Git server sent nothing for {0} s. Run the review again.")]
    Stalled(u64),
    #[error("Could not fetch the repository: {0}.")]
    Fetch(String),
    #[error("The pattern is not valid: {0}")]
    BadPattern(String),
    /// The repository, or the user's choice of revision, cannot be reviewed as it is.
    #[error("{0}")]
    Invalid(String),
    /// Git could not work with what is on disk. Fetching it afresh may help.
    #[error("Git failed: {0}")]
    Damaged(String),
    #[error("Could not use the workspace's disk: {0}")]
    Io(#[from] std::io::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::CommitGone(_) => FailureCode::CommitGone,
            Error::NoMergeBase { .. } | Error::Shallow => FailureCode::NoMergeBase,
            Error::TooLarge(_) => FailureCode::TooLarge,
            Error::Refused(_) | Error::Stalled(_) | Error::Fetch(_) | Error::Invalid(_) => FailureCode::FetchFailed,
            Error::BadPattern(_) | Error::Damaged(_) | Error::Io(_) => FailureCode::Internal,
        };
        Self::new(code, error.to_string())
    }
}
