//! The refusals that exchange and start share.

use plori_store::{Refusal, Standing};
use time::{Duration, OffsetDateTime, Time};

use crate::AppState;
use crate::error::ApiError;
use crate::owners::Rank;

impl AppState {
    /// Refuses an owner that this server does not serve, and says whether it is one of the operator's own.
    pub(super) async fn admit_owner(&self, standing: &Standing) -> Result<bool, ApiError> {
        match self.owner_rank(standing).await? {
            Rank::Refused if standing.blocked => Err(ApiError::forbidden(
                "owner_not_allowed",
                format!("This server's operator has blocked {}.", standing.owner()),
            )),
            Rank::Refused if standing.enterprise => Err(ApiError::forbidden(
                "owner_not_allowed",
                format!("This server does not serve {}. Its operator can add it to PLORI_GHES_URLS.", standing.host),
            )),
            Rank::Refused => Err(owner_not_listed(standing.owner())),
            rank => Ok(rank == Rank::Trusted),
        }
    }

    /// None for a repository that needs no claim.
    pub(super) fn claim_url(&self, standing: &Standing, trusted: bool) -> Option<String> {
        (standing.claimant.is_none() && !trusted).then(|| self.new_claim_url(standing))
    }

    pub(super) fn new_claim_url(&self, standing: &Standing) -> String {
        self.store.keys().claim_url(&self.config.public_url, standing.agent_id, standing.generation)
    }

    pub(super) fn refuse(&self, standing: &Standing, refusal: Refusal) -> ApiError {
        let name = &standing.repository;
        let claim_required = |why: &str| {
            let message = format!("{name} {why}. One of its admins can claim it at claim_url, and then rerun the job.");
            ApiError::claim_required(message, name.clone(), self.new_claim_url(standing))
        };
        let now = OffsetDateTime::now_utc();
        let spent = |message: String, days: u8| {
            let renewal = now.replace_time(Time::MIDNIGHT) + Duration::days(days.into());
            ApiError::too_many("quota_exceeded", message, (renewal - now).unsigned_abs())
        };
        match refusal {
            Refusal::Private => claim_required("is not public, so it has no free reviews"),
            Refusal::FreeRunsUsed => claim_required("has no free reviews left"),
            Refusal::AccountMonth { limit } => spent(
                format!(
                    "The account that has {name} has used its {limit} runs for this month (UTC). \
                     Give it a model of its own in the dashboard, or ask the operator for more."
                ),
                now.month().length(now.year()) - now.day() + 1,
            ),
            Refusal::ServiceDay { limit } => {
                spent(format!("This server has used its {limit} runs for today (UTC). Rerun the job tomorrow."), 1)
            }
        }
    }
}

pub fn owner_not_listed(owner: &str) -> ApiError {
    let message = format!(
        "This server does not serve the owner {owner}. Its operator can add the name to PLORI_ALLOWED_OWNERS; \
         a name that is already there belongs to the GitHub account that first used it."
    );
    ApiError::forbidden("owner_not_allowed", message)
}

/// Waiting does not help, but every 429 says when to ask again.
pub fn too_many_repositories(limit: u32) -> ApiError {
    let message =
        format!("The account already has its {limit} repositories. Release one, or ask the operator for more.");
    ApiError::too_many("quota_exceeded", message, std::time::Duration::from_secs(3600))
}
