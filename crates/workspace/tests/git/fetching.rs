use std::collections::HashSet;

use plori_testkit::repo::TestRepo;
use plori_workspace::{Error, Limits};

use crate::server::{KINDS, Kind};
use crate::{Bench, noise};

#[tokio::test]
async fn a_forks_head_is_compared_with_the_merge_base_on_every_kind_of_server() {
    for kind in KINDS {
        let bench = Bench::with(kind, Limits::default());
        bench.repo.write("a.txt", "one\n");
        let fork_point = bench.commit();
        let head = bench.extend("fork", &fork_point, "a.txt", 1);
        bench.repo.git(&["update-ref", "refs/pull/7/head", "fork"]);
        bench.repo.git(&["branch", "-D", "fork"]);
        let base = bench.extend("main", &fork_point, "base.txt", 2);
        bench.extend("main", &base, "later.txt", 1);

        let run = bench.run(&base, &head).await;
        assert_eq!(run.merge_base, fork_point, "{kind:?}");
        assert_eq!(run.summary().await, ["a.txt: -1 one +1 a.txt 0"]);
        assert_eq!(run.workspace.read(&base, "base.txt").await.unwrap().unwrap(), b"base.txt 1\n");
        assert_eq!(run.workspace.current_head().await.unwrap(), Some(head.clone()));
        assert_eq!(run.workspace.parent(&head).await.unwrap(), Some(fork_point.clone()));
        assert_eq!(run.workspace.parent(&fork_point).await.unwrap(), None);
    }
}

#[tokio::test]
async fn a_force_pushed_head_is_reviewed_as_it_was_or_called_gone() {
    for kind in KINDS {
        let bench = Bench::with(kind, Limits::default());
        let base = bench.commit();
        let event = bench.extend("topic", &base, "event.txt", 1);
        let pushed = bench.extend("topic", &base, "pushed.txt", 1);
        bench.repo.git(&["update-ref", "refs/pull/7/head", "topic"]);
        if kind != Kind::Original {
            let run = bench.run(&base, &event).await;
            assert_eq!(run.summary().await, ["event.txt: +1 event.txt 0"]);
            assert_eq!(run.workspace.current_head().await.unwrap(), Some(pushed));
            drop(run);
            std::fs::remove_dir_all(bench.mirror()).unwrap();
        }
        bench.repo.git(&["reflog", "expire", "--expire=now", "--all"]);
        bench.repo.git(&["gc", "--quiet", "--prune=now"]);
        let outcome = bench.workspace().prepare(&base, &event).await;
        assert!(matches!(&outcome, Err(Error::CommitGone(gone)) if *gone == event), "{kind:?}: {outcome:?}");
    }
}

#[tokio::test]
async fn a_cut_in_the_history_never_gives_an_older_merge_base() {
    let bench = Bench::new();
    let old = bench.commit();
    let fork_point = bench.extend("main", &old, "shared.txt", 3);
    let long_topic = bench.extend("topic", &fork_point, "topic.txt", 600);
    // Through this merge `old` is two steps from the head, while the real merge base is hundreds away.
    let side = bench.extend("side", &old, "side.txt", 1);
    let tree = format!("{long_topic}^{{tree}}");
    let head = bench.repo.git(&["commit-tree", "-m", "merge", "-p", long_topic.as_str(), "-p", side.as_str(), &tree]);
    let base = bench.extend("main", &fork_point, "base.txt", 2);

    let run = bench.run(&base, &head.parse().unwrap()).await;
    assert_eq!(run.merge_base, fork_point);
    assert_eq!(run.summary().await, ["topic.txt: +1 topic.txt 599"]);
}

#[tokio::test]
async fn unrelated_histories_and_ids_of_other_objects_are_refused() {
    let bench = Bench::new();
    bench.repo.write("a.txt", "a\n");
    let base = bench.commit();
    let orphan = bench.repo.git(&["commit-tree", "-m", "orphan", "HEAD^{tree}"]).parse().unwrap();
    let outcome = bench.workspace().prepare(&base, &orphan).await;
    assert!(matches!(outcome, Err(Error::NoMergeBase { .. })), "{outcome:?}");
    for object in ["HEAD^{tree}", "HEAD:a.txt"] {
        let outcome = bench.workspace().prepare(&base, &bench.repo.git(&["rev-parse", object]).parse().unwrap()).await;
        assert!(matches!(outcome, Err(Error::CommitGone(_))), "{outcome:?}");
    }
}

#[tokio::test]
async fn the_diff_waits_for_no_history_or_other_file_and_the_rest_follows() {
    let bench = Bench::new();
    bench.repo.write("asset.bin", noise(50_000));
    let base = bench.extend("main", &bench.commit(), "log.txt", 100);
    let head = bench.extend("topic", &base, "new.txt", 1);
    let asset = bench.repo.git(&["rev-parse", "topic:asset.bin"]);
    bench.server.withhold(Some(asset.clone()));
    let run = bench.run(&base, &head).await;
    assert_eq!(run.summary().await, ["new.txt: +1 new.txt 0"]);
    assert!(bench.mirror().join("shallow").exists());
    assert!(!bench.mirror_git(&["cat-file", "--batch-all-objects", "--batch-check"]).contains(&asset));

    bench.server.withhold(None);
    run.workspace.history().await;
    assert!(!bench.mirror().join("shallow").exists());
    assert_eq!(bench.mirror_git(&["rev-list", "--count", head.as_str()]), "102");
    bench.mirror_git(&["fsck", "--full"]);
}

#[tokio::test]
async fn a_warm_mirror_makes_one_fetch_for_a_push_and_none_for_known_commits() {
    let bench = Bench::new();
    bench.repo.write("asset.bin", noise(50_000));
    let base = bench.commit();
    let first = bench.extend("topic", &base, "a.txt", 1);
    bench.run(&base, &first).await.workspace.history().await;
    let second = bench.extend("topic", &first, "b.txt", 1);

    for expected in [1, 0] {
        bench.server.requests();
        let run = bench.run(&base, &second).await;
        assert_eq!(run.summary().await.len(), 2);
        assert_eq!(run.workspace.changes(&first, &second).await.unwrap().len(), 1);
        run.workspace.history().await;
        let requests = bench.server.requests();
        assert_eq!(requests.iter().filter(|request| request.body.contains(&format!("have {first}"))).count(), expected);
        assert!(requests.len() <= 3 * expected);
    }
}

#[tokio::test]
async fn an_earlier_head_that_is_not_on_disk_is_not_fetched() {
    let bench = Bench::new();
    let base = bench.commit();
    let (earlier, head) = (bench.extend("old", &base, "a.txt", 1), bench.extend("new", &base, "b.txt", 1));
    let run = bench.run(&base, &head).await;
    assert!(matches!(run.workspace.changes(&earlier, &head).await, Err(Error::CommitGone(_))));
    assert!(matches!(run.workspace.read(&earlier, "a.txt").await, Err(Error::CommitGone(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_share_one_mirror_at_the_same_time() {
    for kind in KINDS {
        let bench = Bench::with(kind, Limits::default());
        let (mut base, mut pulls) = (bench.commit(), Vec::new());
        for number in 0..5 {
            base = bench.extend("main", &base, "log.txt", 25);
            pulls.push((base.clone(), bench.extend(&format!("topic{number}"), &base, &format!("{number}.txt"), 2)));
        }
        let runs = pulls.into_iter().map(|(fork_point, head)| {
            let (workspace, base) = (bench.workspace(), base.clone());
            tokio::spawn(async move {
                assert_eq!(workspace.prepare(&base, &head).await.unwrap(), fork_point);
                let files = workspace.changes(&fork_point, &head).await.unwrap();
                let diffs = workspace.diffs(&fork_point, &head, &files).await.unwrap();
                workspace.history().await;
                diffs.into_iter().map(|diff| diff.hunks()[0].lines[0].text.clone()).collect::<String>()
            })
        });
        let texts: HashSet<_> = futures::future::try_join_all(runs).await.unwrap().into_iter().collect();
        assert_eq!(texts, (0..5).map(|number| format!("{number}.txt 1")).collect());
        bench.mirror_git(&["fsck", "--full"]);
    }
}

#[tokio::test]
async fn a_sha256_repository_is_mirrored() {
    let repo = TestRepo::made_by(&["init", "--quiet", "--object-format=sha256"]);
    let bench = Bench::of(repo, Kind::Modern, Limits::default());
    let run = bench.change(|repo| repo.write("a/b.txt", "one\n"), |repo| repo.write("a/b.txt", "two\n")).await;
    assert_eq!(run.summary().await, ["a/b.txt: -1 one +1 two"]);
    assert_eq!(run.text("a/b.txt").await.unwrap(), "two\n");
}
