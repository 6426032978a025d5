//! A claim on the operator's word.

use anyhow::{Context, bail, ensure};
use plori_store::dashboard::Repository;
use plori_store::{ClaimOutcome, Quotas, Store};

use super::accounts::Whose;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    whose: Whose,
    /// Its claim link, OWNER/NAME or agent id. Its workflow must have run once
    repository: String,
    /// Take it from the account that has it, and remove its members
    #[arg(long)]
    take_over: bool,
}

pub async fn run(store: &Store, quotas: &Quotas, args: Args) -> anyhow::Result<()> {
    let Repository { id, name, generation, .. } = find(store, args.repository.trim()).await?;
    let account = args.whose.find_or_create(store).await?;
    let outcome = if args.take_over {
        store.claim(id, generation, account.id, quotas).await?
    } else {
        store.claim_if_free(id, generation, account.id, quotas).await?
    };
    match outcome {
        ClaimOutcome::Claimed => println!("{} has claimed {name} (agent {id}).", account.name),
        ClaimOutcome::Gone if args.take_over => bail!("{name} changed meanwhile. Try again"),
        ClaimOutcome::Gone => bail!("another account has claimed {name}. Add --take-over to take it from them"),
        ClaimOutcome::TooManyRepositories { limit } => {
            bail!("{} may claim no more than {limit}. Raise that with `plori admin limits --repos`", account.name)
        }
    }
    Ok(())
}

async fn find(store: &Store, named: &str) -> anyhow::Result<Repository> {
    if let Some((_, token)) = named.split_once("/github/claim?t=") {
        let link = store.keys().read_claim(token).context("give OWNER/NAME instead of this link")?;
        let found = store.repository_for(None, link.agent_id).await?.filter(|it| it.generation == link.generation);
        return found.context("the link is out of date. Give OWNER/NAME instead");
    }
    let mut found = store.repositories_named(named).await?;
    let ids: Vec<_> = found.iter().map(|repository| format!("{} on {}", repository.id, repository.host)).collect();
    ensure!(ids.len() <= 1, "several repositories have been named {named}. Give one's agent id: {}", ids.join(", "));
    found.pop().with_context(|| format!("this server has not heard from {named}. Run its workflow once first"))
}
