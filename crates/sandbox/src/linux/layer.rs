//! The folder in which a session keeps what it writes.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, thread};

use tokio::sync::watch;

use super::Host;
use crate::remove_tree;

/// Writable folders besides the storage: the name in the layer, then the path inside.
pub const TEMPORARY: [(&str, &str); 3] = [("tmp", "/tmp"), ("var-tmp", "/var/tmp"), ("run", "/run")];
const PREFIX: &str = "layer-";
pub const SCRATCH: &str = "/tmp/scratch";

/// What a session wrote over its storage. The folder is deleted when the last clone is dropped.
#[derive(Clone)]
pub struct Layer(Arc<Folder>);

struct Folder {
    path: PathBuf,
    /// The lock tells other processes that the folder is not abandoned.
    claim: Option<(File, watch::Receiver<()>)>,
}

impl Layer {
    pub(super) fn create(host: &Host, layers: &Path) -> io::Result<Self> {
        fs::create_dir_all(layers)?;
        let creating = File::open(layers)?;
        creating.lock_shared()?;
        let private = Permissions::from_mode(0o700);
        let path = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(layers)?.keep();
        let lock = File::open(&path)?;
        lock.lock()?;
        let layer = Self(Arc::new(Folder { path, claim: Some((lock, host.layers.subscribe())) }));
        let temporary = TEMPORARY.map(|(name, _)| name);
        // Debian's Postgres puts its socket in /run/postgresql, and does not create that.
        for name in temporary.into_iter().chain(["upper", "work", "tmp/scratch", "run/postgresql"]) {
            host.create_folder(&layer.folder().join(name))?;
        }
        Ok(layer)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.0.path
    }

    /// The folder to name in a later [`Storage::Overlay`](crate::Storage::Overlay).
    pub fn path(&self) -> PathBuf {
        self.folder().join("upper")
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let (path, claim) = (self.path.clone(), self.claim.take());
        // If no thread can be had, the folder counts as abandoned and goes later.
        let _ = thread::Builder::new().spawn(move || {
            remove(&path);
            drop(claim);
        });
    }
}

pub fn remove_abandoned(layers: &Path) {
    let abandoned = || -> io::Result<Vec<(PathBuf, File)>> {
        let no_creation = File::open(layers)?;
        no_creation.lock()?;
        let claim =
            |path: PathBuf| File::open(&path).ok().filter(|lock| lock.try_lock().is_ok()).map(|lock| (path, lock));
        let is_layer = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
        Ok(fs::read_dir(layers)?.flatten().filter(is_layer).filter_map(|entry| claim(entry.path())).collect())
    };
    for (path, _lock) in abandoned().unwrap_or_default() {
        remove(&path);
    }
}

fn remove(path: &Path) {
    if let Err(error) = remove_tree(path) {
        tracing::warn!(%error, path = %path.display(), "cannot delete a sandbox layer");
    }
}
