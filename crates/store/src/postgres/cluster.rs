//! The cluster's files, and how a Postgres process is launched on them.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, bail, ensure};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::unistd::{User, geteuid};

use super::{PORT, Programs, USER, short_path, wait_for};

const DATA: &str = "data";
const UNFINISHED: &str = "data.new";

const SETTINGS: [&str; 6] = [
    "listen_addresses=",
    "unix_socket_permissions=0700",
    "log_line_prefix=",
    "log_checkpoints=off",
    // The details of an error can quote a tenant's rows.
    "log_error_verbosity=terse",
    "log_min_error_statement=panic",
];

pub struct Cluster {
    folder: PathBuf,
    programs: Programs,
    /// The user and group to become, since Postgres refuses to run as root.
    run_as: Option<(u32, u32)>,
}

/// A lock on the folder that every Postgres process inherits, so it is free only when the last of them has gone.
pub struct Occupancy(File);

impl Cluster {
    pub fn prepare(folder: &Path, bin: Option<&Path>) -> anyhow::Result<Self> {
        let programs = Programs::find(bin, major_version(folder)?)?;
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let run_as = geteuid().is_root().then(|| unprivileged_owner(folder)).transpose()?;
        Ok(Self { folder: folder.into(), programs, run_as })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Waits for an earlier Postgres to finish stopping, then makes the folder fit to start in.
    pub fn occupy(&self) -> anyhow::Result<Occupancy> {
        let handle = File::open(&self.folder).with_context(|| format!("cannot open {}", self.folder.display()))?;
        wait_for(&format!("another Postgres in {} to stop", self.folder.display()), || match handle.try_lock() {
            Ok(()) => Ok(Some(())),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        })?;
        let occupancy = Occupancy(handle);
        if major_version(&self.folder)?.is_none() {
            self.initialise(&occupancy)?;
        }
        ensure!(
            !is_ready(&self.folder)?,
            "a Postgres started by hand is running in {}. Stop it",
            self.folder.display()
        );
        // Postgres judges these by process id, which a zombie or a reboot can make look alive. The lock knows better.
        for stale in [format!("{DATA}/postmaster.pid"), format!(".s.PGSQL.{PORT}.lock")] {
            ignoring_absence(fs::remove_file(self.folder.join(stale)))?;
        }
        Ok(occupancy)
    }

    pub fn spawn(&self, occupancy: Occupancy) -> anyhow::Result<Child> {
        let (mut command, folder) = self.command("postgres", &occupancy)?;
        command.arg("-D").arg(folder.join(DATA)).arg("-k").arg(&folder).args(["-p", &PORT.to_string()]);
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        command.spawn().with_context(|| format!("cannot run {}", self.programs.path("postgres").display()))
    }

    /// Builds the cluster under another name, so that an interrupted first start leaves nothing half made.
    fn initialise(&self, occupancy: &Occupancy) -> anyhow::Result<()> {
        ignoring_absence(fs::remove_dir_all(self.folder.join(UNFINISHED)))?;
        let (mut command, folder) = self.command("initdb", occupancy)?;
        command.args(["--auth=trust", "--encoding=UTF8", "--locale=C", "--data-checksums", "--username", USER]);
        let output = command.arg(folder.join(UNFINISHED)).output().context("cannot run Postgres's initdb")?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            bail!("cannot create a database in {}: {}", self.folder.display(), said.trim());
        }
        fs::rename(self.folder.join(UNFINISHED), self.folder.join(DATA))
            .with_context(|| format!("{} holds files, but no database", self.folder.join(DATA).display()))?;
        Ok(occupancy.0.sync_all()?)
    }

    /// Also gives the path by which that program sees the folder.
    fn command(&self, program: &str, occupancy: &Occupancy) -> anyhow::Result<(Command, PathBuf)> {
        let inherited = occupancy.0.try_clone()?;
        let folder = short_path(&self.folder, inherited.as_raw_fd());
        let mut command = Command::new(self.programs.path(program));
        command.env_clear().env("PATH", "/usr/bin:/bin").env("TZ", "UTC").current_dir("/");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        // Ctrl-C is for the service, which needs its database until it has finished stopping.
        command.process_group(0);
        if let Some((user, group)) = self.run_as {
            command.uid(user).gid(group);
        }
        // SAFETY: the closure makes only system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                fcntl(&inherited, FcntlArg::F_SETFD(FdFlag::empty()))?;
                #[cfg(target_os = "linux")]
                nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGINT)?;
                Ok(())
            });
        }
        Ok((command, folder))
    }
}

pub fn major_version(folder: &Path) -> anyhow::Result<Option<u32>> {
    let path = folder.join(DATA).join("PG_VERSION");
    let text =
        ignoring_absence(fs::read_to_string(&path)).with_context(|| format!("cannot read {}", path.display()))?;
    text.map(|text| text.trim().parse().with_context(|| format!("{} is damaged", path.display()))).transpose()
}

pub fn is_ready(folder: &Path) -> anyhow::Result<bool> {
    let path = folder.join(DATA).join("postmaster.pid");
    let text =
        ignoring_absence(fs::read_to_string(&path)).with_context(|| format!("cannot read {}", path.display()))?;
    if text.unwrap_or_default().lines().nth(7).map(str::trim) != Some("ready") {
        return Ok(false);
    }
    // A killed Postgres leaves that file as it was.
    let handle = File::open(folder)?;
    Ok(UnixStream::connect(short_path(folder, handle.as_raw_fd()).join(format!(".s.PGSQL.{PORT}"))).is_ok())
}

/// The folder's owner, after handing it to a system account if it is root's: new, or copied by root.
fn unprivileged_owner(folder: &Path) -> anyhow::Result<(u32, u32)> {
    if fs::metadata(folder)?.uid() == 0 {
        let user = ["postgres", "daemon"].into_iter().find_map(|name| User::from_name(name).ok().flatten());
        let user = user.context("Postgres cannot run as root. Add a system user named postgres")?;
        let output = Command::new("chown").arg("-R").arg(format!("{}:{}", user.uid, user.gid)).arg(folder).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    }
    let metadata = fs::metadata(folder)?;
    Ok((metadata.uid(), metadata.gid()))
}

fn ignoring_absence<T>(result: std::io::Result<T>) -> std::io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
