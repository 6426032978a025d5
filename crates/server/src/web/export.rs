//! Everything stored about a repository or an account, as JSON Lines. It is streamed, so its size does not matter.

use anyhow::Context;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use plori_store::Store;
use plori_store::dashboard::{Account, Repository, RunFilter, RunRow};
use serde_json::{Value, json};
use time::format_description::well_known::Rfc3339;
use tokio::sync::mpsc;

use super::access::AsOwner;
use super::session::EVENTS_AT_ONCE;
use super::visit::SignedIn;
use crate::AppState;

const RUNS_AT_ONCE: i64 = 200;

struct Export {
    store: Store,
    lines: mpsc::Sender<anyhow::Result<String>>,
}

enum Subject {
    Account(Account),
    Repository(Repository),
}

pub(super) async fn repository(State(state): State<AppState>, AsOwner { repository, .. }: AsOwner) -> Response {
    download(&state, format!("plori-{}", repository.id), Subject::Repository(repository))
}

pub(super) async fn account(State(state): State<AppState>, signed_in: SignedIn) -> Response {
    download(&state, "plori-account".to_owned(), Subject::Account(signed_in.account))
}

fn download(state: &AppState, name: String, subject: Subject) -> Response {
    let (lines, mut written) = mpsc::channel(16);
    let export = Export { store: state.store.clone(), lines };
    tokio::spawn(async move {
        let outcome = match &subject {
            Subject::Account(account) => export.account(account).await,
            Subject::Repository(repository) => export.repository(repository).await,
        };
        // An error breaks the connection, so that half an export cannot pass for a whole one.
        if let Err(cause) = outcome {
            tracing::warn!(%cause, "an export stopped early");
            let _ = export.lines.send(Err(cause)).await;
        }
    });
    let body = Body::from_stream(futures::stream::poll_fn(move |context| written.poll_recv(context)));
    let disposition = format!("attachment; filename=\"{name}.jsonl\"");
    ([(CONTENT_TYPE, "application/jsonl".to_owned()), (CONTENT_DISPOSITION, disposition)], body).into_response()
}

impl Export {
    async fn account(&self, account: &Account) -> anyhow::Result<()> {
        let settings = self.store.account_settings(account.id).await?;
        self.write(json!({
            "type": "account", "name": account.name, "github_id": account.github_id,
            "model_base_url": settings.model_base_url, "model_name": settings.model_name,
        }))
        .await?;
        for key in self.store.api_keys(account.id).await? {
            self.write(json!({
                "type": "key", "name": key.name, "repository": key.repository,
                "created_at": key.created_at.format(&Rfc3339)?,
                "last_used_at": key.last_used_at.map(|used| used.format(&Rfc3339)).transpose()?,
            }))
            .await?;
        }
        for repository in self.store.claimed_repositories(account).await? {
            self.repository(&repository).await?;
        }
        Ok(())
    }

    async fn repository(&self, repository: &Repository) -> anyhow::Result<()> {
        let agent_id = repository.id;
        let members: Vec<_> = self.store.members(agent_id).await?.into_iter().map(|member| member.login).collect();
        let memory: Vec<_> = self.store.memory(agent_id).await?.into_iter().map(|memory| memory.note).collect();
        self.write(json!({
            "type": "repository", "agent_id": agent_id, "server": repository.host, "name": repository.name,
            "members": members, "memory": memory,
        }))
        .await?;
        let mut before = None;
        loop {
            let runs = self.store.run_rows(RunFilter::OfAgent { agent_id, before }, RUNS_AT_ONCE).await?;
            let Some(last) = runs.last() else { return Ok(()) };
            before = Some(last.id);
            for run in &runs {
                self.run(run).await?;
            }
        }
    }

    async fn run(&self, run: &RunRow) -> anyhow::Result<()> {
        let Some(ending) = self.store.run_ending(run.id).await? else { return Ok(()) };
        self.write(json!({
            "type": "run", "run": run, "request": ending.request, "result": ending.result, "message": ending.message,
        }))
        .await?;
        let mut after = 0;
        while after < run.transcript_seq {
            let entries = self.store.transcript(run.id, after, EVENTS_AT_ONCE).await?;
            after = entries.last().map_or(run.transcript_seq, |entry| entry.seq);
            for entry in entries {
                self.write(json!({"type": "event", "run_id": run.id, "seq": entry.seq, "event": entry.event})).await?;
            }
        }
        Ok(())
    }

    async fn write(&self, record: Value) -> anyhow::Result<()> {
        self.lines.send(Ok(format!("{record}\n"))).await.ok().context("the download was cancelled")
    }
}
