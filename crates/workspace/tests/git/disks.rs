use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use plori_workspace::{Limits, Remote, Workspace};

use crate::server::{Kind, TOKEN};
use crate::{Bench, noise};

async fn used(bench: &Bench, key: &str) -> Workspace {
    let workspace =
        bench.disks.workspace(key, Remote { url: bench.server.url(), token: TOKEN.into(), pull_number: None });
    let commit = bench.commit();
    workspace.prepare(&commit, &commit).await.unwrap();
    workspace.history().await;
    workspace
}

async fn last_used(bench: &Bench, key: &str, hours_ago: u64) {
    drop(used(bench, key).await);
    let lock = File::open(bench.root.path().join(key).join("lock")).unwrap();
    lock.set_modified(SystemTime::now() - Duration::from_hours(hours_ago)).unwrap();
}

#[tokio::test]
async fn any_key_names_one_folder_that_is_removed_once_no_run_uses_it() {
    let bench = Bench::new();
    let key = "../out side";
    let running = used(&bench, key).await;
    assert_eq!(bench.disks.keys().await, [key]);
    assert!(!bench.disks.remove(key).await.unwrap());
    drop(running);
    assert!(bench.disks.remove(key).await.unwrap() && bench.disks.remove("never made").await.unwrap());
    assert_eq!(bench.disks.keys().await, [""; 0]);
    assert_eq!(fs::read_dir(bench.root.path().join(".trash")).unwrap().count(), 0);
}

#[tokio::test]
async fn idle_disks_go_first_and_then_the_least_recently_used() {
    let limits = Limits { idle: Duration::from_hours(10), disks_bytes: 2_500_000, free_bytes: 0, ..Limits::default() };
    let bench = Bench::with(Kind::Modern, limits);
    for (key, hours_ago) in [("idle", 11), ("busy", 0), ("older", 3), ("newer", 2)] {
        last_used(&bench, key, hours_ago).await;
        fs::write(bench.root.path().join(key).join("build"), noise(1_000_000)).unwrap();
    }
    let _running = used(&bench, "busy").await;
    File::open(bench.root.path().join("busy/lock")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(bench.disks.evict().await, ["idle", "older"]);
    assert_eq!(bench.disks.evict().await, [""; 0]);
}

#[tokio::test]
async fn a_full_file_system_loses_the_disks_that_no_run_uses() {
    let bench = Bench::with(Kind::Modern, Limits { free_bytes: u64::MAX, ..Limits::default() });
    drop(used(&bench, "free").await);
    let _running = used(&bench, "busy").await;
    assert_eq!(bench.disks.evict().await, ["free"]);
}

#[tokio::test]
async fn many_small_packs_are_merged_under_a_run_and_nothing_is_lost() {
    let bench = Bench::new();
    // Leaves the mirror without most blobs, as a large repository's is.
    let names: Vec<_> = (0..55).map(|number| number.to_string()).collect();
    let write = |text: &str| names.iter().for_each(|name| _ = bench.repo.write(name, format!("{text} {name}")));
    let [base, head] = ["old", "new"].map(|text| {
        write(text);
        bench.commit()
    });
    bench.run(&base, &head).await;
    fs::write(bench.mirror().join("history-too-large"), "\n").unwrap();
    let run = bench.run(&base, &head).await;
    for name in &names[..50] {
        run.workspace.read(&base, name).await.unwrap();
    }
    bench.disks.evict().await;
    assert!(fs::read_dir(bench.mirror().join("objects/pack")).unwrap().count() < 20);
    run.workspace.history().await;
    bench.server.requests();
    assert_eq!(run.workspace.read(&base, "7").await.unwrap().unwrap(), b"old 7");
    assert!(bench.server.requests().is_empty());
    assert_eq!(run.summary().await.len(), 55);
}
