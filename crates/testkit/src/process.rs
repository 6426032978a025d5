//! Child processes and folders that do not outlive the tests, even when those are killed.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, mpsc};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getegid, geteuid};
use tempfile::TempDir;

/// Spawns a process that gets `farewell` when this one ends.
pub fn spawn_tied(mut command: Command, farewell: Signal) -> Child {
    type Order = (Command, mpsc::Sender<std::io::Result<Child>>);
    // The signal follows the thread that spawned the child, so one thread that never ends spawns them all.
    static SPAWNER: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
        let (sender, orders) = mpsc::channel::<Order>();
        std::thread::spawn(move || {
            for (mut command, reply) in orders {
                let _ = reply.send(command.spawn());
            }
        });
        sender
    });

    let program = command.get_program().to_owned();
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(move || Ok(nix::sys::prctl::set_pdeathsig(farewell)?)) };
    let (reply, spawned) = mpsc::channel();
    SPAWNER.send((command, reply)).unwrap();
    spawned.recv().unwrap().unwrap_or_else(|error| panic!("cannot run {}: {error}", program.display()))
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid.cast_signed()), signal);
}

/// Zombies do not count.
pub fn is_running(pid: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    stat.is_ok_and(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X'])))
}

/// The command lines of the processes that have `text` in their arguments or among their mounts.
pub fn mentioning(text: &str) -> Vec<String> {
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let mentions = |process: PathBuf| {
        let read = |name| String::from_utf8_lossy(&std::fs::read(process.join(name)).unwrap_or_default()).into_owned();
        let arguments = read("cmdline").replace('\0', " ");
        (arguments.contains(text) || read("mountinfo").contains(text)).then_some(arguments)
    };
    processes.filter_map(mentions).collect()
}

/// Gives the command a small file system at `folder`, which nothing else sees but through `/proc/PID/root`.
pub fn with_small_disk(command: &mut Command, folder: &Path, megabytes: u32) {
    std::fs::create_dir_all(folder).unwrap();
    let (folder, options) = (folder.to_owned(), format!("size={megabytes}m"));
    let (user, group) = (geteuid(), getegid());
    let own_ids = [
        ("/proc/self/setgroups", "deny".into()),
        ("/proc/self/uid_map", format!("{user} {user} 1")),
        ("/proc/self/gid_map", format!("{group} {group} 1")),
    ];
    let mount_it = move || {
        if !user.is_root() {
            unshare(CloneFlags::CLONE_NEWUSER)?;
            own_ids.iter().try_for_each(|(file, line)| std::fs::write(file, line))?;
        }
        unshare(CloneFlags::CLONE_NEWNS)?;
        mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)?;
        Ok(mount(Some("tmpfs"), &folder, Some("tmpfs"), MsFlags::empty(), Some(options.as_str()))?)
    };
    // SAFETY: the closure only makes system calls, with paths short enough to be converted on the stack.
    unsafe { command.pre_exec(mount_it) };
}

/// A new folder that is removed when dropped, or else when this process ends. Any user can reach it.
pub fn scratch() -> TempDir {
    const SWEEP: &str = r#"cat; for _ in 1 2 3 4 5 6; do sleep 1; chmod -R u+rwX "$0"; rm -rf "$0" && break; done"#;
    static ROOT: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
        let root = tempfile::Builder::new().prefix("plori-test-").tempdir().unwrap().keep();
        std::fs::set_permissions(&root, PermissionsExt::from_mode(0o711)).unwrap();
        let mut sweeper = Command::new("sh");
        sweeper.args(["-c", SWEEP]).arg(&root).process_group(0);
        sweeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        (root, sweeper.spawn().unwrap())
    });
    tempfile::tempdir_in(&ROOT.0).unwrap()
}

/// Runs a command that must succeed, and gives what it printed, trimmed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} ended with {}\n{stdout}{stderr}", output.status);
    stdout.trim().to_owned()
}
