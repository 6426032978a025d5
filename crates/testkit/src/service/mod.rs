//! A real `plori serve` process for a test to drive.

mod builder;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{SIGCONT, SIGKILL, SIGTERM, Signal};
use tempfile::TempDir;

pub use self::builder::ServiceBuilder;
use crate::api::Api;
use crate::process::{signal, spawn_tied, stdout_of, with_small_disk};
use crate::{postgres, wait};

/// Stops when dropped, and prints the end of its log if the test is failing.
pub struct Service {
    plan: ServiceBuilder,
    process: Option<Child>,
    url: String,
    data_dir: PathBuf,
    database_url: String,
    scratch: TempDir,
}

impl Service {
    pub fn builder(binary: impl Into<PathBuf>) -> ServiceBuilder {
        ServiceBuilder::new(binary.into())
    }

    /// Another process with the same settings, secret and database, but a port and a data folder of its own.
    pub fn replica(&self) -> ServiceBuilder {
        self.plan.clone().env("PLORI_LISTEN", builder::ANY_PORT).env_remove("PLORI_DATA_DIR")
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    /// Holds a folder for each repository.
    pub fn workspaces(&self) -> PathBuf {
        self.data_dir.join("workspaces")
    }

    pub fn database_url(&self) -> &str {
        &self.database_url
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the service is running").id()
    }

    /// All that it has printed, across restarts.
    pub fn logs(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log_path()).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        postgres::sql(&self.database_url, statement)
    }

    pub fn dump(&self) -> String {
        postgres::dump(&self.database_url)
    }

    /// `plori`, in the server's environment.
    pub fn command(&self) -> Command {
        self.plan.command()
    }

    /// Runs `plori admin`, which must succeed.
    #[track_caller]
    pub fn admin(&self, args: &[&str]) -> String {
        stdout_of(self.command().arg("admin").args(args))
    }

    /// Changes a variable for later starts and commands.
    pub fn set_env(&mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) {
        self.plan = self.plan.clone().env(name, value);
    }

    /// The status and body of a plain `GET`, or `None` if nothing answers.
    pub fn get(&self, path: &str) -> Option<(u16, String)> {
        get(&format!("{}{path}", self.url))
    }

    pub fn kill(&mut self) {
        self.end(SIGKILL);
    }

    pub fn stop(&mut self) -> ExitStatus {
        self.end(SIGTERM).expect("the service is running")
    }

    /// Starts again on the same port, after stopping it if it is still running.
    #[track_caller]
    pub fn restart(&mut self) {
        self.try_restart().unwrap_or_else(|output| panic!("plori serve did not start:\n{output}"));
    }

    /// The error is what it printed before it exited.
    pub fn try_restart(&mut self) -> Result<(), String> {
        self.end(SIGTERM);
        let log = File::options().create(true).append(true).open(self.log_path()).unwrap();
        let earlier = self.logs().len();
        let mut command = self.command();
        command.arg("serve").stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        if let Some(megabytes) = self.plan.disk_megabytes {
            with_small_disk(&mut command, &self.workspaces(), megabytes);
        }
        self.process = Some(spawn_tied(command, SIGTERM));

        wait::until("plori serve to be ready", || {
            if self.process.as_mut()?.try_wait().unwrap().is_some() {
                self.process = None;
                return Some(Err(self.logs().split_off(earlier)));
            }
            let address = listening_address(&self.logs()[earlier..])?;
            self.url = format!("http://{address}");
            self.set_env("PLORI_LISTEN", address);
            (self.get("/readyz")?.0 == 200 || !self.plan.waits_until_ready).then_some(Ok(()))
        })
    }

    fn end(&mut self, how: Signal) -> Option<ExitStatus> {
        let process = self.process.as_mut()?;
        signal(process.id(), how);
        // In case a test has frozen it.
        signal(process.id(), SIGCONT);
        let status = wait::until("plori serve to stop", || process.try_wait().unwrap());
        self.process = None;
        Some(status)
    }

    fn log_path(&self) -> PathBuf {
        self.scratch.path().join("log")
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = self.logs();
            let lines: Vec<_> = logs.lines().collect();
            eprintln!("--- the end of {}'s log\n{}", self.url, lines[lines.len().saturating_sub(40)..].join("\n"));
            // It may be stuck, and a second panic would abort every test.
            self.kill();
        }
        self.end(SIGTERM);
    }
}

fn listening_address(logs: &str) -> Option<String> {
    let mut entries = logs.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    entries.find(|entry| entry["message"] == "listening")?["address"].as_str().map(Into::into)
}

/// On a thread of its own, so that async tests can call it too.
pub fn get(url: &str) -> Option<(u16, String)> {
    let reply = std::thread::scope(|scope| scope.spawn(|| Api::new(url).try_call("", None, None)).join().unwrap())?;
    Some((reply.status, reply.body.as_str().map_or_else(|| reply.body.to_string(), Into::into)))
}
