//! `plori admin`: what an operator does to accounts and owners, straight in the database.

mod accounts;
mod claim;
mod keys;
mod owners;
mod report;

use std::process::ExitCode;

use secrecy::ExposeSecret;

use self::accounts::Whose;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    task: Task,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Print a link that signs one browser in to the dashboard, within an hour
    LoginLink(Whose),
    /// Create, list and revoke API keys
    #[command(subcommand)]
    Key(keys::Task),
    /// Give a repository to an account, without asking GitHub
    Claim(claim::Args),
    /// List the accounts
    Accounts,
    /// Show or change one account's limits
    Limits(accounts::Limits),
    /// Stop serving a GitHub user or organisation, and cancel its unfinished runs
    Block(owners::Owner),
    /// Serve a blocked owner again
    Unblock(owners::Owner),
    /// List the blocked owners
    Blocked,
    /// Let a listed owner's name pass to whoever holds it on GitHub now
    Unpin(owners::Owner),
    /// Activation and week-two retention, by the week in which repositories were first seen
    Report(report::Args),
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Err(absence) = args.settings.require_database() {
        eprintln!("warning: {absence}. A new one is being made there.");
    }
    let opened = args.settings.open().await?;
    let (store, quotas) = (&opened.store, args.settings.quotas());
    match args.task {
        Task::LoginLink(whose) => {
            let account = whose.find_or_create(store).await?;
            println!("{}", store.create_login_link(&opened.public_url, account.id).await?.expose_secret());
        }
        Task::Key(task) => keys::run(store, task).await?,
        Task::Claim(claim) => claim::run(store, &quotas, claim).await?,
        Task::Accounts => accounts::list(store).await?,
        Task::Limits(limits) => accounts::limits(store, &quotas, limits).await?,
        Task::Block(owner) => owners::block(store, owner).await?,
        Task::Unblock(owner) => owners::unblock(store, owner).await?,
        Task::Blocked => owners::list(store).await?,
        Task::Unpin(owner) => owners::unpin(store, owner).await?,
        Task::Report(report) => report::run(store, report).await?,
    }
    Ok(ExitCode::SUCCESS)
}
