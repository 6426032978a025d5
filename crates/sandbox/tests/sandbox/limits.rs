use plori_sandbox::{Exit, Kill, Limits};

use super::*;

fn limited(limits: Limits) -> Rig {
    Rig::with(SandboxConfig { limits, ..Default::default() })
}

async fn has_cgroups(rig: &Rig) -> bool {
    rig.sandbox.probe(&rig.layers()).await.unwrap().cgroups
}

#[tokio::test]
async fn time_ends_a_command_that_ignores_signals() {
    let (rig, sleeper) = (Rig::new(), sleeper());
    let session = rig.session().await;
    for timeout in [Duration::ZERO, Duration::from_millis(500)] {
        let output = session.run(Command::new(format!("trap '' TERM; {sleeper}"), timeout)).await.unwrap();
        assert_eq!((output.exit, process(&sleeper)), (Exit::TimedOut, None));
    }
    drop(session);
    rig.finish().await;
}

#[tokio::test]
async fn output_keeps_both_ends() {
    let rig = Rig::new();
    let text = said(&rig.session().await, "echo first; yes | head -c 50000000; echo last").await;
    assert!(text.starts_with("first\n") && text.ends_with("\nlast") && text.contains("bytes omitted"));
    assert!(text.len() <= 32_000);
    rig.finish().await;
}

#[tokio::test]
async fn memory_stops_the_greedy_command_and_not_its_neighbour() {
    let (rig, sleeper) = (limited(Limits { memory: 128 << 20, ..Limits::default() }), sleeper());
    let (greedy, mut neighbour) = (rig.session().await, rig.session().await);
    neighbour.start(Command::new(format!("{sleeper} &"), PATIENCE)).await.unwrap();
    until("it runs", || process(&sleeper).is_some()).await;
    let output = run(&greedy, "python3 -c 'b\"x\" * (400 << 20)'").await;
    match has_cgroups(&rig).await {
        true => assert_eq!(output.exit, Exit::Killed(Kill::Memory)),
        false => assert!(output.text.contains("MemoryError"), "{output:?}"),
    }
    assert!(process(&sleeper).is_some());
    assert_eq!(run(&greedy, "exit 1").await.exit, Exit::Code(1));
    drop((greedy, neighbour));
    rig.finish().await;
}

#[tokio::test]
async fn processes_are_counted_for_each_session() {
    let rig = limited(Limits { processes: 30, ..Limits::default() });
    let start = |count: u32| format!("for n in $(seq {count}); do sleep 600 & done");
    let (session, mut neighbour) = (rig.session().await, rig.session().await);
    assert!(neighbour.start(Command::new(start(20), PATIENCE)).await.unwrap().exit.success());
    said(&session, &start(20)).await;
    let output = run(&session, &start(60)).await;
    match has_cgroups(&rig).await {
        true => assert_eq!(output.exit, Exit::Killed(Kill::Processes)),
        false => assert!(output.text.contains("fork"), "{output:?}"),
    }
    drop((session, neighbour));
    rig.finish().await;
}

#[tokio::test]
async fn disk_counts_every_way_of_taking_space() {
    let rig = limited(Limits { disk: 8 << 20, ..Limits::default() });
    let slowly = |write: &str| format!("for n in $(seq 100); do {write}; sleep 0.05; done");
    for script in [
        "head -c 100000000 /dev/zero >one-file".into(),
        slowly("head -c 2000000 /dev/zero >file-$n"),
        slowly("head -c 2000000 /dev/zero >/tmp/file-$n"),
        slowly("(exec 3>gone-$n; rm gone-$n; head -c 2000000 /dev/zero >&3; sleep 600) & true"),
    ] {
        assert_eq!(run(&rig.session().await, &script).await.exit, Exit::Killed(Kill::Disk), "{script}");
    }
    said(&rig.session().await, "for n in $(seq 20); do head -c 2000000 /dev/zero >same-file; done").await;
    rig.finish().await;
}

#[test]
fn any_tree_can_be_removed_and_no_link_is_followed() {
    let folder = private_folder();
    write(folder.path().join("outside/file"), "kept");
    let script = "import os\nos.mkdir('tree'); os.chdir('tree'); os.symlink('../outside', 'link')\n\
                  for _ in range(3000): os.mkdir('d'); os.chdir('d'); os.chmod('..', 0o500)";
    assert!(
        std::process::Command::new("python3").args(["-c", script]).current_dir(&folder).status().unwrap().success()
    );
    plori_sandbox::remove_tree(&folder.path().join("tree")).unwrap();
    assert!(!folder.path().join("tree").exists() && folder.path().join("outside/file").exists());
}
