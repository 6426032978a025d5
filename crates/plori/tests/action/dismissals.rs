//! Dismissals that overlap a review, and those that a runner reads from the comments.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use plori_testkit::job::WorkflowRun;
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::wait;
use serde_json::json;

use crate::pushes::rewording_reviewer;
use crate::scene::{BUG_TITLE, CLEAN, Scene, assert_has, assert_lacks, traced_finding};
use crate::standalone::{review, step};

const LATER_TITLE: &str = "Coupons cost free shipping";

/// Finds the bug, and in later reviews another one, which it keeps to itself until it is let go.
fn held_reviewer(let_go: Arc<AtomicBool>) -> ScriptedModel {
    ScriptedModel::start(move |call| {
        if call.is_judge() || call.index == 0 {
            return rewording_reviewer(call);
        }
        wait::until("the dismissal", || let_go.load(Ordering::SeqCst).then_some(()));
        let mut later = traced_finding();
        let fields = json!({"line": 1, "quote": "FREE_SHIPPING_FROM = 5000", "title": LATER_TITLE, "suggestion": null});
        later.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        ModelReply::review(json!([later]))
    })
}

#[test]
fn a_dismissal_and_the_review_that_it_overlaps_both_reach_the_comment() {
    for (is_hosted, is_push) in [(true, true), (true, false), (false, true), (false, false)] {
        let let_go = Arc::new(AtomicBool::new(false));
        let (scene, model) = (Scene::new(), held_reviewer(let_go.clone()));
        let service = is_hosted.then(|| scene.serve(&model));
        let agent = |run: &WorkflowRun| service.as_ref().map_or_else(|| step(run, &model), |it| run.agent(it.url()));
        let both_jobs = |run: WorkflowRun| _ = run.review_with(agent(&run)).assert_outcome("succeeded");
        both_jobs(scene.opened());

        let (requests, id) = (model.count(), scene.finding_id());
        let slow = if is_push { scene.push("a.txt", "a\n") } else { scene.say("dev", "/review") };
        let running = agent(&slow).spawn();
        model.wait_for_calls(requests + 1);
        both_jobs(scene.say("dev", &format!("/dismiss {id} Intended.")));
        assert_has(&scene.comment(), &[CLEAN]);
        let_go.store(true, Ordering::SeqCst);
        slow.comment(running.finish().assert_outcome("succeeded")).run().assert_passed();

        assert_has(&scene.comment(), &[LATER_TITLE]);
        assert_lacks(&scene.comment(), &[BUG_TITLE]);
    }
}

#[test]
fn only_a_maintainers_unedited_comment_dismisses() {
    let (scene, model) = (Scene::new(), ScriptedModel::start(rewording_reviewer));
    review(&scene.opened(), &model).assert_outcome("succeeded");
    let command = format!("/dismiss {} Intended.", scene.finding_id());

    scene.pull.comment("stranger", &command);
    scene.pull.edit_comment(scene.pull.comment("dev", "Thanks"), &command);
    review(&scene.push("a.txt", "a\n"), &model).assert_outcome("succeeded");
    assert_has(&scene.comment(), &[BUG_TITLE]);

    scene.pull.comment("dev", &command);
    review(&scene.push("b.txt", "b\n"), &model).assert_outcome("succeeded");
    assert_has(&scene.comment(), &[CLEAN]);
}
