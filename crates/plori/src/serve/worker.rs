//! Starts the worker once its sandbox has been seen to work, and keeps `/readyz` true to the sandbox's state.

use std::time::Duration;

use plori_sandbox::Sandbox;
use plori_store::Store;
use plori_workspace::Disks;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::settings::{DataDir, Settings, WorkerSettings, advice, seconds};

type Readiness = watch::Sender<Result<(), String>>;

const PROBE_WHILE_BROKEN: Duration = Duration::from_secs(2);
const PROBE_WHILE_WORKING: Duration = Duration::from_secs(60);
const LONGEST_CLEAN_UP: Duration = Duration::from_secs(10);

pub struct Worker<'a> {
    config: plori_worker::Config,
    prober: Prober<'a>,
    sandbox: Option<Sandbox>,
}

struct Prober<'a> {
    settings: &'a Settings,
    worker: &'a WorkerSettings,
    data_dir: DataDir,
    readiness: &'a Readiness,
}

impl<'a> Worker<'a> {
    pub async fn prepare(
        settings: &'a Settings,
        worker: &'a WorkerSettings,
        readiness: &'a Readiness,
    ) -> anyhow::Result<Self> {
        let endpoint = worker.model.endpoint()?;
        if endpoint.is_none() {
            advice::NO_MODEL.lines().for_each(|line| tracing::warn!("{line}"));
        }
        let data_dir = settings.data_dir()?;
        let config = plori_worker::Config {
            name: data_dir.worker_name()?,
            endpoint,
            concurrency: worker.worker_runs.get(),
            drain: Duration::from_secs(worker.drain_seconds.into()),
            lease: seconds(worker.lease_seconds),
            token_wait: seconds(worker.token_wait_seconds),
        };
        let prober = Prober { settings, worker, data_dir, readiness };
        Ok(Self { config, sandbox: prober.open().await?, prober })
    }

    pub async fn run(self, store: Store, stop: CancellationToken) -> anyhow::Result<()> {
        let Self { config, prober, mut sandbox } = self;
        let sandbox = loop {
            if let Some(sandbox) = sandbox {
                break sandbox;
            }
            if stop.run_until_cancelled(tokio::time::sleep(PROBE_WHILE_BROKEN)).await.is_none() {
                return Ok(());
            }
            sandbox = prober.open().await?;
        };
        let disks = Disks::open(&prober.data_dir.workspaces(), Some(sandbox.clone()), prober.worker.disk_limits());
        let outcome = tokio::select! {
            outcome = tokio::spawn(plori_worker::run(store, disks, config, stop)) => outcome?,
            never = prober.watch(&sandbox) => match never {},
        };
        let _ = tokio::time::timeout(LONGEST_CLEAN_UP, sandbox.settled()).await;
        outcome
    }
}

impl Prober<'_> {
    /// `None` while the sandbox does not work.
    async fn open(&self) -> anyhow::Result<Option<Sandbox>> {
        let proven = self.worker.proven_sandbox(&self.data_dir).await;
        if let Some(weaker) = proven.as_ref().ok().and_then(|(_, isolation)| isolation.weaker()) {
            self.settings.accept_weaker_sandbox(weaker)?;
            tracing::warn!("{weaker}");
        }
        self.report(proven.as_ref().err());
        Ok(proven.ok().map(|(sandbox, _)| sandbox))
    }

    async fn watch(&self, sandbox: &Sandbox) -> std::convert::Infallible {
        loop {
            let working = self.readiness.borrow().is_ok();
            tokio::time::sleep(if working { PROBE_WHILE_WORKING } else { PROBE_WHILE_BROKEN }).await;
            self.report(sandbox.probe(self.data_dir.path()).await.as_ref().err());
        }
    }

    fn report(&self, failure: Option<&plori_sandbox::Error>) {
        // Anyone can read /readyz, so the cause, which may name paths, goes only to the log.
        let state = failure.map_or(Ok(()), |_| Err("The sandbox does not work. Run `plori doctor`.".into()));
        match (self.readiness.send_replace(state), failure) {
            (Ok(()), Some(failure)) => tracing::error!("the sandbox does not work: {failure}"),
            (Err(_), None) => tracing::info!("the sandbox works now"),
            _ => {}
        }
    }
}
