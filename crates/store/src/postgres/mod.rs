//! A Postgres of the service's own, run from the system's binaries.
//!
//! Its folder is closed to other users and holds the cluster and the only socket. There is no TCP port or password.

mod cluster;
mod programs;
mod supervisor;

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use self::cluster::Cluster;
pub use self::programs::Programs;
use self::supervisor::Supervisor;

const USER: &str = "plori";
const DATABASE: &str = "postgres";
const PORT: u16 = 5432;
/// Long enough for crash recovery on a slow disk.
const PATIENCE: Duration = Duration::from_secs(180);

/// Keep this for as long as its connections are used. Dropping it stops a Postgres that it started.
pub struct ManagedPostgres {
    _supervisor: Option<Supervisor>,
    folder: PathBuf,
    handle: File,
}

impl ManagedPostgres {
    /// Creates the cluster if need be, starts it and restarts it whenever it dies. Blocks until it takes connections.
    pub fn start(folder: &Path, bin: Option<&Path>) -> anyhow::Result<Self> {
        let supervisor = Supervisor::start(Cluster::prepare(folder, bin)?)?;
        Ok(Self { _supervisor: Some(supervisor), folder: folder.into(), handle: File::open(folder)? })
    }

    /// Uses the Postgres that another process looks after. Blocks until it takes connections.
    pub fn attach(folder: &Path) -> anyhow::Result<Self> {
        wait_for("the server's Postgres to accept connections", || {
            cluster::is_ready(folder).map(|up| up.then_some(()))
        })?;
        Ok(Self { _supervisor: None, folder: folder.into(), handle: File::open(folder)? })
    }

    pub fn connect_options(&self) -> PgConnectOptions {
        PgConnectOptions::new_without_pgpass()
            .socket(short_path(&self.folder, self.handle.as_raw_fd()))
            .port(PORT)
            .username(USER)
            .database(DATABASE)
            .ssl_mode(PgSslMode::Disable)
    }

    /// The address for Postgres's own client programs, such as `pg_dump`, when run in the returned folder.
    pub fn client_address(&self) -> (String, &Path) {
        let host = if cfg!(target_os = "linux") { Path::new("/proc/self/cwd") } else { &self.folder };
        (format!("host='{}' port={PORT} user={USER} dbname={DATABASE}", host.display()), &self.folder)
    }

    /// The major version of the cluster in `folder`, if there is one.
    pub fn version_in(folder: &Path) -> anyhow::Result<Option<u32>> {
        cluster::major_version(folder)
    }
}

/// Names `folder` by an open descriptor. The real path may be too long for a socket address, or lie below a folder
/// that Postgres's user cannot enter, such as root's home.
fn short_path(folder: &Path, descriptor: RawFd) -> PathBuf {
    if cfg!(target_os = "linux") { format!("/proc/self/fd/{descriptor}").into() } else { folder.into() }
}

fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> anyhow::Result<Option<T>>) -> anyhow::Result<T> {
    let started = Instant::now();
    loop {
        if let Some(value) = attempt().with_context(|| format!("waiting for {what}"))? {
            return Ok(value);
        }
        if started.elapsed() > PATIENCE {
            bail!("waited {} s for {what}", PATIENCE.as_secs());
        }
        std::thread::sleep((started.elapsed() / 20).clamp(Duration::from_millis(2), Duration::from_millis(200)));
    }
}
