//! What `deploy/up --demo` runs.

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use plori_testkit::demo;
use plori_testkit::service::Service;
use tokio::signal::unix::{SignalKind, signal};

/// Plays one pull request through Plori, and leaves the service running
#[derive(Parser)]
struct Args {
    /// The plori binary
    #[arg(long)]
    plori: PathBuf,
    /// The folder that holds action.yml
    #[arg(long)]
    action: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    let real_model = env::var("LLM_MODEL").ok().filter(|name| !name.trim().is_empty());
    let is_setting = |name: &str| name.starts_with("PLORI_") || (real_model.is_some() && name.starts_with("LLM_"));
    let settings = env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    let service = Service::builder(args.plori)
        .managed_postgres()
        .env("PLORI_LISTEN", "127.0.0.1:8080")
        .envs(settings.filter(|(name, _)| is_setting(name)))
        .env("PLORI_ALLOWED_OWNERS", "demo");
    let _running =
        demo::play(service, &std::path::absolute(args.action)?, real_model.as_deref(), &mut std::io::stdout())?;

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    println!("Press Ctrl-C to stop.");
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}
