//! The body of a start request, in either of its two shapes.

use std::num::NonZeroU64;

use plori_review::{ReviewRequest, Trigger, is_repository_name};
use plori_store::{Store, WorkflowJob};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use utoipa::ToSchema;

use super::prose;
use crate::error::ApiError;

#[derive(Deserialize, ToSchema)]
pub struct StartRequest {
    /// The same key again gives the same run. Also accepted as the `Idempotency-Key` header.
    pub idempotency_key: Option<String>,
    /// The job token. It is kept in memory, and only while the run lasts.
    #[schema(value_type = String)]
    pub github_token: SecretString,
    /// If given, it must be the agent's own.
    pub github_server_url: Option<String>,
    /// Lowers the operator's limit on the run's tokens.
    #[schema(value_type = Option<u64>, minimum = 1)]
    pub max_turn_tokens: Option<NonZeroU64>,
    /// Lowers the operator's limit on the run's time.
    #[schema(value_type = Option<u64>, minimum = 1)]
    pub max_turn_seconds: Option<NonZeroU64>,
    review: Option<ReviewRequest>,
    /// The plori.ai Action's prose, read when there is no `review`.
    message: Option<String>,
}

pub struct Target {
    pub review: ReviewRequest,
    pub head_trusted: bool,
    pub base_is_parent: bool,
}

impl StartRequest {
    /// `job` is None for an API key's run.
    pub fn take_target(&mut self, job: Option<&WorkflowJob>) -> Result<Target, ApiError> {
        let token = self.github_token.expose_secret().trim();
        // A line break in it would be another line to Git's credential protocol.
        if !(1..=Store::MAX_JOB_TOKEN_BYTES).contains(&token.len()) || !token.bytes().all(|b| b.is_ascii_graphic()) {
            return Err(ApiError::bad_request(format!(
                "github_token must be the job token: 1 to {} visible ASCII characters.",
                Store::MAX_JOB_TOKEN_BYTES
            )));
        }
        self.github_token = token.into();

        let target = match (self.review.take(), &self.message) {
            (Some(review), _) => {
                // A workflow_run job stands in for a fork's, whatever it says of the head.
                let head_trusted = review.claims_trusted_head() && job.is_none_or(|job| job.event != "workflow_run");
                Target { review, head_trusted, base_is_parent: false }
            }
            (None, Some(message)) => from_prose(message, job)?,
            (None, None) => return Err(ApiError::bad_request("The body needs `review`, which says what to review.")),
        };
        if !is_repository_name(&target.review.repository) {
            return Err(ApiError::bad_request("review.repository must have the form owner/name."));
        }
        if target.review.pull_number == Some(0) {
            return Err(ApiError::bad_request("review.pull_number must be 1 or more, or be left out."));
        }
        Ok(target)
    }
}

fn from_prose(message: &str, job: Option<&WorkflowJob>) -> Result<Target, ApiError> {
    let mut review = prose::parse(message).ok_or_else(|| {
        ApiError::bad_request(
            "`message` must begin \"Review pull request #<n> (<base>..<head>) in <owner/repo>.\" or \
             \"Review commit <sha> in <owner/repo>.\", with full commit ids. Or send `review` instead.",
        )
    })?;
    if job.is_some_and(|job| job.rerun) {
        review.trigger = Trigger::Rerun;
    }
    // GitHub gives a fork's pull_request job no OIDC token, so this head is in the repository itself.
    let by_person = |job: &WorkflowJob| !job.actor.is_empty() && !job.actor.to_ascii_lowercase().ends_with("[bot]");
    let head_trusted = job.is_some_and(|job| job.event == "pull_request" && by_person(job));
    Ok(Target { base_is_parent: review.pull_number.is_none(), review, head_trusted })
}
