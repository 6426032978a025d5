use std::fs;
use std::path::Path;
use std::time::Duration;

use axum::http::Method;
use plori_testkit::wait::until;
use plori_workspace::{Error, Limits, Remote};

use crate::server::{Fault, GitServer, KINDS, Kind, TOKEN};
use crate::{Bench, noise};

async fn failure(bench: &Bench) -> Error {
    bench.repo.write("noise.bin", noise(200_000));
    let base = bench.commit();
    let head = bench.extend("topic", &base, "a.txt", 1);
    let workspace = bench.workspace();
    match workspace.prepare(&base, &head).await {
        Ok(_) => workspace.grep(&head, "x", None, 1).await.unwrap_err(),
        Err(error) => error,
    }
}

/// The command line and environment of each process that talks to `server`.
fn helpers(server: &GitServer) -> Vec<(String, String)> {
    let read =
        |process: &Path, name| String::from_utf8_lossy(&fs::read(process.join(name)).unwrap_or_default()).into_owned();
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let ours = processes.filter(|process| read(process, "cmdline").contains(&server.url()));
    ours.map(|process| (read(&process, "cmdline"), read(&process, "environ"))).collect()
}

#[tokio::test]
async fn a_server_that_stalls_fails_the_fetch() {
    let cases = [
        (Kind::Modern, Method::GET, Fault::Silence),
        (Kind::Modern, Method::POST, Fault::Half { then_hang: true }),
        (Kind::Original, Method::POST, Fault::Silence),
    ];
    let stalls = cases.map(|(kind, method, fault)| async move {
        let bench = Bench::with(kind, Limits { stall: Duration::from_secs(1), ..Limits::default() });
        bench.server.fail(method, usize::MAX, fault);
        failure(&bench).await.to_string()
    });
    for message in futures::future::join_all(stalls).await {
        assert_eq!(message, "The Git server sent nothing for 1 s. Run the review again.");
    }
}

#[tokio::test]
async fn a_passing_fault_is_retried() {
    for kind in [Kind::Modern, Kind::Original] {
        for fault in [Fault::Status(502), Fault::Half { then_hang: false }] {
            let bench = Bench::with(kind, Limits::default());
            bench.server.fail(Method::POST, 1, fault);
            assert_eq!(bench.change(|repo| repo, |repo| repo.write("a", "a\n")).await.summary().await, ["a: +1 a"]);
        }
    }
}

#[tokio::test]
async fn a_refused_token_is_named_as_the_cause_and_not_retried() {
    let bench = Bench::new();
    let commit = bench.commit();
    let remote = Remote { url: bench.server.url(), token: "expired".into(), pull_number: None };
    let error = bench.disks.workspace("disk", remote).prepare(&commit, &commit).await.unwrap_err();
    assert!(matches!(error, Error::Refused(_)) && error.to_string().contains("contents: read"), "{error}");
    assert_eq!(bench.server.requests().iter().filter(|request| request.is_signed).count(), 1);
}

#[tokio::test]
async fn a_redirect_to_another_server_gets_no_token() {
    let bench = Bench::new();
    let other = GitServer::start(bench.repo.path(), Kind::Modern);
    bench.server.fail(Method::GET, usize::MAX, Fault::Redirect(other.url().replace("127.0.0.1", "localhost")));
    assert!(matches!(failure(&bench).await, Error::Refused(_)));
    assert_eq!(other.requests().iter().map(|request| request.is_signed).collect::<Vec<_>>(), [false]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_token_is_only_in_gits_environment_and_dies_with_the_workspace() {
    let bench = Bench::new();
    let run = bench.change(|repo| repo, |repo| repo.write("a.txt", "a\n")).await;
    bench.server.fail(Method::POST, usize::MAX, Fault::Silence);
    bench.server.requests();
    until("the backfill to start", || bench.server.requests().iter().any(|r| r.body.contains("want")).then_some(()));
    let running = helpers(&bench.server);
    assert!(!running.is_empty());
    for (arguments, environment) in running {
        assert!(!arguments.contains(TOKEN) && !environment.contains("CARGO"));
        assert!(["GITHUB_TOKEN", "GH_TOKEN"].iter().all(|name| environment.contains(&format!("{name}={TOKEN}\0"))));
    }
    drop(run);
    until("Git to end", || helpers(&bench.server).is_empty().then_some(()));
    let search = std::process::Command::new("grep").args(["-rqs", TOKEN]).arg(bench.root.path()).status();
    assert!(!search.unwrap().success());
}

#[tokio::test]
async fn a_repository_over_the_limit_is_refused() {
    for kind in KINDS {
        let bench = Bench::with(kind, Limits { repository_bytes: 50_000, ..Limits::default() });
        assert_eq!(
            failure(&bench).await.to_string(),
            "The repository is over the size limit of 50000 bytes.",
            "{kind:?}"
        );
    }
}

#[tokio::test]
async fn a_history_over_the_limit_is_tried_once_and_does_not_stop_reviews() {
    let bench = Bench::with(Kind::Modern, Limits { repository_bytes: 400_000, ..Limits::default() });
    bench.repo.write("old.bin", noise(200_000)).commit("add");
    let first = bench.change(|repo| repo.remove("old.bin"), |repo| repo.write("a", "a\n")).await;
    first.workspace.history().await;
    bench.server.requests();
    let second = bench.run(&first.merge_base, &first.head).await;
    second.workspace.history().await;
    assert_eq!(second.summary().await, ["a: +1 a"]);
    assert!(bench.server.requests().is_empty());
}

fn rewrite_packs(mirror: &Path, extension: &str, change: fn(&mut Vec<u8>)) {
    let files = fs::read_dir(mirror.join("objects/pack")).unwrap().map(|file| file.unwrap().path());
    for path in files.filter(|path| path.extension().unwrap() == extension).collect::<Vec<_>>() {
        let mut bytes = fs::read(&path).unwrap();
        change(&mut bytes);
        fs::remove_file(&path).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

type Damage = fn(&Path);

const DAMAGES: [(&str, Damage); 9] = [
    ("garbage", |mirror| {
        ["pack", "idx"].into_iter().for_each(|kind| rewrite_packs(mirror, kind, |bytes| *bytes = b"garbage".to_vec()));
    }),
    ("cut packs", |mirror| rewrite_packs(mirror, "pack", |bytes| bytes.truncate(bytes.len() / 2))),
    ("cut indexes", |mirror| rewrite_packs(mirror, "idx", |bytes| bytes.truncate(100))),
    ("flipped bits", |mirror| {
        rewrite_packs(mirror, "pack", |bytes| {
            bytes.iter_mut().skip(20).rev().skip(20).step_by(9).for_each(|byte| *byte ^= 4)
        });
    }),
    ("one flipped bit", |mirror| {
        rewrite_packs(mirror, "pack", |bytes| bytes.iter_mut().rev().skip(22).take(1).for_each(|byte| *byte ^= 4));
    }),
    ("no objects", |mirror| fs::remove_dir_all(mirror.join("objects")).unwrap()),
    ("a file for a folder", |mirror| {
        fs::remove_dir_all(mirror.join("refs")).unwrap();
        fs::write(mirror.join("refs"), "").unwrap();
    }),
    ("broken files", |mirror| {
        for name in ["HEAD", "config", "shallow", "packed-refs"] {
            fs::write(mirror.join(name), "[broken\n").unwrap();
        }
    }),
    ("stale locks", |mirror| {
        for name in ["HEAD", "config", "shallow", "packed-refs", "index"] {
            fs::write(mirror.join(name).with_extension("lock"), "").unwrap();
        }
    }),
];

#[tokio::test]
async fn a_damaged_mirror_heals() {
    for kind in [Kind::Modern, Kind::Original] {
        let bench = Bench::with(kind, Limits::default());
        bench.repo.write("kept/b.txt", "kept\n").write("a.txt", "old\n");
        let base = bench.commit();
        bench.run(&base, &base).await.workspace.history().await;
        for (number, (name, damage)) in DAMAGES.into_iter().enumerate() {
            let head = bench.extend("topic", &base, "a.txt", number + 1);
            damage(&bench.mirror());
            let workspace = bench.workspace();
            let merge_base = workspace.prepare(&base, &head).await.unwrap_or_else(|error| panic!("{name}: {error}"));
            let run = crate::Run { workspace, merge_base, head };
            assert_eq!(run.summary().await, [format!("a.txt: -1 old +1 a.txt {number}")], "{name}");
            assert_eq!(run.text("kept/b.txt").await.unwrap(), "kept\n", "{name}");
            run.workspace.history().await;
        }
    }
}

/// The fetch then brings packs with the same names as the damaged ones.
#[tokio::test]
async fn a_damaged_mirror_heals_for_the_same_commits() {
    let bench = Bench::new();
    let first = bench.change(|repo| repo.write("a", "old\n"), |repo| repo.write("a", "new\n")).await;
    let (base, head) = (first.merge_base.clone(), first.head.clone());
    drop(first);
    for (name, damage) in DAMAGES {
        damage(&bench.mirror());
        assert_eq!(bench.run(&base, &head).await.summary().await, ["a: -1 old +1 new"], "{name}");
    }
}

#[tokio::test]
async fn damage_heals_for_runs_that_have_begun_and_for_new_ones_at_once() {
    let bench = Bench::new();
    let first = bench.change(|repo| repo, |repo| repo.write("a", "a\n")).await;
    let second = bench.change(|repo| repo, |repo| repo.write("b", "b\n")).await;
    tokio::join!(first.workspace.history(), second.workspace.history());
    for (name, damage) in DAMAGES {
        damage(&bench.mirror());
        let (a, b) = (&first.head, &second.head);
        let (one, two) = tokio::join!(bench.run(&first.merge_base, a), bench.run(a, b));
        let outcome = tokio::join!(one.summary(), two.summary(), first.text("a"), second.text("b"));
        assert_eq!(outcome.0, ["a: +1 a"], "{name}");
        assert_eq!((outcome.1, outcome.2, outcome.3), (vec!["b: +1 b".into()], Some("a\n".into()), Some("b\n".into())));
    }
}
