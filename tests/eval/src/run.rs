//! Has the `plori` binary review each case, and keeps what it said.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use plori_review::{Finding, Usage};
use serde::{Deserialize, Serialize};

use crate::case::{Case, Selection};
use crate::pull::{Pull, Site};
use crate::relay::Relay;

const RELAY_PATIENCE_SECONDS: u64 = 6 * 3600;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The binary to measure
    #[arg(long, value_name = "FILE", default_value = "target/release/plori")]
    plori: PathBuf,
    /// Where results go. A case that already has a review there is not run again
    #[arg(long, value_name = "DIR", default_value = "target/eval/results")]
    results: PathBuf,
    #[arg(long = "pipeline", default_values = ["full", "agent-off"])]
    pipelines: Vec<Pipeline>,
    /// Write each request to this folder and wait for a reply file, in place of calling LLM_*
    #[arg(long, value_name = "DIR")]
    relay: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Pipeline {
    Full,
    AgentOff,
}

impl Pipeline {
    pub fn name(self) -> &'static str {
        match self {
            Self::Full => "full",
            Self::AgentOff => "agent-off",
        }
    }
}

/// One case's review, with all that scoring needs.
#[derive(Serialize, Deserialize)]
pub struct Reviewed {
    pub case: Case,
    pub pipeline: Pipeline,
    pub sites: Vec<Site>,
    pub seconds: f64,
    /// None when the run failed. Its log says why.
    pub result: Option<Review>,
    /// Its folders in the relay.
    pub conversations: Vec<String>,
}

/// The parts of the binary's result that are worth keeping.
#[derive(Serialize, Deserialize)]
pub struct Review {
    pub findings: Vec<Finding>,
    pub notices: Vec<String>,
    pub usage: Usage,
    pub markdown: String,
}

impl Reviewed {
    pub fn read(path: &Path) -> Result<Self> {
        serde_json::from_slice(&fs::read(path)?).with_context(|| format!("cannot read {}", path.display()))
    }
}

pub fn run(args: &Args) -> Result<String> {
    let mut cases = args.selection.load()?;
    ensure!(args.plori.is_file(), "{} is missing; run `cargo build --release`", args.plori.display());
    if args.relay.is_none() {
        ensure!(std::env::var_os("LLM_MODEL").is_some(), "set LLM_BASE_URL and LLM_MODEL, or pass --relay");
    } else {
        ensure!(args.pipelines.len() == 1, "a relay takes one --pipeline, so that no player meets a case twice");
    }
    let relay = args.relay.as_deref().map(Relay::open).transpose()?;
    // Their order in the list would hint at the answers.
    fastrand::shuffle(&mut cases);
    fs::create_dir_all(&args.results)?;
    let errors = std::sync::Mutex::new(Vec::new());
    crate::in_parallel(&cases, args.selection.jobs, |case| {
        for &pipeline in &args.pipelines {
            if let Err(error) = review(args, case, pipeline, relay.as_ref()) {
                errors.lock().unwrap().push(format!("{}: {error:#}", case.id));
            }
        }
    });
    let errors = errors.into_inner()?;
    ensure!(errors.is_empty(), "some cases could not be put to the reviewer:\n{}", errors.join("\n"));
    crate::score::report(&args.results, None)
}

fn review(args: &Args, case: &Case, pipeline: Pipeline, relay: Option<&Relay>) -> Result<()> {
    let file = |extension| args.results.join(format!("{}.{}.{extension}", case.id, pipeline.name()));
    if Reviewed::read(&file("json")).is_ok_and(|earlier| earlier.result.is_some()) {
        return Ok(());
    }
    let pull = Pull::build(case, &args.selection.mirrors)?;
    let mut command = Command::new(fs::canonicalize(&args.plori)?);
    command.args(["review", "--format", "json", "--base", &pull.base, "--head", &pull.head]);
    // A cold workspace, which goes when the case does.
    command.current_dir(&pull.git.0).env("PLORI_CACHE_DIR", pull.git.0.with_file_name("cache"));
    if pipeline == Pipeline::AgentOff {
        command.args(["--set", "agent-mode=off"]);
    }
    if case.skip_setup {
        command.args(["--set", "setup=off"]);
    }
    let line = relay.map(Relay::line);
    if let Some(line) = &line {
        command
            .envs(line.model.env())
            .env("LLM_API", "chat")
            .env_remove("LLM_FALLBACK_MODELS")
            .env_remove("LLM_PRICES");
        command.args(["--set", &format!("llm-timeout-ms={}", RELAY_PATIENCE_SECONDS * 1000)]);
        command.args(["--timeout-seconds", &RELAY_PATIENCE_SECONDS.to_string()]);
    }
    let started = Instant::now();
    let output = command.stderr(File::create(file("log"))?).output()?;
    let seconds = started.elapsed().as_secs_f64();
    let conversations = line.map(|line| line.close()).transpose()?.unwrap_or_default();
    let has_review = matches!(output.status.code(), Some(0 | 1));
    let result: Option<Review> = has_review.then(|| serde_json::from_slice(&output.stdout)).transpose()?;
    eprintln!("{} {}: {} in {seconds:.0} s", case.id, pipeline.name(), if has_review { "reviewed" } else { "FAILED" });
    let reviewed = Reviewed { case: case.clone(), pipeline, sites: pull.sites, seconds, result, conversations };
    Ok(fs::write(file("json"), serde_json::to_vec_pretty(&reviewed)?)?)
}
