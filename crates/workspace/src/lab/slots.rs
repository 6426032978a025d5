//! The lasting checkouts of one disk, and who may use which.
//!
//! Each is a folder with a lock. A run holds the lock alone while it changes the folder, and shared while its
//! overlays stand on it. Runs that want the same commit with the same set-up therefore share one checkout.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{io, thread};

use plori_sandbox::remove_tree;
use serde::{Deserialize, Serialize};

/// How many checkouts of each role outlast their runs.
const KEPT: usize = 3;

/// Bases and heads never share a checkout, so nothing that an unmerged commit built can pass for its base's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Base,
    Head,
}

/// Kept beside the checkout, where no command can see it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    /// Names the commit and set-up that the checkout has, or is being given.
    pub key: String,
    /// Only once that set-up has finished.
    pub done: Option<Done>,
    /// Set-ups that have failed in a row.
    pub failures: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Done {
    /// Of the files as set-up left them.
    pub fingerprint: String,
    pub built_at: Option<SystemTime>,
}

pub enum Claim {
    /// Shared with other runs, so it must not change.
    Ready(Lease, Done),
    /// Ours alone, as the last run left it.
    Free(Lease, State),
    /// Another run is setting up just this.
    Awaited,
}

pub struct Lease {
    slot: Slot,
    lock: File,
}

#[derive(Clone)]
struct Slot {
    /// Without an extension.
    path: PathBuf,
    index: usize,
}

/// Finds a checkout for `key`. With `reuse` off, it is never one that is taken to be ready. It blocks briefly.
pub fn claim(folder: &Path, role: Role, key: &str, reuse: bool) -> io::Result<Claim> {
    fs::create_dir_all(folder)?;
    // Choosing and announcing the choice are one step, or two runs would each set up the same commit.
    let choosing = File::create(folder.join("choosing.lock"))?;
    choosing.lock()?;
    let claim = choose(folder, role, key, reuse);
    choosing.unlock()?;
    claim
}

fn choose(folder: &Path, role: Role, key: &str, reuse: bool) -> io::Result<Claim> {
    let name = if role == Role::Base { "base" } else { "head" };
    let slot = |index| Slot { path: folder.join(format!("{name}-{index}")), index };
    let mut slots: Vec<_> = (0..).map(slot).take_while(|slot| slot.lock_path().exists()).collect();
    let unused = (slots.len()..).map(slot);
    slots.sort_by_cached_key(|slot| (slot.state().key != key, slot.index >= KEPT, Reverse(slot.last_used())));
    for slot in slots.iter().filter(|slot| reuse && slot.state().key == key) {
        let lock = slot.open_lock()?;
        if lock.try_lock_shared().is_err() {
            return Ok(Claim::Awaited);
        }
        match slot.state().done {
            Some(done) => return Ok(Claim::Ready(slot.lease(lock), done)),
            None => lock.unlock()?,
        }
    }
    for slot in slots.into_iter().chain(unused) {
        let lock = slot.open_lock()?;
        if lock.try_lock().is_ok() {
            let (before, lease) = (slot.state(), slot.lease(lock));
            lease.save(&State { key: key.into(), done: None, failures: before.failures })?;
            return Ok(Claim::Free(lease, before));
        }
    }
    unreachable!("there is always another unused slot")
}

impl Slot {
    fn lock_path(&self) -> PathBuf {
        self.path.with_extension("lock")
    }

    fn state_path(&self) -> PathBuf {
        self.path.with_extension("json")
    }

    fn open_lock(&self) -> io::Result<File> {
        File::options().create(true).append(true).open(self.lock_path())
    }

    fn lease(&self, lock: File) -> Lease {
        let _ = lock.set_modified(SystemTime::now());
        Lease { slot: self.clone(), lock }
    }

    fn last_used(&self) -> Option<SystemTime> {
        fs::metadata(self.lock_path()).and_then(|lock| lock.modified()).ok()
    }

    /// One that cannot be read says that nothing is done, which is always safe.
    fn state(&self) -> State {
        fs::read(self.state_path()).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    fn remove_if_free(&self) -> io::Result<()> {
        let lock = self.open_lock()?;
        lock.try_lock()?;
        fs::remove_file(self.state_path())?;
        remove_tree(&self.path)
    }
}

impl Lease {
    /// Holds the checkout and the home.
    pub fn storage(&self) -> PathBuf {
        self.slot.path.clone()
    }

    pub fn save(&self, state: &State) -> io::Result<()> {
        fs::write(self.slot.state_path(), serde_json::to_vec(state)?)
    }

    /// Lets other runs use the checkout too. It must not change after this.
    pub fn share(&self) -> io::Result<()> {
        self.lock.lock_shared()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // A child between fork and exec shares the descriptor, so closing it may not release the lock.
        let _ = self.lock.unlock();
        if self.slot.index >= KEPT {
            let slot = self.slot.clone();
            let _ = thread::Builder::new().spawn(move || slot.remove_if_free());
        }
    }
}
