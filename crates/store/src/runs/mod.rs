//! A run's life: started, leased, recorded, ended, read.

mod end;
mod feed;
mod lease;
mod reap;
mod record;
mod session;
mod start;

use plori_review::ReviewRequest;
use serde::{Deserialize, Serialize};

pub use end::{Cancel, Completion, Ending};
pub(crate) use end::{cancel, end, settle};
pub use feed::{FeedEvent, Page, RunSummary};
pub use lease::{Lease, Leased};
pub use session::{HeadAge, NewState};
pub use start::{NewRun, Repeat, RunRef, Start};

/// What the API decided about a run, for the worker to carry out. This is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    pub request: ReviewRequest,
    /// The caller named one commit and no base, so the worker puts its parent in `request.base_sha`.
    pub base_is_parent: bool,
    pub head_trusted: bool,
    pub time_limit_seconds: u64,
    pub token_limit: Option<u64>,
    pub claim_url: Option<String>,
    pub free_runs_left: Option<u32>,
    /// The dashboard's address.
    pub public_url: String,
}
