//! The model's commands and the service's trials. Both run in a throwaway layer, with no network.

use std::sync::Arc;
use std::time::Duration;

use plori_review::is_repository_path;
use plori_sandbox::{Output, Session};

use super::bench::{Bench, REPOSITORY};
use super::prepare::{Prepared, outwait};
use super::{Inner, LabError, Preparation, SetupReport, problem};

const WRITE_FILES: &str = include_str!("scripts/write-files.sh");
const FILES: &str = "/opt/plori/files";
const SERVICES_TIME: Duration = Duration::from_secs(120);
/// How long a command that uses Git waits for the rest of the history.
const HISTORY_TIME: Duration = Duration::from_secs(5);
const MAX_PATH_BYTES: usize = 1024;

const AFTER_SETUP: [(&str, &str); 2] = [
    // Bytecode written now could hide an edit made within the same second.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    // Else `uv run` would rebuild the project, for which it needs the network.
    ("UV_NO_SYNC", "1"),
];

/// One conversation's layer over the head. What a command writes is there for the next, and for nobody else.
pub struct Shell {
    open: Option<(Session, Arc<Prepared>)>,
    lab: Arc<Inner>,
}

impl Shell {
    pub(super) fn new(lab: Arc<Inner>) -> Self {
        Self { open: None, lab }
    }

    /// Waits for set-up, which `timeout` does not count, and runs even if that or `services` failed.
    pub async fn run(&mut self, command: &str, timeout: Duration) -> Result<Output, LabError> {
        let bench = &self.lab.bench;
        let (session, revision) = match &mut self.open {
            Some(open) => open,
            closed => {
                let revision = self.lab.head.clone().await?;
                let mut session = bench.sandbox.session(revision.spec(bench)).await?;
                start_services(bench, &mut session, &revision).await?;
                closed.insert((session, revision))
            }
        };
        run(bench, session, revision, command, timeout).await
    }
}

pub async fn trial(
    bench: &Bench,
    revision: Preparation,
    files: &[(String, Vec<u8>)],
    command: &str,
    timeout: Duration,
) -> Result<Output, LabError> {
    if let Some((path, _)) = files.iter().find(|(path, _)| !is_writable_path(path)) {
        return Err(LabError::BadPath(format!("{path:?} is not a plain path from the repository's root.")));
    }
    let revision = revision.await?;
    if let Some(failure) = &revision.failure {
        return Err(LabError::SetupFailed(failure.clone()));
    }
    outwait(revision.built_at).await;
    let mut spec = revision.spec(bench);
    for (index, (path, content)) in files.iter().enumerate() {
        spec.files.push((format!("{FILES}/{index}").into(), content.clone()));
        spec.files.push((format!("{FILES}/{index}.path").into(), format!("{REPOSITORY}/{path}\n").into()));
    }
    let mut session = bench.sandbox.session(spec).await?;
    if !files.is_empty() {
        let mut write = bench.own_command(WRITE_FILES, &revision.commit);
        write.env.push(("FILES".into(), FILES.into()));
        let output = session.run(write).await?;
        if !output.exit.success() {
            return Err(LabError::BadPath(problem::describe("Writing the reproducer's files", &output, &[])));
        }
    }
    match start_services(bench, &mut session, &revision).await? {
        Some(problem) => Err(LabError::ServicesFailed(problem)),
        None => run(bench, &session, &revision, command, timeout).await,
    }
}

async fn run(
    bench: &Bench,
    session: &Session,
    revision: &Prepared,
    command: &str,
    timeout: Duration,
) -> Result<Output, LabError> {
    if uses_history(command) {
        let history = bench.with_workspace(|workspace| async move {
            workspace.history().await;
            Ok(())
        });
        let _ = tokio::time::timeout(HISTORY_TIME, history).await;
    }
    Ok(session.run(bench.command(command, timeout, &revision.steps, &AFTER_SETUP)).await?)
}

fn uses_history(command: &str) -> bool {
    command.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == "git")
}

/// Gives the problem, if they failed to start.
async fn start_services(bench: &Bench, session: &mut Session, revision: &Prepared) -> Result<Option<String>, LabError> {
    let Some(services) = bench.plan.services.as_ref().filter(|services| !services.trim().is_empty()) else {
        return Ok(None);
    };
    let output = session.start(bench.command(services, SERVICES_TIME, &revision.steps, &AFTER_SETUP)).await?;
    if output.exit.success() {
        return Ok(None);
    }
    let problem = Some(problem::describe("The `services` command", &output, &[]));
    bench.report(SetupReport {
        commit: revision.commit.clone(),
        command: services.clone(),
        output,
        problem: problem.clone(),
    });
    Ok(problem)
}

/// Whether a trial can be given a file there. The paths reach the sandbox as lines.
pub fn is_writable_path(path: &str) -> bool {
    is_repository_path(path) && path.len() <= MAX_PATH_BYTES && !path.contains('\n')
}
