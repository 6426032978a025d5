//! A pull request reviewer that proves its findings.

mod admin;
mod backup;
mod completions;
mod doctor;
mod engine;
mod init;
mod json;
mod review;
mod runner;
mod runs;
mod serve;
mod settings;
mod table;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "plori", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    /// Review the checkout that you are in, with no service
    Review(review::Args),
    /// Add the review workflow to this repository, or convert Robin's
    Init(init::Args),
    /// Run the service
    Serve(serve::Args),
    /// Check the database, sandbox, Git and model, and say how to fix what fails
    Doctor(doctor::Args),
    /// List, show and cancel your runs on a service
    Runs(runs::Args),
    /// Manage accounts, keys, claims and owners, beside a running server or without one
    Admin(admin::Args),
    /// Write the service's database to a file, while it runs or not
    Backup(backup::Args),
    /// Load a backup into a new data folder or an empty database
    Restore(backup::Args),
    /// Carry out one run for the standalone workflow: JSON in, JSON out
    Runner(runner::Args),
    /// Print a completion script for your shell
    Completions(completions::Args),
}

/// 1 is kept for a command that did its job and has bad news, such as a high finding.
const COULD_NOT_RUN: u8 = 2;

fn main() -> ExitCode {
    // SAFETY: no thread has been started yet.
    unsafe { settings::environment::tidy() };
    let command = Cli::try_parse().unwrap_or_else(|error| settings::environment::blame_variable(error).exit()).command;
    let runtime = tokio::runtime::Runtime::new().expect("the system allows a few threads");
    let outcome = runtime.block_on(run(command));
    // A blocked read of standard input or a slow name lookup must not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    outcome.unwrap_or_else(|error| {
        let style = anstyle::AnsiColor::Red.on_default().bold();
        anstream::eprintln!("{style}error:{style:#} {error:#}");
        ExitCode::from(COULD_NOT_RUN)
    })
}

async fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Review(args) => review::run(args).await,
        Command::Runner(args) => runner::run(args).await,
        Command::Init(args) => init::run(&args),
        Command::Serve(args) => serve::run(args).await,
        Command::Doctor(args) => doctor::run(args).await,
        Command::Runs(args) => runs::run(args).await,
        Command::Admin(args) => admin::run(args).await,
        Command::Backup(args) => backup::backup(&args),
        Command::Restore(args) => backup::restore(&args),
        Command::Completions(args) => completions::run(&args),
    }
}
