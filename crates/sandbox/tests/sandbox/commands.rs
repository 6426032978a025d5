use plori_sandbox::{Error, Exit, Kill};

use super::*;

#[tokio::test]
async fn the_probe_passes_and_leaves_nothing() {
    let rig = Rig::new();
    write(rig.layers().join("database/file"), "not the probe's");
    rig.sandbox.probe(&rig.layers()).await.unwrap();
    rig.sandbox.settled().await;
    let left: Vec<_> = fs::read_dir(rig.layers()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["database"]);
}

#[tokio::test]
async fn gives_the_exit_code_and_both_streams() {
    let rig = Rig::new();
    let session = rig.session().await;
    let output = run(&session, "echo out; echo err >/dev/stderr; cat; exit 3").await;
    assert_eq!((output.exit, output.text.as_str()), (Exit::Code(3), "out\nerr\n"));
    for (script, exit) in [
        ("no-such-program", Exit::Code(127)),
        ("-x", Exit::Code(127)),
        ("kill -SEGV $$", Exit::Code(139)),
        ("kill -KILL $$", Exit::Killed(Kill::Signal)),
    ] {
        assert_eq!(run(&session, script).await.exit, exit, "{script}");
    }
    drop(session);
    rig.finish().await;
}

/// bubblewrap exits with 1 too, which must never pass for a failing test.
#[tokio::test]
async fn a_command_that_cannot_start_is_an_error() {
    let rig = Rig::new();
    let session = rig.session().await;
    let lost = Command { folder: "/nowhere".into(), ..Command::new("true", PATIENCE) };
    assert!(matches!(session.run(lost).await, Err(Error::Unavailable(text)) if text.contains("/nowhere")));
    for script in ["echo \0".to_owned(), "#".repeat(200_000)] {
        assert!(matches!(session.run(Command::new(script, PATIENCE)).await, Err(Error::BadCommand(_))));
    }
    drop(session);
    rig.finish().await;
}

#[tokio::test]
async fn writes_last_for_the_session_and_never_reach_the_storage() {
    let rig = Rig::new();
    let lasting = rig.sandbox.session(Spec::new(Storage::Lasting(rig.storage()), rig.layers())).await.unwrap();
    said(&lasting, "mkdir old; echo one >old/file; echo one >file").await;
    lasting.close().await;

    let session = rig.session().await;
    said(&session, "echo two >file; rm -r old; mkdir old; echo note >$PLORI_SCRATCH/note; mkdir -m 0 locked").await;
    assert_eq!(said(&session, "cat file $PLORI_SCRATCH/note; ls old").await, "two\nnote");
    let other = rig.session().await;
    assert_eq!(said(&other, "cat file old/file; ls $PLORI_SCRATCH").await, "one\none");

    let layer = session.close().await;
    let stacked = Spec::new(Storage::Overlay(vec![layer.path(), rig.storage()]), rig.layers());
    let stacked = rig.sandbox.session(stacked).await.unwrap();
    assert_eq!(said(&stacked, "cat file; ls old").await, "two");

    drop((stacked, other, layer));
    rig.sandbox.settled().await;
    assert_eq!(fs::read_to_string(rig.storage().join("file")).unwrap(), "one\n");
    assert_eq!(fs::read_dir(rig.layers()).unwrap().count(), 0);
}

/// Each start forks while other sessions are being built, and so briefly shares their open files.
#[tokio::test]
async fn many_sessions_start_at_once() {
    let rig = Rig::new();
    let mut tasks = tokio::task::JoinSet::new();
    for number in 0..40 {
        let spec = Spec { files: vec![("/given".into(), vec![b'x'; 100_000 + number])], ..rig.spec() };
        let sandbox = rig.sandbox.clone();
        tasks.spawn(async move {
            said(&sandbox.session(spec).await.unwrap(), "wc -c </given").await.parse::<usize>() == Ok(100_000 + number)
        });
    }
    assert_eq!(tasks.join_all().await, [true; 40]);
    rig.finish().await;
}

#[tokio::test]
async fn what_a_command_leaves_running_is_dead_when_it_returns() {
    let (rig, sleeper) = (Rig::new(), sleeper());
    let session = rig.session().await;
    let script = format!("setsid {sleeper} & until grep -qs '^sleep' /proc/$!/cmdline; do :; done; echo done");
    assert_eq!(said(&session, &script).await, "done");
    assert_eq!(process(&sleeper), None);
    drop(session);
    rig.finish().await;
}

#[tokio::test]
async fn dropping_the_future_kills_the_command() {
    let (rig, sleeper) = (Rig::new(), sleeper());
    let session = rig.session().await;
    tokio::select! {
        output = run(&session, &sleeper) => panic!("{output:?}"),
        () = until("it runs", || process(&sleeper).is_some()) => {}
    }
    until("it is dead", || process(&sleeper).is_none()).await;
    assert_eq!(said(&session, "echo still usable").await, "still usable");
    drop(session);
    rig.finish().await;
}

#[tokio::test]
async fn a_service_outlives_commands_but_not_the_session() {
    let (rig, sleeper) = (Rig::new(), sleeper());
    let mut session = rig.session().await;
    let started = session.start(Command::new(format!("{sleeper} & echo up"), PATIENCE)).await.unwrap();
    assert_eq!((started.exit, started.text.as_str()), (Exit::Code(0), "up\n"));
    assert_eq!(session.start(Command::new("exit 4", PATIENCE)).await.unwrap().exit, Exit::Code(4));
    said(&session, "true").await;
    until("it runs", || process(&sleeper).is_some()).await;
    session.close().await;
    assert_eq!(process(&sleeper), None);
    rig.finish().await;
}

#[tokio::test]
async fn a_server_in_the_foreground_counts_as_started_once_it_listens() {
    let rig = Rig::new();
    let mut session = rig.session().await;
    let server = Command::new("echo hello >page; exec python3 -m http.server -b 127.0.0.1 8000", PATIENCE);
    assert_eq!(session.start(server).await.unwrap().exit, Exit::Code(0));
    assert_eq!(said(&session, "curl -sS localhost:8000/page").await, "hello");
    drop(session);
    rig.finish().await;
}
