//! API keys, for an account that does not use the dashboard.

use anyhow::{Context, ensure};
use plori_store::Store;
use secrecy::ExposeSecret;
use uuid::Uuid;

use super::accounts::{Whose, label};
use crate::table;

#[derive(clap::Subcommand)]
pub enum Task {
    /// Print a new key, and nothing else. It cannot be shown again
    Create {
        #[command(flatten)]
        whose: Whose,
        /// What the key is for
        #[arg(long, default_value = "Made by the operator", value_parser = label)]
        name: String,
        /// Limit the key to one of the account's repositories, by OWNER/NAME or agent id
        #[arg(long, value_name = "REPOSITORY")]
        agent: Option<String>,
    },
    /// List an account's keys
    List(Whose),
    /// Make a key stop working at once
    Revoke {
        #[command(flatten)]
        whose: Whose,
        /// From `plori admin key list`
        id: Uuid,
    },
}

pub async fn run(store: &Store, task: Task) -> anyhow::Result<()> {
    match task {
        Task::Create { whose, name, agent } => {
            let account = whose.find_or_create(store).await?;
            let claimed = store.claimed_repositories(&account).await?;
            let agent_id = agent.map(|wanted| {
                let mut found =
                    claimed.iter().filter(|it| it.name.eq_ignore_ascii_case(&wanted) || it.id.to_string() == wanted);
                let first = found.next().with_context(|| format!("{} has not claimed {wanted}", account.name))?;
                ensure!(found.next().is_none(), "several repositories are named {wanted}. Give the agent id");
                Ok(first.id)
            });
            println!("{}", store.create_api_key(account.id, &name, agent_id.transpose()?).await?.expose_secret());
        }
        Task::List(whose) => {
            let rows = store.api_keys(whose.find(store).await?.id).await?.into_iter().map(|key| {
                [
                    key.id.to_string(),
                    key.name,
                    key.hint,
                    key.repository.unwrap_or_else(|| if key.limited { "(lost)" } else { "all" }.to_owned()),
                    key.last_used_at.map_or("never".to_owned(), |used| used.date().to_string()),
                ]
            });
            table::print(["ID", "NAME", "ENDS IN", "REPOSITORIES", "LAST USED"], rows);
        }
        Task::Revoke { whose, id } => {
            let account = whose.find(store).await?;
            ensure!(store.revoke_api_key(account.id, id).await?, "{} has no key with the id {id}", account.name);
            eprintln!("The key is revoked.");
        }
    }
    Ok(())
}
