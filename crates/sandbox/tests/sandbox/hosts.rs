//! Tests that need another user, environment or process. Each starts this program again to play the service.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::*;

const SCRIPT: &str = "PLORI_TEST_SCRIPT";
const LAYERS: &str = "PLORI_TEST_LAYERS";

/// This test again, in which `played_the_service` runs `script` with its layers in `layers`.
fn service(script: &str, layers: &Path) -> std::process::Command {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    command.env(SCRIPT, script).env(LAYERS, layers);
    command
}

async fn played_the_service() -> bool {
    let (Ok(script), Ok(layers)) = (std::env::var(SCRIPT), std::env::var(LAYERS)) else { return false };
    let sandbox = Sandbox::new(SandboxConfig::default()).unwrap();
    let storage = Path::new(&layers).with_extension("storage");
    sandbox.create_storage(&storage).unwrap();
    let session = sandbox.session(Spec::new(Storage::Overlay(vec![storage]), layers.into())).await.unwrap();
    println!("<{}>", said(&session, &script).await);
    drop(session);
    sandbox.settled().await;
    true
}

#[tokio::test]
async fn killing_the_service_leaves_nothing_running() {
    if played_the_service().await {
        return;
    }
    let (rig, sleeper) = (Rig::new(), sleeper());
    let live = rig.session().await;
    let script = format!("trap '' TERM HUP; setsid {sleeper} & wait");
    let mut service = service(&script, &rig.layers()).stdout(Stdio::null()).spawn().unwrap();
    until("it runs", || process(&sleeper).is_some()).await;
    service.kill().unwrap();
    service.wait().unwrap();
    until("it is dead", || process(&sleeper).is_none()).await;

    assert_eq!(fs::read_dir(rig.layers()).unwrap().count(), 2);
    rig.sandbox.remove_abandoned_layers(&rig.layers());
    assert_eq!(fs::read_dir(rig.layers()).unwrap().count(), 1);
    said(&live, "touch still-here").await;
    let cgroups = || {
        let name = format!("plori-{}-*", service.id());
        std::process::Command::new("find").args(["/sys/fs/cgroup", "-name", &name]).output().unwrap().stdout
    };
    until("the next start has removed its cgroups", || {
        Sandbox::new(SandboxConfig::default()).is_ok() && cgroups().is_empty()
    })
    .await;
    drop(live);
    rig.finish().await;
}

#[tokio::test]
async fn toolchains_in_a_private_home_run_without_what_lies_beside_them() {
    if played_the_service().await {
        return;
    }
    let home = private_folder();
    let at = |path: &str| home.path().join(path);
    let programs = [
        ".cargo/bin/rustup",
        ".cargo/bin/cargo",
        "node/bin/node",
        "maven/bin/mvn",
        ".local/bin/uv",
        ".pyenv/shims/python3",
    ];
    let needs = [
        ".rustup/settings.toml",
        ".rustup/toolchains/a",
        "node/lib/a",
        "maven/lib/a",
        ".local/bin/uv",
        ".pyenv/versions/a",
    ];
    for (program, needed) in programs.iter().zip(needs) {
        write(at(needed), "public");
        write(at(program), &format!("#!/bin/sh\ntest -s {} && echo {program}", at(needed).display()));
        fs::set_permissions(at(program), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let beside = ".cargo/credentials.toml .cargo/config.toml .cargo/bin/.env .npmrc node/etc/npmrc .m2/settings.xml \
                  maven/conf/settings.xml .local/bin/mine .local/lib/mine .local/share/mine .pyenv/mine .rustup/mine";
    beside.split_whitespace().for_each(|path| write(at(path), "private"));
    let path = programs.map(|program| at(program).parent().unwrap().display().to_string()).join(":");
    let script = format!("rustup; cargo; node; mvn; uv; python3; ! grep -rx private {}", home.path().display());

    let mut service = service(&script, &at("layers"));
    service.env("HOME", home.path()).env_remove("RUSTUP_HOME").env("PATH", format!("{path}:/usr/bin:/bin"));
    let output = service.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(&format!("<{}>", programs.join("\n"))), "{output:?}");
}

/// Root and an ordinary user set the sandbox up differently, and the second has no cgroups here.
#[test]
fn everything_holds_for_an_ordinary_user_too() {
    const ORDINARY: u32 = 60_998;
    if !nix::unistd::geteuid().is_root() {
        return;
    }
    let home = tempfile::tempdir().unwrap();
    let program = home.path().join("tests");
    // By another process, since one of our own forks could hold the copy open for writing while it is started.
    assert!(
        std::process::Command::new("cp")
            .arg(std::env::current_exe().unwrap())
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    std::os::unix::fs::chown(&home, Some(ORDINARY), Some(ORDINARY)).unwrap();
    let mut tests = std::process::Command::new(program);
    tests
        .uid(ORDINARY)
        .gid(ORDINARY)
        .current_dir(&home)
        .env("HOME", home.path())
        .env("PATH", "/usr/local/bin:/usr/bin:/bin");
    let output = tests.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}
