//! What callers ask for, as plain data.

use std::any::Any;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::Egress;

#[derive(Debug, Clone, Default)]
pub struct SandboxConfig {
    /// Folders shown read-only, besides the system's and the toolchains found on `PATH`.
    pub mounts: Vec<PathBuf>,
    /// Folders never shown, even when they lie below one that is.
    pub hidden: Vec<PathBuf>,
    pub egress: Egress,
    pub limits: Limits,
}

/// What one session may use.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// In bytes.
    pub memory: u64,
    /// Threads count too.
    pub processes: u64,
    /// In bytes.
    pub disk: u64,
    pub setup_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 4 << 30, processes: 2048, disk: 20 << 30, setup_time: Duration::from_secs(600) }
    }
}

/// What a session sees.
#[derive(Clone)]
pub struct Spec {
    pub storage: Storage,
    /// Where the session keeps what it writes, in a folder of its own.
    pub layers: PathBuf,
    /// Folders shown read-only: the path outside, then the path inside.
    pub folders: Vec<(PathBuf, PathBuf)>,
    /// Read-only files: the path inside, then the content.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// Whether the egress proxy serves this session.
    pub network: bool,
    /// Kept until the last process and mount are gone, such as the lease on the storage.
    pub hold: Option<Arc<dyn Any + Send + Sync>>,
}

#[derive(Debug, Clone)]
pub enum Storage {
    /// Writes go to this folder, which [`Sandbox::create_storage`](crate::Sandbox::create_storage) made.
    Lasting(PathBuf),
    /// Writes go to a new layer over these folders, topmost first. They must not change while the session lasts.
    Overlay(Vec<PathBuf>),
}

impl Spec {
    pub fn new(storage: Storage, layers: PathBuf) -> Self {
        Self { storage, layers, folders: Vec::new(), files: Vec::new(), network: false, hold: None }
    }
}

#[derive(Debug, Clone)]
pub struct Command {
    /// For `sh -c`.
    pub script: String,
    pub folder: String,
    /// Set after the sandbox's own variables, in order.
    pub env: Vec<(String, String)>,
    pub timeout: Duration,
}

impl Command {
    pub fn new(script: impl Into<String>, timeout: Duration) -> Self {
        Self { script: script.into(), folder: crate::WORKSPACE.into(), env: Vec::new(), timeout }
    }
}

/// What a probe found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Isolation {
    pub cgroups: bool,
}

impl Isolation {
    /// What is weaker here than it should be, and how to mend it.
    pub fn weaker(&self) -> Option<&'static str> {
        (!self.cgroups).then_some(
            "no cgroup is delegated to this process, so memory is limited for each process rather than for a whole \
             command, and one greedy command can slow or exhaust the machine; run it as root, in a systemd unit with \
             Delegate=yes, or under `systemd-run --user --scope -p Delegate=yes`",
        )
    }
}

impl fmt::Display for Isolation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.weaker() {
            None => formatter.write_str("bubblewrap with seccomp and cgroup limits"),
            Some(weaker) => write!(formatter, "bubblewrap with seccomp, but {weaker}"),
        }
    }
}
