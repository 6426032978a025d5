//! The start page: what Plori is for a visitor, and their repositories for an account.

use askama::Template;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use plori_review::workflow::{Caller, Reviewer};
use plori_store::dashboard::{Account, Repository, Role, RunFilter};
use serde::Deserialize;

use super::account::Allowance;
use super::repository::quota_left;
use super::view::{Frame, Page, RunList, format, show};
use super::visit::Visit;
use crate::AppState;

const REPOSITORIES_PER_PAGE: usize = 50;
const RECENT_RUNS: i64 = 10;

struct Setup {
    workflow: String,
    free_runs: u32,
    enterprise: bool,
}

#[derive(Template)]
#[template(path = "landing.html")]
struct LandingPage {
    frame: Frame,
    setup: Setup,
}

#[derive(Template)]
#[template(path = "setup.html")]
struct SetupPage {
    frame: Frame,
    setup: Setup,
}

#[derive(Template)]
#[template(path = "repositories.html")]
struct RepositoriesPage {
    frame: Frame,
    setup: Setup,
    allowance: Allowance,
    /// Each with the quota that it has left.
    repositories: Vec<(Repository, String)>,
    next_page: Option<u32>,
    recent: RunList,
}

#[derive(Deserialize)]
pub(super) struct Paging {
    #[serde(default)]
    page: u16,
}

impl Setup {
    fn new(state: &AppState) -> Self {
        let config = &state.config;
        let reviewer = Reviewer::Service { api_base: config.public_url.clone() };
        Self {
            workflow: Caller::new(reviewer, Some(config.action_ref.parse().unwrap_or_default())).to_string(),
            free_runs: config.quotas.free_runs_per_repo,
            enterprise: !config.ghes_urls.is_empty(),
        }
    }
}

pub(super) async fn start(State(state): State<AppState>, visit: Visit, Query(paging): Query<Paging>) -> Page {
    match visit.account {
        Some(account) => repositories(&state, &account, visit.frame, paging.page).await,
        None => show(StatusCode::OK, LandingPage { frame: visit.frame, setup: Setup::new(&state) }),
    }
}

pub(super) async fn setup(State(state): State<AppState>, visit: Visit) -> Page {
    show(StatusCode::OK, SetupPage { frame: visit.frame, setup: Setup::new(&state) })
}

async fn repositories(state: &AppState, account: &Account, frame: Frame, page: u16) -> Page {
    let size = REPOSITORIES_PER_PAGE as i64;
    let mut found = state.store.repositories_of(account, i64::from(page) * size, size + 1).await?;
    let next_page = (found.len() > REPOSITORIES_PER_PAGE).then_some(u32::from(page) + 1);
    found.truncate(REPOSITORIES_PER_PAGE);

    let ids: Vec<_> = found.iter().map(|repository| repository.id).collect();
    let runs = state.store.run_rows(RunFilter::Across(&ids), RECENT_RUNS).await?;
    let mut repositories = Vec::new();
    for repository in found {
        let quota = quota_left(state, &repository).await?;
        repositories.push((repository, quota));
    }
    let allowance = Allowance::of(state, account).await?;
    let recent = RunList { runs, name_repositories: true };
    show(
        StatusCode::OK,
        RepositoriesPage { frame, setup: Setup::new(state), allowance, repositories, next_page, recent },
    )
}
