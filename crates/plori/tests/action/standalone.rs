//! Reviewing on the runner, with no service.

use std::ffi::OsString;
use std::path::Path;

use plori_testkit::demo::shop;
use plori_testkit::github::Visibility;
use plori_testkit::job::{Step, StepResult, WorkflowRun};
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::wait;

use crate::pushes::rewording_reviewer;
use crate::scene::{BUG_TITLE, CLEAN, PLORI, Scene, assert_has, assert_lacks};

/// The Action uses a `plori` of its own version that is already installed.
pub fn path_with_plori() -> OsString {
    let path = std::env::var_os("PATH").unwrap();
    std::env::join_paths(Path::new(PLORI).parent().map(Into::into).into_iter().chain(std::env::split_paths(&path)))
        .unwrap()
}

pub fn step(run: &WorkflowRun, model: &ScriptedModel) -> Step {
    // Were the binary not found, this keeps the download on the local GitHub.
    let releases = &run.context_env().into_iter().find(|(name, _)| *name == "GITHUB_SERVER_URL").unwrap().1;
    run.standalone(model.env()).env("PATH", path_with_plori().to_str().unwrap()).input("release-url", releases)
}

/// Both jobs. All of the model's variables are secrets, which GitHub keeps out of outputs.
pub fn review(run: &WorkflowRun, model: &ScriptedModel) -> StepResult {
    let mut agent = step(run, model).run();
    model.env().iter().for_each(|(_, secret)| agent.drop_outputs_with(secret));
    run.comment(&agent).run().assert_passed();
    agent
}

#[test]
fn findings_travel_in_the_comment_from_push_to_push() {
    let (scene, model) = (
        Scene::with(Visibility::Private, plori_testkit::github::Repository::open_pull),
        ScriptedModel::start(shop::reviewer),
    );
    let agent = review(&scene.opened(), &model);
    assert_has(agent.assert_outcome("succeeded").output("usage-report"), &["requests"]);
    assert_has(&scene.comment(), &[BUG_TITLE, "Fix verified", "/actions/runs/"]);

    review(&scene.push(shop::PATH, &shop::with_fix()), &model).assert_outcome("succeeded");
    assert_has(&scene.comment(), &[CLEAN, "**Fixed**"]);
    assert_has(&scene.pull.review_comments()[0].body, &["**Fixed**"]);
}

#[test]
fn a_push_is_incremental_unless_the_state_was_altered() {
    let (scene, model) = (Scene::new(), ScriptedModel::start(rewording_reviewer));
    let sees_the_cart = |run: WorkflowRun| {
        let before = model.count();
        review(&run, &model).assert_outcome("succeeded");
        model.calls()[before].prompt().contains("return cents - cents")
    };
    assert!(sees_the_cart(scene.opened()));
    scene.pull.comment("stranger", &scene.comment().replace("plori-state ", "plori-state A"));
    assert!(!sees_the_cart(scene.push("a.txt", "a\n")));
    assert_has(&scene.comment(), &[BUG_TITLE]);

    scene.pull.edit_comment(scene.ours()[0].id, &scene.comment().replace("plori-state ", "plori-state A"));
    assert!(sees_the_cart(scene.push("b.txt", "b\n")));
    assert_eq!(scene.pull.review_comments().len(), 1);
}

#[test]
fn a_dismissal_is_remembered_in_the_comment() {
    let (scene, model) = (Scene::new(), ScriptedModel::start(rewording_reviewer));
    review(&scene.opened(), &model).assert_outcome("succeeded");
    let id = scene.finding_id();
    review(&scene.say("dev", &format!("/dismiss {id} Intended.")), &model).assert_outcome("succeeded");
    review(&scene.say("dev", "/review"), &model).assert_outcome("succeeded");
    assert_has(&scene.comment(), &[CLEAN]);
}

#[test]
fn a_failure_that_names_the_model_still_reaches_the_comment() {
    let model =
        ScriptedModel::start(|call| ModelReply::error(404, &format!("The model {} does not exist", call.model)));
    let scene = Scene::new();
    review(&scene.opened(), &model).assert_outcome("failed");
    assert_has(&scene.comment(), &["failed", "does not exist"]);
    assert_lacks(&scene.comment(), &[CLEAN]);
}

#[test]
fn a_review_that_names_the_model_still_reaches_the_comment() {
    let fallback = format!("{}-mini", ScriptedModel::NAME);
    let model = ScriptedModel::start(|call| match call.model == ScriptedModel::NAME {
        true => ModelReply::error(404, "The model does not exist"),
        false => rewording_reviewer(call),
    });
    let scene = Scene::new();
    let run = scene.opened();
    let mut agent = step(&run, &model).env("LLM_FALLBACK_MODELS", &fallback).run();
    agent.drop_outputs_with(ScriptedModel::NAME);
    run.comment(&agent).run().assert_passed();
    assert_has(&scene.comment(), &["cart.py:7", "fallback model", "plori-state "]);
    assert_eq!(scene.pull.review_comments().len(), 1);
}

#[test]
fn cancelling_the_job_ends_the_review() {
    let (scene, model) = (Scene::new(), ScriptedModel::sequence([ModelReply::stall()]));
    let running = step(&scene.opened(), &model).spawn();
    model.wait_for_calls(1);
    running.cancel();
    running.finish().assert_outcome("cancelled");
    wait::until("the model request to end", || (model.in_flight() == 0).then_some(()));
}

#[test]
fn missing_secrets_skip_a_fork_and_fail_anyone_else() {
    let fork = Scene::from_fork(Visibility::Public).opened().standalone(Vec::new()).run();
    assert_has(&fork.assert_outcome("skipped").summary, &["`/review`"]);
    let own = Scene::new().opened().standalone(Vec::new()).run();
    assert_has(own.assert_outcome("failed").annotations("error")[0], &["LLM_MODEL"]);
}
