//! The real sandbox, aimed only at files, processes and loopback servers that each test creates.
#![cfg(target_os = "linux")]

mod commands;
mod hosts;
mod isolation;
mod limits;
mod network;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use plori_sandbox::{Command, Output, Sandbox, SandboxConfig, Session, Spec, Storage};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);

/// A sandbox with its storage below a private folder whose path is long and awkward.
struct Rig {
    sandbox: Sandbox,
    folder: PathBuf,
    _root: TempDir,
}

impl Rig {
    fn new() -> Self {
        Self::with(SandboxConfig::default())
    }

    fn with(config: SandboxConfig) -> Self {
        let root = private_folder();
        let folder = root.path().join("a, b: c").join(vec!["long".repeat(60); 12].join("/"));
        let rig = Self { sandbox: Sandbox::new(config).unwrap(), folder, _root: root };
        rig.sandbox.create_storage(&rig.storage()).unwrap();
        rig
    }

    fn storage(&self) -> PathBuf {
        self.folder.join("storage")
    }

    fn layers(&self) -> PathBuf {
        self.folder.join("layers")
    }

    fn spec(&self) -> Spec {
        Spec::new(Storage::Overlay(vec![self.storage()]), self.layers())
    }

    async fn session(&self) -> Session {
        self.sandbox.session(self.spec()).await.unwrap()
    }

    async fn finish(self) {
        self.sandbox.settled().await;
    }
}

fn private_folder() -> TempDir {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap()
}

fn write(path: impl AsRef<Path>, content: &str) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

async fn run(session: &Session, script: &str) -> Output {
    session.run(Command::new(script, PATIENCE)).await.unwrap()
}

/// What a command that must succeed printed.
async fn said(session: &Session, script: &str) -> String {
    let output = run(session, script).await;
    assert!(output.exit.success(), "`{script}` {}: {}", output.exit, output.text);
    output.text.trim_end().to_owned()
}

/// A `sleep` that outlasts any test, and that can be told from every other process by its argument.
fn sleeper() -> String {
    static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    format!("sleep 600.{}0{}1", std::process::id(), NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
}

/// The folder under `/proc` of a sleeper that is running.
fn process(sleeper: &str) -> Option<PathBuf> {
    let wanted = format!("{}\0", sleeper.replace(' ', "\0"));
    let mut processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    processes.find(|process| fs::read(process.join("cmdline")).is_ok_and(|line| line == wanted.as_bytes()))
}

async fn until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
