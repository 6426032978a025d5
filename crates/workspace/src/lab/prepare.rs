//! Brings a checkout to a commit and sets it up. Git does its part inside the sandbox too, since a checkout holds
//! whatever an earlier set-up left there.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use plori_review::CommitId;
use plori_sandbox::{Command, Exit, Kill, Layer, Session, Spec, Storage, remove_tree};
use sha2::{Digest, Sha256};

use super::bench::{Bench, REPOSITORY};
use super::slots::{self, Claim, Done, Lease, Role, State};
use super::steps::Step;
use super::{LabError, Preparation, SetupReport, problem};

const CHECKOUT: &str = include_str!("scripts/checkout.sh");
const FINGERPRINT: &str = include_str!("scripts/fingerprint.sh");
/// After this many failures in a row the checkout itself is suspect, and the next set-up starts from nothing.
const MAX_FAILURES: u32 = 2;
const AWAIT_OTHER_RUN: Duration = Duration::from_millis(100);

/// A revision on which overlays may stand. Its folders do not change while this lives.
pub struct Prepared {
    pub commit: CommitId,
    pub steps: Vec<Step>,
    /// Why set-up failed, if it did.
    pub failure: Option<String>,
    /// When set-up last wrote, if there was any.
    pub built_at: Option<SystemTime>,
    ground: Ground,
}

enum Ground {
    Lasting(Arc<Lease>),
    Over(Layer, Arc<Prepared>),
}

impl Prepared {
    /// For a new layer over this revision.
    pub fn spec(self: &Arc<Self>, bench: &Bench) -> Spec {
        bench.spec(Storage::Overlay(self.folders()), self.clone())
    }

    fn folders(&self) -> Vec<PathBuf> {
        match &self.ground {
            Ground::Lasting(lease) => vec![lease.storage()],
            Ground::Over(layer, base) => [vec![layer.path()], base.folders()].concat(),
        }
    }
}

/// Prepares a trusted commit on the lasting disk.
pub async fn lasting(bench: Arc<Bench>, role: Role) -> Result<Prepared, LabError> {
    let commit = if role == Role::Base { &bench.plan.merge_base } else { &bench.plan.head };
    let steps = fetch(&bench, commit).await?;
    let key = format!("{commit} {steps:?} {:?} {} {CHECKOUT}", bench.plan.env, bench.sandbox.path());
    let key = hex::encode(Sha256::digest(key));
    let mut damaged = false;
    let (lease, before) = loop {
        let (folder, key) = (bench.folder(), key.clone());
        match blocking(move || slots::claim(&folder, role, &key, !damaged)).await? {
            Claim::Free(lease, before) => break (Arc::new(lease), before),
            Claim::Awaited => tokio::time::sleep(AWAIT_OTHER_RUN).await,
            Claim::Ready(lease, Done { fingerprint: expected, built_at }) => {
                let lease = Arc::new(lease);
                if is_intact(&bench, &lease, commit, &expected).await {
                    let ground = Ground::Lasting(lease);
                    return Ok(Prepared { commit: commit.clone(), steps, failure: None, built_at, ground });
                }
                damaged = true;
            }
        }
    };
    let from_nothing = damaged || before.failures >= MAX_FAILURES;
    if !from_nothing && lease.storage().exists() {
        // A set-up that was cut short may have written until a moment ago.
        outwait(before.done.map_or(Some(SystemTime::now()), |done| done.built_at)).await;
    }
    let session = move_to(&bench, &lease, commit, !steps.is_empty(), from_nothing).await?;
    let failure = set_up(&bench, &session, commit, &steps).await?;
    let fingerprint = fingerprint(&bench, &session, commit).await.filter(|_| failure.is_none());
    session.close().await;

    let built_at = (!steps.is_empty()).then(SystemTime::now);
    let failures = match &failure {
        None => 0,
        Some((Exit::Killed(Kill::Disk), _)) => MAX_FAILURES,
        Some(_) if from_nothing => 1,
        Some(_) => before.failures + 1,
    };
    lease.save(&State { key, done: fingerprint.map(|fingerprint| Done { fingerprint, built_at }), failures })?;
    lease.share()?;
    let failure = failure.map(|(_, problem)| problem);
    Ok(Prepared { commit: commit.clone(), steps, failure, built_at, ground: Ground::Lasting(lease) })
}

/// Prepares an untrusted head in a layer over its base, which is thrown away with the review.
pub async fn untrusted(bench: Arc<Bench>, base: Preparation) -> Result<Prepared, LabError> {
    let commit = &bench.plan.head;
    let work = async {
        let (steps, base) = tokio::try_join!(fetch(&bench, commit), base)?;
        outwait(base.built_at).await;
        let session = bench.sandbox.session(Spec { network: !steps.is_empty(), ..base.spec(&bench) }).await?;
        check_out(&bench, &session, commit).await?;
        let failure = set_up(&bench, &session, commit, &steps).await?.map(|(_, problem)| problem);
        let ground = Ground::Over(session.close().await, base);
        Ok(Prepared {
            commit: commit.clone(),
            built_at: (!steps.is_empty()).then(SystemTime::now),
            steps,
            failure,
            ground,
        })
    };
    bench
        .ended
        .run_until_cancelled(work)
        .await
        .unwrap_or_else(|| Err(io::Error::from(io::ErrorKind::Interrupted).into()))
}

/// Waits until a file written now is plainly newer than anything written at `built_at`. Python's bytecode, for one,
/// counts in whole seconds, and would take an edit of the same size for the source that it was compiled from.
pub async fn outwait(built_at: Option<SystemTime>) {
    // Files are stamped by a clock that lags by up to one tick of the kernel.
    const LAG: Duration = Duration::from_millis(20);
    let Some(built_at) = built_at.and_then(|time| time.duration_since(UNIX_EPOCH).ok()) else { return };
    let next_second = UNIX_EPOCH + Duration::from_secs(built_at.as_secs() + 1) + LAG;
    if let Ok(wait) = next_second.duration_since(SystemTime::now()) {
        tokio::time::sleep(wait.min(Duration::from_secs(1) + LAG)).await;
    }
}

/// Puts the commit's files on disk, and gives its set-up.
async fn fetch(bench: &Arc<Bench>, commit: &CommitId) -> Result<Vec<Step>, LabError> {
    // The base's files too, so that `git diff` works in a command.
    let snapshots = bench.with_workspace(|workspace| async move {
        workspace.snapshot(commit).await?;
        workspace.snapshot(&bench.plan.merge_base).await
    });
    let (_, steps) = tokio::try_join!(snapshots, bench.steps(commit))?;
    let sweeper = bench.clone();
    tokio::task::spawn_blocking(move || sweeper.sandbox.remove_abandoned_layers(&sweeper.layers()));
    Ok(steps)
}

/// If the checkout will not move, tries an empty one, and then a freshly fetched mirror.
async fn move_to(
    bench: &Arc<Bench>,
    lease: &Arc<Lease>,
    commit: &CommitId,
    network: bool,
    from_nothing: bool,
) -> Result<Session, LabError> {
    let attempt = async |wipe: bool| {
        let (sandbox, held) = (bench.sandbox.clone(), lease.clone());
        blocking(move || {
            if wipe || !held.storage().is_dir() {
                remove_tree(&held.storage())?;
            }
            sandbox.create_storage(&held.storage()).map_err(io::Error::other)
        })
        .await?;
        let spec = Spec { network, ..bench.spec(Storage::Lasting(lease.storage()), lease.clone()) };
        let session = bench.sandbox.session(spec).await?;
        match check_out(bench, &session, commit).await {
            Ok(()) => Ok(session),
            Err(error) => {
                session.close().await;
                Err(error)
            }
        }
    };
    match attempt(from_nothing).await {
        Err(LabError::SetupFailed(cause)) => tracing::warn!(cause, "starting a checkout afresh"),
        outcome => return outcome,
    }
    match attempt(true).await {
        // Other runs share the mirror, and fetching it again cures none of these.
        Err(LabError::SetupFailed(cause))
            if !["too long", "killed", "timed out"].iter().any(|it| cause.contains(it)) => {}
        outcome => return outcome,
    }
    bench.with_workspace(|workspace| async move { workspace.repair(commit).await }).await?;
    attempt(true).await
}

async fn check_out(bench: &Bench, session: &Session, commit: &CommitId) -> Result<(), LabError> {
    let output = session.run(bench.own_command(CHECKOUT, commit)).await?;
    match output.exit.success() {
        true => Ok(()),
        false => {
            Err(LabError::SetupFailed(problem::describe(&format!("The checkout of {}", commit.short()), &output, &[])))
        }
    }
}

async fn fingerprint(bench: &Bench, session: &Session, commit: &CommitId) -> Option<String> {
    let output = session.run(bench.own_command(FINGERPRINT, commit)).await.ok()?;
    output.exit.success().then_some(output.text)
}

async fn is_intact(bench: &Bench, lease: &Arc<Lease>, commit: &CommitId, expected: &str) -> bool {
    let spec = bench.spec(Storage::Overlay(vec![lease.storage()]), lease.clone());
    let Ok(session) = bench.sandbox.session(spec).await else { return false };
    let intact = fingerprint(bench, &session, commit).await.is_some_and(|found| found == expected);
    if !intact {
        session.close().await;
    }
    intact
}

/// Runs every step, since the model can use those that work. Gives the first failure that rules out proofs.
async fn set_up(
    bench: &Bench,
    session: &Session,
    commit: &CommitId,
    steps: &[Step],
) -> Result<Option<(Exit, String)>, LabError> {
    let deadline = Instant::now() + bench.sandbox.limits().setup_time;
    let mut failure = None;
    for (done, step) in steps.iter().enumerate() {
        let left = deadline.saturating_duration_since(Instant::now());
        // Warming a build may stop early, so that the steps after it have time to fetch.
        let warm_seconds = (left.as_secs() * 2 / 3 / (steps.len() - done) as u64).max(1).to_string();
        let extra = [
            ("PLORI_WARM_SECONDS", warm_seconds.as_str()),
            ("PLORI_MACHINE_PATH", bench.sandbox.path()),
            ("PIP_RETRIES", "2"),
            ("npm_config_fetch_retries", "1"),
        ];
        let command = bench.command(&step.script, left, steps, &extra);
        let output = session.run(Command { folder: format!("{REPOSITORY}/{}", step.folder), ..command }).await?;
        let exit = output.exit;
        let subject = format!("Set-up of {} ({})", commit.short(), step.label());
        let refusals = session.take_refusals();
        let problem = (!exit.success()).then(|| problem::describe(&subject, &output, &refusals));
        if step.is_required() {
            failure = failure.or(problem.clone().map(|problem| (exit, problem)));
        }
        bench.report(SetupReport { commit: commit.clone(), command: step.summary(), output, problem });
        if exit == Exit::TimedOut && failure.is_some() {
            break;
        }
    }
    Ok(failure)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
