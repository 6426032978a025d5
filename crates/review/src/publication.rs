use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{CommitId, Side};

/// What the comment job posts besides the result's Markdown. It holds no markers: that job adds its own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Publication {
    pub kind: PublicationKind,
    pub head_sha: CommitId,
    /// When the run was asked for, in Unix milliseconds. It orders results that arrive out of turn.
    pub requested_at: i64,
    /// The body of the review that carries the inline comments.
    pub review_body: String,
    /// Open findings that can be anchored, worst first. Those that already have a thread are not posted again.
    pub comments: Vec<InlineComment>,
    /// Every closed finding whose thread should say so.
    pub threads: Vec<ThreadNote>,
    /// Whether changes should stand requested. When false, an earlier block is lifted.
    pub block: bool,
    /// Signed findings to keep in the marker comment, where no service keeps them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PublicationKind {
    /// The Markdown replaces the review in the marker comment.
    Review,
    /// The Markdown goes in the summary's own comment.
    Summary,
    /// The Markdown goes above the last review, which stays, as do its threads and any block.
    Note,
    /// Nothing is posted; the Markdown is for the job summary.
    Silent,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct InlineComment {
    pub finding_id: String,
    pub path: String,
    pub side: Side,
    pub line: u32,
    pub end_line: u32,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ThreadNote {
    pub finding_id: String,
    /// Goes above the thread's first comment.
    pub note: String,
}
