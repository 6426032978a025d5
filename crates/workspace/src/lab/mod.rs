//! Where a review runs commands: lasting checkouts, their set-up, and throwaway layers over them.

mod bench;
mod prepare;
mod problem;
mod shell;
mod slots;
mod steps;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt, Shared};
use plori_review::CommitId;
pub use plori_sandbox::{Exit, Kill, Output};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::bench::Bench;
use self::prepare::Prepared;
pub use self::shell::{Shell, is_writable_path};
use self::slots::Role;
use crate::Workspace;

/// Set-up that no command has asked for yet may take half the processors, however many reviews are running.
static UNASKED: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, |count| count.get().div_ceil(2))));
/// And it lets the review's first request to the model go first.
const UNASKED_DELAY: Duration = Duration::from_millis(200);

#[derive(Debug, Clone)]
pub struct LabPlan {
    pub head: CommitId,
    pub merge_base: CommitId,
    pub head_trusted: bool,
    /// Replaces the commands chosen from lock files.
    pub setup: Option<String>,
    pub services: Option<String>,
    pub env: BTreeMap<String, String>,
    pub changed_paths: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct SetupReport {
    pub commit: CommitId,
    pub command: String,
    pub output: Output,
    /// One sentence that names the cause of a failure. It quotes the command's output.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum LabError {
    #[error("{0}")]
    SetupFailed(String),
    #[error("{0}")]
    ServicesFailed(String),
    #[error("{0}")]
    BadPath(String),
    #[error("{0}")]
    Unavailable(String),
}

impl From<plori_sandbox::Error> for LabError {
    fn from(error: plori_sandbox::Error) -> Self {
        Self::Unavailable(format!("Could not run a command: {error}."))
    }
}

impl From<crate::Error> for LabError {
    fn from(error: crate::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<std::io::Error> for LabError {
    fn from(error: std::io::Error) -> Self {
        crate::Error::from(error).into()
    }
}

/// One review's place to run commands. Dropping it and its shells kills all that they started.
pub struct Lab(Arc<Inner>);

struct Inner {
    bench: Arc<Bench>,
    head: Preparation,
    base: Preparation,
    finished: AtomicBool,
    abandoned: CancellationToken,
}

/// A revision's checkout and set-up. It begins when first awaited, and stops when its last clone is dropped.
type Preparation = Shared<BoxFuture<'static, Result<Arc<Prepared>, LabError>>>;

fn preparation(work: impl Future<Output = Result<Prepared, LabError>> + Send + 'static) -> Preparation {
    let spawned = async move {
        let outcome = AbortOnDropHandle::new(tokio::spawn(work)).await;
        outcome.unwrap_or_else(|error| Err(std::io::Error::other(error).into())).map(Arc::new)
    };
    spawned.boxed().shared()
}

impl Workspace {
    /// None without a sandbox. Returns at once: set-up goes on in the background, and only commands wait for it.
    pub fn lab(&self, plan: LabPlan, on_setup: impl Fn(SetupReport) + Send + Sync + 'static) -> Option<Lab> {
        let bench = Arc::new(Bench::new(self, plan, Arc::new(on_setup))?);
        let plan = &bench.plan;
        let base = preparation(prepare::lasting(bench.clone(), Role::Base));
        let (head, trusted) = if plan.head == plan.merge_base {
            (base.clone(), Role::Base)
        } else if plan.head_trusted {
            (preparation(prepare::lasting(bench.clone(), Role::Head)), Role::Head)
        } else {
            (preparation(prepare::untrusted(bench.clone(), base.clone())), Role::Base)
        };
        let lasting = if trusted == Role::Head { head.clone() } else { base.clone() };
        let abandoned = bench.disk.warming.child_token();
        tokio::spawn(abandoned.clone().run_until_cancelled_owned(warm(bench.clone(), lasting, head.clone())));
        Some(Lab(Arc::new(Inner { bench, head, base, finished: AtomicBool::new(false), abandoned })))
    }
}

/// Sets the head up while the model reads. A checkout with nothing to set up is quick, so that waits for a command.
async fn warm(bench: Arc<Bench>, lasting: Preparation, head: Preparation) -> Option<()> {
    let turn = async {
        tokio::time::sleep(UNASKED_DELAY).await;
        let permit = UNASKED.acquire().await.ok()?;
        (!bench.steps(&bench.plan.head).await.ok()?.is_empty()).then_some(permit)
    };
    let _permit = bench.ended.run_until_cancelled(turn).await??;
    let _ = lasting.await;
    bench.ended.run_until_cancelled(head).await.map(drop)
}

impl Lab {
    /// A throwaway layer over the head, for one conversation. Nothing happens until its first command.
    pub fn shell(&self) -> Shell {
        Shell::new(self.0.clone())
    }

    /// Runs `command` in a clean layer over the head or the merge base, with `files` written into it first.
    pub async fn trial(
        &self,
        commit: &CommitId,
        files: &[(String, Vec<u8>)],
        command: &str,
        timeout: Duration,
    ) -> Result<Output, LabError> {
        let Inner { bench, head, base, .. } = &*self.0;
        let revision = match commit {
            commit if *commit == bench.plan.head => head,
            commit if *commit == bench.plan.merge_base => base,
            _ => return Err(LabError::Unavailable(format!("Commit {} is not part of this review.", commit.short()))),
        };
        shell::trial(bench, revision.clone(), files, command, timeout).await
    }

    /// Lets set-up of a trusted commit carry on after the lab is dropped, within its time limit, to warm the next run.
    pub fn finish(&self) {
        self.0.finished.store(true, Ordering::Relaxed);
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.bench.end();
        if !*self.finished.get_mut() {
            self.abandoned.cancel();
        }
    }
}
