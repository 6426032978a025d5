//! Runs one review in this process, for `plori review` and `plori runner`.

mod progress;

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use plori_agent::{Dismissals, Job, Limits, Links, Reviewed};
use plori_llm::Endpoint;
use plori_review::{Event, Failure, ModelRequest, ReviewRequest};
use plori_sandbox::Sandbox;
use plori_workspace::{Disks, Workspace};
use tokio::signal::unix::{Signal, SignalKind, signal};

pub use self::progress::Progress;
use crate::settings::SandboxSettings;

pub struct Engine {
    pub disks: Disks,
    sandbox: Option<Sandbox>,
}

impl Engine {
    /// Keeps its disks in `folder`. Without a sandbox, reviews go on and run nothing.
    pub async fn start(folder: &Path, settings: &SandboxSettings, progress: &Progress) -> Self {
        let proven = settings.proven(folder).await;
        let proven = proven.inspect_err(|error| progress.warn(&format!("No command can be run. {error}")));
        let sandbox = proven.ok().map(|(sandbox, _)| sandbox);
        Self { disks: Disks::open(&folder.join("workspaces"), sandbox.clone(), Default::default()), sandbox }
    }

    /// Ends whatever still runs in a sandbox.
    pub async fn stop(&self) {
        if let Some(sandbox) = &self.sandbox {
            sandbox.settled().await;
        }
    }
}

/// A first review, paid for by whoever runs it.
pub fn job(request: ReviewRequest, head_trusted: bool, endpoint: Endpoint, seconds: u32) -> Job {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Job {
        request,
        head_trusted,
        endpoint,
        limits: Limits { time: std::time::Duration::from_secs(seconds.into()), ..Limits::default() },
        earlier: None,
        memory: Vec::new(),
        requested_at: i64::try_from(now.as_millis()).unwrap_or(i64::MAX),
        links: Links::default(),
    }
}

/// Carries out the job, and adds each model request to `ledger` as it ends.
pub async fn review(
    workspace: Workspace,
    job: Job,
    dismissals: Dismissals,
    progress: &mut Progress,
    ledger: &mut Vec<ModelRequest>,
) -> Result<Reviewed, Failure> {
    let mut record = |event: Event| {
        progress.show(&event);
        if let Event::ModelRequest(request) = event {
            ledger.push(request);
        }
    };
    let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
    let mut review = Box::pin(plori_agent::review(workspace, job, dismissals, sender));
    let outcome = loop {
        tokio::select! {
            outcome = &mut review => break outcome,
            Some(event) = events.recv() => record(event),
        }
    };
    drop(review);
    while let Ok(event) = events.try_recv() {
        record(event);
    }
    outcome
}

/// The signals that ask us to stop. Once this exists they no longer kill the process, so it can clean up.
pub struct Interruption([(SignalKind, Signal); 3]);

impl Interruption {
    pub fn listen() -> std::io::Result<Self> {
        let listen = |kind| signal(kind).map(|stream| (kind, stream));
        Ok(Self([listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?, listen(SignalKind::hangup())?]))
    }

    /// Runs `work`, or drops it on a signal and gives the exit status that a shell would.
    pub async fn guard<T>(&mut self, work: impl Future<Output = T>) -> Result<T, u8> {
        let [first, second, third] = &mut self.0;
        let kind = tokio::select! {
            outcome = work => return Ok(outcome),
            _ = first.1.recv() => first.0,
            _ = second.1.recv() => second.0,
            _ = third.1.recv() => third.0,
        };
        Err(128 + kind.as_raw_value() as u8)
    }
}
