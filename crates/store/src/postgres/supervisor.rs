//! Keeps one Postgres running.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, bail};
use nix::sys::signal::{SIGINT, kill};
use nix::unistd::Pid;

use super::cluster::{self, Cluster};
use super::wait_for;

const RESTART_DELAY: Duration = Duration::from_millis(500);

pub struct Supervisor {
    state: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared(Mutex<State>);

#[derive(Default)]
struct State {
    stopping: bool,
    /// Reaped only under the lock, so its id is never another process's when it is signalled.
    running: Option<Child>,
    last_failure: Option<anyhow::Error>,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Supervisor {
    pub fn start(cluster: Cluster) -> anyhow::Result<Self> {
        let folder = cluster.folder().to_owned();
        let state = Arc::new(Shared::default());
        // Linux ties a child's parent-death signal to the thread that spawned it, so that thread must be our own.
        let thread = std::thread::Builder::new().name("postgres".into()).spawn({
            let state = state.clone();
            move || keep_running(&cluster, &state)
        })?;
        let supervisor = Self { state, thread: Some(thread) };
        wait_for("Postgres to start", || {
            let mut state = supervisor.state.lock();
            match state.last_failure.take() {
                Some(failure) => Ok(Some(Err(failure))),
                None => Ok((state.running.is_some() && cluster::is_ready(&folder)?).then_some(Ok(()))),
            }
        })??;
        Ok(supervisor)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.stopping = true;
        if let Some(child) = &state.running {
            // A "fast" shutdown: ends sessions, writes a checkpoint and exits.
            let _ = kill(Pid::from_raw(child.id().cast_signed()), SIGINT);
        }
        drop(state);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

fn keep_running(cluster: &Cluster, state: &Shared) {
    while let Err(failure) = run_once(cluster, state) {
        tracing::error!(target: "postgres", "{failure:#}");
        state.lock().last_failure = Some(failure);
        std::thread::park_timeout(RESTART_DELAY);
        if state.lock().stopping {
            return;
        }
    }
}

/// Returns `Ok` only when asked to stop.
fn run_once(cluster: &Cluster, shared: &Shared) -> anyhow::Result<()> {
    let occupancy = cluster.occupy()?;
    let log = {
        let mut state = shared.lock();
        if state.stopping {
            return Ok(());
        }
        state.running.insert(cluster.spawn(occupancy)?).stderr.take().context("Postgres has no log")?
    };

    let mut last_complaint = String::new();
    for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if line.starts_with("LOG:") || shared.lock().stopping {
            tracing::debug!(target: "postgres", "{line}");
        } else {
            tracing::warn!(target: "postgres", "{line}");
            last_complaint = line.into_owned();
        }
    }

    let mut state = shared.lock();
    let status = state.running.take().context("Postgres was not running")?.wait()?;
    if state.stopping {
        return Ok(());
    }
    bail!("Postgres in {} stopped ({status}). {last_complaint}", cluster.folder().display())
}
