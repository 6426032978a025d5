//! The mounts and the network that a session's commands share.
//!
//! Only file descriptors hold them, so they vanish with this process however it ends.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{io, mem};

use nix::sched::{CloneFlags, clone, setns};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SIGKILL, SigSet, SigmaskHow};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{getegid, geteuid, getpid, getppid};

use super::{During, checked};
use crate::Error;

pub const CREATE: &str = "create its namespaces";
const STACK_BYTES: usize = 512 << 10;

/// In the order in which they are entered.
pub struct Namespaces(Vec<File>);

impl Namespaces {
    /// Runs `furnish` in new namespaces, where it may mount and listen. Root needs no user namespace for that.
    pub fn create<T>(as_root: bool, furnish: impl Fn() -> Result<T, Error>) -> Result<(Self, T), Error> {
        let (user, group) = (geteuid(), getegid());
        let inside = || {
            let mut kinds = vec!["mnt", "net"];
            if !as_root {
                // Our own ids rather than root's, so that starting bubblewrap drops every capability.
                let maps = [
                    ("setgroups", "deny".into()),
                    ("uid_map", format!("{user} {user} 1")),
                    ("gid_map", format!("{group} {group} 1")),
                ];
                maps.iter()
                    .try_for_each(|(file, text)| fs::write(format!("/proc/self/{file}"), text))
                    .during(CREATE)?;
                kinds.insert(0, "user");
            }
            raise_loopback().during(CREATE)?;
            let files = kinds.iter().map(|kind| File::open(format!("/proc/self/ns/{kind}")));
            Ok((Self(files.collect::<Result<_, _>>().during(CREATE)?), furnish()?))
        };
        let mut flags = CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWNET;
        flags.set(CloneFlags::CLONE_NEWUSER, !as_root);
        in_child(flags, inside).during(CREATE)?
    }

    /// Safe between `fork` and `exec`.
    pub fn enter(&self) -> io::Result<()> {
        Ok(self.0.iter().try_for_each(|namespace| setns(namespace, CloneFlags::empty()))?)
    }
}

/// A thread cannot have a user namespace of its own. This is the next thing to one: a process that shares our memory
/// and descriptors, and stands in for the calling thread until it is done.
fn in_child<T>(namespaces: CloneFlags, work: impl Fn() -> T) -> io::Result<T> {
    let mut result = None;
    let mut stack = vec![0; STACK_BYTES];
    let flags = namespaces | CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK | CloneFlags::CLONE_FILES;
    let signals = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let service = getpid();
    let run = Box::new(|| {
        // Left behind, it could wait for ever on a dead thread's lock, and keep the service's files and port open.
        if set_pdeathsig(SIGKILL).is_ok() && getppid() == service {
            result = catch_unwind(AssertUnwindSafe(&work)).ok();
        }
        0
    });
    // SAFETY: with CLONE_VFORK this thread sleeps until the child has exited, so the child alone uses its borrows and
    // thread-locals. Locks work as between threads, since the memory is shared. No signal handler can run in the child,
    // no panic leaves it, and `work` does not recurse, so the stack is ample.
    let child = unsafe { clone(run, &mut stack, flags, None) };
    let reaped = child.and_then(|child| waitpid(child, Some(WaitPidFlag::__WALL)));
    signals.thread_set_mask()?;
    reaped?;
    result.ok_or_else(|| io::Error::other("the process that makes them died"))
}

fn raise_loopback() -> io::Result<()> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    // SAFETY: all zeroes is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })
}

/// Called inside, it gives a socket on which the service accepts the sandbox's connections with no relay between.
pub fn listen(port: u16) -> io::Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};
    use std::time::Duration;

    use plori_testkit::process::is_running;
    use plori_testkit::wait::until;

    use super::*;

    /// It starts this program again to play the service.
    #[test]
    fn a_child_that_is_stuck_dies_with_the_service() {
        const PID_FILE: &str = "PLORI_TEST_PID_FILE";
        if let Some(file) = std::env::var_os(PID_FILE) {
            let stuck = || {
                fs::write(&file, getpid().to_string()).unwrap();
                std::thread::sleep(Duration::from_secs(300));
            };
            return in_child(CloneFlags::empty(), stuck).unwrap();
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut service = Command::new(std::env::current_exe().unwrap());
        service.args(["--exact", std::thread::current().name().unwrap()]).env(PID_FILE, file.path());
        let mut service = service.stdout(Stdio::null()).spawn().unwrap();
        let child = until("the child to start", || fs::read_to_string(&file).unwrap().parse().ok());
        assert!(child != service.id() && is_running(child));
        service.kill().unwrap();
        service.wait().unwrap();
        until("the child to die", || (!is_running(child)).then_some(()));
    }
}
