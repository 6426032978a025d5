//! Removes disks that are deleted, idle or over the limit, and tidies the rest.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::sys::statvfs::{Statvfs, statvfs};
use plori_sandbox::remove_tree;

use super::{Disks, LOCK, MIRROR, Shelf};
use crate::Error;
use crate::mirror::Mirror;
use crate::pool::locked;

/// A disk is renamed before it is deleted, so that half of one is never used.
const TRASH: &str = ".trash";
/// No download lasts this long, so an older scratch file was left by a killed process.
const SCRATCH_AGE: Duration = Duration::from_hours(2);

impl Disks {
    pub async fn keys(&self) -> Vec<String> {
        self.blocking(Shelf::keys).await
    }

    /// Deletes a disk. Gives false if a run still uses it, or if set-up that outlived its run has yet to stop.
    pub async fn remove(&self, key: &str) -> Result<bool, Error> {
        if let Some(disk) = locked(&self.0.open).get(key).and_then(std::sync::Weak::upgrade) {
            disk.warming.cancel();
        }
        let key = key.to_owned();
        Ok(self.blocking(move |shelf| shelf.remove(&key)).await?)
    }

    /// Deletes the disks that have been idle too long, and gives their keys. It measures nothing, so it is quick.
    pub async fn evict_idle(&self) -> Vec<String> {
        self.blocking(|shelf| {
            let is_idle = |(used, _): &(SystemTime, String)| used.elapsed().is_ok_and(|age| age >= shelf.limits.idle);
            let idle = shelf.by_last_use().into_iter().filter(is_idle).map(|(_, key)| key);
            idle.filter(|key| shelf.try_remove(key)).collect()
        })
        .await
    }

    /// Deletes idle disks, then the least recently used while there is too little room. Gives their keys.
    pub async fn evict(&self) -> Vec<String> {
        let mut removed = self.evict_idle().await;
        removed.extend(self.blocking(Shelf::evict_over_limit).await);
        for key in self.keys().await {
            if let Err(error) = Mirror::new(self.0.dir(&key).join(MIRROR)).repack().await {
                tracing::warn!(%error, key, "could not repack a mirror");
                if matches!(error, Error::Damaged(_)) && self.remove(&key).await.unwrap_or(false) {
                    removed.push(key);
                }
            }
        }
        removed
    }

    /// Costs one system call, unless the file system is nearly full. Gives the keys of the disks that it then deletes.
    pub async fn make_room(&self) -> Vec<String> {
        if self.0.is_nearly_full() { self.blocking(Shelf::evict_over_limit).await } else { Vec::new() }
    }

    async fn blocking<T: Send + 'static>(&self, work: impl FnOnce(&Shelf) -> T + Send + 'static) -> T {
        let shelf = self.0.clone();
        match tokio::task::spawn_blocking(move || work(&shelf)).await {
            Ok(value) => value,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down, and will drop this future.
            Err(_) => std::future::pending().await,
        }
    }
}

impl Shelf {
    /// Least recently used first.
    fn by_last_use(&self) -> Vec<(SystemTime, String)> {
        let last_use = |key: String| Some((fs::metadata(self.dir(&key).join(LOCK)).ok()?.modified().ok()?, key));
        let mut disks: Vec<_> = self.keys().into_iter().filter_map(last_use).collect();
        disks.sort_unstable();
        disks
    }

    fn evict_over_limit(&self) -> Vec<String> {
        // Held to the end, so that callers take turns and none deletes for room that another is making.
        let mut known = locked(&self.measured);
        sweep(&self.root.join(TRASH), "", Duration::ZERO);
        let measure = |(used, key): (SystemTime, String)| match known.get(&key) {
            Some(&(measured_at, bytes)) if measured_at == used => (key, (used, bytes)),
            _ => {
                sweep(&self.dir(&key).join("tmp"), "", SCRATCH_AGE);
                sweep(&self.dir(&key).join(MIRROR).join("objects/pack"), "tmp_", SCRATCH_AGE);
                let bytes = size_on_disk(&self.dir(&key));
                (key, (used, bytes))
            }
        };
        let disks: Vec<_> = self.by_last_use().into_iter().map(measure).collect();
        let mut total: u64 = disks.iter().map(|(_, (_, bytes))| bytes).sum();
        let mut removed = Vec::new();
        for (key, (_, bytes)) in &disks {
            if (total > self.limits.disks_bytes || self.is_nearly_full()) && self.try_remove(key) {
                total -= bytes;
                removed.push(key.clone());
            }
        }
        *known = disks.into_iter().collect();
        removed
    }

    fn is_nearly_full(&self) -> bool {
        let free = |stats: Statvfs| u128::from(stats.blocks_available()) * u128::from(stats.fragment_size());
        statvfs(&self.root).is_ok_and(|stats| free(stats) < self.limits.free_bytes.into())
    }

    fn try_remove(&self, key: &str) -> bool {
        self.remove(key).inspect_err(|error| tracing::warn!(%error, key, "could not remove a disk")).unwrap_or(false)
    }

    fn remove(&self, key: &str) -> io::Result<bool> {
        let dir = self.dir(key);
        let lock = match File::open(dir.join(LOCK)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(true),
            lock => lock?,
        };
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(false),
            outcome => outcome?,
        }
        // On a full disk there may be no room for the trash folder.
        let doomed = match fs::create_dir_all(self.root.join(TRASH)) {
            Ok(()) => self.root.join(TRASH).join(lock.metadata()?.ino().to_string()),
            Err(_) => return remove_tree(&dir).map(|()| true),
        };
        fs::rename(&dir, &doomed)?;
        lock.unlock()?;
        remove_tree(&doomed).map(|()| true)
    }
}

/// Deletes the entries of `folder` that start with `prefix` and have not changed for `age`.
fn sweep(folder: &Path, prefix: &str, age: Duration) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)) {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|time| time.elapsed().unwrap_or_default() >= age) {
            let _ = remove_tree(&entry.path());
        }
    }
}

/// Follows no link.
fn size_on_disk(top: &Path) -> u64 {
    let (mut pending, mut bytes) = (vec![top.to_owned()], 0);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            bytes += metadata.blocks() * 512;
            pending.extend(metadata.is_dir().then(|| entry.path()));
        }
    }
    bytes
}
