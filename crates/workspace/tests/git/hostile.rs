//! Repositories and requests that try to reach outside.

use plori_review::CommitId;
use plori_workspace::{Error, Limits};

use crate::Bench;
use crate::server::Kind;

fn commit_tree(bench: &Bench, parent: &CommitId, tree: &str) -> CommitId {
    bench.repo.git(&["commit-tree", "-m", "by hand", "-p", parent.as_str(), tree]).parse().unwrap()
}

#[tokio::test]
async fn links_and_odd_requests_read_nothing_outside() {
    let bench = Bench::new();
    let secret = bench.root.path().join("secret");
    std::fs::write(&secret, "* linguist-generated hunter2\n").unwrap();
    let run = bench
        .change(
            |repo| repo.write("dir/a", "a\n"),
            |repo| {
                repo.symlink("file", &secret).symlink("folder", bench.root.path()).symlink("inner", "dir/a");
                repo.symlink(".gitattributes", &secret)
            },
        )
        .await;
    let absolute = secret.to_str().unwrap();
    let odd = ["folder/secret", "../../secret", "dir/../dir/a", "/dir/a", absolute, ":/dir/a", ":(top)dir", "--all"];
    for path in odd.into_iter().chain(["dir/a\ninfo HEAD", "dir/a\0", "config"]) {
        assert_eq!(run.text(path).await, None, "{path}");
        assert_eq!(run.workspace.list(&run.head, Some(path)).await.unwrap(), [""; 0], "{path}");
        assert_eq!(run.workspace.grep(&run.head, ".", Some(path), 9).await.unwrap().hits, [], "{path}");
    }
    assert_eq!((run.text("file").await, run.text("inner").await), (None, None));
    assert_eq!(run.workspace.grep(&run.head, "hunter2|secret", None, 9).await.unwrap().hits, []);
    assert!(run.workspace.generated(&run.head, &["dir/a".into()]).await.unwrap().is_empty());
}

#[tokio::test]
async fn no_hook_filter_or_submodule_is_run() {
    for kind in [Kind::Modern, Kind::Original] {
        let bench = Bench::with(kind, Limits::default());
        let marker = bench.repo.path().join("ran");
        let touch = format!("touch {}", marker.display());
        let repo = &bench.repo;
        let first = bench.commit();
        bench.run(&first, &first).await;
        // A repository cannot supply these. They stand for any mistake that might let one do so.
        std::fs::create_dir(bench.mirror().join("hooks")).unwrap();
        for hook in ["post-index-change", "reference-transaction"] {
            let hook = bench.mirror().join("hooks").join(hook);
            repo.write(&hook, format!("#!/bin/sh\n{touch}\n")).executable(&hook);
        }
        for key in ["diff.x.textconv", "filter.x.smudge", "core.fsmonitor"] {
            bench.mirror_git(&["config", key, &touch]);
        }
        repo.write(".gitattributes", "* filter=x diff=x linguist-vendored\n").write("a", "a\n");
        repo.write(".gitmodules", format!("[submodule \"m\"]\npath = m\nurl = ext::{touch}\n"));
        repo.git(&["add", "--all"]);
        repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{first},m")]);
        let head = commit_tree(&bench, &first, &repo.git(&["write-tree"]));
        bench.extend("main", &head, "later", 1);

        let run = bench.run(&first, &head).await;
        assert_eq!(run.summary().await[2..], ["a: +1 a", "m: submodule"]);
        assert_eq!(run.workspace.generated(&head, &["a".into()]).await.unwrap().len(), 1);
        run.workspace.history().await;
        assert!(!marker.exists());
    }
}

#[tokio::test]
async fn a_tree_with_names_that_git_never_writes_is_refused() {
    let bench = Bench::new();
    let base = bench.commit();
    let blob = hex::decode(bench.plumb("hash-object -w --stdin", "text\n")).unwrap();
    for names in [&[".."][..], &[".GIT"], &["a/../../b"], &["twin", "twin"]] {
        let entries: Vec<_> =
            names.iter().map(|name| [format!("100644 {name}\0").as_bytes(), &blob].concat()).collect();
        let head =
            commit_tree(&bench, &base, &bench.plumb("hash-object -w -t tree --literally --stdin", entries.concat()));
        let run = bench.run(&base, &head).await;
        assert!(matches!(run.try_diffs().await, Err(Error::Invalid(_))), "{names:?}");
        assert!(matches!(run.workspace.list(&head, None).await, Err(Error::Invalid(_))), "{names:?}");
    }
}

#[tokio::test]
async fn a_few_trees_that_name_a_billion_files_are_refused() {
    let bench = Bench::with(Kind::Modern, Limits { repository_files: 5000, changed_files: 100, ..Limits::default() });
    let base = bench.commit();
    let mut entry = format!("100644 blob {}", bench.plumb("hash-object -w --stdin", "text\n"));
    for _ in 0..9 {
        let listing: String = (0..10).map(|name| format!("{entry}\t{name}\n")).collect();
        entry = format!("040000 tree {}", bench.plumb("mktree", listing));
    }
    let head = commit_tree(&bench, &base, entry.rsplit(' ').next().unwrap());
    let run = bench.run(&base, &head).await;
    assert!(matches!(run.workspace.list(&head, None).await, Err(Error::TooLarge(_))));
    assert!(matches!(run.workspace.grep(&head, "x", None, 1).await, Err(Error::TooLarge(_))));
    assert!(matches!(run.try_diffs().await, Err(Error::TooLarge(_))));
}
