//! Requests, diffs, findings, settings and their rendering. Pure: no I/O and no async.

mod commit;
pub mod diff;
mod event;
mod failure;
mod finding;
mod proof;
mod publication;
mod request;
mod result;
mod session;
mod usage;
pub mod workflow;

pub use commit::{CommitId, InvalidCommitId};
pub use event::{Event, Step};
pub use failure::{Failure, FailureCode};
pub use finding::{Confidence, Finding, FindingState, Severity, Side};
pub use proof::{Evidence, Proof, ReproFile, Reproducer, Revision, Trial, TrialOutcome};
pub use publication::{InlineComment, Publication, PublicationKind, ThreadNote};
pub use request::{Author, Command, ReviewRequest, Trigger};
pub use result::{Coverage, Outcome, ReviewResult, SkippedFile};
pub use session::{ReviewedFile, SessionState, TrackedFinding};
pub use usage::{ModelRequest, Usage};
