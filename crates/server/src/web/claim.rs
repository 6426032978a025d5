//! The page behind a claim link. The link is posted in public, so only GitHub's word about its holder counts.

use askama::Template;
use axum::Form;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use plori_store::dashboard::{Account, Repository, Role};
use plori_store::{ClaimLinkError, ClaimOutcome};
use secrecy::SecretString;
use uuid::Uuid;

use super::access::is_visible;
use super::oauth::{self, Purpose};
use super::problem::Problem;
use super::sign_in::Link;
use super::view::{Frame, Page, address, show};
use super::visit::Visit;
use crate::AppState;

const FOR_A_NEW_LINK: &str = "Rerun the workflow, or comment /review on the pull request. If the repository still \
                              needs a claim, that run gives a new link.";

enum Stage {
    Open,
    Pending,
    Yours { agent: Uuid },
    Taken,
}

#[derive(Template)]
#[template(path = "claim.html")]
struct ClaimPage<'a> {
    frame: Frame,
    stage: Stage,
    name: &'a str,
    token: &'a str,
    public_url: &'a str,
    oauth: bool,
}

impl ClaimPage<'_> {
    fn admin_command(&self) -> String {
        format!("plori admin claim --account NAME '{}{}'", self.public_url, link_path(self.token))
    }
}

pub(super) async fn page(State(state): State<AppState>, mut visit: Visit, Query(link): Query<Link>) -> Page {
    let repository = linked(&state, visit.account.as_ref(), &link.t).await?;
    let stage = match &repository {
        Repository { role: Role::Claimant, id, .. } => Stage::Yours { agent: *id },
        Repository { claim_pending: true, .. } => Stage::Pending,
        Repository { claimed: true, .. } => Stage::Taken,
        _ => Stage::Open,
    };
    let oauth = state.config.oauth.is_some();
    if oauth && matches!(stage, Stage::Open) {
        visit.frame.sign_in = None;
    }
    let name = if is_visible(&repository) { &repository.name } else { "this repository" };
    let public_url = &state.config.public_url;
    show(StatusCode::OK, ClaimPage { frame: visit.frame, stage, name, token: &link.t, public_url, oauth })
}

/// Goes to GitHub even for a visitor who is signed in, since no token was kept with which to ask about them.
pub(super) async fn begin(State(state): State<AppState>, Form(link): Form<Link>) -> Page {
    linked(&state, None, &link.t).await?;
    oauth::leave(&state, Purpose::Claim { token: link.t })
}

/// Makes the claim, or leaves it pending. Gives the page that says which.
pub(super) async fn finish(
    state: &AppState,
    account: &Account,
    user_token: &SecretString,
    link: &str,
) -> Result<String, Problem> {
    let repository = linked(state, Some(account), link).await?;
    let Repository { id, generation, role, .. } = repository;
    if role == Role::Claimant {
        return Ok(link_path(link));
    }
    if role != Role::Owner && !is_shown_as_admin(state, &repository, user_token).await {
        state.store.request_claim(id, generation, account.id).await?;
        return Ok(link_path(link));
    }
    match state.store.claim(id, generation, account.id, &state.config.quotas).await? {
        ClaimOutcome::Claimed => Ok(link_path(link)),
        ClaimOutcome::Gone => Err(out_of_date()),
        ClaimOutcome::TooManyRepositories { limit } => {
            Err(Problem::new(StatusCode::CONFLICT, "Your account is full", too_many_repositories(limit)))
        }
    }
}

pub(super) fn too_many_repositories(limit: impl std::fmt::Display) -> String {
    format!("Its limit of claimed repositories is {limit}. Release or delete one, or ask the operator to raise it.")
}

/// A fresh link for whoever may see the repository, so that an admin can claim it or take it over from its page.
pub(super) fn offer(state: &AppState, repository: &Repository) -> Option<String> {
    let claimable = repository.role != Role::Claimant && !repository.enterprise;
    claimable.then(|| state.store.keys().claim_url("", repository.id, repository.generation))
}

/// A token without scopes sees only public repositories. Any doubt leaves the claim for the next run to check.
async fn is_shown_as_admin(state: &AppState, repository: &Repository, user_token: &SecretString) -> bool {
    let Some(id) = repository.repository_id.filter(|_| repository.public) else { return false };
    let found = state.github.repository_by_id(user_token, id.cast_unsigned()).await;
    // After a transfer that no run has reported yet, the new owner's admins must not get the old owner's data.
    found.is_ok_and(|found| found.viewer_is_admin() && Some(found.owner.id.cast_signed()) == repository.owner_id)
}

async fn linked(state: &AppState, viewer: Option<&Account>, token: &str) -> Result<Repository, Problem> {
    let link = state.store.keys().read_claim(token).map_err(|error| match error {
        ClaimLinkError::Expired => Problem::new(StatusCode::GONE, "This link has expired", FOR_A_NEW_LINK),
        ClaimLinkError::Altered => Problem::new(
            StatusCode::BAD_REQUEST,
            "This link is not valid",
            format!("It was changed or cut short, so copy it again whole. Otherwise: {FOR_A_NEW_LINK}"),
        ),
    })?;
    let repository = state.store.repository_for(viewer, link.agent_id).await?;
    repository.filter(|found| found.generation == link.generation && !found.enterprise).ok_or_else(out_of_date)
}

fn out_of_date() -> Problem {
    Problem::new(StatusCode::GONE, "This link is out of date", FOR_A_NEW_LINK)
}

fn link_path(token: &str) -> String {
    address("/github/claim", &[("t", token)])
}
