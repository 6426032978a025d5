//! A pull request reviewer that proves its findings.

mod completions;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "plori", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a completion script for your shell
    Completions(completions::Args),
}

/// 1 is kept for a command that did its job and has bad news, such as a high finding.
const COULD_NOT_RUN: u8 = 2;

fn main() -> ExitCode {
    let command = Cli::parse().command;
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
        Command::Completions(args) => completions::run(&args),
    }
}
