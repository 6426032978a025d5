//! Starts bubblewrap in a session, as an unprivileged user.

use std::fs::File;
use std::io::{self, PipeReader, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Child};
use std::sync::Arc;

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl, open};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::socket::{setsockopt, sockopt};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Gid, Uid, setgid, setgroups, setsid, setuid, write};

use super::environment::{HOSTNAME, USER_ID};
use super::session::Shared;
use super::{checked, view};
use crate::Command;

const SHARED_MEMORY_BYTES: u64 = 512 << 20;
const NICENESS: i32 = 5;

pub struct Launched {
    pub bubblewrap: Child,
    /// Becomes readable when bubblewrap has exited.
    pub exited: OwnedFd,
    pub output: PipeReader,
    /// The standard input of bubblewrap and of the sandbox's first process.
    pub control: UnixStream,
}

/// What the sandbox's first process does. When it exits, the kernel kills all the others.
///
/// Its first line on the control socket shows that bubblewrap itself did not fail, and tells us its process id. If the
/// service died before bubblewrap could arrange to die with it, that write fails and the command never starts.
fn first_process(session: &Shared, stays: bool) -> String {
    let processes = session.host.limits.processes;
    // Set inside, this limit counts only the sandbox's processes. dash and bash have different letters for it.
    let limit = if session.cgroup.is_none() {
        format!("ulimit -p {processes} 2>&- || ulimit -u {processes}")
    } else {
        ":".into()
    };
    let then = if stays { "echo $? >&0; while :; do /bin/sleep 86400; done" } else { "exit $?" };
    format!("{limit}; echo >&0 || exit; /usr/bin/env -i -- \"$@\" </dev/null; {then}")
}

/// The sandbox dies with the calling thread, so that thread must wait for it.
pub fn launch(session: &Arc<Shared>, command: &Command, stays: bool) -> io::Result<Launched> {
    let host = &session.host;
    let (output, output_end) = io::pipe()?;
    // A command that writes to /dev/stderr opens the pipe anew, which only its owner may.
    std::os::unix::fs::fchown(&output_end, host.user, host.user)?;
    fcntl(&output, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    let (control, control_end) = UnixStream::pair()?;
    setsockopt(&control, sockopt::PassCred, &true)?;
    let (filter, mut filter_end) = io::pipe()?;
    filter_end.write_all(&host.seccomp)?;
    drop(filter_end);

    let mut bubblewrap = process::Command::new(&host.bubblewrap);
    bubblewrap
        .env_clear()
        .args(["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"])
        .args(["--disable-userns", "--die-with-parent", "--new-session", "--as-pid-1"])
        .args(["--uid", USER_ID, "--gid", USER_ID, "--hostname", HOSTNAME])
        .args(["--bind", view::ROOT, "/", "--proc", "/proc", "--dev", "/dev"])
        .args(["--size", &SHARED_MEMORY_BYTES.min(host.limits.memory).to_string(), "--tmpfs", "/dev/shm"])
        .args(["--remount-ro", "/dev", "--remount-ro", "/"])
        .args(["--seccomp", &filter.as_raw_fd().to_string(), "--chdir", &command.folder]);
    bubblewrap.args(["--", "/bin/sh", "-c", &first_process(session, stays), "sh"]);
    // As arguments, since a repository's LD_PRELOAD must apply neither to bubblewrap nor to the first process.
    let chosen = host.toolchains.env.iter().chain(&command.env).map(|(name, value)| (name.as_str(), value.as_str()));
    let standard = host.environment.variables(session.network).into_iter().chain([("PATH", &*host.toolchains.path)]);
    bubblewrap.args(standard.chain(chosen).map(|(name, value)| format!("{name}={value}")));
    bubblewrap.args(["/bin/sh", "-c", "--", &command.script]);
    bubblewrap.stdin(OwnedFd::from(control_end)).stdout(output_end.try_clone()?).stderr(output_end);

    let entrances = session.cgroup.as_ref().map(|group| group.entrances()).transpose()?.unwrap_or_default();
    let session = session.clone();
    // SAFETY: `confine` only makes system calls. It takes no lock and allocates nothing.
    unsafe { bubblewrap.pre_exec(move || confine(&session, &entrances, &filter)) };
    let mut bubblewrap = bubblewrap.spawn()?;
    match open_process(&bubblewrap) {
        Ok(exited) => Ok(Launched { bubblewrap, exited, output, control }),
        Err(error) => bubblewrap.kill().and(bubblewrap.wait()).and(Err(error)),
    }
}

fn open_process(child: &Child) -> io::Result<OwnedFd> {
    // SAFETY: it takes plain numbers.
    let descriptor = unsafe { libc::syscall(libc::SYS_pidfd_open, child.id(), 0) };
    checked(descriptor)?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
}

fn confine(session: &Shared, cgroups: &[File], filter: &PipeReader) -> io::Result<()> {
    let limits = &session.host.limits;
    for entrance in cgroups {
        write(entrance, b"0")?;
    }
    if cgroups.is_empty() {
        setrlimit(Resource::RLIMIT_DATA, limits.memory, limits.memory)?;
    }
    setrlimit(Resource::RLIMIT_FSIZE, limits.disk, limits.disk)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    // When the machine is short of memory or time, the service comes first.
    write(open(c"/proc/self/oom_score_adj", OFlag::O_WRONLY | OFlag::O_CLOEXEC, Mode::empty())?, b"1000")?;
    // SAFETY: it takes and returns plain numbers.
    unsafe { libc::nice(NICENESS) };
    umask(Mode::from_bits_truncate(0o022));
    setsid()?;
    session.namespaces.enter()?;
    if let Some(id) = session.host.user {
        setgroups(&[])?;
        setgid(Gid::from_raw(id))?;
        setuid(Uid::from_raw(id))?;
    }
    // The service may itself have inherited descriptors that outlive `exec`.
    // SAFETY: it takes plain numbers, and closes nothing before `exec`.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })?;
    fcntl(filter, FcntlArg::F_SETFD(FdFlag::empty()))?;
    Ok(())
}
