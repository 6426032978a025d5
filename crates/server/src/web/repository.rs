//! One repository: its runs and its settings.

use askama::Template;
use axum::Form;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use plori_store::dashboard::{Repository, Role, RunFilter};
use serde::Deserialize;
use uuid::Uuid;

use super::access::{AsClaimant, AsOwner, Unchecked, is_visible};
use super::enterprise::Connection;
use super::problem::Problem;
use super::view::{Frame, Page, RunList, done, format, show};
use super::{claim, session};
use crate::AppState;
use crate::owners::Rank;

const RUNS_PER_PAGE: usize = 30;

#[derive(Template)]
#[template(path = "repository/runs.html")]
struct RunsPage {
    frame: Frame,
    repository: Repository,
    quota: Option<String>,
    claim: Option<String>,
    connection: Option<Connection>,
    list: RunList,
    older: Option<Uuid>,
}

#[derive(Template)]
#[template(path = "repository/settings.html")]
struct SettingsPage {
    frame: Frame,
    repository: Repository,
    connection: Option<Connection>,
}

#[derive(Deserialize)]
pub(super) struct Paging {
    before: Option<Uuid>,
}

#[derive(Deserialize)]
pub(super) struct Confirmation {
    confirm: String,
}

impl Confirmation {
    pub fn names(&self, name: &str) -> bool {
        self.confirm.trim().eq_ignore_ascii_case(name)
    }
}

pub(super) async fn runs_or_session(
    State(state): State<AppState>,
    unchecked: Unchecked,
    Query(choice): Query<session::Choice>,
    Query(paging): Query<Paging>,
) -> Page {
    if choice.session.is_some() || choice.run.is_some() {
        return session::page(&state, unchecked, choice).await;
    }
    let Unchecked { repository, frame, .. } = unchecked;
    if !is_visible(&repository) {
        return Err(Problem::not_found());
    }
    let filter = RunFilter::OfAgent { agent_id: repository.id, before: paging.before };
    let mut runs = state.store.run_rows(filter, RUNS_PER_PAGE as i64 + 1).await?;
    let older = (runs.len() > RUNS_PER_PAGE).then(|| runs[RUNS_PER_PAGE - 1].id);
    runs.truncate(RUNS_PER_PAGE);
    let page = RunsPage {
        frame,
        quota: if repository.role >= Role::Member { Some(quota_left(&state, &repository).await?) } else { None },
        claim: claim::offer(&state, &repository),
        connection: Connection::of(&state, &repository),
        list: RunList { runs, name_repositories: false },
        older,
        repository,
    };
    show(StatusCode::OK, page)
}

pub(super) async fn quota_left(state: &AppState, repository: &Repository) -> Result<String, Problem> {
    let Some(standing) = state.store.standing(repository.id).await? else { return Ok(String::new()) };
    let rank = state.owner_rank(&standing).await?;
    Ok(match standing.runs_left(&state.config.quotas, rank == Rank::Trusted) {
        _ if rank == Rank::Refused => "Not served by this server".to_owned(),
        None => "No monthly limit".to_owned(),
        Some(left) if repository.claimed => format::count(left, "run") + " left this month",
        Some(0) => "Needs a claim".to_owned(),
        Some(left) => format::count(left, "free run") + " left",
    })
}

pub(super) async fn settings(State(state): State<AppState>, granted: AsOwner) -> Page {
    settings_page(&state, granted.frame, granted.repository)
}

fn settings_page(state: &AppState, frame: Frame, repository: Repository) -> Page {
    show(frame.status(), SettingsPage { connection: Connection::of(state, &repository), frame, repository })
}

pub(super) async fn reset(State(state): State<AppState>, AsOwner { repository, .. }: AsOwner) -> Page {
    state.store.reset_disk(repository.id).await?;
    done(&format!("/agent/{}/settings", repository.id), "reset")
}

pub(super) async fn release(State(state): State<AppState>, granted: AsClaimant) -> Page {
    if granted.repository.enterprise {
        let refusal = "Nobody else could claim an Enterprise Server's agent. Delete it instead.";
        return settings_page(&state, granted.frame.refusing(refusal), granted.repository);
    }
    state.store.release_claim(granted.repository.id, granted.account.id).await?;
    done("/", "released")
}

pub(super) async fn delete(State(state): State<AppState>, granted: AsOwner, Form(typed): Form<Confirmation>) -> Page {
    let AsOwner { repository, frame, .. } = granted;
    if !typed.names(&repository.name) {
        let refusal = format!("Nothing was deleted. Type {} to confirm.", repository.name);
        return settings_page(&state, frame.refusing(refusal), repository);
    }
    state.store.delete_repository(repository.id).await?;
    done("/", "deleted")
}
