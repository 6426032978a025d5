//! Mirrors, diffs and searches, on real Git.

mod diffs;
mod disks;
mod faults;
mod fetching;
mod hostile;
mod lab;
mod reading;
mod server;
mod symbols;

use std::path::PathBuf;

use plori_review::CommitId;
use plori_review::diff::FileDiff;
use plori_testkit::repo::TestRepo;
use plori_workspace::{Disks, Limits, Remote, Workspace};
use server::{GitServer, Kind, TOKEN};
use tempfile::TempDir;

/// A repository, a server for it, and disks to mirror it on.
struct Bench {
    repo: TestRepo,
    server: GitServer,
    disks: Disks,
    root: TempDir,
}

/// A prepared run.
struct Run {
    workspace: Workspace,
    merge_base: CommitId,
    head: CommitId,
}

impl Bench {
    fn new() -> Self {
        Self::with(Kind::Modern, Limits::default())
    }

    fn with(kind: Kind, limits: Limits) -> Self {
        Self::of(TestRepo::new(), kind, limits)
    }

    fn of(repo: TestRepo, kind: Kind, limits: Limits) -> Self {
        let root = TempDir::with_prefix("plori:disks ").unwrap();
        Self { server: GitServer::start(repo.path(), kind), disks: Disks::open(root.path(), None, limits), repo, root }
    }

    fn commit(&self) -> CommitId {
        self.repo.commit("change").parse().unwrap()
    }

    fn workspace(&self) -> Workspace {
        self.disks.workspace("disk", Remote { url: self.server.url(), token: TOKEN.into(), pull_number: Some(7) })
    }

    async fn run(&self, base: &CommitId, head: &CommitId) -> Run {
        let workspace = self.workspace();
        Run { merge_base: workspace.prepare(base, head).await.unwrap(), head: head.clone(), workspace }
    }

    /// Commits what `before` writes as the base, and what `after` writes as the head.
    async fn change(
        &self,
        before: impl FnOnce(&TestRepo) -> &TestRepo,
        after: impl FnOnce(&TestRepo) -> &TestRepo,
    ) -> Run {
        before(&self.repo);
        let base = self.commit();
        after(&self.repo);
        self.run(&base, &self.commit()).await
    }

    fn mirror(&self) -> PathBuf {
        self.root.path().join("disk/mirror.git")
    }

    fn mirror_git(&self, arguments: &[&str]) -> String {
        self.repo.git(&[&["--git-dir", self.mirror().to_str().unwrap()], arguments].concat())
    }

    /// Runs Git in the repository with `input`, to make objects by hand.
    fn plumb(&self, arguments: &str, input: impl AsRef<[u8]>) -> String {
        let file = self.root.path().join("input");
        std::fs::write(&file, input).unwrap();
        let mut git = self.repo.command();
        let output = git.args(arguments.split(' ')).stdin(std::fs::File::open(file).unwrap()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Adds `count` commits to a branch, each rewriting `path`, and gives the last.
    fn extend(&self, branch: &str, from: &CommitId, path: &str, count: usize) -> CommitId {
        let commit = |number: usize| {
            let from = if number == 0 { format!("from {from}\n") } else { String::new() };
            let header = format!("commit refs/heads/{branch}\ncommitter T <t@example.com> 1900000000 +0000\ndata 0\n");
            format!("{header}{from}M 100644 inline {path}\ndata <<END\n{path} {number}\nEND\n")
        };
        self.plumb("fast-import --quiet --force", (0..count).map(commit).collect::<String>());
        self.repo.git(&["rev-parse", branch]).parse().unwrap()
    }
}

impl Run {
    async fn diffs(&self) -> Vec<FileDiff> {
        self.try_diffs().await.unwrap()
    }

    async fn try_diffs(&self) -> Result<Vec<FileDiff>, plori_workspace::Error> {
        let files = self.workspace.changes(&self.merge_base, &self.head).await?;
        self.workspace.diffs(&self.merge_base, &self.head, &files).await
    }

    /// One line for each file: its changed lines with their numbers, or why it has none.
    async fn summary(&self) -> Vec<String> {
        let describe = |diff: FileDiff| match &diff.patch {
            plori_review::diff::Patch::Opaque(why) => format!("{}: {}", diff.file.path, why.reason()),
            plori_review::diff::Patch::Text(hunks) => {
                let changed = hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.sign() != ' ');
                let lines =
                    changed.map(|line| format!(" {}{} {}", line.sign(), line.new.or(line.old).unwrap(), line.text));
                format!("{}:{}", diff.file.path, lines.collect::<String>())
            }
        };
        self.diffs().await.into_iter().map(describe).collect()
    }

    async fn text(&self, path: &str) -> Option<String> {
        self.workspace.read(&self.head, path).await.unwrap().map(|bytes| String::from_utf8(bytes).unwrap())
    }
}

fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

/// Bytes that do not compress.
fn noise(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| random.u8(..)).collect()
}
