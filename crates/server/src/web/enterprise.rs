//! Agents for repositories on a GitHub Enterprise Server, whose jobs have no identity that this service can check.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect};
use plori_review::is_repository_name;
use plori_review::workflow::{Caller, Reviewer};
use plori_store::dashboard::Repository;
use serde::Deserialize;

use super::claim::too_many_repositories;
use super::view::{Frame, Page, show};
use super::visit::SignedIn;
use crate::AppState;

/// What to paste into the repository.
pub(super) struct Connection {
    pub workflow: String,
    pub command: String,
}

#[derive(Template)]
#[template(path = "account/enterprise.html")]
struct EnterprisePage<'a> {
    frame: Frame,
    servers: &'a [String],
    draft: NewAgent,
}

#[derive(Default, Deserialize)]
pub(super) struct NewAgent {
    server: String,
    repository: String,
}

impl Connection {
    pub fn of(state: &AppState, repository: &Repository) -> Option<Self> {
        let (api_base, agent_id) = (state.config.public_url.clone(), repository.id.to_string());
        repository.enterprise.then(|| Self {
            command: format!("plori init --ghes --api-base {api_base} --agent-id {agent_id}"),
            workflow: Caller::new(Reviewer::ApiKey { api_base, agent_id }, None).to_string(),
        })
    }
}

pub(super) async fn page(State(state): State<AppState>, signed_in: SignedIn) -> Page {
    draw(&state, signed_in.frame, NewAgent::default())
}

pub(super) async fn create(State(state): State<AppState>, signed_in: SignedIn, Form(new): Form<NewAgent>) -> Page {
    let SignedIn { account, frame } = signed_in;
    let name = bare_name(&new.server, &new.repository);
    let claimed = state.store.claimed_repositories(&account).await?;
    let same = |known: &&Repository| known.host == new.server && known.name.eq_ignore_ascii_case(name);
    let refusal = if !state.config.ghes_urls.contains(&new.server) {
        "The operator has not listed that server in PLORI_GHES_URLS.".to_owned()
    } else if !is_repository_name(name) {
        "Give the repository as owner/name, such as platform/billing.".to_owned()
    } else if let Some(known) = claimed.iter().find(same) {
        return Ok(Redirect::to(&format!("/agent/{}/settings", known.id)).into_response());
    } else {
        match state.store.create_enterprise_agent(account.id, &new.server, name, &state.config.quotas).await? {
            Ok(agent_id) => return Ok(Redirect::to(&format!("/agent/{agent_id}")).into_response()),
            Err(full) => format!("Your account is full. {}", too_many_repositories(full.limit)),
        }
    };
    draw(&state, frame.refusing(refusal), new)
}

/// People paste the repository's address as often as its name.
fn bare_name<'a>(server: &str, typed: &'a str) -> &'a str {
    let typed = typed.trim();
    let name = typed.strip_prefix(server).unwrap_or(typed).trim_matches('/');
    name.strip_suffix(".git").unwrap_or(name)
}

fn draw(state: &AppState, frame: Frame, draft: NewAgent) -> Page {
    show(frame.status(), EnterprisePage { frame, servers: &state.config.ghes_urls, draft })
}
