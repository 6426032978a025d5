//! The limit on what a session writes.
//!
//! Few file systems have quotas turned on, and counting files is slow. So the free space of the whole disk is watched,
//! and a session's files are counted only once enough has gone for it to be over its limit.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::statvfs::statvfs;

/// Left for the database and the mirrors. Below it, a session that keeps writing is stopped whatever its limit.
const RESERVE: u64 = 512 << 20;
/// What an empty file is taken to cost, so that running out of inodes counts as running out of space.
const INODE_BYTES: u64 = 4096;

pub struct Meter {
    folders: Vec<PathBuf>,
    limit: u64,
    free: u64,
    /// At the last count.
    used: u64,
    /// Space that has gone since, to this session or to anyone else.
    gone: u64,
}

impl Meter {
    pub fn new(folders: Vec<PathBuf>, limit: u64) -> Self {
        Self { free: free_space(&folders[0]), folders, limit, used: 0, gone: 0 }
    }

    /// `processes` is the sandbox's own `/proc`, while it runs.
    pub fn exceeded(&mut self, processes: Option<&Path>) -> bool {
        let free = free_space(&self.folders[0]);
        self.gone += self.free.saturating_sub(free);
        self.free = free;
        // The slack lets a session that is over its limit run the command that deletes something.
        let slack = (self.limit / 16).min(RESERVE / 16);
        let room = if free < RESERVE { slack } else { self.limit.saturating_sub(self.used).max(slack) };
        if self.gone <= room {
            return false;
        }
        // If the files cannot be counted, all that has gone is put down to this session.
        let used = count(&self.folders).map_or(self.used + self.gone, |used| used + processes.map_or(0, unlinked));
        let grew = used > self.used + slack / 2;
        (self.used, self.gone) = (used, 0);
        grew && (used > self.limit || free < RESERVE) || free < RESERVE / 4
    }
}

fn free_space(folder: &Path) -> u64 {
    let Ok(disk) = statvfs(folder) else { return 0 };
    let bytes = disk.blocks_available() * disk.fragment_size();
    // A file system without a fixed number of inodes reports none.
    if disk.files() == 0 { bytes } else { bytes.min(disk.files_available().saturating_mul(INODE_BYTES * 4)) }
}

fn count(folders: &[PathBuf]) -> Option<u64> {
    let total = |unit: &str| {
        let du = Command::new("/usr/bin/du").env_clear().args(["-s", unit, "--"]).args(folders).output().ok()?;
        let sizes = String::from_utf8_lossy(&du.stdout);
        let sizes = sizes.lines().filter_map(|line| line.split('\t').next()?.parse::<u64>().ok());
        (!String::from_utf8_lossy(&du.stderr).contains("Permission denied")).then(|| sizes.sum::<u64>())
    };
    Some(total("-B1")?.max(total("--inodes")? * INODE_BYTES))
}

/// Files that are deleted but still open take space too.
fn unlinked(processes: &Path) -> u64 {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let open = entries(processes.to_owned()).flat_map(|process| entries(process.join("fd")));
    let deleted = open.filter_map(|file| fs::metadata(file).ok()).filter(|file| file.is_file() && file.nlink() == 0);
    deleted.map(|file| (file.ino(), file.blocks() * 512)).collect::<HashMap<_, _>>().values().sum()
}
