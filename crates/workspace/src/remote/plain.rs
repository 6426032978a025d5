//! Fetches from servers that speak only the original protocol, which may refuse filters and fetches by id.

use std::time::Duration;

use super::{Server, Want, transfer_error};
use crate::Error;
use crate::git::Git;
use crate::mirror::{Extent, Mirror};

const TIME_LIMIT: Duration = Duration::from_secs(900);

impl Server {
    /// Always fetches whole histories, so a mirror that lacks anything else must be rebuilt.
    pub(super) async fn fetch_plainly(&self, mirror: &Mirror, want: Want<'_>) -> Result<(), Error> {
        let is_sketched = !mirror.shallow().is_empty() || !mirror.tips(Extent::Sketch).is_empty();
        let (Want::Sketch { commits, .. } | Want::Whole { commits, .. }, false) = (want, is_sketched) else {
            return Err(Error::Damaged("the server cannot send part of a repository".into()));
        };
        let by_id = self.run(mirror, self.fetch_command(mirror).args(commits.iter().map(|commit| &**commit))).await;
        match by_id {
            Err(Error::Fetch(cause)) if cause.contains("unadvertised object") || cause.contains("not our ref") => {
                self.fetch_all_refs(mirror).await?;
                let present = mirror.present(commits).await?;
                if let Some(gone) = commits.iter().find(|id| !present.contains(id)).and_then(|id| id.parse().ok()) {
                    return Err(Error::CommitGone(gone));
                }
            }
            outcome => drop(outcome?),
        }
        Ok(mirror.add_tips(Extent::Whole, &mirror.present(commits).await?)?)
    }

    pub(super) async fn list_plainly(&self, mirror: &Mirror, name: &str) -> Result<String, Error> {
        let listing = self.run(mirror, self.git(mirror).args(["ls-remote", "--", &self.remote.url, name])).await?;
        Ok(String::from_utf8_lossy(&listing).into_owned())
    }

    /// The refs go to a folder that no other fetch uses, so no lock on them can be in the way.
    async fn fetch_all_refs(&self, mirror: &Mirror) -> Result<(), Error> {
        let folder = tempfile::Builder::new().prefix("incoming").tempdir_in(mirror.dir().join("refs"))?;
        let name = folder.path().file_name().unwrap_or_default().display().to_string();
        // As a pattern, a pull request's ref may be absent.
        let sources = ["refs/heads/".to_owned()].into_iter().chain(self.pull_ref());
        let refspecs: Vec<_> = sources.map(|source| format!("+{source}*:refs/{name}/{source}*")).collect();
        self.run(mirror, self.fetch_command(mirror).args(refspecs)).await.map(drop)
    }

    fn fetch_command(&self, mirror: &Mirror) -> Git {
        self.git(mirror)
            .config("fetch.unpackLimit=1")
            .file_limit(self.limits.repository_bytes)
            .args(["fetch", "--no-progress", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"])
            .args(["--", &self.remote.url])
    }

    async fn run(&self, mirror: &Mirror, git: Git) -> Result<Vec<u8>, Error> {
        git.timeout(TIME_LIMIT).run().await.map_err(|error| match error {
            Error::Damaged(_) if discard_packs_of(mirror, self.limits.repository_bytes) => {
                self.limits.repository_too_large()
            }
            Error::Damaged(complaint) if is_about_the_server(&complaint) => {
                transfer_error(complaint, self.limits.stall)
            }
            error => error,
        })
    }
}

/// Removes unfinished packs that reached the size limit, and says whether there was one.
fn discard_packs_of(mirror: &Mirror, bytes: u64) -> bool {
    let files = std::fs::read_dir(mirror.objects_dir().join("pack")).into_iter().flatten().flatten();
    let unfinished = files.filter(|file| file.file_name().as_encoded_bytes().starts_with(b"tmp_"));
    let full = unfinished.filter(|file| file.metadata().is_ok_and(|metadata| metadata.len() >= bytes));
    full.filter(|file| std::fs::remove_file(file.path()).is_ok()).count() > 0
}

/// Git has few words for a failed transfer and many for a damaged repository, so anything else counts as damage.
fn is_about_the_server(complaint: &str) -> bool {
    const SIGNS: [&str; 12] = [
        "://",
        "RPC failed",
        "early EOF",
        "hung up",
        "disconnect",
        "protocol error",
        "bad line length",
        " expected ",
        "remote",
        "Server does not allow",
        "does not appear to be a git repository",
        "not our ref",
    ];
    !complaint.contains("mirror.git/objects") && SIGNS.iter().any(|sign| complaint.contains(sign))
}
