//! The ids behind the owner names that the operator lists.

use std::collections::HashMap;

use crate::{Result, Store};

impl Store {
    /// By lower-case login.
    pub async fn owner_pins(&self) -> Result<HashMap<String, i64>> {
        let pins = sqlx::query!("SELECT login, owner_id FROM owner_pins").fetch_all(&self.pool).await?;
        Ok(pins.into_iter().map(|pin| (pin.login, pin.owner_id)).collect())
    }

    /// The first id seen under a name keeps it.
    pub async fn pin_owner(&self, login: &str, owner_id: i64) -> Result<()> {
        sqlx::query!(
            "INSERT INTO owner_pins (login, owner_id) VALUES (lower($1), $2) ON CONFLICT DO NOTHING",
            login,
            owner_id,
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}
