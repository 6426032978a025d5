use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use plori_review::CommitId;
use tokio_util::sync::DropGuard;

use crate::backfill::Backfill;
use crate::changes::Changes;
use crate::disks::Disk;
use crate::mirror::{Mirror, ObjectId};
use crate::pool::locked;
use crate::remote::Server;
use crate::{Error, Limits};

const REBUILDS: usize = 3;

/// One run's view of a repository. Clones are cheap. Dropping the last one forgets the job token and ends every
/// download.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) run: Arc<Run>,
    /// Stops the backfill, whose own clone therefore has none.
    _owner: Option<Arc<DropGuard>>,
}

pub(crate) struct Run {
    disk: Arc<Disk>,
    /// None when the objects are borrowed from the user's checkout.
    pub server: Option<Server>,
    pub backfill: Backfill,
    pub prepared: Mutex<Option<Prepared>>,
    /// The mirror's epoch when this run began, or last finished a rebuild.
    pub epoch: AtomicU64,
    pub changes: Mutex<Vec<Arc<Changes>>>,
}

#[derive(Clone)]
pub(crate) struct Prepared {
    pub base: CommitId,
    pub head: CommitId,
    pub merge_base: CommitId,
}

impl Workspace {
    pub(crate) fn new(disk: Arc<Disk>, server: Option<Server>) -> Self {
        let backfill = Backfill::default();
        let owner = Arc::new(backfill.guard());
        let epoch = AtomicU64::new(disk.mirror().epoch());
        let run = Run { disk, server, backfill, prepared: Mutex::default(), epoch, changes: Mutex::default() };
        Self { run: Arc::new(run), _owner: Some(owner) }
    }

    pub(crate) fn for_background(&self) -> Self {
        Self { run: self.run.clone(), _owner: None }
    }

    pub(crate) fn disk(&self) -> &Arc<Disk> {
        &self.run.disk
    }

    /// The address that the repository is fetched from. It holds no credentials.
    pub(crate) fn origin(&self) -> Option<&str> {
        self.run.server.as_ref().map(Server::url)
    }

    pub(crate) fn mirror(&self) -> &Mirror {
        self.run.disk.mirror()
    }

    pub(crate) fn limits(&self) -> &Limits {
        self.run.disk.limits()
    }

    /// A commit's tree. Only the prepared commits are promised to be on disk.
    pub(crate) async fn root(&self, commit: &CommitId) -> Result<ObjectId, Error> {
        self.mirror().root(&id(commit)).await?.ok_or_else(|| match &*locked(&self.run.prepared) {
            Some(Prepared { base, head, merge_base }) if [base, head, merge_base].contains(&commit) => {
                Error::Damaged(format!("commit {commit} is missing"))
            }
            _ => Error::CommitGone(commit.clone()),
        })
    }

    /// Runs `work`. If it finds the mirror damaged, fetches afresh and runs it once more.
    pub(crate) async fn healing<T, F>(&self, work: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut has_wiped = false;
        for _ in 0..REBUILDS {
            let epoch = self.run.epoch.load(Ordering::SeqCst);
            // Work also fails when other work rebuilds the mirror under it, which is no reason to give up.
            let is_explained = || epoch != self.mirror().epoch();
            match work().await {
                Err(Error::Damaged(cause)) if self.run.server.is_some() && (!has_wiped || is_explained()) => {
                    tracing::warn!(cause, "rebuilding a damaged mirror");
                    has_wiped |= !is_explained();
                }
                outcome => return outcome,
            }
            match Box::pin(self.rebuild(epoch)).await {
                Ok(()) | Err(Error::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
        }
        work().await
    }

    /// For damage that only a checkout came across.
    pub(crate) async fn repair(&self, commit: &CommitId) -> Result<(), Error> {
        if self.run.server.is_some() {
            self.rebuild(self.run.epoch.load(Ordering::SeqCst)).await?;
        }
        self.snapshot(commit).await
    }

    async fn rebuild(&self, epoch: u64) -> Result<(), Error> {
        self.mirror().wipe(epoch).await?;
        let (epoch, prepared) = (self.mirror().epoch(), locked(&self.run.prepared).clone());
        if let Some(Prepared { base, head, .. }) = prepared {
            self.fetch_range(&base, &head).await?;
        }
        // Until now, a missing commit was explained by the wipe.
        self.run.epoch.fetch_max(epoch, Ordering::SeqCst);
        Ok(())
    }
}

pub(crate) fn id(commit: &CommitId) -> ObjectId {
    commit.as_str().into()
}
