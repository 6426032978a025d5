//! Gets commits and blobs onto the disk, no more of them than the next step needs.

use std::collections::BTreeSet;
use std::time::Duration;

use plori_review::CommitId;

use crate::mirror::{Extent, ObjectId};
use crate::pool::locked;
use crate::remote::Want;
use crate::workspace::{Prepared, id};
use crate::{Error, Workspace};

/// Generations of history to search for a merge base. Git reads the last as "all".
const DEPTHS: [u32; 3] = [32, 512, i32::MAX as u32];
/// A run waits this long for another's fetch, which often brings what it needs, before it starts its own.
const TURN_WAIT: Duration = Duration::from_secs(2);
/// Each batch is kept as it arrives, so a short run still leaves progress behind.
const BLOBS_PER_REQUEST: usize = 4000;

enum MergeBase {
    Found(CommitId),
    /// History is cut before the two sides are known to have met.
    Unknown,
}

impl Workspace {
    /// Makes both commits readable, and gives their merge base. Files and history follow in the background.
    pub async fn prepare(&self, base: &CommitId, head: &CommitId) -> Result<CommitId, Error> {
        self.disk().claim().await?;
        let merge_base = self.healing(|| self.fetch_range(base, head)).await?;
        let prepared = Prepared { base: base.clone(), head: head.clone(), merge_base: merge_base.clone() };
        *locked(&self.run.prepared) = Some(prepared);
        self.start_backfill(base, head);
        Ok(merge_base)
    }

    /// A commit's first parent. A root commit has none.
    pub async fn parent(&self, commit: &CommitId) -> Result<Option<CommitId>, Error> {
        self.disk().claim().await?;
        let parents = self.healing(|| async {
            self.fetch_commits(&[commit]).await?;
            self.mirror().parents(&id(commit)).await
        });
        Ok(parents.await?.first().and_then(|parent| parent.parse().ok()))
    }

    /// Where the pull request's head is now. None where there is no pull request.
    pub async fn current_head(&self) -> Result<Option<CommitId>, Error> {
        let Some(server) = &self.run.server else { return Ok(None) };
        server.pull_head(self.mirror()).await
    }

    pub(crate) async fn fetch_range(&self, base: &CommitId, head: &CommitId) -> Result<CommitId, Error> {
        self.fetch_commits(&[base, head]).await?;
        let mut depths = DEPTHS[1..].iter();
        loop {
            if let MergeBase::Found(merge_base) = self.merge_base(base, head).await? {
                return Ok(merge_base);
            }
            match (&self.run.server, depths.next()) {
                (Some(_), Some(&depth)) => self.deepen(&[id(base), id(head)], depth).await?,
                _ => return Err(Error::Shallow),
            }
        }
    }

    async fn fetch_commits(&self, commits: &[&CommitId]) -> Result<(), Error> {
        self.mirror().create(commits[0].as_str())?;
        let ids: Vec<_> = commits.iter().copied().map(id).collect();
        let mut present = self.mirror().present(&ids).await?;
        if present.len() < ids.len() {
            let _turn = tokio::time::timeout(TURN_WAIT, self.disk().turns.commits.lock()).await;
            let waited_for = self.mirror().present(&ids).await?;
            let missing: Vec<_> = ids.iter().filter(|id| !waited_for.contains(id)).cloned().collect();
            if !missing.is_empty() {
                self.deepen(&missing, DEPTHS[0]).await?;
            }
            present = self.mirror().present(&ids).await?;
        }
        let Some(&absent) = commits.iter().find(|commit| !present.contains(&id(commit))) else { return Ok(()) };
        // A server says so when it lacks an object. If it sent this one, the id is not a commit's or the disk is bad.
        match (&self.run.server, self.mirror().sizes(&[id(absent)]).await?[0]) {
            (Some(_), None) => Err(Error::Damaged(format!("commit {absent} was fetched but cannot be read"))),
            _ => Err(Error::CommitGone(absent.clone())),
        }
    }

    /// Once the mirror has a whole history, what is new is small, and one request brings all of it.
    async fn deepen(&self, commits: &[ObjectId], depth: u32) -> Result<(), Error> {
        let Some(server) = &self.run.server else { return Ok(()) };
        let want = match self.mirror().present(&self.mirror().tips(Extent::Whole)).await?.is_empty() {
            true => Want::Sketch { commits, depth },
            false => Want::Whole { commits, bytes: self.limits().repository_bytes },
        };
        server.fetch(self.mirror(), want).await
    }

    /// In a shallow history Git may name an older common ancestor, whose diff would hold others' changes. Its answer
    /// is right only if no cut lies among the commits that just one side has.
    async fn merge_base(&self, base: &CommitId, head: &CommitId) -> Result<MergeBase, Error> {
        let (mirror, cuts) = (self.mirror(), self.mirror().shallow());
        let one_sided = async {
            match cuts.is_empty() {
                true => Ok(None),
                false => mirror.git().args(["rev-list", &format!("{base}...{head}"), "--"]).answer().await,
            }
        };
        let common = mirror.git().args(["merge-base", base.as_str(), head.as_str()]).answer();
        let (one_sided, common) = tokio::try_join!(one_sided, common)?;
        if one_sided.unwrap_or_default().lines().any(|commit| cuts.contains(commit)) {
            return Ok(MergeBase::Unknown);
        }
        match common.and_then(|commit| commit.parse().ok()) {
            Some(commit) => Ok(MergeBase::Found(commit)),
            None => {
                // `merge-base` also says "none" when it cannot read a commit; this fails instead.
                mirror.git().args(["rev-list", "--quiet", base.as_str(), head.as_str(), "--"]).run().await?;
                Err(Error::NoMergeBase { base: base.clone(), head: head.clone() })
            }
        }
    }

    /// Downloads those of `blobs` that are missing, and gives the size of each.
    pub(crate) async fn fetch_blobs(&self, blobs: &[ObjectId]) -> Result<Vec<u64>, Error> {
        let sizes = self.mirror().sizes(blobs).await?;
        let mut asked = BTreeSet::new();
        let mut missing = Vec::new();
        for (blob, size) in blobs.iter().zip(&sizes) {
            missing.extend((size.is_none() && asked.insert(blob)).then(|| blob.clone()));
        }
        if missing.is_empty() {
            return Ok(sizes.into_iter().flatten().collect());
        }
        let Some(server) = &self.run.server else {
            return Err(Error::Invalid(
                "This is a partial clone, and it lacks files that the review needs. \
                 Run `git fetch --refetch --no-filter`."
                    .into(),
            ));
        };
        for batch in missing.chunks(BLOBS_PER_REQUEST) {
            server.fetch(self.mirror(), Want::Blobs(batch)).await.map_err(|error| match error {
                // Starting again from the commits finds out which of them is gone.
                Error::CommitGone(blob) => Error::Damaged(format!("the server no longer has blob {blob}")),
                error => error,
            })?;
        }
        let sizes: Option<_> = self.mirror().sizes(blobs).await?.into_iter().collect();
        sizes.ok_or_else(|| Error::Damaged("a fetched blob cannot be read".into()))
    }
}
