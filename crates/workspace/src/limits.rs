use std::time::Duration;

use crate::Error;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// The largest file that is read, searched or compared.
pub(crate) const FILE_BYTES: u64 = 32 * MIB;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// What one run may download, and the size of one commit's files. History is kept if it fits in a quarter of this.
    pub repository_bytes: u64,
    /// Files and folders in one commit.
    pub repository_files: usize,
    /// The patch of the files under review.
    pub diff_bytes: u64,
    pub changed_files: usize,
    /// How long a Git server may send nothing.
    pub stall: Duration,
    /// How long an unused disk is kept.
    pub idle: Duration,
    /// All disks together.
    pub disks_bytes: u64,
    /// Disks are also removed while their file system has less room than this.
    pub free_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            repository_bytes: 8 * GIB,
            repository_files: 1_000_000,
            diff_bytes: 64 * MIB,
            changed_files: 50_000,
            stall: Duration::from_secs(30),
            idle: Duration::from_hours(14 * 24),
            disks_bytes: 100 * GIB,
            free_bytes: GIB,
        }
    }
}

impl Limits {
    pub(crate) fn repository_too_large(&self) -> Error {
        Error::TooLarge(format!("The repository is over the size limit of {}.", size(self.repository_bytes)))
    }
}

pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        GIB.. => format!("{} GiB", bytes / GIB),
        MIB.. => format!("{} MiB", bytes / MIB),
        _ => format!("{bytes} bytes"),
    }
}
