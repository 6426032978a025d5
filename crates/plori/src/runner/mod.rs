//! `plori runner`: one run for the Action's standalone mode. It reads an order on standard input, and prints what
//! the service's last poll would say.

mod order;
mod state;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use plori_llm::Endpoint;
use plori_review::{Failure, ModelRequest, ReviewResult, Usage};
use serde_json::{Value, json};

use self::order::Order;
use self::state::Seal;
use crate::engine::{self, Engine, Interruption, Progress};
use crate::settings::SandboxSettings;

const DEFAULT_SECONDS: u32 = 1800;
/// A job output must stay under this, and the publication is one.
const PUBLICATION_BYTES: usize = 119_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sandbox: SandboxSettings,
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
    let order = Order::read().await?;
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
    let dismissals = order.dismissals();
    let mut job = engine::job(order.review, is_trusted, endpoint, order.max_turn_seconds.unwrap_or(DEFAULT_SECONDS));
    (job.earlier, job.links.run_url) = (earlier, order.run_url);
    let reviewed = engine::review(workspace, job, dismissals, progress, ledger).await?;
    let mut result = reviewed.result;
    let room = PUBLICATION_BYTES.saturating_sub(serde_json::to_vec(&result.publication)?.len());
    result.publication.state = seal.zip(reviewed.state).and_then(|(seal, state)| seal.close(state, room));
    Ok(result)
}
