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
        let added = remember(&mut tx, agent_id, note, true).await?;
        tx.commit().await?;
        Ok(added)
    }
}

/// Makes room by forgetting the oldest note that a run wrote. A maintainer's note is never forgotten.
pub(crate) async fn remember(tx: &mut PgConnection, agent_id: Uuid, note: &str, by_maintainer: bool) -> Result<bool> {
    sqlx::query!("SELECT FROM agents WHERE id = $1 FOR NO KEY UPDATE", agent_id).execute(&mut *tx).await?;
    let note = clipped(note.trim(), MAX_NOTE_CHARS);
    let notes = sqlx::query!("SELECT id, note, by_maintainer FROM memories WHERE agent_id = $1 ORDER BY id", agent_id)
        .fetch_all(&mut *tx)
        .await?;
    let same = notes.iter().find(|known| known.note == note);
    if note.is_empty() || same.is_some_and(|known| known.by_maintainer) {
        return Ok(true);
    }
    let full = notes.len() >= MAX_MEMORY_NOTES;
    let replaced = same.or_else(|| notes.iter().find(|known| full && !known.by_maintainer));
    if full && replaced.is_none() {
        return Ok(false);
    }
    sqlx::query!(
        "WITH replaced AS (DELETE FROM memories WHERE id = $4)
         INSERT INTO memories (agent_id, note, by_maintainer) VALUES ($1, $2, $3)",
        agent_id,
        note,
        by_maintainer,
        replaced.map(|known| known.id),
    )
    .execute(tx)
    .await?;
    Ok(true)
}
