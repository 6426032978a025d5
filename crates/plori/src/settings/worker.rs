//! The settings that only a worker uses.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use plori_sandbox::{Egress, Isolation, Sandbox, SandboxConfig};

use super::values::{self, List};
use super::{DataDir, days, seconds};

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

    /// Hosts that set-up may reach, or `none`. By default, any public HTTPS host
    #[arg(long, env = "PLORI_EGRESS_ALLOW", value_name = "HOSTS")]
    egress_allow: Option<Egress>,
    /// Folders that commands may read, besides the toolchains on `PATH`. Never one that holds credentials
    #[arg(long, env = "PLORI_SANDBOX_MOUNTS", value_name = "FOLDERS", value_parser = values::folders)]
    sandbox_mounts: Option<List<PathBuf>>,
    /// Memory of one sandbox
    #[arg(long, env = "PLORI_SANDBOX_MEMORY_MB", value_name = "N", default_value = "4096", value_parser = values::positive)]
    sandbox_memory_mb: NonZeroU32,
    /// Processes and threads of one sandbox
    #[arg(long, env = "PLORI_SANDBOX_PROCESSES", value_name = "N", default_value = "2048", value_parser = values::positive)]
    sandbox_processes: NonZeroU32,
    /// What one sandbox may write
    #[arg(long, env = "PLORI_SANDBOX_DISK_MB", value_name = "N", default_value = "20480", value_parser = values::positive)]
    sandbox_disk_mb: NonZeroU32,
    /// Time limit of a checkout's set-up
    #[arg(long, env = "PLORI_SETUP_SECONDS", value_name = "N", default_value = "600", value_parser = values::positive)]
    setup_seconds: NonZeroU32,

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
}

impl WorkerSettings {
    /// A sandbox that has just run a command.
    pub async fn proven_sandbox(&self, data_dir: &DataDir) -> Result<(Sandbox, Isolation), plori_sandbox::Error> {
        let sandbox = Sandbox::new(SandboxConfig {
            mounts: List::items(&self.sandbox_mounts),
            hidden: vec![data_dir.path().into()],
            egress: self.egress_allow.clone().unwrap_or_default(),
            limits: plori_sandbox::Limits {
                memory: megabytes(self.sandbox_memory_mb),
                processes: self.sandbox_processes.get().into(),
                disk: megabytes(self.sandbox_disk_mb),
                setup_time: seconds(self.setup_seconds),
            },
        })?;
        let isolation = sandbox.probe(data_dir.path()).await?;
        Ok((sandbox, isolation))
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

fn megabytes(count: NonZeroU32) -> u64 {
    u64::from(count.get()) << 20
}
