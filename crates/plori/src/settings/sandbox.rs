//! The sandbox's settings, the same for a worker, a terminal and a runner.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use plori_sandbox::{Egress, Isolation, Sandbox, SandboxConfig};

use super::seconds;
use super::values::{self, List};
use super::worker::megabytes;

#[derive(clap::Args, Clone)]
#[group(skip)]
#[command(next_help_heading = "Sandbox settings")]
pub struct SandboxSettings {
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
}

impl SandboxSettings {
    /// A sandbox that has just run a command. It keeps its files under `folder`, which commands never see.
    pub async fn proven(&self, folder: &Path) -> Result<(Sandbox, Isolation), plori_sandbox::Error> {
        let sandbox = Sandbox::new(SandboxConfig {
            mounts: List::items(&self.sandbox_mounts),
            hidden: vec![folder.into()],
            egress: self.egress_allow.clone().unwrap_or_default(),
            limits: plori_sandbox::Limits {
                memory: megabytes(self.sandbox_memory_mb),
                processes: self.sandbox_processes.get().into(),
                disk: megabytes(self.sandbox_disk_mb),
                setup_time: seconds(self.setup_seconds),
            },
        })?;
        let isolation = sandbox.probe(folder).await?;
        Ok((sandbox, isolation))
    }
}
