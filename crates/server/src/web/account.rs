//! An account's limits, its own model, and its end.

use askama::Template;
use axum::Form;
use axum::extract::State;
use plori_llm::Endpoint;
use plori_store::dashboard::{Account, AccountSettings};
use plori_store::{AccountModel, Quotas};
use secrecy::SecretString;
use serde::Deserialize;

use super::problem::Problem;
use super::repository::Confirmation;
use super::view::{Frame, Page, done, format, show};
use super::visit::SignedIn;
use crate::AppState;

/// What an account may use, and how much it has.
pub(super) struct Allowance {
    pub settings: AccountSettings,
    pub quotas: Quotas,
    pub runs_this_month: u32,
}

#[derive(Template)]
#[template(path = "account/settings.html")]
struct AccountPage<'a> {
    frame: Frame,
    account: &'a Account,
    allowance: Allowance,
    base_url: String,
    model: String,
}

#[derive(Deserialize)]
pub(super) struct NewModel {
    base_url: String,
    model: String,
    #[serde(default)]
    key: String,
}

impl Allowance {
    pub async fn of(state: &AppState, account: &Account) -> Result<Self, Problem> {
        let settings = state.store.account_settings(account.id).await?;
        let quotas = settings.limits.over(&state.config.quotas);
        Ok(Self { settings, quotas, runs_this_month: state.store.account_runs_this_month(account.id).await? })
    }
}

pub(super) async fn page(State(state): State<AppState>, SignedIn { account, frame }: SignedIn) -> Page {
    draw(&state, &account, frame, None).await
}

/// The stored key is never carried over, or changing the address would be a way to read it.
pub(super) async fn save_model(State(state): State<AppState>, signed_in: SignedIn, Form(new): Form<NewModel>) -> Page {
    let SignedIn { account, frame } = signed_in;
    let key = Some(new.key.trim()).filter(|key| !key.is_empty()).map(SecretString::from);
    let model = AccountModel { base_url: new.base_url.trim().to_owned(), name: new.model.trim().to_owned(), key };
    let checked = async { Endpoint::of_account(&model.base_url, &model.name, model.key.clone())?.check().await };
    if let Err(cause) = checked.await {
        return draw(&state, &account, frame.refusing(format!("The model was not saved. {cause}")), Some(model)).await;
    }
    state.store.set_account_model(account.id, Some(&model)).await?;
    done("/account", "model-saved")
}

pub(super) async fn remove_model(State(state): State<AppState>, signed_in: SignedIn) -> Page {
    state.store.set_account_model(signed_in.account.id, None).await?;
    done("/account", "model-removed")
}

pub(super) async fn delete(
    State(state): State<AppState>,
    signed_in: SignedIn,
    Form(typed): Form<Confirmation>,
) -> Page {
    let SignedIn { account, frame } = signed_in;
    if !typed.names(&account.name) {
        let refusal = format!("Nothing was deleted. Type {} to confirm.", account.name);
        return draw(&state, &account, frame.refusing(refusal), None).await;
    }
    state.store.delete_account(&account).await?;
    done("/", "account-deleted")
}

async fn draw(state: &AppState, account: &Account, frame: Frame, draft: Option<AccountModel>) -> Page {
    let allowance = Allowance::of(state, account).await?;
    let stored = || allowance.settings.model_base_url.clone().zip(allowance.settings.model_name.clone());
    let (base_url, model) = draft.map(|draft| (draft.base_url, draft.name)).or_else(stored).unwrap_or_default();
    show(frame.status(), AccountPage { frame: frame.at("/account"), account, allowance, base_url, model })
}
