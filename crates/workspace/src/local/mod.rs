//! The user's own checkout, for `plori review`. It is only ever read: new objects go to a mirror that borrows its own.

mod base;
mod work;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use plori_review::CommitId;
use sha2::{Digest, Sha256};

use crate::git::Git;
use crate::{Disks, Error, Workspace};
pub use base::Base;
pub use work::Work;

pub struct Checkout {
    /// The top of the working tree. A bare repository has none.
    top: Option<PathBuf>,
    folder: PathBuf,
    /// Shared by all worktrees of the repository.
    common_dir: PathBuf,
    objects: PathBuf,
    index: PathBuf,
}

impl Checkout {
    /// The repository that `folder` is in.
    pub async fn find(folder: &Path) -> Result<Self, Error> {
        let query = "rev-parse --path-format=absolute --git-common-dir --git-path objects --git-path index \
                     --is-inside-work-tree --show-cdup";
        let output = Git::of_user(folder).args(query.split_whitespace()).run().await.map_err(|error| match error {
            Error::Damaged(cause) if cause.contains("not a git repository") => {
                Error::Invalid("This folder is not in a Git repository. Run the command inside a checkout.".into())
            }
            error => error,
        })?;
        let lines: Vec<_> =
            output.split(|&byte| byte == b'\n').map(|line| Path::new(OsStr::from_bytes(line))).collect();
        let [common_dir, objects, index, has_tree, up, ..] = lines[..] else {
            return Err(Error::Damaged("rev-parse gave too few paths".into()));
        };
        let top = (has_tree == Path::new("true")).then(|| folder.join(up).canonicalize()).transpose()?;
        let folder = top.clone().unwrap_or_else(|| folder.to_owned());
        Ok(Self { top, folder, common_dir: common_dir.into(), objects: objects.into(), index: index.into() })
    }

    /// The top of the working tree, or the folder of a bare repository.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The name of the repository's folder, the same for all its worktrees.
    pub fn name(&self) -> String {
        let mut names = self.common_dir.iter().rev();
        names.find(|name| *name != ".git").unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// The commit that a branch, tag or other revision names.
    pub async fn resolve(&self, revision: &str) -> Result<CommitId, Error> {
        let verify = |name: String| self.git().args(["rev-parse", "--verify", "--quiet", "--end-of-options", &name]);
        // A suffix would become part of a search such as `:/fix`.
        let object =
            if revision.starts_with(':') { verify(revision.into()).answer().await? } else { Some(revision.into()) };
        let commit = verify(format!("{}^{{commit}}", object.unwrap_or_default())).answer().await;
        commit.ok().flatten().and_then(|commit| commit.parse().ok()).ok_or_else(|| match revision {
            "HEAD" => Error::Invalid("This branch has no commits yet, so there is nothing to compare with.".into()),
            _ if self.is_shallow() => Error::Invalid(format!(
                "No commit is named {revision:?} in this shallow clone. Run `git fetch --unshallow`, and fetch that \
                 branch (in a workflow, check out with `fetch-depth: 0`)."
            )),
            _ => Error::Invalid(format!("No commit is named {revision:?}. Check the name, or fetch it.")),
        })
    }

    /// The subjects and bodies of the newest commits in `base..head`, oldest first.
    pub async fn messages(&self, base: &CommitId, head: &CommitId) -> Result<Vec<String>, Error> {
        let log = "rev-list --no-merges --reverse --max-count=20 --no-commit-header --format=%B%x00";
        let log = self.git().args(log.split(' ')).args([&format!("{base}..{head}"), "--"]).answer().await?;
        let log = log.unwrap_or_default();
        Ok(log.split('\0').map(str::trim).filter(|message| !message.is_empty()).map(String::from).collect())
    }

    fn git(&self) -> Git {
        Git::of_user(&self.folder)
    }

    /// Its object folder, and those that it borrows in turn.
    fn object_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.objects.clone()];
        let mut next = 0;
        while let Some(folder) = folders.get(next).cloned() {
            for line in fs::read_to_string(folder.join("info/alternates")).unwrap_or_default().lines() {
                let borrowed = folder.join(line).canonicalize().ok().filter(|borrowed| !folders.contains(borrowed));
                folders.extend(borrowed);
            }
            next += 1;
        }
        folders
    }
}

impl Disks {
    /// A workspace on the disk that is kept for this repository, so that its builds stay warm. `commit` is any of its
    /// commits.
    pub async fn local(&self, checkout: &Checkout, commit: &CommitId) -> Result<Workspace, Error> {
        let digest = Sha256::digest(checkout.common_dir.as_os_str().as_bytes());
        let disk = self.disk(&hex::encode(&digest[..12]));
        disk.claim().await?;
        let workspace = Workspace::new(disk, None);
        workspace.borrow(checkout, commit)?;
        Ok(workspace)
    }
}

impl Workspace {
    fn borrow(&self, checkout: &Checkout, commit: &CommitId) -> Result<(), Error> {
        let folders = checkout.object_folders();
        let alternates: Vec<_> = folders.iter().flat_map(|folder| [folder.as_os_str().as_bytes(), b"\n"]).collect();
        self.mirror().create(commit.as_str())?;
        self.mirror().write("objects/info/alternates", &alternates.concat())?;
        Ok(self.mirror().write("shallow", &fs::read(checkout.common_dir.join("shallow")).unwrap_or_default())?)
    }
}
