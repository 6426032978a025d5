//! A handler's first argument says who may call it. Anyone else gets 404, as if the repository did not exist.

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use plori_store::dashboard::{Account, Repository, Role};
use serde::Deserialize;
use uuid::Uuid;

use super::problem::Problem;
use super::view::Frame;
use super::visit::Visit;
use crate::AppState;

/// The repository in the address, whoever asks. The handler must still decide what they may see.
pub(super) struct Unchecked {
    pub repository: Repository,
    pub account: Option<Account>,
    pub frame: Frame,
}

/// The repository in the address, for an account that has at least that role in it.
pub(super) struct Granted<const ROLE: u8> {
    pub repository: Repository,
    pub account: Account,
    pub frame: Frame,
}

pub(super) type AsMember = Granted<{ Role::Member as u8 }>;
pub(super) type AsOwner = Granted<{ Role::Owner as u8 }>;
pub(super) type AsClaimant = Granted<{ Role::Claimant as u8 }>;

#[derive(Deserialize)]
struct Address {
    agent: Uuid,
}

impl FromRequestParts<AppState> for Unchecked {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Problem> {
        let Ok(Visit { account, frame }) = Visit::from_request_parts(parts, state).await;
        let address = Path::<Address>::from_request_parts(parts, state).await.map_err(|_| Problem::not_found())?;
        let repository = state.store.repository_for(account.as_ref(), address.agent).await?;
        Ok(Self { repository: repository.ok_or_else(Problem::not_found)?, account, frame })
    }
}

impl<const ROLE: u8> FromRequestParts<AppState> for Granted<ROLE> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Problem> {
        match Unchecked::from_request_parts(parts, state).await? {
            Unchecked { repository, account: Some(account), frame } if repository.role as u8 >= ROLE => {
                Ok(Self { repository, account, frame })
            }
            _ => Err(Problem::not_found()),
        }
    }
}

/// Whether the viewer may know the repository's name and read the findings of all its runs.
pub(super) fn is_visible(repository: &Repository) -> bool {
    repository.public || repository.role >= Role::Member
}
