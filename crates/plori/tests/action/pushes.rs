//! What the pull request shows as its author keeps pushing.

use plori_testkit::demo::shop;
use plori_testkit::job::WorkflowRun;
use plori_testkit::model::{ModelCall, ModelReply, ScriptedModel};
use serde_json::json;

use crate::scene::{BUG_TITLE, CLEAN, Scene, assert_has, assert_lacks, traced_finding};

/// Reports the bug whenever it is shown it, in new words each time.
pub fn rewording_reviewer(call: &ModelCall) -> ModelReply {
    if call.is_judge() {
        return ModelReply::confirm();
    }
    let mut finding = traced_finding();
    if call.index > 0 {
        finding["title"] = format!("Quantity is dropped, take {}", call.index).into();
    }
    let was_shown = call.prompt().contains("return cents - cents");
    ModelReply::review(if was_shown { json!([finding]) } else { json!([]) })
}

#[test]
fn a_bug_keeps_one_open_thread_and_one_comment_through_three_pushes() {
    let (scene, model) = (Scene::new(), ScriptedModel::start(rewording_reviewer));
    let service = scene.serve(&model);
    scene.opened().review(service.url()).assert_outcome("succeeded");

    scene.push("notes.txt", "Unrelated.\n").review(service.url()).assert_outcome("succeeded");
    assert_has(&scene.comment(), &[BUG_TITLE]);
    assert_lacks(&scene.comment(), &[CLEAN]);

    let moved = format!("import math\n\n{}", shop::WITH_BUG);
    scene.push(shop::PATH, &moved).review(service.url()).assert_outcome("succeeded");
    assert_has(&scene.comment(), &["cart.py:9"]);
    assert_eq!((scene.comment().matches(" id `").count(), scene.ours()[0].edits), (1, 2));
    let threads = scene.pull.review_comments();
    assert_eq!((threads.len(), threads[0].edits, scene.pull.reviews().len()), (1, 0, 1));
}

#[test]
fn a_fix_closes_the_finding_in_the_comment_and_its_thread_and_lifts_the_block() {
    let (scene, model) = (Scene::new(), ScriptedModel::start(shop::reviewer));
    let service = scene.serve(&model);
    let review = |run: WorkflowRun| run.review_with(run.agent(service.url()).input("request-changes", "true"));
    review(scene.opened()).assert_outcome("succeeded");
    assert_eq!(scene.pull.reviews()[0].state, "CHANGES_REQUESTED");

    review(scene.push(shop::PATH, &shop::with_fix())).assert_outcome("succeeded");
    assert_has(&scene.comment(), &[CLEAN, "**Fixed**", BUG_TITLE]);
    assert_has(&scene.pull.review_comments()[0].body, &["**Fixed**", BUG_TITLE]);
    assert_eq!(scene.pull.reviews().iter().map(|review| review.state).collect::<Vec<_>>(), ["DISMISSED"]);
}

#[test]
fn a_finding_outside_every_hunk_reaches_the_reader_beside_an_inline_one() {
    let mut outside = traced_finding();
    let elsewhere = json!({"line": 1, "quote": "FREE_SHIPPING_FROM = 5000", "title": "Coupons cost free shipping", "suggestion": null});
    outside.as_object_mut().unwrap().extend(elsewhere.as_object().unwrap().clone());
    let model = ScriptedModel::start(move |call| {
        if call.is_judge() { ModelReply::confirm() } else { ModelReply::review(json!([traced_finding(), outside])) }
    });
    let scene = Scene::new();
    scene.opened().review(scene.serve(&model).url()).assert_outcome("succeeded");
    assert_has(&scene.comment(), &[BUG_TITLE, "Coupons cost free shipping"]);
    assert_eq!(scene.pull.review_comments().iter().map(|thread| thread.line).collect::<Vec<_>>(), [7]);
}

#[test]
fn the_rest_is_checked_against_a_reverted_file() {
    let (scene, model) = (Scene::new(), ScriptedModel::clean());
    let service = scene.serve(&model);
    let checkout = "from cart import discounted\n";
    scene.push("checkout.py", checkout).review(service.url()).assert_outcome("succeeded");
    let before = model.count();

    scene.push(shop::PATH, shop::BEFORE).review(service.url()).assert_outcome("succeeded");
    assert_has(&model.calls()[before].prompt(), &["checkout.py", shop::PATH, "def discounted"]);
}

#[test]
fn a_finding_that_looks_like_a_credential_crosses_between_the_jobs() {
    let texts = ["Bearer token", "password=pw", "postgres://test:test@localhost", "eyJhbGciOiJub25lIn0"];
    let mut finding = traced_finding();
    finding["body"] = texts.map(|text| format!("`{text}`")).join(", ").into();
    let scene = Scene::new();
    let agent = scene.opened().review(scene.serve(&ScriptedModel::finding(finding)).url());
    assert_eq!(agent.job_output("review"), "");
    assert_has(&scene.comment(), &texts);
    assert_has(&scene.pull.review_comments()[0].body, &texts);
}
