//! Runs Git so that nothing in a repository can make it run anything else.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio_util::task::AbortOnDropHandle;

use crate::Error;

/// An absolute path lets the standard library spawn without copying this process's page tables.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| which::which("git").unwrap_or_else(|_| "git".into()));

const SAFE_CONFIG: [&str; 7] = [
    // Sandboxes read objects as another user, whatever our umask.
    "core.sharedRepository=0644",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fsync=none",
    "maintenance.auto=false",
    "gc.auto=0",
    "credential.helper=",
];
const SAFE_ENVIRONMENT: [(&str, &str); 6] = [
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("LC_ALL", "C"),
];
const TIME_LIMIT: Duration = Duration::from_secs(300);
const STDERR_BYTES: u64 = 16 * 1024;

pub(crate) struct Git {
    command: Command,
    /// These follow every `-c`, in whatever order the two were given.
    arguments: Vec<OsString>,
    input: Vec<u8>,
    timeout: Duration,
    output_limit: Option<(u64, Error)>,
    file_limit: Option<u64>,
    /// Text to keep out of error messages.
    hidden: Vec<String>,
}

impl Git {
    /// Git on a repository of ours, with none of this machine's environment or configuration.
    pub fn new(git_dir: &Path) -> Self {
        let mut command = Command::new(&*PROGRAM);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_DIR", git_dir);
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_ATTR_NOSYSTEM", "1")]);
        let folder = git_dir.parent().unwrap_or(git_dir);
        Self::with(command).config("core.attributesFile=/dev/null").hiding(format!("{}/", folder.display()))
    }

    /// Git in the user's checkout. Their configuration says what is ignored and how lines end.
    pub fn of_user(folder: &Path) -> Self {
        Self::with(Command::new(&*PROGRAM)).current_dir(folder)
    }

    fn with(mut command: Command) -> Self {
        command.envs(SAFE_ENVIRONMENT).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let git = Self {
            command,
            arguments: Vec::new(),
            input: Vec::new(),
            timeout: TIME_LIMIT,
            output_limit: None,
            file_limit: None,
            hidden: Vec::new(),
        };
        SAFE_CONFIG.into_iter().fold(git, Self::config)
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn config(mut self, setting: impl AsRef<OsStr>) -> Self {
        self.command.arg("-c").arg(setting);
        self
    }

    /// Blanks a setting whose name may hold an `=`, which `-c` would misread.
    pub fn blank_config(mut self, name: &str) -> Self {
        self.command.arg(format!("--config-env={name}=PLORI_BLANK")).env("PLORI_BLANK", "");
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Stops Git with `refusal` as soon as it has printed more than `bytes`.
    pub fn output_limit(mut self, bytes: u64, refusal: Error) -> Self {
        self.output_limit = Some((bytes, refusal));
        self
    }

    /// The largest file that Git may write.
    pub fn file_limit(mut self, bytes: u64) -> Self {
        self.file_limit = Some(bytes);
        self
    }

    pub fn hiding(mut self, text: impl Into<String>) -> Self {
        self.hidden.extend(Some(text.into()).filter(|text| text.len() > 1));
        self
    }

    pub fn spawn(mut self) -> Result<(Process, ChildStdin, BufReader<ChildStdout>), Error> {
        let mut child = self.command.args(&self.arguments).spawn().map_err(|error| {
            io::Error::new(error.kind(), format!("could not start Git, which must be 2.36 or newer ({error})"))
        })?;
        restrict(&child, self.file_limit);
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three streams are piped")
        };
        let stderr = AbortOnDropHandle::new(tokio::spawn(read_stderr(stderr, self.hidden)));
        Ok((Process { child, stderr: Some(stderr) }, stdin, BufReader::with_capacity(64 * 1024, stdout)))
    }

    /// Runs to the end and gives the output. Any exit but 0 is an error.
    pub async fn run(self) -> Result<Vec<u8>, Error> {
        self.run_accepting(&[0]).await
    }

    /// The output as trimmed text, for commands that exit 1 when the answer is "none".
    pub async fn answer(self) -> Result<Option<String>, Error> {
        let output = self.run_accepting(&[0, 1]).await?;
        Ok(Some(String::from_utf8_lossy(&output).trim().to_owned()).filter(|text| !text.is_empty()))
    }

    async fn run_accepting(mut self, codes: &[i32]) -> Result<Vec<u8>, Error> {
        let (input, timeout, limit) = (std::mem::take(&mut self.input), self.timeout, self.output_limit.take());
        let (mut process, mut stdin, stdout) = self.spawn()?;
        let write = async move {
            // If Git stops reading, its exit status says why.
            let _ = stdin.write_all(&input).await;
            Ok(())
        };
        let read = async move {
            let mut output = Vec::new();
            stdout.take(limit.as_ref().map_or(u64::MAX, |(bytes, _)| bytes + 1)).read_to_end(&mut output).await?;
            match limit {
                Some((bytes, refusal)) if output.len() as u64 > bytes => Err(refusal),
                _ => Ok(output),
            }
        };
        let work = async {
            let ((), output) = tokio::try_join!(write, read)?;
            process.finish(codes).await.map(|()| output)
        };
        tokio::time::timeout(timeout, work).await.map_err(|_| too_slow(timeout))?
    }
}

/// A running Git. Dropping it ends Git and its children.
pub(crate) struct Process {
    child: Child,
    stderr: Option<AbortOnDropHandle<String>>,
}

impl Process {
    pub async fn finish(&mut self, codes: &[i32]) -> Result<(), Error> {
        let status = self.child.wait().await?;
        if status.code().is_some_and(|code| codes.contains(&code)) {
            return Ok(());
        }
        Err(self.failure().await)
    }

    /// Why Git stopped answering.
    pub async fn failure(&mut self) -> Error {
        let complaint = self.complaint().await;
        let says = |words: &str| complaint.to_lowercase().contains(words);
        if says("no space left") || says("quota exceeded") || says("out of diskspace") {
            Error::Io(io::ErrorKind::StorageFull.into())
        } else if says("out of memory") {
            Error::TooLarge("Git went over its memory limit on this repository.".into())
        } else {
            Error::Damaged(complaint)
        }
    }

    /// Ends Git, and gives the last lines that it wrote to stderr.
    pub async fn complaint(&mut self) -> String {
        let Some(stderr) = self.stderr.take() else { return String::new() };
        let _ = tokio::time::timeout(Duration::from_secs(2), self.child.wait()).await;
        self.stop();
        let text = stderr.await.unwrap_or_default();
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        match lines[lines.len().saturating_sub(3)..].join("; ") {
            summary if summary.is_empty() => "it stopped without a reason".into(),
            summary => summary[..summary.floor_char_boundary(500)].to_owned(),
        }
    }

    /// On SIGTERM, Git removes its lock files and collects its children.
    fn stop(&self) {
        if let Some(id) = self.child.id() {
            let _ = killpg(Pid::from_raw(id.cast_signed()), Signal::SIGTERM);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Applies Git's time limit to a conversation with a running process.
pub(crate) async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(TIME_LIMIT, work).await.map_err(|_| too_slow(TIME_LIMIT))?
}

fn too_slow(limit: Duration) -> Error {
    Error::TooLarge(format!("Git went over its time limit of {} s on this repository.", limit.as_secs()))
}

async fn read_stderr(mut stderr: ChildStderr, hidden: Vec<String>) -> String {
    let mut bytes = Vec::new();
    let _ = (&mut stderr).take(STDERR_BYTES).read_to_end(&mut bytes).await;
    let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
    hidden.iter().fold(String::from_utf8_lossy(&bytes).into_owned(), |text, secret| text.replace(secret, ""))
}

/// Limits are set from outside because a `pre_exec` hook would force a full `fork`.
#[cfg(target_os = "linux")]
fn restrict(child: &Child, file_limit: Option<u64>) {
    const HEAP_BYTES: u64 = 2 << 30;
    let Some(id) = child.id() else { return };
    let limits =
        [(libc::RLIMIT_DATA, Some(HEAP_BYTES)), (libc::RLIMIT_CORE, Some(0)), (libc::RLIMIT_FSIZE, file_limit)];
    for (resource, limit) in limits {
        let Some(limit) = limit.map(|value| libc::rlimit { rlim_cur: value, rlim_max: value }) else { continue };
        // SAFETY: `limit` outlives the call, and a null pointer asks for no old value.
        unsafe { libc::prlimit(id.cast_signed(), resource, &limit, std::ptr::null_mut()) };
    }
}

#[cfg(not(target_os = "linux"))]
fn restrict(_: &Child, _: Option<u64>) {}
