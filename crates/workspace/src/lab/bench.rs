//! What every part of a lab shares, and the one place where its sessions and commands are put together.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use plori_review::CommitId;
use plori_sandbox::{Command, HOME, Sandbox, Spec, Storage};
use tokio_util::sync::CancellationToken;

use super::steps::{self, Step};
use super::{LabError, LabPlan, SetupReport};
use crate::Workspace;
use crate::disks::Disk;
use crate::pool::locked;

/// The checkout's path in every sandbox, so that build output which names it stays valid.
pub const REPOSITORY: &str = "/workspace/repo";
const MIRROR: &str = "/mirror.git";
const OWN_SCRIPT_TIME: Duration = Duration::from_secs(600);

/// So that tools install into the lasting home, and use what the project has pinned.
const TOOL_SETTINGS: [(&str, &str); 8] = [
    ("COREPACK_ENABLE_DOWNLOAD_PROMPT", "0"),
    ("npm_config_prefix", "/workspace/home/.local"),
    ("npm_config_audit", "false"),
    ("npm_config_fund", "false"),
    ("npm_config_update_notifier", "false"),
    ("PIP_BREAK_SYSTEM_PACKAGES", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("UV_COMPILE_BYTECODE", "1"),
];

type OnSetup = Arc<dyn Fn(SetupReport) + Send + Sync>;

pub struct Bench {
    pub plan: LabPlan,
    pub sandbox: Sandbox,
    pub disk: Arc<Disk>,
    /// The repository's address, against which Git resolves relative submodules.
    origin: String,
    /// Set-up can outlive the review, but the job token and the review's transcript must not.
    review: Mutex<Option<(Workspace, OnSetup)>>,
    pub ended: CancellationToken,
}

impl Bench {
    pub fn new(workspace: &Workspace, plan: LabPlan, on_setup: OnSetup) -> Option<Self> {
        let disk = workspace.disk().clone();
        let sandbox = disk.sandbox()?.clone();
        let origin = workspace.origin().unwrap_or_default().to_owned();
        let review = Mutex::new(Some((workspace.clone(), on_setup)));
        Some(Self { plan, sandbox, disk, origin, review, ended: CancellationToken::new() })
    }

    pub fn end(&self) {
        locked(&self.review).take();
        self.ended.cancel();
    }

    /// The only way to the workspace, which it lets go of as soon as the review ends.
    pub async fn with_workspace<T, F>(&self, work: impl FnOnce(Workspace) -> F) -> Result<T, LabError>
    where
        F: Future<Output = Result<T, crate::Error>>,
    {
        let ended = || LabError::Unavailable("The review has ended.".into());
        let (workspace, _) = locked(&self.review).clone().ok_or_else(ended)?;
        Ok(self.ended.run_until_cancelled(work(workspace)).await.ok_or_else(ended)??)
    }

    pub fn report(&self, report: SetupReport) {
        let review = locked(&self.review).clone();
        if let Some((_, on_setup)) = review {
            on_setup(report);
        }
    }

    pub async fn steps(&self, commit: &CommitId) -> Result<Vec<Step>, LabError> {
        let files = self.with_workspace(|workspace| async move { workspace.list(commit, None).await }).await?;
        Ok(steps::choose(self.plan.setup.as_deref(), &files, &self.plan.changed_paths))
    }

    pub fn folder(&self) -> PathBuf {
        self.disk.dir().join("lab")
    }

    pub fn layers(&self) -> PathBuf {
        self.folder().join("layers")
    }

    pub fn spec(&self, storage: Storage, hold: Arc<impl Send + Sync + 'static>) -> Spec {
        let borrowed = self.disk.borrowed_objects().into_iter().map(|folder| (folder.clone(), folder));
        let folders = borrowed.chain([(self.disk.mirror().dir().to_owned(), MIRROR.into())]).collect();
        Spec { folders, hold: Some(Arc::new((hold, self.disk.clone()))), ..Spec::new(storage, self.layers()) }
    }

    /// One of our own scripts. It sees no variable, program or Git configuration that the repository chose.
    pub fn own_command(&self, script: &str, commit: &CommitId) -> Command {
        let env = [
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("COMMIT", commit.as_str()),
            ("MIRROR", MIRROR),
            ("ORIGIN", &self.origin),
        ];
        Command { env: owned(env).collect(), ..Command::new(script, OWN_SCRIPT_TIME) }
    }

    /// A command of the repository's or the model's, with what `steps` install on its path.
    pub fn command(&self, script: &str, timeout: Duration, steps: &[Step], extra: &[(&str, &str)]) -> Command {
        let installed = steps::program_folders(steps).into_iter();
        let home = [".local/bin", ".cargo/bin", "go/bin"].map(|folder| format!("{HOME}/{folder}"));
        let path = installed.chain(home).chain([self.sandbox.path().to_owned()]).collect::<Vec<_>>().join(":");
        let ours = TOOL_SETTINGS.into_iter().chain([("PATH", path.as_str())]).chain(extra.iter().copied());
        let env = owned(ours).chain(self.plan.env.clone()).collect();
        Command { script: script.into(), folder: REPOSITORY.into(), env, timeout }
    }
}

fn owned<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> impl Iterator<Item = (String, String)> {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()))
}
