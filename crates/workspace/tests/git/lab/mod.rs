//! Checkouts, set-up, shells and trials, on real Git and the real sandbox.
#![cfg(target_os = "linux")]

mod checkouts;
mod languages;
mod registry;
mod setup;
mod trials;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use plori_review::CommitId;
use plori_sandbox::{Sandbox, SandboxConfig};
use plori_testkit::repo::TestRepo;
use plori_workspace::{Disks, Exit, Lab, LabError, LabPlan, Limits, Output, Remote, SetupReport, Shell, Workspace};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(300);

/// A repository, and a worker's disk for it.
struct Site {
    repo: TestRepo,
    sandbox: Sandbox,
    disks: Disks,
    root: TempDir,
    reports: Arc<Mutex<Vec<SetupReport>>>,
}

impl Site {
    fn new() -> Self {
        Self::allowing("none")
    }

    fn allowing(hosts: &str) -> Self {
        Self::with(SandboxConfig { egress: hosts.parse().unwrap(), ..SandboxConfig::default() })
    }

    fn with(config: SandboxConfig) -> Self {
        let (root, sandbox) = (TempDir::new().unwrap(), Sandbox::new(config).unwrap());
        let disks = Disks::open(root.path(), Some(sandbox.clone()), Limits::default());
        Self { repo: TestRepo::new(), sandbox, disks, root, reports: Arc::default() }
    }

    fn commit(&self, files: &[(&str, &str)]) -> CommitId {
        for (path, content) in files {
            self.repo.write(path, content);
        }
        self.repo.commit("change").parse().unwrap()
    }

    /// For a trusted head, with no settings.
    fn plan(&self, base: &CommitId, head: &CommitId) -> LabPlan {
        let changed = self.repo.git(&["diff", "--name-only", base.as_str(), head.as_str()]);
        LabPlan {
            head: head.clone(),
            merge_base: base.clone(),
            head_trusted: true,
            setup: None,
            services: None,
            env: Default::default(),
            changed_paths: changed.lines().map(String::from).collect(),
        }
    }

    async fn workspace(&self, plan: &LabPlan) -> Workspace {
        let url = self.repo.path().display().to_string();
        let workspace = self.disks.workspace("disk", Remote { url, token: "job-token".into(), pull_number: None });
        workspace.prepare(&plan.merge_base, &plan.head).await.unwrap();
        workspace
    }

    async fn lab(&self, plan: &LabPlan) -> Lab {
        let reports = self.reports.clone();
        self.workspace(plan).await.lab(plan.clone(), move |report| reports.lock().unwrap().push(report)).unwrap()
    }

    /// A whole review with one command.
    async fn review(&self, plan: &LabPlan, command: &str) -> String {
        let text = said(&mut self.lab(plan).await.shell(), command).await;
        self.idle().await;
        text
    }

    /// Waits until no sandbox stands on any checkout.
    async fn idle(&self) {
        let is_free = |lock: PathBuf| fs::File::open(lock).unwrap().try_lock().is_ok();
        until("the checkouts are free", || {
            let files = fs::read_dir(self.path("")).unwrap().map(|entry| entry.unwrap().path());
            files.filter(|path| path.extension().is_some_and(|end| end == "lock")).all(is_free)
        })
        .await;
    }

    fn path(&self, below_lab: &str) -> PathBuf {
        self.root.path().join("disk/lab").join(below_lab)
    }

    fn take_reports(&self) -> Vec<SetupReport> {
        std::mem::take(&mut self.reports.lock().unwrap())
    }

    async fn finish(self) {
        self.sandbox.settled().await;
        plori_sandbox::remove_tree(self.root.path()).unwrap();
    }
}

fn with_setup(plan: LabPlan, setup: &str) -> LabPlan {
    LabPlan { setup: Some(setup.into()), ..plan }
}

fn untrusted(plan: LabPlan) -> LabPlan {
    LabPlan { head_trusted: false, ..plan }
}

#[track_caller]
fn text(output: Result<Output, LabError>) -> String {
    let output = output.unwrap();
    assert!(output.exit.success(), "the command {}: {}", output.exit, output.text);
    output.text.trim_end().to_owned()
}

async fn said(shell: &mut Shell, command: &str) -> String {
    text(shell.run(command, PATIENCE).await)
}

async fn tried(lab: &Lab, commit: &CommitId, files: &[(&str, &str)], command: &str) -> Result<Output, LabError> {
    let files: Vec<_> = files.iter().map(|(path, content)| (path.to_string(), content.as_bytes().to_vec())).collect();
    lab.trial(commit, &files, command, PATIENCE).await
}

async fn until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
