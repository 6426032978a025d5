//! Which change is reviewed, and that the checkout is left alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use plori_testkit::model::ScriptedModel;
use plori_testkit::repo::TestRepo;
use serde_json::json;

use crate::{Desk, WRONG, outcome};

fn every_file(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => every_file(&path),
        false => [(path.clone(), fs::read(&path).unwrap_or_default())].into(),
    };
    entries.flat_map(read).collect()
}

fn clone_of(desk: &Desk, options: &[&str]) -> TestRepo {
    let url = format!("file://{}", desk.repo.path().display());
    TestRepo::made_by(&[&["clone", "--quiet"], options, &[&url, "."]].concat())
}

#[test]
fn all_uncommitted_work_is_reviewed_and_no_file_of_the_checkout_changes() {
    let desk = Desk::new(ScriptedModel::clean());
    let repo = &desk.repo;
    repo.write(".gitignore", ".env\n").write("gone.txt", "gone\n").write("was-file", "file\n").commit("More");
    repo.branch("topic").write("committed.txt", "committed\n").commit("Start");
    repo.switch("main").write("later.txt", "the base moved on\n").commit("Later");
    repo.switch("topic").write("staged.txt", "staged\n").git(&["add", "staged.txt"]);
    repo.write("shop/total.sh", WRONG).remove("gone.txt").write("año nuevo/-new *.py", "untracked\n");
    repo.remove("was-file").write("was-file/inner", "folder\n").write(".env", "SECRET=hunter2\n");
    repo.git(&["init", "--quiet", "nested"]);
    repo.git(&["config", "core.splitIndex", "true"]);
    let before = every_file(repo.path());

    let expected = [
        "año nuevo/-new *.py",
        "committed.txt",
        "gone.txt",
        "shop/total.sh",
        "staged.txt",
        "was-file",
        "was-file/inner",
    ];
    assert_eq!(desk.reviewed(&repo.path().join("shop"), &[]), json!(expected));
    assert!(desk.last_prompt().contains("$1 - $2") && !desk.last_prompt().contains("hunter2"));
    assert_eq!(desk.reviewed(repo.path(), &["--head", "HEAD"]), json!(["committed.txt"]));
    assert!(every_file(repo.path()) == before);
}

#[test]
fn no_hook_filter_or_monitor_of_the_checkout_is_run() {
    let desk = Desk::new(ScriptedModel::clean());
    let (repo, marker) = (&desk.repo, desk.home.path().join("ran"));
    repo.write(".gitattributes", "*.key filter=a=b\n").write("old.key", "cipher\n").commit("Keys");
    let script = repo.path().join(".git/hooks/post-index-change");
    repo.write(&script, format!("#!/bin/sh\ntouch {}\n", marker.display())).executable(&script);
    for key in ["filter.a=b.clean", "filter.a=b.process", "core.fsmonitor", "diff.external"] {
        repo.git(&["config", key, script.to_str().unwrap()]);
    }
    repo.git(&["config", "filter.a=b.required", "true"]);
    repo.write("old.key", "hunter\n").write("new.key", "hunter\n").write("shop/total.sh", WRONG);

    desk.review(&[]).says(0, "Unstaged edits to 2 files with a Git filter, such as new.key, were left out.");
    assert!(desk.last_prompt().contains("$1 - $2") && !desk.last_prompt().contains("hunter"));
    assert!(!marker.exists());
}

#[test]
fn a_huge_untracked_file_is_left_out_with_a_warning() {
    let desk = Desk::with_bug(ScriptedModel::clean());
    fs::File::create(desk.repo.path().join("data.bin")).unwrap().set_len(50 << 30).unwrap();
    desk.review(&[]).says(0, "1 file over 32 MiB, such as data.bin, were left out").says(0, "Reviewed 1 file");
}

#[test]
fn the_base_is_the_nearest_copy_of_the_default_branch() {
    let desk = Desk::new(ScriptedModel::clean());
    desk.repo.branch("stable").write("stable.txt", "stable\n").commit("Stable");
    let clone = clone_of(&desk, &[]);
    clone.write("unpushed.txt", "unpushed\n").commit("Unpushed");
    desk.review_in(clone.path(), &[]).says(0, "Comparing HEAD with origin/stable").says(0, "Reviewed 1 file");
    clone.branch("topic").write("topic.txt", "topic\n").commit("Topic");
    assert_eq!(desk.reviewed(clone.path(), &[]), json!(["topic.txt"]));
    assert_eq!(
        desk.reviewed(clone.path(), &["--base", "origin/main", "--head", "HEAD~"]),
        json!(["stable.txt", "unpushed.txt"])
    );
}

#[test]
fn a_worktree_is_reviewed_by_itself_and_shares_the_repositorys_cache() {
    let desk = Desk::with_bug(ScriptedModel::clean());
    let worktree = desk.home.path().join("other tree");
    desk.repo.git(&["worktree", "add", "--quiet", "--detach", worktree.to_str().unwrap(), "main"]);
    fs::write(worktree.join("here.txt"), "here\n").unwrap();
    assert_eq!(desk.reviewed(&worktree, &[]), json!(["here.txt"]));
    assert_eq!(desk.reviewed(desk.repo.path(), &[]), json!(["shop/total.sh"]));
    let cache = fs::read_dir(desk.home.path().join("plori/workspaces")).unwrap();
    assert_eq!(cache.filter(|entry| entry.as_ref().unwrap().path().join("mirror.git").exists()).count(), 1);
}

#[test]
fn a_shallow_clone_is_reviewed_if_it_reaches_the_base_and_else_says_what_to_fetch() {
    let desk = Desk::new(ScriptedModel::clean());
    desk.repo.commit("Second");
    desk.repo.branch("topic").write("a.txt", "a\n").commit("First step");
    desk.repo.write("b.txt", "b\n").commit("Second step");
    desk.repo.switch("main");
    let cut = clone_of(&desk, &["--depth=1", "--no-single-branch", "--branch=topic"]);
    desk.review_in(cut.path(), &[]).says(2, "shallow clone").says(2, "git fetch --unshallow");
    for branch in ["--branch=topic", "--branch=main"] {
        let single = clone_of(&desk, &["--depth=1", branch]);
        desk.review_in(single.path(), &[]).says(2, "shallow clone").says(2, "fetch-depth: 0");
        desk.review_in(single.path(), &["--base", "HEAD~"]).says(2, "shallow clone");
    }
    assert_eq!(desk.model.count(), 0);
    cut.git(&["fetch", "--quiet", "--depth=3", "origin", "topic"]);
    assert_eq!(desk.reviewed(cut.path(), &[]), json!(["a.txt", "b.txt"]));
}

#[test]
fn an_empty_diff_is_said_to_be_one_and_asks_no_model() {
    let desk = Desk::new(ScriptedModel::clean());
    let mut inside = desk.plori(desk.repo.path(), "review");
    outcome(inside.args(["--cache-dir", "cache"])).says(0, "There is nothing to review: the head does not differ");
    desk.repo.write("Cargo.lock", "locked\n");
    let skipped = desk.review(&[]);
    skipped.says(0, "Not reviewed: Cargo.lock (lock file)");
    assert!(!skipped.stdout.contains("No actionable findings") && desk.model.count() == 0);
}

#[test]
fn what_cannot_be_reviewed_exits_with_2_and_its_cause() {
    let desk = Desk::with_bug(ScriptedModel::clean());
    desk.review_in(desk.home.path(), &[]).says(2, "not in a Git repository");
    desk.review_in(TestRepo::new().path(), &[]).says(2, "no commits yet");
    for revision in ["--base=nowhere", "--head=--output=leak", "--head=HEAD:shop", "--base=main..topic", "--base=^main"]
    {
        desk.review(&[revision]).says(2, "No commit is named");
    }
    let orphan = desk.repo.git(&["commit-tree", "-m", "Orphan", "HEAD^{tree}"]);
    desk.review(&["--base", &orphan]).says(2, "share no history");
    desk.review(&["--set", "max-coments=3"]).says(2, "Did you mean max-comments?");
    desk.review(&["--set", "max-comments=many"]).says(2, "max-comments must be");
    let mut without_model = desk.plori(desk.repo.path(), "review");
    outcome(without_model.env_remove("LLM_BASE_URL").env_remove("LLM_MODEL")).says(2, "export LLM_BASE_URL=");
    desk.repo.git(&["branch", "--move", "main", "release"]);
    desk.review(&[]).says(2, "Name the base with --base");
    assert_eq!(desk.model.count(), 0);
}

#[test]
fn flags_override_the_bases_settings_and_uncommitted_settings_have_no_effect() {
    let desk = Desk::new(ScriptedModel::clean());
    desk.repo.write(".github/plori.yml", "skip-paths: [docs/]\n").commit("Settings");
    desk.repo.write(".github/plori.yml", "skip-paths: ['*']\n").write("docs/a.md", "a\n").write("b.py", "b\n");
    assert_eq!(desk.reviewed(desk.repo.path(), &[]), json!([".github/plori.yml", "b.py"]));
    let flags = ["--set", "skip-paths=*.yml", "--prompt", "Mind the rounding."];
    assert_eq!(desk.reviewed(desk.repo.path(), &flags), json!(["b.py", "docs/a.md"]));
    assert!(desk.model.calls().pop().unwrap().raw.contains("Mind the rounding."));
}
