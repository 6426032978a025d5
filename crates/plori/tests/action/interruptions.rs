//! A review that is stopped, overtaken, or outlives its service's process.

use plori_testkit::job::RunningStep;
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::service::Service;
use plori_testkit::wait;
use serde_json::json;

use crate::scene::{CLEAN, Scene, assert_has};

/// Never answers its first request.
fn slow_at_first() -> ScriptedModel {
    ScriptedModel::sequence([ModelReply::stall(), ModelReply::review(json!([]))])
}

fn wait_until_reviewing(step: &RunningStep, model: &ScriptedModel) {
    step.wait_for_log("Watch the review");
    model.wait_for_calls(1);
}

fn assert_run_was_cancelled(service: &Service, model: &ScriptedModel) {
    assert_eq!(service.sql("SELECT status, cause FROM runs"), "cancelled|client_cancel");
    wait::until("the model request to end", || (model.in_flight() == 0).then_some(()));
}

#[test]
fn cancelling_the_job_cancels_the_run() {
    let (scene, model) = (Scene::new(), slow_at_first());
    let service = scene.serve(&model);
    let step = scene.opened().agent(service.url()).spawn();
    wait_until_reviewing(&step, &model);
    step.cancel();
    assert!(!step.finish().assert_outcome("cancelled").output("run-id").is_empty());
    assert_run_was_cancelled(&service, &model);
}

#[test]
fn the_post_step_cancels_the_run_of_a_killed_step() {
    let (scene, model) = (Scene::new(), slow_at_first());
    let service = scene.serve(&model);
    let step = scene.opened().agent(service.url()).spawn();
    wait_until_reviewing(&step, &model);
    step.kill();
    assert!(!step.finish().passed);
    assert_run_was_cancelled(&service, &model);
}

#[test]
fn a_timeout_cancels_the_run_and_fails() {
    let (scene, model) = (Scene::new(), slow_at_first());
    let service = scene.serve(&model);
    // On a busy machine, a short limit can pass before there is a run to cancel.
    let timed_out = |seconds| scene.opened().agent(service.url()).input("timeout-seconds", seconds).run();
    let agent = ["1", "5", "30"].into_iter().map(timed_out).find(|agent| !agent.output("run-id").is_empty()).unwrap();
    assert_has(agent.assert_outcome("failed").annotations("error")[0], &["timeout-seconds"]);
    assert_run_was_cancelled(&service, &model);
}

#[test]
fn a_push_supersedes_the_running_review_without_failing_it() {
    let (scene, model) = (Scene::new(), slow_at_first());
    let service = scene.serve(&model);
    let first = scene.opened();
    let step = first.agent(service.url()).spawn();
    wait_until_reviewing(&step, &model);
    scene.push("a.txt", "a").review(service.url()).assert_outcome("succeeded");

    let superseded = step.finish();
    first.comment(superseded.assert_outcome("skipped")).run().assert_passed();
    assert_eq!(scene.ours()[0].edits, 0);
}

#[test]
fn the_step_rides_out_a_crash_and_supplies_its_token_again() {
    let (scene, model) = (Scene::new(), slow_at_first());
    let mut service = scene.service(&model).env("PLORI_LEASE_SECONDS", "3").start();
    let step = scene.opened().agent(service.url()).spawn();
    wait_until_reviewing(&step, &model);
    service.kill();
    service.restart();

    let agent = step.finish();
    assert_has(agent.assert_outcome("succeeded").output("review"), &[CLEAN, "2 free runs left"]);
    assert_has(&agent.log, &["Sending it again"]);
    assert_eq!(service.sql("SELECT count(*) FROM runs"), "1");
}
