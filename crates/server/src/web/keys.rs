//! An account's API keys.

use askama::Template;
use axum::Form;
use axum::extract::{Path, State};
use plori_store::dashboard::{Account, ListedKey, Repository, Role};
use secrecy::ExposeSecret;
use serde::Deserialize;
use uuid::Uuid;

use super::problem::Problem;
use super::view::{Frame, Page, done, format, show};
use super::visit::SignedIn;
use crate::AppState;

const LONGEST_NAME: usize = 80;
const MOST_KEYS: usize = 200;

#[derive(Template)]
#[template(path = "account/keys.html")]
struct KeysPage<'a> {
    frame: Frame,
    keys: Vec<ListedKey>,
    repositories: Vec<Repository>,
    /// Only the answer to the form that made a key ever holds it.
    created: Option<&'a str>,
}

#[derive(Deserialize)]
pub(super) struct NewKey {
    name: String,
    /// Blank for all of the account's agents.
    #[serde(default)]
    agent: String,
}

pub(super) async fn page(State(state): State<AppState>, SignedIn { account, frame }: SignedIn) -> Page {
    draw(&state, &account, frame, None).await
}

pub(super) async fn create(State(state): State<AppState>, signed_in: SignedIn, Form(new): Form<NewKey>) -> Page {
    let SignedIn { account, frame } = signed_in;
    let agent_id = if new.agent.is_empty() { None } else { Some(own_agent(&state, &account, &new.agent).await?) };
    let name = new.name.trim();
    let refusal = if !(1..=LONGEST_NAME).contains(&name.chars().count()) || name.contains(char::is_control) {
        format!("Give the key a name of 1 to {LONGEST_NAME} characters, on one line.")
    } else if state.store.api_keys(account.id).await?.len() >= MOST_KEYS {
        format!("An account holds at most {MOST_KEYS} keys. Revoke one first.")
    } else {
        let key = state.store.create_api_key(account.id, name, agent_id).await?;
        return draw(&state, &account, frame, Some(key.expose_secret())).await;
    };
    draw(&state, &account, frame.refusing(refusal), None).await
}

pub(super) async fn revoke(State(state): State<AppState>, signed_in: SignedIn, Path(key_id): Path<Uuid>) -> Page {
    if state.store.revoke_api_key(signed_in.account.id, key_id).await? {
        done("/keys", "key-revoked")
    } else {
        Err(Problem::not_found())
    }
}

async fn own_agent(state: &AppState, account: &Account, id: &str) -> Result<Uuid, Problem> {
    let found = state.store.repository_for(Some(account), id.parse().map_err(|_| Problem::not_found())?).await?;
    found.filter(|found| found.role == Role::Claimant).map(|found| found.id).ok_or_else(Problem::not_found)
}

async fn draw(state: &AppState, account: &Account, frame: Frame, created: Option<&str>) -> Page {
    let keys = state.store.api_keys(account.id).await?;
    let repositories = state.store.claimed_repositories(account).await?;
    show(frame.status(), KeysPage { frame: frame.at("/keys"), keys, repositories, created })
}
