//! The people whom a claimant lets in.

use askama::Template;
use axum::Form;
use axum::extract::{Path, State};
use plori_net::{GitHubError, User};
use plori_store::dashboard::{Member, Repository, Role};
use serde::Deserialize;
use uuid::Uuid;

use super::access::{AsClaimant, AsMember};
use super::problem::Problem;
use super::view::{Frame, Page, done, format, show};
use crate::AppState;

#[derive(Template)]
#[template(path = "repository/members.html")]
struct MembersPage<'a> {
    frame: Frame,
    repository: Repository,
    members: Vec<Member>,
    claimant: Option<String>,
    viewer: Option<i64>,
    oauth: bool,
    draft: &'a str,
}

#[derive(Deserialize)]
pub(super) struct Invited {
    login: String,
}

pub(super) async fn page(State(state): State<AppState>, granted: AsMember) -> Page {
    draw(&state, granted.frame, granted.repository, granted.account.github_id, "").await
}

pub(super) async fn add(State(state): State<AppState>, granted: AsClaimant, Form(invited): Form<Invited>) -> Page {
    let AsClaimant { repository, account, frame } = granted;
    match look_up(&state, invited.login.trim().trim_start_matches('@')).await {
        Ok(user) => {
            state.store.add_member(repository.id, account.id, user.id.cast_signed(), &user.login).await?;
            done(&format!("/agent/{}/members", repository.id), "member-added")
        }
        Err(refusal) => draw(&state, frame.refusing(refusal), repository, account.github_id, &invited.login).await,
    }
}

/// The claimant can remove anyone, and a member can leave.
pub(super) async fn remove(
    State(state): State<AppState>,
    AsMember { repository, account, .. }: AsMember,
    Path((_, github_id)): Path<(Uuid, i64)>,
) -> Page {
    let back = match repository.role {
        Role::Claimant => format!("/agent/{}/members", repository.id),
        _ if account.github_id == Some(github_id) => "/".to_owned(),
        _ => return Err(Problem::not_found()),
    };
    state.store.remove_member(repository.id, github_id).await?;
    done(&back, "member-removed")
}

/// Membership follows the numeric id, so whoever registers a freed login inherits nothing.
async fn look_up(state: &AppState, login: &str) -> Result<User, String> {
    let is_login =
        (1..=100).contains(&login.len()) && login.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if !is_login {
        return Err("Give a GitHub username, which has only letters, digits, hyphens and underscores.".to_owned());
    }
    match state.github.user_named(None, login).await {
        Ok(user) if user.kind == "User" => Ok(user),
        Ok(_) => Err(format!("{login} is not a person. Add the people one by one.")),
        Err(GitHubError::NotFound) => Err(format!("GitHub has no user named {login}.")),
        Err(cause) => Err(format!("{login} could not be looked up: {cause}. Try again later.")),
    }
}

async fn draw(state: &AppState, frame: Frame, repository: Repository, viewer: Option<i64>, draft: &str) -> Page {
    let members = state.store.members(repository.id).await?;
    let claimant = state.store.standing(repository.id).await?.and_then(|standing| Some(standing.claimant?.name));
    let oauth = state.config.oauth.is_some();
    show(frame.status(), MembersPage { frame, repository, members, claimant, viewer, oauth, draft })
}
