//! Real Git repositories in temporary folders.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// A repository on branch `main` that ignores the machine's Git configuration. Every method panics on failure.
pub struct TestRepo {
    dir: TempDir,
}

impl TestRepo {
    pub fn new() -> Self {
        Self::made_by(&["init", "--quiet", "--template=", "--initial-branch=main"])
    }

    /// A repository made by a Git command that is run in an empty folder, such as `clone URL .`.
    pub fn made_by(arguments: &[&str]) -> Self {
        let repo = Self { dir: TempDir::with_prefix("plori-repo-").expect("a temporary folder") };
        repo.git(arguments);
        repo
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.place(path), content).expect("the file is written");
        self
    }

    pub fn remove(&self, path: impl AsRef<Path>) -> &Self {
        fs::remove_file(self.path().join(path)).expect("the file is removed");
        self
    }

    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> &Self {
        fs::rename(self.path().join(from), self.place(to)).expect("the file is renamed");
        self
    }

    pub fn symlink(&self, path: impl AsRef<Path>, target: impl AsRef<Path>) -> &Self {
        std::os::unix::fs::symlink(target, self.place(path)).expect("the link is made");
        self
    }

    pub fn executable(&self, path: impl AsRef<Path>) -> &Self {
        fs::set_permissions(self.path().join(path), fs::Permissions::from_mode(0o755)).expect("the mode is set");
        self
    }

    /// Commits everything in the folder, even if nothing changed, and gives the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.head()
    }

    /// Starts a branch at the current commit and switches to it.
    pub fn branch(&self, name: &str) -> &Self {
        self.git(&["switch", "--quiet", "--create", name]);
        self
    }

    pub fn switch(&self, branch: &str) -> &Self {
        self.git(&["switch", "--quiet", branch]);
        self
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    /// Runs Git here and gives its trimmed output.
    pub fn git(&self, arguments: &[&str]) -> String {
        let output = self.command().args(arguments).output().expect("git is installed");
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// Git, ready to run here, for a caller that needs its input or its exact bytes.
    pub fn command(&self) -> Command {
        let mut command = Command::new("git");
        command
            .current_dir(self.path())
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_EDITOR", "true")])
            .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
            .args(["-c", "maintenance.auto=false", "-c", "core.fsync=none"]);
        command
    }

    fn place(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().expect("a file has a folder")).expect("the folder is made");
        path
    }
}

impl Default for TestRepo {
    fn default() -> Self {
        Self::new()
    }
}
