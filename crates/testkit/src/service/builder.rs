//! The settings that a test's service starts with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use super::Service;
use crate::github::GitHub;
use crate::model::ScriptedModel;
use crate::postgres::{self, TestDatabase};
use crate::process::scratch;

pub(super) const ANY_PORT: &str = "127.0.0.1:0";
const SECRET: &str = "a secret that only tests use, 0123456789";

#[derive(Clone)]
pub struct ServiceBuilder {
    binary: PathBuf,
    env: BTreeMap<String, OsString>,
    database: Option<Arc<TestDatabase>>,
    managed_postgres: bool,
    user: Option<(u32, u32)>,
    pub(super) waits_until_ready: bool,
    pub(super) disk_megabytes: Option<u32>,
}

impl ServiceBuilder {
    pub(super) fn new(binary: PathBuf) -> Self {
        Self {
            binary,
            env: BTreeMap::new(),
            database: None,
            managed_postgres: false,
            user: None,
            waits_until_ready: true,
            disk_megabytes: None,
        }
        .env("PLORI_LISTEN", ANY_PORT)
        .env("PLORI_ALLOWED_OWNERS", "*")
        .env("PLORI_SECRET", SECRET)
        .env("PLORI_DRAIN_SECONDS", "0")
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn envs(self, pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<OsStr>)>) -> Self {
        pairs.into_iter().fold(self, |builder, (name, value)| builder.env(name.as_ref(), value))
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.env.remove(name);
        self
    }

    pub fn github(self, github: &GitHub) -> Self {
        self.envs(github.service_env())
    }

    pub fn model(self, model: &ScriptedModel) -> Self {
        self.envs(model.env())
    }

    pub fn role(self, role: &str) -> Self {
        self.env("PLORI_ROLE", role)
    }

    /// In place of a new database on the shared cluster.
    pub fn database(mut self, database: TestDatabase) -> Self {
        self.database = Some(Arc::new(database));
        self
    }

    /// Leaves the service to make its own Postgres and secret, which takes a second longer.
    pub fn managed_postgres(mut self) -> Self {
        self.managed_postgres = true;
        self.env_remove("PLORI_SECRET")
    }

    /// For root to start the service as someone else, who must be able to reach the binary and the data folder.
    pub fn user(mut self, user: u32, group: u32) -> Self {
        self.user = Some((user, group));
        self
    }

    /// Puts the workspaces on a file system of this size, which lasts as long as the process.
    pub fn small_disk(mut self, megabytes: u32) -> Self {
        self.disk_megabytes = Some(megabytes);
        self
    }

    /// `start` then returns as soon as the service listens.
    pub fn even_if_unready(mut self) -> Self {
        self.waits_until_ready = false;
        self
    }

    #[track_caller]
    pub fn start(self) -> Service {
        self.try_start().unwrap_or_else(|output| panic!("plori serve did not start:\n{output}"))
    }

    /// The error is what it printed before it exited.
    pub fn try_start(mut self) -> Result<Service, String> {
        let scratch = scratch();
        let data_dir = self.env.entry("PLORI_DATA_DIR".into()).or_insert_with(|| scratch.path().join("data").into());
        let data_dir = PathBuf::from(&*data_dir);
        let database_url = if self.managed_postgres {
            postgres::url(&data_dir.join("postgres"), "postgres")
        } else {
            let url = self.env.entry("PLORI_DATABASE_URL".into());
            url.or_insert_with(|| self.database.get_or_insert_default().url().into()).to_string_lossy().into_owned()
        };
        let mut service = Service { plan: self, process: None, url: String::new(), data_dir, database_url, scratch };
        service.try_restart().map(|()| service)
    }

    /// `plori` with these settings, and none from the developer's shell.
    pub fn command(&self) -> Command {
        use std::os::unix::process::CommandExt;

        let mut command = Command::new(&self.binary);
        for (name, _) in std::env::vars_os() {
            if ["PLORI_", "LLM_", "GITHUB_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.envs(&self.env);
        if let Some((user, group)) = self.user {
            command.uid(user).gid(group).current_dir("/");
        }
        command
    }
}
