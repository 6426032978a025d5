//! The sandbox proper.

mod capture;
mod cgroup;
mod credentials;
mod disk;
mod environment;
mod launch;
mod layer;
mod namespaces;
mod probe;
mod proxy;
mod route;
mod seccomp;
mod session;
mod supervise;
mod toolchains;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, fs, io};

use tokio::sync::watch;

pub use self::layer::Layer;
pub use self::session::Session;
use self::{cgroup::Cgroups, environment::Environment, route::Routes, toolchains::Toolchains};
use crate::{Error, Limits, SandboxConfig, Spec};

/// The user and group that commands really are when the service is root. No distribution hands this id out, so no
/// other process on the machine may inspect them, as it could if they were `nobody`.
const UNPRIVILEGED: u32 = 60_999;

#[derive(Clone)]
pub struct Sandbox(Arc<Host>);

/// What was learnt about this machine at the start.
struct Host {
    bubblewrap: PathBuf,
    /// The id to become, if we are root.
    user: Option<u32>,
    limits: Limits,
    hidden: Vec<PathBuf>,
    toolchains: Toolchains,
    environment: Environment,
    routes: Arc<Routes>,
    seccomp: Vec<u8>,
    cgroups: Option<Cgroups>,
    stopping: AtomicBool,
    /// Has one receiver for each layer that is still on the disk.
    layers: watch::Sender<()>,
}

/// Reads one of the service's own environment variables.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Sandbox {
    pub fn new(config: SandboxConfig) -> Result<Self, Error> {
        let variables = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let bubblewrap = which::which("bwrap").map_err(|_| {
            Error::Unavailable(
                "bubblewrap is not installed: install it, with `apt install bubblewrap` on Debian".into(),
            )
        })?;
        Ok(Self(Arc::new(Host {
            bubblewrap,
            user: nix::unistd::geteuid().is_root().then_some(UNPRIVILEGED),
            limits: config.limits,
            toolchains: Toolchains::find(&variables, &config.mounts)?,
            environment: Environment::new(&variables, &config.egress)?,
            routes: Arc::new(Routes::new(config.egress, &variables)),
            hidden: config.hidden,
            seccomp: seccomp::filter()?,
            cgroups: Cgroups::find(),
            stopping: AtomicBool::new(false),
            layers: watch::Sender::new(()),
        })))
    }

    pub async fn session(&self, spec: Spec) -> Result<Session, Error> {
        Session::open(self.0.clone(), spec).await
    }

    /// Creates a folder that commands may write, if it is not there.
    pub fn create_storage(&self, path: &Path) -> Result<(), Error> {
        self.0.create_folder(path).during("create its storage")
    }

    /// Deletes the layers that a killed process left in `layers`. It blocks.
    pub fn remove_abandoned_layers(&self, layers: &Path) {
        layer::remove_abandoned(layers);
    }

    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// The commands' `PATH`, on which nothing is writable.
    pub fn path(&self) -> &str {
        &self.0.toolchains.path
    }

    pub fn toolchains(&self) -> Vec<&'static str> {
        self.0.toolchains.names.clone()
    }

    /// Ends every command, starts no more, and gives dropped sessions a few seconds to clean up. Call it before exiting.
    pub async fn settled(&self) {
        self.0.stopping.store(true, Ordering::Relaxed);
        let _ = tokio::time::timeout(Duration::from_secs(10), self.0.layers.closed()).await;
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Sandbox").field("limits", &self.0.limits).finish_non_exhaustive()
    }
}

impl Host {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)?;
        std::os::unix::fs::lchown(path, self.user, self.user)
    }
}

trait During<T> {
    fn during(self, action: impl Into<String>) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, action: impl Into<String>) -> Result<T, Error> {
        self.map_err(|error| Error::Io { action: action.into(), source: error.into() })
    }
}

/// The result of a system call that the `nix` crate does not wrap.
fn checked(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
