use std::os::unix::net::UnixListener;

use plori_sandbox::Error;

use super::*;

#[tokio::test]
async fn a_command_is_really_unprivileged() {
    let (rig, sleeper) = (Rig::new(), sleeper());
    let mut session = rig.session().await;
    session.start(Command::new(format!("{sleeper} &"), PATIENCE)).await.unwrap();
    until("it runs", || process(&sleeper).is_some()).await;
    // As the machine sees it, not as its own namespace tells it.
    let status = fs::read_to_string(process(&sleeper).unwrap().join("status")).unwrap();
    let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
    assert!(field("Uid:").split('\t').chain(field("Gid:").split('\t')).all(|id| id != "0"), "{status}");
    assert_eq!([field("CapEff:"), field("CapBnd:")], ["0000000000000000"; 2]);
    assert_eq!([field("NoNewPrivs:"), field("Seccomp:")], ["1", "2"]);
    assert_eq!(said(&session, "whoami").await, "plori");
    drop(session);
    rig.finish().await;
}

#[tokio::test]
async fn sees_no_file_process_or_variable_of_the_service_or_of_another_session() {
    let (rig, sleeper) = (Rig::new(), sleeper());
    let data = tempfile::tempdir().unwrap();
    write(data.path().join("secret"), "readable by anyone on the machine");
    let _database = UnixListener::bind(data.path().join("socket")).unwrap();
    let mut neighbour = rig.session().await;
    let script = format!("for at in . /tmp /var/tmp /run /dev/shm; do touch $at/neighbours; done; {sleeper} &");
    assert!(neighbour.start(Command::new(script, PATIENCE)).await.unwrap().exit.success());
    until("it runs", || process(&sleeper).is_some()).await;

    let session = rig.session().await;
    let test_program = std::env::current_exe().unwrap();
    for path in [data.path(), &rig.folder, &test_program, Path::new("/etc/shadow"), Path::new("/sys/fs")] {
        said(&session, &format!("test ! -e '{}'", path.display())).await;
    }
    assert_eq!(said(&session, "find . /tmp /var/tmp /run /dev/shm -name neighbours").await, "");
    assert_eq!(said(&session, "echo /proc/[0-9]*").await, "/proc/1 /proc/2");
    assert_eq!(said(&session, "echo $(ls /proc/self/fd)").await, "0 1 2 3");
    assert!(std::env::var("CARGO_MANIFEST_DIR").is_ok());
    assert!(!said(&session, "cat /proc/1/environ /proc/self/environ").await.contains("CARGO_MANIFEST_DIR"));
    drop((session, neighbour));
    rig.finish().await;
}

/// The first process reports to the service, so no variable such as LD_PRELOAD may put other code into it.
#[tokio::test]
async fn a_commands_variables_reach_only_the_command() {
    let rig = Rig::new();
    let script = "echo \"$CHOSEN\"; grep -c CHOSEN /proc/1/environ";
    let command = Command { env: vec![("CHOSEN".into(), "a 'b'\n$c".into())], ..Command::new(script, PATIENCE) };
    assert_eq!(rig.session().await.run(command).await.unwrap().text, "a 'b'\n$c\n0\n");
    rig.finish().await;
}

#[tokio::test]
async fn what_is_shown_is_read_only_even_where_anyone_may_write() {
    use std::os::unix::fs::PermissionsExt;
    let rig = Rig::new();
    let shown = rig.folder.join("shown");
    write(shown.join("file"), "as it was");
    for path in [shown.clone(), shown.join("file")] {
        fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
    }
    let spec = Spec { folders: vec![(shown, "/tmp/shown".into())], ..rig.spec() };
    let session = rig.sandbox.session(spec).await.unwrap();
    assert_eq!(said(&session, "cat /tmp/shown/file").await, "as it was");
    for path in ["/tmp/shown/file", "/tmp/shown/new", "/new", "/dev/new"] {
        let output = run(&session, &format!("touch {path}")).await;
        assert!(output.text.contains("Read-only file system"), "{path}: {}", output.text);
    }
    drop(session);
    rig.finish().await;
}

#[tokio::test]
async fn the_filter_refuses_namespaces_and_needless_calls() {
    let rig = Rig::new();
    let session = rig.session().await;
    // Without the filter each would succeed or give another error, and none would do anything.
    let calls = [
        (libc::SYS_unshare, 0, libc::EPERM),
        (libc::SYS_setns, -1, libc::EPERM),
        (libc::SYS_clone, libc::CLONE_NEWUSER | libc::CLONE_FS, libc::EPERM),
        (libc::SYS_clone3, 0, libc::ENOSYS),
        (libc::SYS_ptrace, -1, libc::EPERM),
        (libc::SYS_keyctl, -1, libc::EPERM),
        (libc::SYS_io_uring_setup, 0, libc::EPERM),
        (libc::SYS_socket, 1000, libc::EPERM),
        (libc::SYS_fallocate, -1, libc::EOPNOTSUPP),
    ];
    let arguments: String = calls.iter().map(|(call, first, _)| format!("({call}, {first}),")).collect();
    let script = format!(
        "python3 -c 'import ctypes\nlibc = ctypes.CDLL(None, use_errno=True)\nfor call, first in [{arguments}]:\n \
         print(libc.syscall(call, first, 0, 0, 0, 0), ctypes.get_errno())'"
    );
    assert_eq!(said(&session, &script).await, calls.map(|(_, _, errno)| format!("-1 {errno}")).join("\n"));
    drop(session);
    rig.finish().await;
}

#[tokio::test]
async fn a_listed_folder_shows_no_credentials_socket_or_hidden_folder() {
    let tools = tempfile::tempdir().unwrap();
    let at = |path: &str| tools.path().join(path);
    write(at("lib/tool"), "public");
    for secret in [".npmrc", "cargo/credentials.toml", "maven/conf/settings.xml", ".ssh/key", "lib/data/secret"] {
        write(at(secret), "private");
    }
    let _agent = UnixListener::bind(at("agent")).unwrap();
    let rig = Rig::with(SandboxConfig { mounts: vec![at("")], hidden: vec![at("lib/data")], ..Default::default() });
    write(at(".netrc"), "private, and written after the start");
    let session = rig.session().await;
    let everything = format!("cd {} && test ! -S agent && find . -type f -exec cat {{}} +", tools.path().display());
    assert_eq!(said(&session, &everything).await, "public");
    drop(session);
    rig.finish().await;

    for mount in [at(".npmrc"), at("missing"), "/".into()] {
        let refusal = Sandbox::new(SandboxConfig { mounts: vec![mount.clone()], ..Default::default() });
        assert!(matches!(refusal, Err(Error::Unavailable(text)) if text.contains(mount.to_str().unwrap())));
    }
}
