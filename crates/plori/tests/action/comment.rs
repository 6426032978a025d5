//! The marker comment, with the comment job on its own.

use plori_testkit::github::{Fault, Permissions};
use serde_json::json;

use crate::scene::{MARKER, Scene, assert_has, assert_lacks, post, publish};

#[test]
fn ours_is_found_on_the_third_page_among_copies_of_its_marker() {
    let scene = Scene::new();
    let copy = format!("{MARKER}\nA copy.");
    for index in 0..249 {
        scene.pull.comment(if index % 2 == 0 { "stranger" } else { "other-app[bot]" }, &copy);
    }
    post(&scene.opened(), "succeeded", "First.").run().assert_passed();
    post(&scene.opened(), "succeeded", "Second.").run().assert_passed();

    let comments = scene.pull.comments();
    assert_eq!(comments.len(), 250);
    assert!(comments[..249].iter().all(|comment| comment.body == copy));
    assert!(scene.comment().ends_with("Second."));
}

#[test]
fn another_identity_keeps_one_comment_of_its_own() {
    let scene = Scene::new();
    let tokens = [
        ("dev", scene.github.personal_token("dev")),
        ("reviewer[bot]", scene.repository.app_token("reviewer", Permissions::COMMENT)),
    ];
    post(&scene.opened(), "succeeded", "By the job.").run().assert_passed();
    for (_, token) in &tokens {
        for text in ["First.", "Second."] {
            post(&scene.opened(), "succeeded", text).input("repository-token", token).run().assert_passed();
        }
    }
    assert_eq!(scene.github.count("POST /repos/octo/shop/issues/1/comments"), 3);
    let comments = scene.pull.comments();
    let seen: Vec<_> = comments.iter().map(|it| (it.author.as_str(), it.body.lines().last().unwrap())).collect();
    assert_eq!(seen, [("github-actions[bot]", "By the job."), (tokens[0].0, "Second."), (tokens[1].0, "Second.")]);
}

#[test]
fn an_app_that_github_will_not_name_still_keeps_one_comment_and_thread() {
    let scene = Scene::new();
    let token = scene.repository.app_token("reviewer", Permissions::COMMENT);
    scene.github.inject("/graphql", usize::MAX, Fault::Status(404));
    let fields = json!({"comments": [{"finding_id": "f1", "path": "cart.py", "line": 7, "body": "Wrong."}]});
    for text in ["First.", "Second."] {
        publish(&scene.opened(), text, fields.clone()).input("repository-token", &token).run().assert_passed();
    }
    let comments = scene.pull.comments();
    assert_eq!((comments.len(), comments[0].edits, scene.pull.review_comments().len()), (1, 1, 1));
}

#[test]
fn a_notice_goes_above_the_last_review_until_the_next_one() {
    let scene = Scene::new();
    let run = scene.opened();
    post(&run, "succeeded", "A finding.").run().assert_passed();
    post(&run, "failed", "The model refused.").run().assert_passed();
    let comment = scene.comment();
    assert!(comment.find("The model refused.").unwrap() < comment.find("A finding.").unwrap());

    // Saving a comment in the browser changes its line ends.
    scene.pull.edit_comment(scene.ours()[0].id, &comment.replace('\n', "\r\n"));
    post(&run, "claim_required", "").input("claim-url", "https://plori.test/github/claim?t=1").run().assert_passed();
    assert_has(&scene.comment(), &["(https://plori.test/github/claim?t=1)", "A finding."]);
    post(&run, "cancelled", "").run().assert_passed();
    assert_has(&scene.comment(), &["was cancelled", "A finding."]);
    assert_lacks(&scene.comment(), &["refused", "claim"]);

    post(&run, "succeeded", "Another finding.").run().assert_passed();
    assert_lacks(&scene.comment(), &["cancelled", "A finding.", "---"]);
}

#[test]
fn a_skip_without_a_note_makes_no_request() {
    let scene = Scene::new();
    post(&scene.opened(), "skipped", "").run().assert_passed();
    assert_eq!(scene.github.count("/repos/"), 0);
}

#[test]
fn an_older_result_never_replaces_a_newer_one() {
    let scene = Scene::new();
    let (first, second) = (scene.opened(), scene.push("a.txt", "a"));
    let finding = json!([{"finding_id": "f1", "path": "cart.py", "line": 7, "body": "Old."}]);
    publish(&second, "Newer.", json!({"requested_at": 2000})).run().assert_passed();

    publish(&second, "Asked for earlier.", json!({"requested_at": 1000})).run().assert_passed();
    publish(&first.rerun(), "A rerun.", json!({"requested_at": 3000, "comments": finding})).run().assert_passed();
    post(&first, "failed", "An old failure.").run().assert_passed();
    let third = scene.push("b.txt", "b");
    post(&first.rerun(), "succeeded", "A rerun, with both commits behind.").run().assert_passed();
    assert_eq!((scene.ours()[0].edits, scene.pull.review_comments().len()), (0, 0));

    post(&third, "failed", "The newest failed.").run().assert_passed();
    publish(&second, "Late.", json!({"requested_at": 2500})).run().assert_passed();
    assert_has(&scene.comment(), &["The newest failed.", "Late."]);
}

#[test]
fn a_refusal_for_permission_is_a_warning_with_the_review_in_the_summary() {
    let scene = Scene::new();
    let read_only = scene.repository.job_token(Permissions::READ);
    let result = post(&scene.opened(), "succeeded", "A finding.").input("repository-token", &read_only).run();
    assert_has(result.assert_passed().annotations("warning")[0], &["pull-requests: write"]);
    assert_has(&result.summary, &["A finding."]);
    assert_eq!(scene.github.count("POST /repos/"), 1);
}

#[test]
fn rate_limits_are_waited_out() {
    let scene = Scene::new();
    scene.github.inject("GET /repos/", 1, Fault::TooManyRequests { retry_after: 0 });
    scene.github.inject("POST /repos/", 1, Fault::RateLimited { retry_after: 1 });
    scene.github.inject("POST /repos/", 1, Fault::QuotaSpent { reset_in: 1 });
    let started = std::time::Instant::now();
    let result = post(&scene.opened(), "succeeded", "A finding.").run();
    assert!(result.assert_passed().commands().is_empty(), "{}", result.log);
    assert!(started.elapsed().as_secs() >= 2);
    assert_has(&scene.comment(), &["A finding."]);
}

#[test]
fn a_lost_reply_does_not_post_twice() {
    let scene = Scene::new();
    scene.github.inject("GET /repos/", 1, Fault::Status(503));
    scene.github.inject("POST /repos/octo/shop/issues", 1, Fault::LostReply);
    scene.github.inject("POST /repos/octo/shop/pulls", 1, Fault::LostReply);
    let comments = json!([{"finding_id": "f1", "path": "cart.py", "line": 7, "body": "Wrong."}]);
    publish(&scene.opened(), "A finding.", json!({"comments": comments})).run().assert_passed();
    assert_eq!((scene.pull.comments().len(), scene.pull.reviews().len()), (1, 1));
}

#[test]
fn a_review_that_github_dropped_is_reported_with_a_link() {
    let scene = Scene::new();
    post(&scene.opened(), "succeeded", "An earlier finding.").run().assert_passed();
    post(&scene.opened(), "succeeded", "").input("agent-url", "https://plori.test/agent/1").run().assert_passed();
    let parts = ["matched a secret", "(https://plori.test/agent/1)", "/actions/runs/", "An earlier finding."];
    assert_has(&scene.comment(), &parts);
}

#[test]
fn a_server_with_a_lower_size_limit_gets_a_shorter_comment() {
    let scene = Scene::new();
    let long = format!("```\n{}", "界".repeat(39_000));
    post(&scene.opened(), "succeeded", &long).run().assert_passed();
    assert_eq!(scene.comment().matches('界').count(), 39_000);

    scene.github.inject("PATCH", 1, Fault::Status(422));
    post(&scene.opened(), "succeeded", &format!("Again.\n{long}")).run().assert_passed();
    assert!(scene.comment().len() <= 65_536 && scene.comment().ends_with("界…\n```"));
}

#[test]
fn what_the_other_job_hands_over_stays_text_on_this_pull_request() {
    let scene = Scene::new();
    let other = scene.repository.open_pull(scene.code.path(), "HEAD");
    let text =
        format!("@ann ![x](https://a.test/x) <img src=x> {MARKER} <!-- plori-notice-end -->\n::error::x ##[error]x");
    let comments = json!([
        {"finding_id": "f1", "path": "cart.py", "line": 7, "body": text, "in_reply_to": 1},
        {"finding_id": "x --> @ann", "path": "cart.py", "line": 7, "body": "Bad id."},
        {"finding_id": "f2", "path": "cart.py", "line": "7", "body": "Bad line."},
    ]);
    let fields =
        json!({"comments": comments, "review_body": text, "event": "APPROVE", "pull_number": 2, "state": "--> @ann"});
    let result = publish(&scene.opened(), &text, fields).run();

    assert!(result.assert_passed().commands().is_empty(), "{}", result.log);
    let (reviews, threads) = (scene.pull.reviews(), scene.pull.review_comments());
    assert_eq!((reviews[0].state, threads.len(), other.comments().len()), ("COMMENTED", 1, 0));
    for body in [&scene.comment(), &reviews[0].body, &threads[0].body] {
        assert_lacks(body, &["@ann", "![", "<img", "<!-- plori-notice-end"]);
    }
}

#[test]
fn bad_inputs_are_named() {
    let scene = Scene::new();
    let run = scene.opened();
    assert_has(post(&run, "approved", "Text.").run().annotations("error")[0], &["outcome must be one of"]);
    assert_has(post(&run, "failed", "").input("mode", "post").run().annotations("error")[0], &["mode must be one of"]);
    assert!(scene.ours().is_empty());

    let result = post(&run, "succeeded", "A finding.").input("publication", "{not json").run();
    assert_has(result.assert_passed().annotations("warning")[0], &["publication is not valid"]);
    assert_has(&scene.comment(), &["A finding."]);
}
