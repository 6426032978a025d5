//! Completes the mirror while the model reads and the job token lives: first the head's files, then all history.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use plori_review::CommitId;
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::mirror::{Entry, Extent, Kind};
use crate::remote::Want;
use crate::workspace::id;
use crate::{Error, Workspace};

/// Leaves the network and the processors to the first model request.
const HEAD_START: Duration = Duration::from_secs(1);
/// Marks a mirror whose history did not fit, so that later runs do not download it again.
const TOO_LARGE: &str = "history-too-large";

#[derive(Default)]
pub(crate) struct Backfill {
    started: AtomicBool,
    wanted: Notify,
    ended: CancellationToken,
}

impl Backfill {
    pub fn guard(&self) -> DropGuard {
        self.ended.clone().drop_guard()
    }
}

impl Workspace {
    /// Puts every file of a commit on disk.
    pub(crate) async fn snapshot(&self, commit: &CommitId) -> Result<(), Error> {
        self.healing(|| self.fetch_snapshot(commit)).await
    }

    /// Waits until the backfill has ended, well or not. Call it after `prepare`.
    pub async fn history(&self) {
        self.run.backfill.wanted.notify_one();
        self.run.backfill.ended.cancelled().await;
    }

    pub(crate) fn start_backfill(&self, base: &CommitId, head: &CommitId) {
        if self.run.backfill.started.swap(true, Ordering::SeqCst) {
            return;
        }
        let (workspace, base, head) = (self.for_background(), base.clone(), head.clone());
        tokio::spawn(async move {
            let _ended = workspace.run.backfill.guard();
            let backfill = workspace.run.backfill.ended.run_until_cancelled(workspace.backfill(&base, &head));
            if let Some(Err(error)) = backfill.await {
                tracing::warn!(%error, "the mirror's history stays incomplete");
            }
        });
    }

    async fn backfill(&self, base: &CommitId, head: &CommitId) -> Result<(), Error> {
        let (mirror, commits) = (self.mirror(), [id(base), id(head)]);
        let is_whole = || {
            let sketched = mirror.tips(Extent::Sketch);
            !mirror.tips(Extent::Whole).is_empty() && !commits.iter().any(|commit| sketched.contains(commit))
        };
        let (Some(server), false) = (&self.run.server, is_whole()) else { return Ok(()) };
        let _ = tokio::time::timeout(HEAD_START, self.run.backfill.wanted.notified()).await;
        self.snapshot(head).await?;
        let _turn = self.disk().turns.history.lock().await;
        if is_whole() || mirror.dir().join(TOO_LARGE).exists() {
            return Ok(());
        }
        let want = Want::Whole { commits: &commits, bytes: self.limits().repository_bytes / 4 };
        match server.fetch(mirror, want).await {
            Err(Error::TooLarge(_)) => Ok(mirror.write(TOO_LARGE, b"\n")?),
            outcome => outcome,
        }
    }

    async fn fetch_snapshot(&self, commit: &CommitId) -> Result<(), Error> {
        let mut entries = self.entries(commit, "").await?;
        entries.retain(|entry| entry.kind != Kind::Submodule);
        if self.fetch_files(&entries).await?.iter().sum::<u64>() > self.limits().repository_bytes {
            return Err(self.limits().repository_too_large());
        }
        Ok(())
    }

    /// `fetch_blobs` for large lists, which callers take in turns so that none is downloaded twice.
    pub(crate) async fn fetch_files(&self, files: &[Entry]) -> Result<Vec<u64>, Error> {
        let blobs: Vec<_> = files.iter().map(|file| file.id.clone()).collect();
        if let Some(sizes) = self.mirror().sizes(&blobs).await?.into_iter().collect() {
            return Ok(sizes);
        }
        let _turn = self.disk().turns.files.lock().await;
        self.fetch_blobs(&blobs).await
    }
}
