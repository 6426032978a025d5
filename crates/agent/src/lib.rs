//! One review, from request to result. The hosted worker and the command line both call [`review`].

mod carry;
mod change;
mod configure;
mod dialogue;
mod dismiss;
mod instructions;
mod job;
mod judge;
mod model;
mod pipeline;
mod plan;
mod prompts;
mod prove;
mod reviewer;
mod run;
mod summary;
mod tools;
mod transcript;
mod vet;

use std::time::Instant;

use plori_review::{Command, Event, Failure};
use plori_workspace::Workspace;
use tokio::sync::mpsc::UnboundedSender;

pub use job::{Dismissals, Job, Limits, Reviewed};
pub use plori_review::Links;

/// Carries out the job's command. Dropping the future ends its model requests and sandbox processes.
pub async fn review(
    workspace: Workspace,
    job: Job,
    dismissals: Dismissals,
    events: UnboundedSender<Event>,
) -> Result<Reviewed, Failure> {
    if job.request.command == Command::Dismiss {
        return Ok(dismiss::dismiss(job, &dismissals.await));
    }
    let deadline = Instant::now() + job.limits.time;
    let work = Box::pin(pipeline::carry_out(workspace, job, dismissals, transcript::Transcript::new(events), deadline));
    tokio::time::timeout_at(deadline.into(), work).await.unwrap_or_else(|_| Err(model::out_of_time()))
}
