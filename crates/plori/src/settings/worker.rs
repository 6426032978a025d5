//! The settings that only a worker uses.

use std::num::{NonZeroU32, NonZeroUsize};

use plori_sandbox::{Isolation, Sandbox};

use super::{DataDir, ModelSettings, SandboxSettings, days, seconds, values};

#[derive(clap::Args, Clone)]
#[group(skip)]
#[command(next_help_heading = "Worker settings")]
pub struct WorkerSettings {
    /// Runs that one worker takes at a time
    #[arg(long, env = "PLORI_WORKER_RUNS", value_name = "N", default_value = "128")]
    pub worker_runs: NonZeroUsize,
    /// How long a stopping worker lets its runs go on before it hands them back
    #[arg(long, env = "PLORI_DRAIN_SECONDS", value_name = "N", default_value = "5", value_parser = values::quota)]
    pub drain_seconds: u32,
    /// How long a silent worker keeps its runs
    #[arg(long, env = "PLORI_LEASE_SECONDS", value_name = "N", default_value = "12", value_parser = values::positive)]
    pub lease_seconds: NonZeroU32,
    /// How long a run waits for its job to supply a lost token again
    #[arg(long, env = "PLORI_TOKEN_WAIT_SECONDS", value_name = "N", default_value = "30", value_parser = values::positive)]
    pub token_wait_seconds: NonZeroU32,

    /// Size limit of one repository
    #[arg(long, env = "PLORI_MAX_REPOSITORY_MB", value_name = "N", default_value = "8192", value_parser = values::positive)]
    max_repository_mb: NonZeroU32,
    /// Size limit of the diff under review
    #[arg(long, env = "PLORI_MAX_DIFF_MB", value_name = "N", default_value = "64", value_parser = values::positive)]
    max_diff_mb: NonZeroU32,
    /// How long a Git server may send nothing
    #[arg(long, env = "PLORI_GIT_STALL_SECONDS", value_name = "N", default_value = "30", value_parser = values::positive)]
    git_stall_seconds: NonZeroU32,
    /// Days that an unused repository stays on a worker's disk
    #[arg(long, env = "PLORI_DISK_IDLE_DAYS", value_name = "N", default_value = "14", value_parser = values::days)]
    disk_idle_days: u32,
    /// Space for all of a worker's repositories; above it, the least recently used go
    #[arg(long, env = "PLORI_DISKS_MB", value_name = "N", default_value = "102400", value_parser = values::positive)]
    disks_mb: NonZeroU32,

    #[command(flatten)]
    pub model: ModelSettings,
    #[command(flatten)]
    sandbox: SandboxSettings,
}

impl WorkerSettings {
    /// A sandbox that has just run a command.
    pub async fn proven_sandbox(&self, data_dir: &DataDir) -> Result<(Sandbox, Isolation), plori_sandbox::Error> {
        self.sandbox.proven(data_dir.path()).await
    }

    pub fn disk_limits(&self) -> plori_workspace::Limits {
        plori_workspace::Limits {
            repository_bytes: megabytes(self.max_repository_mb),
            diff_bytes: megabytes(self.max_diff_mb),
            stall: seconds(self.git_stall_seconds),
            idle: days(self.disk_idle_days),
            disks_bytes: megabytes(self.disks_mb),
            ..Default::default()
        }
    }
}

pub(super) fn megabytes(count: NonZeroU32) -> u64 {
    u64::from(count.get()) << 20
}
