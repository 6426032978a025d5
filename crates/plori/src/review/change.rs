//! Which commits `plori review` compares.

use anyhow::ensure;
use plori_review::text::clip;
use plori_review::{CommitId, ReviewRequest};
use plori_workspace::{Base, Checkout, Disks, Work, Workspace};

pub struct Change<'a> {
    checkout: &'a Checkout,
    base: Base,
    base_was_found: bool,
    head: CommitId,
    /// None stands for the working tree.
    head_name: Option<&'a str>,
}

pub struct Opened {
    pub workspace: Workspace,
    pub request: ReviewRequest,
    /// The user runs what they have checked out anyway. Any other commit may be a stranger's.
    pub is_trusted: bool,
    pub description: String,
    pub warnings: Vec<String>,
}

impl<'a> Change<'a> {
    pub async fn find(checkout: &'a Checkout, base: Option<&str>, head_name: Option<&'a str>) -> anyhow::Result<Self> {
        let revision = head_name.unwrap_or("HEAD");
        let head = checkout.resolve(revision).await?;
        let found = match base {
            Some(name) => Base { name: name.into(), commit: checkout.resolve(name).await? },
            None => checkout.base(revision, &head).await?,
        };
        Ok(Self { checkout, base: found, base_was_found: base.is_none(), head, head_name })
    }

    pub async fn open(self, disks: &Disks) -> anyhow::Result<Opened> {
        let workspace = disks.local(self.checkout, &self.head).await?;
        let work = async {
            match self.head_name {
                None => workspace.commit_work(self.checkout, &self.head).await,
                Some(_) => Ok(Work { commit: self.head.clone(), warnings: Vec::new() }),
            }
        };
        let (work, messages) = tokio::try_join!(work, self.checkout.messages(&self.base.commit, &self.head))?;
        // A shallow clone of one branch takes that branch for the default. A CI job must not read that as a pass.
        ensure!(
            !(self.base_was_found && self.base.commit == work.commit && self.checkout.is_shallow()),
            "This shallow clone holds no base to compare with. Fetch the base branch with its history (in a workflow, \
             check out with `fetch-depth: 0`), or name a commit with --base."
        );
        let head = match self.head_name {
            Some(name) => name,
            None if work.commit == self.head => "HEAD",
            None => "HEAD and uncommitted work",
        };
        let description = format!("Comparing {head} with {} ({})", self.base.name, self.base.commit.short());
        let is_trusted =
            self.head_name.is_none() || self.checkout.resolve("HEAD").await.is_ok_and(|id| id == self.head);
        let messages = messages.join("\n\n");
        let (title, body) = messages.split_once('\n').unwrap_or((&messages, ""));
        let request = ReviewRequest {
            title: if title.is_empty() { head } else { title }.into(),
            body: clip(body.trim(), 4000).into_owned(),
            ..ReviewRequest::for_range(self.checkout.name(), self.base.commit, work.commit)
        };
        Ok(Opened { workspace, request, is_trusted, description, warnings: work.warnings })
    }
}
