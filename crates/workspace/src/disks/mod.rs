//! The folders in which repositories are kept between runs.

mod eviction;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

use plori_sandbox::Sandbox;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::mirror::Mirror;
use crate::pool::locked;
use crate::remote::Server;
use crate::{Limits, Remote, Workspace};

/// Runs hold it shared and removal holds it alone. Its time is when the disk was last used.
const LOCK: &str = "lock";
const MIRROR: &str = "mirror.git";

/// All the disks under one folder. Clones are cheap, and several processes may share the folder.
#[derive(Clone)]
pub struct Disks(Arc<Shelf>);

struct Shelf {
    root: PathBuf,
    sandbox: Option<Sandbox>,
    limits: Limits,
    open: Mutex<HashMap<String, Weak<Disk>>>,
    /// Each disk's size, and the last use that it accounts for.
    measured: Mutex<HashMap<String, (SystemTime, u64)>>,
}

/// One repository's folder. It is not removed while this lives.
pub(crate) struct Disk {
    shelf: Arc<Shelf>,
    dir: PathBuf,
    mirror: Mirror,
    claim: OnceCell<File>,
    pub turns: Turns,
    /// Cancelled to stop the set-up that no command is waiting for.
    pub warming: CancellationToken,
}

/// Runs take turns at each kind of download, since they mostly want the same things.
#[derive(Default)]
pub(crate) struct Turns {
    pub commits: tokio::sync::Mutex<()>,
    pub files: tokio::sync::Mutex<()>,
    pub history: tokio::sync::Mutex<()>,
}

impl Disks {
    pub fn open(root: &Path, sandbox: Option<Sandbox>, limits: Limits) -> Self {
        let root = std::path::absolute(root).unwrap_or_else(|_| root.to_owned());
        Self(Arc::new(Shelf { root, sandbox, limits, open: Mutex::default(), measured: Mutex::default() }))
    }

    /// A run's view of the disk named `key`, which is made on first use.
    pub fn workspace(&self, key: &str, remote: Remote) -> Workspace {
        Workspace::new(self.disk(key), Some(Server::new(remote, self.0.limits)))
    }

    pub(crate) fn disk(&self, key: &str) -> Arc<Disk> {
        let mut open = locked(&self.0.open);
        open.retain(|_, disk| disk.strong_count() > 0);
        open.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let dir = self.0.dir(key);
            let mirror = Mirror::new(dir.join(MIRROR));
            let disk = Disk {
                shelf: self.0.clone(),
                dir,
                mirror,
                claim: OnceCell::new(),
                turns: Turns::default(),
                warming: CancellationToken::new(),
            };
            let disk = Arc::new(disk);
            open.insert(key.to_owned(), Arc::downgrade(&disk));
            disk
        })
    }
}

impl Shelf {
    /// A key that is not a plain name is kept in hex, so that none can name another folder.
    fn dir(&self, key: &str) -> PathBuf {
        self.root.join(if is_plain(key) { key.to_owned() } else { format!("={}", hex::encode(key)) })
    }

    fn keys(&self) -> Vec<String> {
        let key = |name: String| match name.strip_prefix('=') {
            Some(digits) => String::from_utf8(hex::decode(digits).ok()?).ok(),
            None => is_plain(&name).then_some(name),
        };
        let folders = fs::read_dir(&self.root).into_iter().flatten().flatten();
        let disks = folders.filter(|folder| folder.path().join(LOCK).exists());
        disks.filter_map(|folder| key(folder.file_name().into_string().ok()?)).collect()
    }
}

fn is_plain(key: &str) -> bool {
    !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

impl Disk {
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn sandbox(&self) -> Option<&Sandbox> {
        self.shelf.sandbox.as_ref()
    }

    pub fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    pub fn limits(&self) -> &Limits {
        &self.shelf.limits
    }

    /// The object folders of the user's own repository, which the mirror reads in place.
    pub fn borrowed_objects(&self) -> Vec<PathBuf> {
        let listing = fs::read(self.mirror.objects_dir().join("info/alternates")).unwrap_or_default();
        let lines = listing.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        lines.map(|line| OsStr::from_bytes(line).into()).collect()
    }

    /// Makes the folder if need be, and keeps it from being removed.
    pub async fn claim(&self) -> io::Result<()> {
        let dir = self.dir.clone();
        self.claim.get_or_try_init(|| async { tokio::task::spawn_blocking(move || claim(&dir)).await? }).await.map(drop)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        if let Some(lock) = self.claim.get() {
            let _ = lock.set_modified(SystemTime::now());
            // A child between fork and exec shares the descriptor, so closing it may not release the lock.
            let _ = lock.unlock();
        }
    }
}

fn claim(dir: &Path) -> io::Result<File> {
    loop {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let lock = match File::create(dir.join(LOCK)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            lock => lock?,
        };
        lock.lock_shared()?;
        // The folder may have been removed while we waited.
        if fs::metadata(dir.join(LOCK)).is_ok_and(|now| lock.metadata().is_ok_and(|held| held.ino() == now.ino())) {
            return Ok(lock);
        }
    }
}
