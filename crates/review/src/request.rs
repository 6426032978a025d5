use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::CommitId;

/// What to review. Everything in it comes from the caller.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ReviewRequest {
    /// `owner/name`.
    pub repository: String,
    /// Without it, the commit range is reviewed.
    pub pull_number: Option<u32>,
    pub base_sha: CommitId,
    pub head_sha: CommitId,
    #[serde(default, deserialize_with = "null_as_default")]
    pub title: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub body: String,
    pub author: Option<Author>,
    pub from_fork: Option<bool>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub draft: bool,
    #[serde(default, deserialize_with = "null_as_default")]
    pub labels: Vec<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub trigger: Trigger,
    #[serde(default, deserialize_with = "null_as_default")]
    pub command: Command,
    /// The maintainer's instructions, added to the default prompt.
    #[serde(default, deserialize_with = "null_as_default")]
    pub prompt: String,
    /// Overrides of the settings file, by the same names. Values may be strings; blank ones are ignored.
    #[serde(default, deserialize_with = "null_as_default")]
    pub settings: BTreeMap<String, serde_json::Value>,
    /// The finding that `dismiss` is about.
    #[serde(default, deserialize_with = "null_as_default")]
    pub finding_id: String,
    /// Why the maintainer dismisses it.
    #[serde(default, deserialize_with = "null_as_default")]
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Author {
    pub login: String,
    /// GitHub's account type: `User`, `Bot`, and so on.
    #[serde(rename = "type", default, deserialize_with = "null_as_default")]
    pub account_type: String,
}

/// Why the review was asked for: the event's action, `rerun` or `comment`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    Opened,
    Synchronize,
    Reopened,
    ReadyForReview,
    Rerun,
    Comment,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    #[default]
    Review,
    Summary,
    Dismiss,
}

impl ReviewRequest {
    /// A review of a commit range, with nothing else known about it.
    pub fn for_range(repository: String, base_sha: CommitId, head_sha: CommitId) -> Self {
        Self {
            repository,
            pull_number: None,
            base_sha,
            head_sha,
            title: String::new(),
            body: String::new(),
            author: None,
            from_fork: None,
            draft: false,
            labels: Vec::new(),
            trigger: Trigger::Other,
            command: Command::Review,
            prompt: String::new(),
            settings: BTreeMap::new(),
            finding_id: String::new(),
            reason: String::new(),
        }
    }

    /// Whether the request says that the head is in the repository itself and that a person wrote it.
    pub fn claims_trusted_head(&self) -> bool {
        self.from_fork == Some(false) && self.author.as_ref().is_some_and(|author| !author.is_bot())
    }
}

impl Author {
    pub fn is_bot(&self) -> bool {
        self.account_type.eq_ignore_ascii_case("bot") || self.login.to_ascii_lowercase().ends_with("[bot]")
    }
}

/// GitHub sends `null` for an empty description, among others.
pub(crate) fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
