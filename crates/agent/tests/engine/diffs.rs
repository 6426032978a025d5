use plori_review::{Outcome, PublicationKind, Side};
use plori_testkit::model::{ModelReply, ScriptedModel};
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn unusual_paths_are_reviewed_and_skipped_under_their_real_names() {
    let mut pull = Pull::on_base(&[("a", "a")]);
    pull.push(&[("docs/año nuevo/añadir.py", "secret = 1\n"), ("plan b/x.py", "x = 1 / 0\n")]);
    let model = ScriptedModel::finding(bug(json!({"path": "plan b/x.py", "line": 1, "quote": "x = 1 / 0"})));
    let result = pull.review_with(&model, json!({"skip-paths": "docs/año nuevo/**"})).await.unwrap();
    assert_eq!(result.coverage.reviewed, ["plan b/x.py"]);
    assert_eq!(result.coverage.skipped[0].path, "docs/año nuevo/añadir.py");
    assert_eq!(result.publication.comments[0].path, "plan b/x.py");
    assert!(model.calls().iter().all(|call| !call.raw.contains("secret = 1")));
}

#[tokio::test]
async fn a_rename_shows_only_its_edited_line() {
    let mut pull = Pull::on_base(&[("cart.sh", SOUND)]);
    pull.repo.remove("cart.sh");
    pull.push(&[("basket.sh", BUGGY)]);
    let model = ScriptedModel::finding(bug(json!({"side": "old", "quote": "echo $((price - discount))"})));
    let result = pull.review(&model).await;
    let expected = "=== basket.sh (renamed from cart.sh)\n@@\n1  # Prints a price after its discount.\n2  price=$1\n3  discount=$2\n4 -echo $((price - discount))\n4 +echo $((price + discount))\n";
    assert!(model.calls()[0].prompt().ends_with(expected), "{}", model.calls()[0].prompt());
    assert_eq!(result.publication.comments[0].path, "basket.sh");
}

#[tokio::test]
async fn a_finding_on_a_deleted_file_lands_on_the_old_side() {
    let mut pull = Pull::on_base(&[("cart.sh", SOUND)]);
    pull.repo.remove("cart.sh").commit("Remove");
    let model = ScriptedModel::finding(bug(json!({"side": "old", "line": 2, "quote": "price=$1", "suggestion": "x"})));
    let result = pull.review(&model).await;
    assert!(model.calls()[0].prompt().contains("2 -price=$1"));
    let comment = &result.publication.comments[0];
    assert_eq!((comment.side, comment.line, comment.body.contains("```suggestion")), (Side::Old, 2, false));
}

#[tokio::test]
async fn line_ends_and_lines_that_look_like_headers_keep_their_numbers() {
    let mut pull = Pull::on_base(&[("a.txt", "one\r\ntwo")]);
    pull.push(&[("a.txt", "one\r\n++ b/x\r\n-- a/x\r\ntwo\r\nwrong")]);
    let repro = json!({"command": "printf 'one\\r\\n++ b/x\\r\\n-- a/x\\r\\ntwo\\r\\nright\\r\\nagain' | cmp - a.txt"});
    let finding = json!({"path": "a.txt", "line": 4, "quote": "wrong", "suggestion": "right\nagain", "repro": repro});
    let model = ScriptedModel::finding(bug(finding));
    let finding = pull.review(&model).await.findings.remove(0);
    assert!(model.calls()[0].prompt().ends_with("2 +++ b/x\n3 +-- a/x\n4 +two\n5 +wrong\n"));
    assert_eq!((finding.line, finding.fix_verified, finding.suggestion.as_deref()), (5, true, Some("right\r\nagain")));
}

#[tokio::test]
async fn a_file_that_is_not_utf8_is_reviewed_beside_the_others() {
    let mut pull = Pull::with_bug();
    pull.repo.write("latin.py", b"name = '\xff'\n").commit("Add");
    let model = ScriptedModel::clean();
    assert_eq!(pull.review(&model).await.coverage.reviewed, ["cart.sh", "latin.py"]);
    assert!(model.calls()[0].prompt().contains("1 +name = '\u{fffd}'"));
}

#[tokio::test]
async fn files_with_no_text_are_listed_with_their_reasons_and_alone_cost_no_model_call() {
    let mut pull = Pull::on_base(&[("run.sh", "true\n")]);
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 12\n", "a".repeat(64));
    pull.repo.write("a.gz", b"\x1f\x8b\x08\0\0\0").write("big.bin", pointer).write("Cargo.lock", "v = 4\n");
    pull.repo.write("bundle.js", "x;".repeat(40_000)).symlink("link", "run.sh").executable("run.sh").commit("Add");
    pull.repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},sub", "1".repeat(40))]);
    pull.repo.git(&["commit", "-m", "Add a submodule"]);
    let model = ScriptedModel::clean();
    let result = pull.review(&model).await;
    let skipped: Vec<(&str, &str)> = result.coverage.skipped.iter().map(|file| (&*file.path, &*file.reason)).collect();
    let expected = [
        ("Cargo.lock", "lock file"),
        ("a.gz", "binary file"),
        ("big.bin", "Git LFS pointer"),
        ("bundle.js", "minified"),
        ("link", "symbolic link"),
        ("run.sh", "only its mode changed"),
        ("sub", "submodule"),
    ];
    assert_eq!(skipped, expected);
    assert_eq!((result.outcome, result.publication.kind, model.count()), (Outcome::Skipped, PublicationKind::Note, 0));
    assert!(!result.markdown.contains("No actionable findings"));
}

#[tokio::test]
async fn one_changed_line_in_a_large_file_makes_a_small_request() {
    let large: String = (0..100_000).map(|n| format!("value_{n} = {n:08}\n")).collect();
    let mut pull = Pull::on_base(&[("table.py", &large)]);
    pull.push(&[("table.py", &large.replace("value_70000 = ", "value_70000 = -"))]);
    let model =
        ScriptedModel::finding(bug(json!({"path": "table.py", "line": 70_001, "quote": "value_70000 = -00070000"})));
    assert_eq!(pull.review(&model).await.publication.comments[0].line, 70_001);
    assert!(model.calls().iter().all(|call| call.raw.len() < 10_000));
}

#[tokio::test]
async fn later_changes_to_the_base_branch_do_not_appear() {
    let mut pull = Pull::with_bug();
    let forked_at = pull.repo.git(&["rev-parse", "main"]);
    pull.repo.switch("main");
    pull.push(&[("later.py", "later = 1\n")]);
    let model = ScriptedModel::clean();
    let result = pull.review(&model).await;
    assert_eq!((result.merge_base_sha.as_str(), &result.coverage.reviewed), (&*forked_at, &vec!["cart.sh".to_owned()]));
    assert!(!model.calls()[0].raw.contains("later.py"));
}

#[tokio::test]
async fn a_finding_outside_every_hunk_is_listed_but_not_inline() {
    let mut pull = Pull::with_bug_and(&[("till.sh", "sh cart.sh \"$@\"\n")]);
    let outside = bug(json!({"path": "till.sh", "line": 1, "quote": "sh cart.sh", "title": "The till overcharges"}));
    let model = script(vec![ModelReply::review(json!([bug(json!({})), outside]))], ModelReply::confirm());
    let result = pull.review(&model).await;
    assert!(result.markdown.contains("The till overcharges") && result.markdown.contains("The discount is added"));
    assert_eq!(result.publication.comments.iter().map(|comment| &*comment.path).collect::<Vec<_>>(), ["cart.sh"]);
}

#[tokio::test]
async fn over_random_edits_every_numbered_line_is_that_line_of_its_file_and_anchors_there() {
    let mut random = fastrand::Rng::with_seed(11);
    let odd = ["", "++ x", "-- x", "@@ -1 +1 @@", "\\ No newline at end of file", "  indented", "é"];
    let mut versions = Vec::new();
    for file in 0..40 {
        let old: Vec<String> =
            (0..random.usize(1..60)).map(|n| format!("{} old {file}.{n};", odd[random.usize(..odd.len())])).collect();
        let mut new = old.clone();
        for edit in 0..random.usize(1..6) {
            let at = random.usize(..=new.len());
            new.drain(at..new.len().min(at + random.usize(..4)));
            new.insert(at, format!("{} new {file}.{edit};", odd[random.usize(..odd.len())]));
        }
        versions.push((format!("f{file:02}"), old, new, ["\n", "\r\n"][random.usize(..2)]));
    }
    let text = |lines: &[String], end: &str, has_final: bool| lines.join(end) + if has_final { end } else { "" };
    let mut pull = Pull::on_base(&[]);
    pull.repo.switch("main");
    versions.iter().for_each(|(path, old, _, end)| _ = pull.repo.write(path, text(old, end, random.bool())));
    pull.repo.commit("Old");
    pull.repo.git(&["checkout", "-B", "topic"]);
    versions.iter().for_each(|(path, _, new, end)| _ = pull.repo.write(path, text(new, end, random.bool())));
    pull.repo.commit("New");

    let model = ScriptedModel::clean();
    pull.review(&model).await;
    let (mut findings, mut expected) = (Vec::new(), Vec::new());
    for (section, (path, old, new, _)) in model.calls()[0].prompt().split("\n=== ").skip(1).zip(&versions) {
        let mut changed = Vec::new();
        for line in section.lines().skip(1).filter(|line| !line.starts_with("@@")) {
            let (number, rest) = line.split_once(' ').unwrap();
            let (number, (sign, code)) = (number.parse::<u32>().unwrap(), rest.split_at(1));
            assert_eq!(code, if sign == "-" { old } else { new }[number as usize - 1], "{path}");
            changed.extend((sign != " ").then_some((number, if sign == "-" { Side::Old } else { Side::New }, code)));
        }
        let (number, side, code) = changed[random.usize(..changed.len())];
        findings.push(bug(json!({"path": path, "line": number + random.u32(..3), "side": side, "quote": code})));
        expected.push((path.clone(), side, number));
    }
    assert_eq!(expected.len(), 40);
    pull.state = None;
    let model = script(vec![ModelReply::review(json!(findings))], ModelReply::confirm());
    let result = pull.review_with(&model, json!({"max-comments": "40"})).await.unwrap();
    let anchored: Vec<_> =
        result.publication.comments.into_iter().map(|comment| (comment.path, comment.side, comment.line)).collect();
    assert_eq!(anchored, expected);
}
