//! A repository's short list of facts.

use sqlx::PgConnection;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Result, Store, clipped};

pub const MAX_MEMORY_NOTES: usize = 50;
pub const MAX_NOTE_CHARS: usize = 500;

#[derive(Debug, Clone)]
pub struct Memory {
    pub id: i64,
    pub note: String,
    pub by_maintainer: bool,
    pub created_at: OffsetDateTime,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Model,
    Dismissal,
    Maintainer,
}

impl Store {
    /// Oldest first.
    pub async fn memory(&self, agent_id: Uuid) -> Result<Vec<Memory>> {
        Ok(sqlx::query_as!(
            Memory,
            "SELECT id, note, by_maintainer, created_at FROM memories WHERE agent_id = $1 ORDER BY id",
            agent_id,
        )
        .fetch_all(&self.pool)
        .await?)
    }

    /// Adds a maintainer's note. False when maintainers' notes already fill the memory.
    pub async fn add_memory(&self, agent_id: Uuid, note: &str) -> Result<bool> {
        let mut tx = self.pool.begin().await?;
        let added = remember(&mut tx, agent_id, note, Origin::Maintainer).await?;
        tx.commit().await?;
        Ok(added)
    }
}

/// Makes room by forgetting the model's oldest note or, once they fill half, the oldest dismissal. What a maintainer
/// wrote is never forgotten.
pub(crate) async fn remember(tx: &mut PgConnection, agent_id: Uuid, note: &str, origin: Origin) -> Result<bool> {
    sqlx::query!("SELECT FROM agents WHERE id = $1 FOR NO KEY UPDATE", agent_id).execute(&mut *tx).await?;
    let note = clipped(note.trim(), MAX_NOTE_CHARS);
    let notes = sqlx::query!(
        "SELECT id, note, by_maintainer, is_dismissal FROM memories WHERE agent_id = $1 ORDER BY id",
        agent_id
    )
    .fetch_all(&mut *tx)
    .await?;
    let same = notes.iter().find(|known| known.note == note);
    if note.is_empty() || same.is_some_and(|known| known.by_maintainer) {
        return Ok(true);
    }
    let full = notes.len() >= MAX_MEMORY_NOTES;
    let forgettable = notes.iter().filter(|known| full && !known.by_maintainer);
    let dismissal_goes = forgettable.clone().filter(|known| known.is_dismissal).count() > MAX_MEMORY_NOTES / 2;
    let replaced = same.or_else(|| forgettable.min_by_key(|known| known.is_dismissal != dismissal_goes));
    if full && replaced.is_none() {
        return Ok(false);
    }
    sqlx::query!(
        "WITH replaced AS (DELETE FROM memories WHERE id = $4)
         INSERT INTO memories (agent_id, note, by_maintainer, is_dismissal) VALUES ($1, $2, $3, $5)",
        agent_id,
        note,
        origin == Origin::Maintainer,
        replaced.map(|known| known.id),
        origin == Origin::Dismissal,
    )
    .execute(tx)
    .await?;
    Ok(true)
}
