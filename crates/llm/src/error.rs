/// Why there is no reply. The text is fit for a public comment: it holds no key and no address of the operator's.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Over the request budget, refused as too long, or silently cut. Split the work or compact the conversation.
    #[error("The request is too large: {reason}")]
    Overflow { reason: String },
    #[error("The model's endpoint does not accept tools: {reason}")]
    ToolsRejected { reason: String },
    #[error("The model's reply was cut off at its output limit. Raise max-output-tokens or lower reasoning-effort.")]
    Truncated,
    #[error("The model refused to answer: {reason}")]
    Refused { reason: String },
    #[error("The run's budget of {budget} tokens does not cover the next request. Raise run-token-budget.")]
    RunBudget { budget: u64 },
    #[error("The run reached its time limit while waiting for the model.")]
    Deadline,
    #[error("{message}")]
    Config { message: String },
    #[error("{message}")]
    Provider { message: String },
}

impl Error {
    pub(crate) fn config(message: impl Into<String>) -> Self {
        Self::Config { message: message.into() }
    }
}
