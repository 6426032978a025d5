//! Throwaway databases on a real Postgres.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;

use nix::sys::signal::{SIGINT, SIGQUIT, Signal};
use nix::unistd::{User, geteuid};
use tempfile::TempDir;

use crate::process::{scratch, signal, spawn_tied, stdout_of};
use crate::wait;

/// An empty database, dropped with this value.
pub struct TestDatabase {
    socket_dir: PathBuf,
    name: String,
    url: String,
}

impl TestDatabase {
    /// On the cluster that all tests of this process share.
    pub fn new() -> Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::start);
        SHARED.database()
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        sql(&self.url, statement)
    }
}

impl Default for TestDatabase {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        let _ = psql(&url(&self.socket_dir, "postgres"), &format!("drop database {} (force)", self.name)).output();
    }
}

/// A Postgres server of one's own, for tests that restart it. It does not wait for the disk.
pub struct Cluster {
    server: Child,
    folder: TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        let folder = scratch();
        if let Some(user) = unprivileged_user() {
            nix::unistd::chown(folder.path(), Some(user.uid), Some(user.gid)).unwrap();
        }
        let options = ["--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync", "--username=plori", "data"];
        stdout_of(server_command("initdb", folder.path()).args(options));
        Self { server: launch(folder.path()), folder }
    }

    pub fn database(&self) -> TestDatabase {
        let name = format!("test_{}", uuid::Uuid::new_v4().simple());
        let socket_dir = self.folder.path().to_owned();
        sql(&url(&socket_dir, "postgres"), &format!("create database {name}"));
        TestDatabase { url: url(&socket_dir, &name), socket_dir, name }
    }

    /// Drops every connection without a checkpoint, as a crash would, and starts again.
    pub fn restart(&mut self) {
        self.end(SIGQUIT);
        self.resume();
    }

    pub fn stop(&mut self) {
        self.end(SIGINT);
    }

    /// Starts again after `stop`.
    pub fn resume(&mut self) {
        self.server = launch(self.folder.path());
    }

    fn end(&mut self, how: Signal) {
        if self.server.try_wait().unwrap().is_none() {
            signal(self.server.id(), how);
            self.server.wait().unwrap();
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.end(SIGQUIT);
    }
}

/// Runs one statement. Rows come as lines, with `|` between columns.
#[track_caller]
pub fn sql(url: &str, statement: &str) -> String {
    stdout_of(&mut psql(url, statement))
}

/// Everything in the database, as text.
pub fn dump(url: &str) -> String {
    stdout_of(Command::new(program("pg_dump")).arg(url))
}

pub(crate) fn url(socket_dir: &Path, database: &str) -> String {
    format!("postgres://plori@localhost:5432/{database}?host={}", socket_dir.display())
}

fn psql(url: &str, statement: &str) -> Command {
    let mut command = Command::new(program("psql"));
    command.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", statement, url]);
    command
}

fn launch(folder: &Path) -> Child {
    let mut command = server_command("postgres", folder);
    command.args(["-D", "data", "-k"]).arg(folder).stderr(File::create(folder.join("log")).unwrap());
    for setting in ["listen_addresses=", "port=5432", "fsync=off", "full_page_writes=off", "max_connections=400"] {
        command.args(["-c", setting]);
    }
    let mut server = spawn_tied(command, SIGQUIT);
    wait::until("Postgres to start", || {
        assert!(server.try_wait().unwrap().is_none(), "{}", fs::read_to_string(folder.join("log")).unwrap());
        fs::read_to_string(folder.join("data/postmaster.pid")).ok()?.contains("\nready").then_some(())
    });
    server
}

fn server_command(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(program(name));
    command.env_clear().current_dir(folder);
    if let Some(user) = unprivileged_user() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

fn unprivileged_user() -> Option<User> {
    geteuid().is_root().then(|| User::from_name("postgres").unwrap().expect("a user named postgres"))
}

/// From Debian's newest installation, or else the `PATH`.
pub fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = versions.map(|entry| entry.path().join("bin")).filter(|bin| bin.join("postgres").exists()).max();
    newest.unwrap_or_default().join(name)
}
