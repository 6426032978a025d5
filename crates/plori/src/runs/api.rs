//! The service's API, with an account's key.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use plori_net::{Reach, client, describe};
use plori_review::text::for_terminal;
use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use time::OffsetDateTime;
use url::Url;
use uuid::Uuid;

pub struct Api {
    pub base: String,
    pub key: SecretString,
}

#[derive(Deserialize)]
pub struct Agent {
    pub agent_id: Uuid,
    pub repository: String,
}

pub struct ListedRun {
    pub created_at: OffsetDateTime,
    /// As the service gave it, with its agent's `agent_id` and `repository`.
    pub fields: Value,
}

impl Api {
    pub async fn agents(&self) -> anyhow::Result<Vec<Agent>> {
        Ok(serde_json::from_value(self.get("/v1/agents").await?["agents"].take())?)
    }

    pub async fn runs(&self, agent: &Agent, limit: u8) -> anyhow::Result<Vec<ListedRun>> {
        let mut page = self.get(&format!("/v1/agents/{}/runs?limit={limit}", agent.agent_id)).await?;
        let runs: Vec<serde_json::Map<_, _>> = serde_json::from_value(page["runs"].take())?;
        let listed = runs.into_iter().map(Value::Object).map(|mut fields| {
            fields["agent_id"] = json!(agent.agent_id);
            fields["repository"] = json!(agent.repository);
            Ok(ListedRun { created_at: time::serde::rfc3339::deserialize(&fields["created_at"])?, fields })
        });
        listed.collect()
    }

    pub async fn run(&self, run_id: Uuid) -> anyhow::Result<Value> {
        // No events are wanted, only how the run stands after the last of them.
        let found = self.call(Method::GET, &format!("/v1/github/runs/{run_id}?after_seq={}", i32::MAX), None).await?;
        found.with_context(|| format!("this key has no run {run_id}. `plori runs list` shows the ones that it has"))
    }

    /// None if the run is not that agent's.
    pub async fn stop(&self, agent: &Agent, run_id: Uuid) -> anyhow::Result<Option<Value>> {
        let path = format!("/v1/agents/{}/runs/{run_id}/cancel", agent.agent_id);
        self.call(Method::POST, &path, Some(json!({"cause": "user_stop"}))).await
    }

    async fn get(&self, path: &str) -> anyhow::Result<Value> {
        let found = self.call(Method::GET, path, None).await?;
        found.with_context(|| format!("{} has no {path}. Check PLORI_API_BASE", self.base))
    }

    /// None for a 404.
    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> anyhow::Result<Option<Value>> {
        let url = Url::parse(&format!("{}{path}", self.base))?;
        let mut request = client(Reach::Anywhere, &url).await?.request(method, url);
        if let Some(body) = body {
            request = request.json(&body);
        }
        let sent = request.bearer_auth(self.key.expose_secret()).timeout(Duration::from_secs(60)).send().await;
        let response = sent.map_err(|error| anyhow!("cannot reach {}: {}", self.base, describe(&error)))?;
        match (response.status(), response.json::<Value>().await) {
            (StatusCode::NOT_FOUND, _) => Ok(None),
            (status, Ok(answer @ Value::Object(_))) if status.is_success() => Ok(Some(answer)),
            (_, Ok(answer)) if answer["error"].is_string() => bail!(for_terminal(&super::cell(&answer["error"]))),
            (status, _) => bail!("{} answered {status}, and not as Plori does. Check PLORI_API_BASE", self.base),
        }
    }
}
