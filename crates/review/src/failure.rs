use serde::{Deserialize, Serialize};

/// Why a run gave no review. The message says what happened and what to do; it may quote a model or a repository.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: FailureCode,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureCode {
    FetchFailed,
    CommitGone,
    NoMergeBase,
    TooLarge,
    InvalidSettings,
    /// The model's endpoint failed, or refused the key or the request.
    ModelError,
    /// The model answered, but never with a usable review.
    InvalidReview,
    Blocked,
    TurnLimit,
    TokenLimit,
    TimeLimit,
    Internal,
}

impl Failure {
    pub fn new(code: FailureCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl FailureCode {
    pub fn name(self) -> &'static str {
        match self {
            Self::FetchFailed => "fetch_failed",
            Self::CommitGone => "commit_gone",
            Self::NoMergeBase => "no_merge_base",
            Self::TooLarge => "too_large",
            Self::InvalidSettings => "invalid_settings",
            Self::ModelError => "model_error",
            Self::InvalidReview => "invalid_review",
            Self::Blocked => "blocked",
            Self::TurnLimit => "turn_limit",
            Self::TokenLimit => "token_limit",
            Self::TimeLimit => "time_limit",
            Self::Internal => "internal",
        }
    }

    /// Faults of the service or of its model's endpoint, for which a run gets its quota back.
    pub fn is_service_fault(self) -> bool {
        matches!(self, Self::ModelError | Self::Internal)
    }
}
