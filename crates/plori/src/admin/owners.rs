//! Which GitHub users and organisations are served.

use anyhow::ensure;
use plori_store::{Cancel, Store};

use crate::settings::values;
use crate::table;

#[derive(clap::Args)]
pub struct Owner {
    /// A user or organisation on the main GitHub
    #[arg(value_name = "OWNER", value_parser = values::owner)]
    login: String,
}

pub async fn block(store: &Store, Owner { login }: Owner) -> anyhow::Result<()> {
    let unfinished = store.block_owner(&login).await?;
    for run_id in &unfinished {
        store.cancel_run(*run_id, Cancel::UserStop).await?;
    }
    println!("{login} is blocked. Unfinished runs cancelled: {}.", unfinished.len());
    Ok(())
}

pub async fn unblock(store: &Store, Owner { login }: Owner) -> anyhow::Result<()> {
    ensure!(store.unblock_owner(&login).await?, "{login} is not blocked. `plori admin blocked` lists who is");
    println!("{login} is no longer blocked.");
    Ok(())
}

pub async fn list(store: &Store) -> anyhow::Result<()> {
    let rows = store.blocked_owners().await?.into_iter().map(|owner| {
        [owner.login, owner.owner_id.map_or("-".to_owned(), |id| id.to_string()), owner.created_at.date().to_string()]
    });
    table::print(["OWNER", "GITHUB ID", "SINCE"], rows);
    Ok(())
}

pub async fn unpin(store: &Store, Owner { login }: Owner) -> anyhow::Result<()> {
    ensure!(store.unpin_owner(&login).await?, "{login} is not pinned to an id");
    println!("{login} will be pinned to the next owner that is seen under that name.");
    Ok(())
}
