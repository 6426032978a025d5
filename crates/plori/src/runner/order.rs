//! What the Action sends on standard input: the order and then, when asked, the pull request's dismissals.

use std::io::{BufRead, Read, Write};

use anyhow::{Context, ensure};
use plori_agent::Dismissals;
use plori_review::{ReviewRequest, is_repository_name};
use plori_workspace::Remote;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use crate::settings::{environment, values};

const MAX_BYTES: u64 = 2 << 20;
const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Deserialize)]
pub struct Order {
    pub review: ReviewRequest,
    github_server_url: Option<String>,
    pub earlier_state: Option<String>,
    pub run_url: Option<String>,
    pub max_turn_seconds: Option<u32>,
    #[serde(default)]
    ask_for_dismissals: bool,
}

impl Order {
    pub async fn read() -> anyhow::Result<Self> {
        spawn_blocking(next_value).await?.context("The order on standard input is not valid")
    }

    /// A finished review is not given up for want of an answer: the next run asks again.
    pub fn dismissals(&self) -> Dismissals {
        let is_asked_for = self.ask_for_dismissals;
        Box::pin(async move {
            if !is_asked_for || writeln!(std::io::stdout(), r#"{{"terminal":false}}"#).is_err() {
                return Vec::new();
            }
            spawn_blocking(next_value).await.ok().and_then(Result::ok).unwrap_or_default()
        })
    }

    pub fn remote(&self) -> anyhow::Result<Remote> {
        let server = values::secure_url(self.github_server_url.as_deref().unwrap_or("https://github.com"));
        let server = server.map_err(anyhow::Error::msg).context("github_server_url")?;
        let repository = &self.review.repository;
        ensure!(is_repository_name(repository), "review.repository: expected owner/name");
        let token = environment::secret("GITHUB_TOKEN").unwrap_or_default();
        Ok(Remote { url: format!("{server}/{repository}.git"), token, pull_number: self.review.pull_number })
    }
}

/// Reads one JSON value, without waiting for the end of the input.
fn next_value<T: DeserializeOwned>() -> anyhow::Result<T> {
    let mut input = std::io::stdin().lock().take(MAX_BYTES);
    if input.fill_buf()?.starts_with(BOM) {
        input.consume(BOM.len());
    }
    let value = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_reader(&mut input));
    ensure!(value.is_ok() || input.limit() > 0, "it is over the limit of {} MiB", MAX_BYTES >> 20);
    Ok(value?)
}
