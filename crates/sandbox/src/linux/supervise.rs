//! Watches one command from start to end, on a thread of its own.

use std::io::{self, IoSliceMut, PipeReader, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, UnixCredentials, recvmsg};
use nix::unistd::Pid;
use tokio::sync::oneshot;

use super::During;
use super::capture::Capture;
use super::cgroup::Hits;
use super::launch::{Launched, launch};
use super::session::Shared;
use crate::{Command, Error, Exit, Kill, Output};

const TICK: Duration = Duration::from_millis(100);
/// In place of a descriptor that has nothing more to tell. `poll` passes over it.
const ENDED: i32 = -1;
/// A server that has listened and done nothing for this long, without returning, is taken to run in the foreground.
const FOREGROUND: Duration = Duration::from_secs(4);

/// The command is killed when this is dropped.
pub struct Leash {
    _writer: io::PipeWriter,
}

type Report = oneshot::Sender<Result<Output, Error>>;

/// If the command `stays`, its output is given when its shell exits, and what it left running lasts as the leash does.
pub async fn run(session: Arc<Shared>, command: Command, stays: bool) -> Result<(Output, Leash), Error> {
    let (released, writer) = io::pipe().during("start a command")?;
    let (report, result) = oneshot::channel();
    let supervise = move || {
        let (began, hits) = (Instant::now(), session.cgroup.as_ref().map(|group| group.hits()).unwrap_or_default());
        match launch(&session, &command, stays).during("start bubblewrap") {
            Ok(launched) => {
                Supervisor::new(&session, launched, began, hits, report).watch(&released, command.timeout, stays)
            }
            Err(error) => drop(report.send(Err(error))),
        }
    };
    thread::Builder::new().name("sandbox".into()).spawn(supervise).during("start a command")?;
    let leash = Leash { _writer: writer };
    Ok((result.await.map_err(io::Error::other).during("watch a command")??, leash))
}

struct Supervisor<'a> {
    session: &'a Shared,
    launched: Launched,
    began: Instant,
    hits: Hits,
    capture: Capture,
    buffer: Vec<u8>,
    first_process: Option<Pid>,
    report: Option<Report>,
    /// Since when the processes have used no more than this many clock ticks.
    idle: (Instant, u64),
}

enum Control {
    Started,
    ShellExited(i32),
    Closed,
}

impl<'a> Supervisor<'a> {
    fn new(session: &'a Shared, launched: Launched, began: Instant, hits: Hits, report: Report) -> Self {
        let (capture, buffer) = (Capture::default(), vec![0; 64 << 10]);
        Self {
            session,
            launched,
            began,
            hits,
            capture,
            buffer,
            first_process: None,
            report: Some(report),
            idle: (began, 0),
        }
    }

    fn watch(mut self, released: &PipeReader, timeout: Duration, stays: bool) {
        let mut looked = self.began;
        let Launched { output, control, exited, .. } = &self.launched;
        let [mut output, mut control, mut exited] = [output.as_raw_fd(), control.as_raw_fd(), exited.as_raw_fd()];
        let cut_short = loop {
            let [has_output, has_control, has_exited, is_released] =
                ready([output, control, exited, released.as_raw_fd()], TICK);
            if has_output && self.read_output() == Some(0) {
                output = ENDED;
            }
            match has_control.then(|| self.read_control()) {
                Some(Control::Closed) => control = ENDED,
                Some(Control::ShellExited(code)) if stays => self.finish(Ok(self.exit(code))),
                _ => {}
            }
            if has_exited {
                exited = ENDED;
            }
            // Either alone could leave a process behind: bubblewrap can be killed, and a socket can be shut from inside.
            if [control, exited] == [ENDED; 2] {
                break None;
            }
            if is_released || self.session.host.stopping.load(Ordering::Relaxed) {
                break Some(Err(Error::ShuttingDown));
            }
            if self.report.is_some() && self.began.elapsed() >= timeout {
                break Some(Ok(Exit::TimedOut));
            }
            if looked.elapsed() >= TICK {
                if self.over_disk_limit() {
                    break Some(Ok(Exit::Killed(Kill::Disk)));
                }
                if stays && self.report.is_some() && self.serves_in_foreground() {
                    self.finish(Ok(Exit::Code(0)));
                }
                looked = Instant::now();
            }
        };
        if cut_short.is_some() {
            self.kill();
        }
        let status = self.launched.bubblewrap.wait().during("wait for a command");
        let started = self.first_process.take().is_some();
        let ending = cut_short.unwrap_or_else(|| match status?.code() {
            Some(_) if !started => {
                self.drain_output();
                Err(Error::Unavailable(format!("the sandbox did not start: {}", self.capture.text().trim())))
            }
            _ if self.over_disk_limit() => Ok(Exit::Killed(Kill::Disk)),
            code => Ok(self.exit(code.unwrap_or(128 + libc::SIGKILL))),
        });
        self.finish(ending);
    }

    /// Kills the first process rather than bubblewrap, which then exits only when every process is gone.
    fn kill(&mut self) {
        let control = self.launched.control.as_raw_fd();
        if self.first_process.is_none() && ready([control], Duration::from_secs(10)) == [true] {
            self.read_control();
        }
        match self.first_process {
            Some(process) => {
                let _ = kill(process, Signal::SIGKILL);
            }
            None => drop(self.launched.bubblewrap.kill()),
        }
    }

    fn exit(&self, code: i32) -> Exit {
        let hit = self.session.cgroup.as_ref().and_then(|group| group.hit_since(self.hits)).filter(|_| code != 0);
        match (hit, code - 128) {
            (Some(limit), _) => Exit::Killed(limit),
            (None, libc::SIGXFSZ) => Exit::Killed(Kill::Disk),
            (None, libc::SIGKILL | libc::SIGTERM) => Exit::Killed(Kill::Signal),
            (None, _) => Exit::Code(code),
        }
    }

    fn finish(&mut self, ending: Result<Exit, Error>) {
        if let Some(report) = self.report.take() {
            self.drain_output();
            let output = |exit| Output { exit, text: self.capture.text(), duration: self.began.elapsed() };
            let _ = report.send(ending.map(output));
        }
    }

    fn read_output(&mut self) -> Option<usize> {
        let count = self.launched.output.read(&mut self.buffer).ok()?;
        self.capture.push(&self.buffer[..count]);
        Some(count)
    }

    /// Bounded by the largest size of a pipe, since a server may still be writing.
    fn drain_output(&mut self) {
        let _ = (0..16).all(|_| self.read_output().is_some_and(|count| count > 0));
    }

    fn read_control(&mut self) -> Control {
        let mut line = [0; 8];
        // The first message is one byte, and must not swallow the second.
        let wanted = if self.first_process.is_none() { 1 } else { line.len() };
        let mut space = nix::cmsg_space!(UnixCredentials);
        let mut buffers = [IoSliceMut::new(&mut line[..wanted])];
        let socket = self.launched.control.as_raw_fd();
        let (length, sender) = match recvmsg::<()>(socket, &mut buffers, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC) {
            Ok(message) if message.bytes > 0 => (message.bytes, message.cmsgs().ok().and_then(|mut all| all.next())),
            _ => return Control::Closed,
        };
        match sender {
            Some(ControlMessageOwned::ScmCredentials(sender)) if self.first_process.is_none() && sender.pid() > 0 => {
                self.first_process = Some(Pid::from_raw(sender.pid()));
                Control::Started
            }
            _ => Control::ShellExited(String::from_utf8_lossy(&line[..length]).trim().parse().unwrap_or(1)),
        }
    }

    /// The sandbox's own `/proc`.
    fn processes(&self) -> Option<PathBuf> {
        self.first_process.map(|process| format!("/proc/{process}/root/proc").into())
    }

    fn over_disk_limit(&self) -> bool {
        self.session.meter.lock().unwrap_or_else(PoisonError::into_inner).exceeded(self.processes().as_deref())
    }

    fn serves_in_foreground(&mut self) -> bool {
        let Some(processes) = self.processes() else { return false };
        let ticks = clock_ticks(&processes);
        if ticks.abs_diff(self.idle.1) > 4 || !listens(&processes) {
            self.idle = (Instant::now(), ticks);
        }
        self.idle.0.elapsed() >= FOREGROUND
    }
}

/// Which descriptors can be read, or have been closed at the other end.
fn ready<const N: usize>(descriptors: [i32; N], patience: Duration) -> [bool; N] {
    let mut requests = descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    // SAFETY: the array holds N requests. If the call fails they stay as they are, which reads as not ready.
    unsafe { libc::poll(requests.as_mut_ptr(), N as libc::nfds_t, patience.as_millis() as i32) };
    requests.map(|request| request.revents != 0)
}

fn listens(processes: &Path) -> bool {
    const LISTEN: &str = "0A";
    let tables = ["1/net/tcp", "1/net/tcp6"].map(|table| fs::read_to_string(processes.join(table)).unwrap_or_default());
    tables.concat().lines().any(|socket| socket.split_whitespace().nth(3) == Some(LISTEN))
}

/// The processor time of all the processes and of their finished children.
fn clock_ticks(processes: &Path) -> u64 {
    let of_process = |entry: fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("stat")).ok()?;
        let times = status.rsplit_once(')')?.1.split_whitespace().skip(11).take(4);
        times.map(|ticks| ticks.parse::<u64>().ok()).sum::<Option<u64>>()
    };
    fs::read_dir(processes).into_iter().flatten().flatten().filter_map(of_process).sum()
}
