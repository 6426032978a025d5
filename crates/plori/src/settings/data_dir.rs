//! The data folder: what lives where, and who is using it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use secrecy::SecretString;

const LOCK: &str = "server.lock";
const SECRET: &str = "secret";
/// A command that asks whether a server is running holds the lock for a moment. So does a killed server's child that had
/// yet to `exec`, and on a busy machine may be slow to.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

pub struct DataDir(PathBuf);

/// Held by the one server that uses the folder. The file holds that server's public URL.
pub struct ServerLock(File);

impl DataDir {
    pub(super) fn at(path: &Path) -> anyhow::Result<Self> {
        Ok(Self(std::path::absolute(path)?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn postgres(&self) -> PathBuf {
        self.0.join("postgres")
    }

    pub fn workspaces(&self) -> PathBuf {
        self.0.join("workspaces")
    }

    pub fn create(&self) -> anyhow::Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        created.with_context(|| format!("cannot create the data folder {} (PLORI_DATA_DIR)", self.0.display()))
    }

    pub fn lock(&self) -> anyhow::Result<ServerLock> {
        self.create()?;
        let file = File::options().create(true).truncate(false).write(true).mode(0o600).open(self.0.join(LOCK));
        let file =
            file.with_context(|| format!("cannot write to the data folder {} (PLORI_DATA_DIR)", self.0.display()))?;
        let began = Instant::now();
        while began.elapsed() < LOCK_PATIENCE {
            match file.try_lock() {
                Ok(()) => return Ok(ServerLock(file)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(50)),
                Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the data folder"),
            }
        }
        bail!("another server is already using {}. Stop it, or set PLORI_DATA_DIR to another folder", self.0.display())
    }

    pub fn has_server(&self) -> bool {
        File::open(self.0.join(LOCK)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Of the running server, or else the last one.
    pub fn recorded_url(&self) -> Option<String> {
        fs::read_to_string(self.0.join(LOCK)).ok().filter(|url| !url.is_empty())
    }

    pub fn secret_path(&self) -> PathBuf {
        self.0.join(SECRET)
    }

    pub fn secret(&self) -> anyhow::Result<SecretString> {
        self.kept(SECRET, 32).map(Into::into)
    }

    /// Runs return to the worker that has their disk, so the name belongs to the folder and not the host.
    pub fn worker_name(&self) -> anyhow::Result<String> {
        self.kept("worker-name", 8)
    }

    /// A random value that is made once. Of two processes that race, both get the same one.
    fn kept(&self, name: &str, bytes: usize) -> anyhow::Result<String> {
        let path = self.0.join(name);
        if !path.exists() {
            self.create()?;
            let mut random = vec![0; bytes];
            aws_lc_rs::rand::fill(&mut random).ok().context("the system has no source of randomness")?;
            let write = || {
                let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
                writeln!(file, "{}", hex::encode(random))?;
                file.as_file().sync_all()?;
                match file.persist_noclobber(&path) {
                    Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
                    _ => File::open(&self.0)?.sync_all(),
                }
            };
            write().with_context(|| format!("cannot write {}", path.display()))?;
        }
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(!text.trim().is_empty(), "{} is empty. Restore it, or remove it to get a new one", path.display());
        Ok(text.trim().into())
    }
}

impl ServerLock {
    pub fn record_url(&mut self, public_url: &str) -> std::io::Result<()> {
        self.0.set_len(0)?;
        self.0.write_all(public_url.as_bytes())
    }
}
