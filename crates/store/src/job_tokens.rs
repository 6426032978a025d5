//! Job tokens live only here, in memory, while their run is unfinished. A worker in another process asks for one
//! over `NOTIFY`, and gets it sealed under the service's secret.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use secrecy::{ExposeSecret, SecretString};
use uuid::Uuid;

use crate::{Result, Store, Topic, in_time};

const FORGET_EVERY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct JobTokens(Mutex<HashMap<Uuid, (SecretString, Instant)>>);

impl Store {
    /// Sealed and encoded, a token must fit a notice of 8,000 bytes.
    pub const MAX_JOB_TOKEN_BYTES: usize = 4096;

    fn job_tokens(&self) -> MutexGuard<'_, HashMap<Uuid, (SecretString, Instant)>> {
        self.shared.job_tokens.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn job_token(&self, run_id: Uuid) -> Option<SecretString> {
        self.job_tokens().get(&run_id).map(|(token, _)| token.clone())
    }

    /// If another process has the token, it arrives with a change of [`Topic::JobToken`].
    pub async fn ask_for_job_token(&self, run_id: Uuid) -> Result<()> {
        self.announce(&format!("token_wanted {run_id}")).await
    }

    /// Takes a token afresh from a repeated start request.
    pub async fn resupply_job_token(&self, run_id: Uuid, token: SecretString) -> Result<()> {
        self.hold_job_token(run_id, token);
        let was_required =
            sqlx::query!("UPDATE runs SET token_required = false WHERE id = $1 AND token_required", run_id)
                .execute(&self.pool)
                .await?;
        if was_required.rows_affected() > 0 {
            self.offer_job_token(run_id);
        }
        // The repeat may have come after the run's end.
        self.forget_job_tokens_of_ended(&[run_id]).await
    }

    pub(crate) fn hold_job_token(&self, run_id: Uuid, token: SecretString) {
        self.listen();
        self.job_tokens().insert(run_id, (token, Instant::now()));
        self.wake(Topic::JobToken(run_id));
    }

    pub(crate) fn forget_job_token(&self, run_id: Uuid) {
        self.job_tokens().remove(&run_id);
    }

    pub(crate) fn offer_job_token(&self, run_id: Uuid) {
        let Some(token) = self.job_token(run_id) else { return };
        let sealed = BASE64.encode(self.keys().seal(&context(run_id), token.expose_secret().as_bytes()));
        let store = self.clone();
        // If this fails the worker asks again.
        tokio::spawn(async move { store.announce(&format!("token {run_id} {sealed}")).await });
    }

    pub(crate) fn accept_job_token(&self, run_id: Uuid, sealed: &str) {
        if !self.is_watched(Topic::JobToken(run_id)) {
            return;
        }
        match BASE64.decode(sealed).ok().and_then(|sealed| self.keys().open_text(&context(run_id), &sealed)) {
            Some(token) => self.hold_job_token(run_id, token),
            None => tracing::error!(%run_id, "could not open a job token: give every process the same PLORI_SECRET"),
        }
    }

    /// For runs whose end this process did not hear of.
    pub(crate) async fn keep_forgetting_job_tokens(&self) {
        loop {
            tokio::time::sleep(FORGET_EVERY).await;
            // A younger token's run may not be committed yet.
            let held: Vec<Uuid> = (self.job_tokens().iter())
                .filter_map(|(run_id, (_, since))| (since.elapsed() >= FORGET_EVERY).then_some(*run_id))
                .collect();
            if !held.is_empty() {
                _ = in_time(self.forget_job_tokens_of_ended(&held)).await;
            }
        }
    }

    async fn forget_job_tokens_of_ended(&self, held: &[Uuid]) -> Result<()> {
        let ended = sqlx::query_scalar!(
            r#"SELECT held AS "held!" FROM unnest($1::uuid[]) AS held
                   WHERE NOT EXISTS (SELECT FROM runs WHERE id = held AND finished_at IS NULL)"#,
            held,
        );
        ended.fetch_all(&self.pool).await?.into_iter().for_each(|run_id| self.forget_job_token(run_id));
        Ok(())
    }
}

fn context(run_id: Uuid) -> String {
    format!("job token of {run_id}")
}
