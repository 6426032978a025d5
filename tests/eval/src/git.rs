//! Git, with none of the user's configuration.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

pub struct Git(pub PathBuf);

impl Git {
    /// The local copy of a repository, cloned if there is none.
    pub fn mirror(mirrors: &Path, address: &str) -> Result<Self> {
        static ONE_CLONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let mut names = address.trim_end_matches(".git").rsplit('/');
        let (name, owner) = names.next().zip(names.next()).context("a repository's address ends in owner/name")?;
        let folder = std::path::absolute(mirrors.join(format!("{owner}+{name}")))?;
        let _turn = ONE_CLONE_AT_A_TIME.lock();
        if !folder.join("repo").exists() {
            std::fs::create_dir_all(&folder)?;
            Self(folder.clone()).run(&["clone", "--quiet", "--bare", "--", address, "repo"])?;
        }
        Ok(Self(folder.join("repo")))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.current_dir(&self.0).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        command.args(["-c", "user.name=Contributor", "-c", "user.email=contributor@example.com"]).args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        let output = self.command(arguments).output().context("cannot run git")?;
        ensure!(
            output.status.success(),
            "git {} failed: {}",
            arguments.join(" "),
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?)
    }

    pub fn read(&self, commit: &str, path: &str) -> Result<String> {
        self.run(&["cat-file", "blob", &format!("{commit}:{path}")])
    }
}
