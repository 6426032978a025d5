//! `plori runner`: one run for the Action's standalone mode. It reads an order on standard input, and prints what
//! the service's last poll would say.

mod state;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use plori_llm::Endpoint;
use plori_review::{Failure, ModelRequest, ReviewRequest, ReviewResult, Usage};
use plori_workspace::Remote;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use self::state::Seal;
use crate::engine::{self, Engine, Interruption, Progress};
use crate::settings::{SandboxSettings, environment, values};

const ORDER_BYTES: u64 = 2 << 20;
const DEFAULT_SECONDS: u32 = 1800;
/// A job output must stay under this, and the publication is one.
const PUBLICATION_BYTES: usize = 119_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sandbox: SandboxSettings,
}

#[derive(Deserialize)]
struct Order {
    review: ReviewRequest,
    github_server_url: Option<String>,
    earlier_state: Option<String>,
    run_url: Option<String>,
    max_turn_seconds: Option<u32>,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut interruption = Interruption::listen()?;
    // On a hosted runner, RUNNER_TEMP is on the large disk.
    let parent = std::env::var_os("RUNNER_TEMP").map(Into::into).filter(|path: &std::path::PathBuf| path.is_dir());
    let folder = tempfile::TempDir::with_prefix_in("plori-", parent.unwrap_or_else(std::env::temp_dir));
    let folder = folder.context("cannot make a temporary folder")?.keep();
    let (mut progress, mut ledger) = (Progress::new(false), Vec::new());
    let engine = Engine::start(&folder, &args.sandbox, &progress).await;
    let outcome = interruption.guard(review(&engine, &mut progress, &mut ledger)).await;
    engine.stop().await;
    if let Err(error) = plori_sandbox::remove_tree(&folder) {
        progress.warn(&format!("{} was not removed: {error}", folder.display()));
    }
    drop(progress);

    let (status, mut poll) = match outcome {
        Ok(Ok(result)) => (0, json!({"status": "completed", "cause": null, "result": result})),
        Ok(Err(error)) => {
            let cause = error.downcast_ref::<Failure>().map_or("invalid_request", |failure| failure.code.name());
            (crate::COULD_NOT_RUN, ended("failed", cause, &format!("{error:#}")))
        }
        Err(status) => (status, ended("cancelled", "client_cancel", "The job was cancelled.")),
    };
    poll["terminal"] = true.into();
    poll["usage"] = json!(Usage::total(&ledger));
    poll["ledger"] = json!(ledger);
    writeln!(std::io::stdout(), "{poll}").context("cannot write the result")?;
    Ok(status.into())
}

fn ended(status: &str, cause: &str, message: &str) -> Value {
    json!({"status": status, "cause": cause, "message": message, "result": null})
}

async fn review(
    engine: &Engine,
    progress: &mut Progress,
    ledger: &mut Vec<ModelRequest>,
) -> anyhow::Result<ReviewResult> {
    let order = read_order().await?;
    let endpoint = Endpoint::from_env()?.context("No model is configured. Set LLM_BASE_URL and LLM_MODEL.")?;
    let workspace = engine.disks.workspace("repository", order.remote()?);
    let seal = Seal::new(endpoint.key(), &order.review);
    let earlier = seal.as_ref().zip(order.earlier_state.as_deref()).and_then(|(seal, text)| seal.open(text));
    if seal.is_none() && order.review.pull_number.is_some() {
        progress.warn("Without LLM_API_KEY no findings can be signed and kept, so every push gets a full review.");
    } else if earlier.is_none() && order.earlier_state.is_some() {
        progress.warn("The earlier findings were altered or signed with another key, so this is a full review.");
    }

    let is_trusted = order.review.claims_trusted_head();
    let mut job = engine::job(order.review, is_trusted, endpoint, order.max_turn_seconds.unwrap_or(DEFAULT_SECONDS));
    (job.earlier, job.links.run_url) = (earlier, order.run_url);
    let reviewed = engine::review(workspace, job, progress, ledger).await?;
    let mut result = reviewed.result;
    let room = PUBLICATION_BYTES.saturating_sub(serde_json::to_vec(&result.publication)?.len());
    result.publication.state = seal.zip(reviewed.state).and_then(|(seal, state)| seal.close(state, room));
    Ok(result)
}

async fn read_order() -> anyhow::Result<Order> {
    let mut bytes = Vec::new();
    tokio::io::stdin().take(ORDER_BYTES + 1).read_to_end(&mut bytes).await.context("cannot read standard input")?;
    ensure!(bytes.len() as u64 <= ORDER_BYTES, "The order is over the limit of {} MiB.", ORDER_BYTES >> 20);
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json))
        .context("The order on standard input is not valid")
}

impl Order {
    fn remote(&self) -> anyhow::Result<Remote> {
        let server = values::secure_url(self.github_server_url.as_deref().unwrap_or("https://github.com"));
        let server = server.map_err(anyhow::Error::msg).context("github_server_url")?;
        let repository = &self.review.repository;
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let is_valid = repository.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name));
        ensure!(is_valid, "review.repository: expected owner/name");
        let token = environment::secret("GITHUB_TOKEN").unwrap_or_default();
        Ok(Remote { url: format!("{server}/{repository}.git"), token, pull_number: self.review.pull_number })
    }
}
