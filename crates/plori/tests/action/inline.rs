//! Inline findings, their threads and the block on merging, with the comment job on its own.

use plori_testkit::github::Fault;
use serde_json::{Value, json};

use crate::scene::{Scene, assert_has, assert_lacks, publish};

fn finding(id: &str, side: &str, line: u32, end_line: u32) -> Value {
    json!({"finding_id": id, "path": "cart.py", "side": side, "line": line, "end_line": end_line, "body": format!("About {id}.")})
}

fn review_states(scene: &Scene) -> Vec<&'static str> {
    scene.pull.reviews().iter().map(|review| review.state).collect()
}

#[test]
fn lines_ranges_and_removed_lines_arrive_as_one_review_and_only_once() {
    let scene = Scene::new();
    let run = scene.opened();
    let comments = [finding("line", "new", 7, 7), finding("range", "new", 11, 12), finding("removed", "old", 5, 7)];
    publish(&run, "Three findings.", json!({"comments": comments})).run().assert_passed();
    let writes = || ["POST /repos", "PATCH", "PUT"].map(|method| scene.github.count(method));
    assert_eq!(writes(), [2, 0, 0]);

    let threads = scene.pull.review_comments();
    let anchors: Vec<_> = threads.iter().map(|it| (it.side.as_str(), it.start_line, it.line)).collect();
    assert_eq!(anchors, [("RIGHT", None, 7), ("RIGHT", Some(11), 12), ("LEFT", Some(5), 7)]);
    assert_eq!(scene.pull.reviews()[0].commit_id, scene.pull.head_sha());

    publish(&run, "Three findings.", json!({"comments": comments})).run().assert_passed();
    assert_eq!(writes(), [2, 0, 0]);
}

#[test]
fn a_bad_anchor_costs_only_its_own_inline_comment() {
    let scene = Scene::new();
    let mut elsewhere = finding("elsewhere", "new", 7, 7);
    elsewhere["path"] = "other.py".into();
    let comments =
        [finding("outside", "new", 1, 1), finding("good", "new", 7, 7), finding("past", "new", 12, 13), elsewhere];
    let result = publish(&scene.opened(), "All four.", json!({"comments": comments})).run();

    assert_has(result.assert_passed().annotations("warning")[0], &["3 of the findings"]);
    let threads = scene.pull.review_comments();
    assert!(threads.len() == 1 && threads[0].body.ends_with("About good."), "{threads:?}");
    assert_has(&scene.comment(), &["All four."]);
}

#[test]
fn a_refused_review_leaves_the_findings_in_the_comment_and_no_failure() {
    for fault in [Fault::Forbidden, Fault::Status(422)] {
        let scene = Scene::new();
        scene.github.inject("POST /repos/octo/shop/pulls/1/reviews", usize::MAX, fault);
        let fields = json!({"comments": [finding("good", "new", 7, 7)], "block": true});
        let result = publish(&scene.opened(), "A finding.", fields).run();
        assert!(!result.assert_passed().annotations("warning").is_empty());
        assert_has(&scene.comment(), &["A finding."]);
        assert_lacks(&scene.comment(), &["failed"]);
    }
}

#[test]
fn a_thread_says_once_that_its_finding_is_closed_and_takes_it_back_if_it_reopens() {
    let scene = Scene::new();
    let run = scene.opened();
    let both = json!({"comments": [finding("f1", "new", 7, 7), finding("f12", "new", 11, 11)]});
    publish(&run, "Two findings.", both.clone()).run().assert_passed();
    let original = scene.pull.review_comments();

    for _ in 0..2 {
        publish(&run, "One.", json!({"threads": [{"finding_id": "f1", "note": "**Fixed.**"}]})).run().assert_passed();
    }
    let threads = scene.pull.review_comments();
    assert_has(&threads[0].body, &["**Fixed.**", "About f1."]);
    assert_eq!((threads[0].edits, threads[1].edits), (1, 0));

    publish(&run, "Two findings.", both).run().assert_passed();
    let threads = scene.pull.review_comments();
    assert_eq!((threads.len(), &threads[0].body), (2, &original[0].body));
}

#[test]
fn a_finding_under_a_new_id_takes_over_only_a_forgotten_thread() {
    let scene = Scene::new();
    let threads_after = |review: &str, id: &str| {
        publish(&scene.opened(), review, json!({"comments": [finding(id, "new", 7, 7)]})).run().assert_passed();
        scene.pull.review_comments().iter().map(|it| it.body.lines().last().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(threads_after("Open: f1.", "f1"), ["About f1."]);
    assert_eq!(threads_after("Open: f2.", "f2"), ["About f2."]);
    assert_eq!(threads_after("Open: f3 and f2.", "f3"), ["About f2.", "About f3."]);
}

#[test]
fn only_our_own_block_is_lifted() {
    let scene = Scene::new();
    let run = scene.opened();
    let owner = scene.github.personal_token("octo");
    publish(&run, "Blocked.", json!({"block": true})).input("repository-token", &owner).run().assert_passed();
    for _ in 0..2 {
        publish(&run, "Blocked.", json!({"block": true})).run().assert_passed();
    }
    publish(&run, "A note.", json!({"kind": "note", "block": false})).run().assert_passed();
    assert_eq!(review_states(&scene), ["CHANGES_REQUESTED", "CHANGES_REQUESTED"]);

    publish(&run, "Clean.", json!({"block": false})).run().assert_passed();
    assert_eq!(review_states(&scene), ["CHANGES_REQUESTED", "DISMISSED"]);
}

#[test]
fn the_authors_own_token_comments_where_it_cannot_block() {
    let scene = Scene::new();
    let fields = json!({"comments": [finding("good", "new", 7, 7)], "block": true});
    let step = publish(&scene.opened(), "A finding.", fields);
    step.input("repository-token", &scene.github.personal_token("dev")).run().assert_passed();
    assert_eq!((review_states(&scene), scene.pull.review_comments().len()), (vec!["COMMENTED"], 1));
}

#[test]
fn half_a_suggestion_is_not_offered() {
    let scene = Scene::new();
    let mut long = finding("long", "new", 7, 7);
    long["body"] = format!("```suggestion\n{}\n```", "x".repeat(70_000)).into();
    publish(&scene.opened(), "A finding.", json!({"comments": [long]})).run().assert_passed();
    assert!(!scene.pull.review_comments()[0].body.contains("suggestion"));
}
