//! `plori runs`: an account's runs on a service, from a terminal.

mod api;

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use plori_review::text::for_terminal;
use serde_json::Value;
use time::macros::format_description;
use uuid::Uuid;

use self::api::{Api, ListedRun};
use crate::settings::{environment, values};
use crate::table;

const REQUESTS_AT_ONCE: usize = 8;

#[derive(clap::Args)]
#[command(after_help = "The key comes from PLORI_API_KEY. Make one in the dashboard, under API keys.")]
pub struct Args {
    #[command(subcommand)]
    task: Task,
    /// The service's address
    #[arg(long, env = "PLORI_API_BASE", value_name = "URL", global = true, value_parser = values::secure_url)]
    api_base: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Task {
    /// List runs, newest first
    List {
        /// Only this one, by OWNER/NAME or agent id
        repository: Option<String>,
        /// How many runs
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u8).range(1..=200))]
        limit: u8,
    },
    /// Show how a run stands, and its review once it has one
    Show { run_id: Uuid },
    /// Stop a run
    Cancel { run_id: Uuid },
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let api = Api {
        base: args.api_base.context("set PLORI_API_BASE to the service's address")?,
        key: environment::secret("PLORI_API_KEY").context("set PLORI_API_KEY to a key from the dashboard")?,
    };
    match args.task {
        Task::List { repository, limit } => {
            let runs = list(&api, repository.as_deref(), limit).await?;
            if args.json { print_json(&runs.into_iter().map(|run| run.fields).collect()) } else { print_list(&runs) }
        }
        Task::Show { run_id } => {
            let run = api.run(run_id).await?;
            if args.json { print_json(&run) } else { print_run(&run) }
        }
        Task::Cancel { run_id } => {
            let (run, was_unfinished) = cancel(&api, run_id).await?;
            if args.json {
                print_json(&run);
            } else if was_unfinished && run["cause"] == "user_stop" {
                anstream::println!("Run {run_id} is cancelled.");
            } else {
                anstream::println!("Run {run_id} had already ended: {}.", for_terminal(&standing(&run)));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(api: &Api, wanted: Option<&str>, limit: u8) -> anyhow::Result<Vec<ListedRun>> {
    let mut agents = api.agents().await?;
    if let Some(wanted) = wanted {
        agents.retain(|agent| agent.repository.eq_ignore_ascii_case(wanted) || agent.agent_id.to_string() == wanted);
        ensure!(!agents.is_empty(), "this key has no repository {wanted}. Its account must have claimed it");
    }
    let pages = stream::iter(&agents).map(|agent| api.runs(agent, limit)).buffer_unordered(REQUESTS_AT_ONCE);
    let mut runs: Vec<_> = pages.try_concat().await?;
    runs.sort_by_key(|run| Reverse(run.created_at));
    runs.truncate(limit.into());
    Ok(runs)
}

/// The API cancels by agent, and a run's id does not say which that is.
async fn cancel(api: &Api, run_id: Uuid) -> anyhow::Result<(Value, bool)> {
    let was_unfinished = api.run(run_id).await?["terminal"] == false;
    for agent in api.agents().await? {
        if let Some(run) = api.stop(&agent, run_id).await? {
            return Ok((run, was_unfinished));
        }
    }
    bail!("run {run_id} no longer belongs to this key")
}

fn print_json(value: &Value) {
    anstream::println!("{}", crate::json::safe_json(value).expect("a JSON value always serialises"));
}

fn print_list(runs: &[ListedRun]) {
    if runs.is_empty() {
        return eprintln!("No runs yet in the repositories that this key's account has claimed.");
    }
    let rows = runs.iter().map(|ListedRun { created_at, fields }| {
        [
            cell(&fields["run_id"]),
            created_at.format(format_description!("[year]-[month]-[day] [hour]:[minute]")).unwrap_or_default(),
            cell(&fields["repository"]),
            cell(&fields["pull_number"]),
            standing(fields),
            cell(&fields["open_findings"]),
            cell(&fields["title"]),
        ]
    });
    table::print(["RUN", "CREATED (UTC)", "REPOSITORY", "PULL", "STATUS", "FINDINGS", "TITLE"], rows);
}

fn print_run(run: &Value) {
    let mut text = format!("Run {}: {}", cell(&run["run_id"]), standing(run));
    if let usage @ Value::Object(_) = &run["usage"] {
        let [requests, input, output] = ["requests", "input_tokens", "output_tokens"].map(|name| cell(&usage[name]));
        text += &format!("\nModel requests: {requests}. Tokens in: {input}. Tokens out: {output}.");
    }
    if let Some(words) = run["result"]["markdown"].as_str().or(run["message"].as_str()) {
        text += &format!("\n\n{words}");
    }
    anstream::println!("{}", for_terminal(&text));
}

fn standing(run: &Value) -> String {
    match run["cause"].as_str() {
        Some(cause) => format!("{} ({cause})", cell(&run["status"])),
        None if run["outcome"] == "skipped" || run["result"]["outcome"] == "skipped" => "skipped".to_owned(),
        None => cell(&run["status"]),
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
