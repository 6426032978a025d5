//! Claims by API key, and the checks on claims that only a job token makes possible.

use std::time::Duration;

use futures::{StreamExt, stream};
use plori_net::{GitHub, GitHubError};
use plori_store::{ApiKey, ClaimOutcome, Standing};
use secrecy::SecretString;
use tokio::time::timeout;

use super::admission::too_many_repositories;
use crate::AppState;
use crate::error::ApiError;

/// Each check spends one of the job token's 1,000 requests an hour. Later starts check the rest.
const PENDING_CHECKED_PER_START: i64 = 100;
const CHECKS_AT_ONCE: usize = 8;
const PENDING_PATIENCE: Duration = Duration::from_secs(15);
const CLAIMANT_PATIENCE: Duration = Duration::from_secs(5);

/// Write access is enough to put a key in a workflow, so it claims at once only for the repository's owner and for
/// an account that the operator made. For anyone else it asks, and the start checks.
pub async fn claim_by_key(
    state: &AppState,
    standing: Standing,
    key: &ApiKey,
    trusted: bool,
) -> Result<Standing, ApiError> {
    let (store, quotas, account) = (&state.store, &state.config.quotas, &key.account);
    let (agent_id, generation) = (standing.agent_id, standing.generation);
    if !key.covers(agent_id) {
        let message = "This API key is limited to another repository. Make one for this repository, or for all.";
        return Err(ApiError::forbidden("key_limited", message));
    }
    let outcome = match (&standing.claimant, account.github_id) {
        (Some(claimant), _) if claimant.id == account.id => return Ok(standing),
        (_, github_id) if github_id == standing.owner_id => {
            store.claim(agent_id, generation, account.id, quotas).await?
        }
        // The account has asked in the dashboard to take over.
        (Some(_), Some(_)) if store.has_pending_claim(agent_id, account.id).await? => return Ok(standing),
        (Some(_), _) => ClaimOutcome::Gone,
        (None, None) => store.claim_if_free(agent_id, generation, account.id, quotas).await?,
        (None, Some(_)) => {
            store.request_claim(agent_id, generation, account.id).await?;
            return reread(state, &standing).await;
        }
    };
    match outcome {
        ClaimOutcome::Claimed => reread(state, &standing).await,
        ClaimOutcome::TooManyRepositories { .. } if trusted => Ok(standing),
        ClaimOutcome::TooManyRepositories { limit } => Err(too_many_repositories(limit)),
        ClaimOutcome::Gone => Err(ApiError::conflict(
            "repository_already_claimed",
            format!(
                "Another account has claimed {}. Use that account's key or none, or have an admin take it over at {}",
                standing.repository,
                state.new_claim_url(&standing),
            ),
        )),
    }
}

pub async fn reread(state: &AppState, standing: &Standing) -> Result<Standing, ApiError> {
    state.store.standing(standing.agent_id).await?.ok_or_else(|| ApiError::not_found("agent"))
}

pub struct Checked {
    pub standing: Standing,
    /// Why a pending claim is still pending. It is the answer if the run needed that claim.
    pub obstacle: Option<ApiError>,
}

/// Grants a pending claim to an admin, and takes the claim from someone who no longer is one. A claim changes only on
/// GitHub's clear word: the token comes from a workflow, which anyone with write access can edit.
pub async fn check(
    state: &AppState,
    standing: Standing,
    token: &SecretString,
    actor_id: Option<i64>,
) -> Result<Checked, ApiError> {
    if standing.enterprise {
        return Ok(Checked { standing, obstacle: None });
    }
    let asker = Asker { github: &state.github, token, standing: &standing };
    let mut obstacle = None;
    if standing.claim_pending {
        let settled = timeout(PENDING_PATIENCE, settle_pending(state, &asker, actor_id)).await;
        match settled.unwrap_or(Ok(Pending::Unanswered))? {
            Pending::Granted => return Ok(Checked { standing: reread(state, &standing).await?, obstacle }),
            Pending::NoAdmin => {}
            Pending::AccountFull { limit } => obstacle = Some(too_many_repositories(limit)),
            Pending::Unanswered => {
                let message = "GitHub did not say whether the person claiming this repository is an admin. Try again.";
                obstacle = Some(ApiError::unavailable("github_unavailable", message));
            }
        }
    }
    if let Some(claimant) = &standing.claimant
        && let Some(github_id) = claimant.github_id
        && timeout(CLAIMANT_PATIENCE, asker.has_lost_admin(github_id, &claimant.name)).await == Ok(true)
    {
        tracing::info!(account_id = %claimant.id, "a claimant is no longer an admin");
        state.store.release_claim(standing.agent_id, claimant.id).await?;
        return Ok(Checked { standing: reread(state, &standing).await?, obstacle });
    }
    Ok(Checked { standing, obstacle })
}

enum Pending {
    Granted,
    NoAdmin,
    AccountFull { limit: u32 },
    Unanswered,
}

async fn settle_pending(state: &AppState, asker: &Asker<'_>, actor_id: Option<i64>) -> Result<Pending, ApiError> {
    let (store, &Standing { agent_id, generation, .. }) = (&state.store, asker.standing);
    match asker.sees_this_repository().await {
        Ok(true) => {}
        Err(GitHubError::Unavailable(_) | GitHubError::RateLimited) => return Ok(Pending::Unanswered),
        Ok(false) | Err(_) => return Ok(Pending::NoAdmin),
    }
    let claims = store.pending_claims(agent_id, actor_id, PENDING_CHECKED_PER_START).await?;
    let mut answers = stream::iter(claims)
        .map(|claim| async move { (asker.is_admin(claim.github_id, &claim.login).await, claim.account_id) })
        .buffered(CHECKS_AT_ONCE);
    let mut outcome = Pending::NoAdmin;
    while let Some((is_admin, account_id)) = answers.next().await {
        match is_admin {
            Ok(true) => match store.claim(agent_id, generation, account_id, &state.config.quotas).await? {
                ClaimOutcome::Claimed | ClaimOutcome::Gone => return Ok(Pending::Granted),
                ClaimOutcome::TooManyRepositories { limit } => outcome = Pending::AccountFull { limit },
            },
            Ok(false) => store.drop_pending_claim(agent_id, account_id).await?,
            Err(GitHubError::Unavailable(_) | GitHubError::RateLimited) => outcome = Pending::Unanswered,
            Err(error) => tracing::warn!(%error, "could not check a pending claim"),
        }
    }
    Ok(outcome)
}

struct Asker<'a> {
    github: &'a GitHub,
    token: &'a SecretString,
    standing: &'a Standing,
}

impl Asker<'_> {
    /// Without this, a "not found" may only mean a token for something else.
    async fn sees_this_repository(&self) -> Result<bool, GitHubError> {
        let repository = self.github.repository(self.token, &self.standing.repository).await?;
        Ok(Some(repository.id.cast_signed()) == self.standing.repository_id)
    }

    async fn has_lost_admin(&self, github_id: i64, login: &str) -> bool {
        self.is_admin(github_id, login).await == Ok(false) && self.sees_this_repository().await == Ok(true)
    }

    async fn is_admin(&self, github_id: i64, login: &str) -> Result<bool, GitHubError> {
        if Some(github_id) == self.standing.owner_id {
            return Ok(true);
        }
        let user_id = github_id.cast_unsigned();
        if let Some(is_admin) = self.is_admin_named(user_id, login).await? {
            return Ok(is_admin);
        }
        // They may have changed their login since they last signed in.
        match self.github.user_by_id(self.token, user_id).await {
            Ok(user) if user.login != login => Ok(self.is_admin_named(user_id, &user.login).await? == Some(true)),
            Ok(_) | Err(GitHubError::NotFound) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// None when the login is nobody's, or somebody else's.
    async fn is_admin_named(&self, user_id: u64, login: &str) -> Result<Option<bool>, GitHubError> {
        match self.github.permission(self.token, &self.standing.repository, login).await {
            Ok(found) => Ok(found.user.as_ref().filter(|user| user.id == user_id).map(|_| found.is_admin(user_id))),
            Err(GitHubError::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
