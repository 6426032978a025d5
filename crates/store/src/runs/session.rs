//! How the runs of one pull request relate: which replaces which.

use plori_review::{CommitId, Dismissal, SessionState};
use sqlx::PgConnection;
use uuid::Uuid;

use crate::{Cancel, Lease, Result, Store};

/// How a run's head compared with the pull request's when the run began.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HeadAge {
    Current,
    /// The pull request had already moved on to this commit.
    Behind(CommitId),
    /// An old workflow was run again.
    OldRerun,
    /// The Git server did not say, so the run supersedes nothing and keeps no other result out.
    Unknown,
}

#[derive(Debug)]
pub enum NewState {
    Review(SessionState, HeadAge),
    /// Only its dismissals count.
    Dismissal(SessionState),
}

impl Store {
    /// Cancels the session's unfinished reviews of other heads. One that was asked for after this run began may be of
    /// a newer head than this run saw, and is left alone.
    pub async fn supersede(&self, lease: Lease) -> Result<()> {
        let others = sqlx::query_scalar!(
            "SELECT other.id FROM runs this JOIN runs other USING (session_id)
             WHERE this.id = $1 AND this.fence = $2 AND this.status = 'running'
               AND other.finished_at IS NULL AND other.command = 'review' AND other.head_sha <> this.head_sha
               AND other.created_at < this.started_at",
            lease.run_id,
            lease.fence,
        )
        .fetch_all(&self.pool)
        .await?;
        for run_id in others {
            self.cancel_run(run_id, Cancel::Superseded).await?;
        }
        Ok(())
    }

    /// What has been dismissed in the run's session by now.
    pub async fn dismissals(&self, run_id: Uuid) -> Result<Vec<Dismissal>> {
        let stored = sqlx::query_scalar!(
            "SELECT s.state_json FROM runs r JOIN sessions s ON s.id = r.session_id WHERE r.id = $1",
            run_id,
        )
        .fetch_one(&self.pool)
        .await?;
        let stored: Option<SessionState> = stored.as_deref().map(serde_json::from_str).transpose()?;
        Ok(stored.iter().flat_map(SessionState::dismissals).collect())
    }
}

pub(super) async fn store_state(tx: &mut PgConnection, run_id: Uuid, new: &NewState) -> Result<()> {
    let session = sqlx::query!(
        r#"SELECT s.id, s.state_json, r.created_at AS requested_at,
               coalesce(s.state_requested_at > r.created_at, false) AS "has_newer!"
           FROM runs r JOIN sessions s ON s.id = r.session_id WHERE r.id = $1 FOR NO KEY UPDATE OF s"#,
        run_id,
    )
    .fetch_one(&mut *tx)
    .await?;
    let stored: Option<SessionState> = session.state_json.as_deref().map(serde_json::from_str).transpose()?;
    let (NewState::Review(state, _) | NewState::Dismissal(state)) = new;
    let (mut kept, other, replaces) = match stored {
        None => (state.clone(), None, true),
        Some(stored) if session.has_newer || !replaces(new, &stored) => (stored, Some(state.clone()), false),
        Some(stored) => (state.clone(), Some(stored), true),
    };
    if let Some(other) = &other {
        kept.keep_dismissals(other);
    }
    // An old head's review leaves the time alone, so that it cannot keep out the current head's.
    let advances = replaces && matches!(new, NewState::Review(_, HeadAge::Current));
    sqlx::query!(
        "UPDATE sessions SET state_json = $2, state_requested_at = coalesce($3, state_requested_at) WHERE id = $1",
        session.id,
        serde_json::to_string(&kept)?,
        advances.then_some(session.requested_at),
    )
    .execute(tx)
    .await?;
    Ok(())
}

fn replaces(new: &NewState, stored: &SessionState) -> bool {
    match new {
        NewState::Review(_, HeadAge::Current | HeadAge::Unknown) => true,
        NewState::Review(_, HeadAge::Behind(current)) => stored.head_sha != *current,
        NewState::Review(state, HeadAge::OldRerun) => stored.head_sha == state.head_sha,
        NewState::Dismissal(_) => false,
    }
}
