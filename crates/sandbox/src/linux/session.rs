//! A series of commands that share their files and their loopback.

use std::any::Any;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::{io, thread};

use tokio::sync::watch;

use super::cgroup::Group;
use super::disk::Meter;
use super::layer::{Layer, TEMPORARY};
use super::namespaces::Namespaces;
use super::proxy::{self, Door, Proxy};
use super::supervise::{self, Leash};
use super::{During, Host, view};
use crate::{Command, Error, Output, Spec, Storage};

/// The kernel's limit on one argument, less room for a variable's name.
const MAX_ARGUMENT_BYTES: usize = 127 << 10;

/// Dropping a session kills its processes and deletes its layer. Dropping a command's future kills that command.
pub struct Session {
    services: Vec<Leash>,
    proxy: Option<Proxy>,
    shared: Arc<Shared>,
    _farewell: Farewell,
    gone: watch::Sender<()>,
}

/// What must outlast every process of the session. The fields are dropped in this order.
pub(super) struct Shared {
    pub host: Arc<Host>,
    pub network: bool,
    pub meter: Mutex<Meter>,
    pub namespaces: Namespaces,
    pub cgroup: Option<Group>,
    _hold: Option<Arc<dyn Any + Send + Sync>>,
    layer: Layer,
    _present: watch::Receiver<()>,
}

/// Lets go of the session on another thread, because unmounting waits for the kernel.
struct Farewell(Option<Arc<Shared>>);

impl Drop for Farewell {
    fn drop(&mut self) {
        let shared = self.0.take();
        let _ = thread::Builder::new().spawn(move || drop(shared));
    }
}

impl Session {
    pub(super) async fn open(host: Arc<Host>, spec: Spec) -> Result<Self, Error> {
        if host.stopping.load(Ordering::Relaxed) {
            return Err(Error::ShuttingDown);
        }
        let (gone, present) = watch::channel(());
        let routes = host.routes.clone();
        let building = tokio::task::spawn_blocking(move || Shared::build(host, spec, present));
        let (shared, doors) = building.await.map_err(io::Error::other).during("start a session")??;
        let proxy = doors.map(|doors| Proxy::serve(routes, doors)).transpose().during("start its proxy")?;
        let shared = Arc::new(shared);
        Ok(Self { services: Vec::new(), proxy, _farewell: Farewell(Some(shared.clone())), shared, gone })
    }

    /// Runs a command until its shell exits, then kills whatever it left running.
    pub async fn run(&self, command: Command) -> Result<Output, Error> {
        check(&command)?;
        Ok(supervise::run(self.shared.clone(), command, false).await?.0)
    }

    /// Like [`run`](Self::run), but what the command leaves running lasts as long as the session.
    pub async fn start(&mut self, command: Command) -> Result<Output, Error> {
        check(&command)?;
        let (output, leash) = supervise::run(self.shared.clone(), command, true).await?;
        self.services.push(leash);
        Ok(output)
    }

    /// The first few connections that the proxy did not make since the last call, as sentences without a full stop.
    pub fn take_refusals(&self) -> Vec<String> {
        self.proxy.as_ref().map(Proxy::take_refusals).unwrap_or_default()
    }

    /// Waits until nothing of the session runs or is mounted, so that what it wrote can no longer change.
    pub async fn close(self) -> Layer {
        let (layer, gone) = (self.shared.layer.clone(), self.gone.clone());
        drop(self);
        gone.closed().await;
        layer
    }
}

impl Shared {
    fn build(host: Arc<Host>, spec: Spec, present: watch::Receiver<()>) -> Result<(Self, Option<Vec<Door>>), Error> {
        let layer = Layer::create(&host, &spec.layers).during("create a layer")?;
        let cgroup = host.cgroups.as_ref().map(|cgroups| cgroups.create(&host.limits));
        let cgroup = cgroup.transpose().during("create a cgroup")?;
        let (namespaces, doors) = Namespaces::create(host.user.is_some(), || {
            view::build(&host, &spec, &layer)?;
            spec.network.then(|| proxy::open_doors(&host.routes)).transpose().during("start its proxy")
        })?;
        let mut written = TEMPORARY.map(|(name, _)| layer.folder().join(name)).to_vec();
        written.push(match spec.storage {
            Storage::Lasting(folder) => folder,
            Storage::Overlay(_) => layer.path(),
        });
        let meter = Mutex::new(Meter::new(written, host.limits.disk));
        let network = spec.network;
        Ok((Self { host, network, meter, namespaces, cgroup, _hold: spec.hold, layer, _present: present }, doors))
    }
}

fn check(command: &Command) -> Result<(), Error> {
    let variables = command.env.iter().flat_map(|(name, value)| [name, value]);
    let mut arguments = variables.chain([&command.script, &command.folder]);
    if command.env.iter().any(|(name, _)| name.is_empty() || name.contains('=')) {
        Err(Error::BadCommand("a variable's name is empty or holds `=`"))
    } else if arguments.clone().any(|argument| argument.contains('\0')) {
        Err(Error::BadCommand("it holds a NUL character"))
    } else if arguments.any(|argument| argument.len() > MAX_ARGUMENT_BYTES) {
        Err(Error::BadCommand("it is longer than 127 KB"))
    } else {
        Ok(())
    }
}
