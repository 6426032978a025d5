//! Commands in comments.

use plori_testkit::github::Role;
use plori_testkit::job::WorkflowRun;
use plori_testkit::model::{ModelReply, ScriptedModel};
use serde_json::json;

use crate::pushes::rewording_reviewer;
use crate::scene::{BUG_TITLE, CLEAN, Scene, assert_has, assert_lacks, traced_finding};

/// Whether the small job took the comment for a command.
fn is_acknowledged(scene: &Scene, login: &str, body: &str, needed: &str) -> bool {
    let run = scene.say(login, body);
    run.acknowledge().input("min-command-permission", needed).run().assert_passed();
    scene.pull.comments().iter().any(|it| it.id == run.payload()["comment"]["id"] && it.reactions == ["eyes"])
}

#[test]
fn a_command_is_the_first_word_in_any_case() {
    let scene = Scene::new();
    for body in ["/review", "/PLORI please", " /Robin\r\nthanks", "/summary", "/dismiss f1 why"] {
        assert!(is_acknowledged(&scene, "dev", body, ""), "{body}");
    }
    let asked = scene.github.requests().len();
    for body in ["/reviewer", "please /review", "> /review"] {
        assert!(!is_acknowledged(&scene, "dev", body, ""), "{body}");
    }
    assert_eq!(scene.github.requests().len(), asked);
    assert!(scene.ours().is_empty());
}

#[test]
fn permission_is_asked_of_github_and_never_granted_to_a_bot() {
    let scene = Scene::new();
    for (login, role) in [("tess", Role::Triage), ("mia", Role::Maintain), ("helper[bot]", Role::Admin)] {
        scene.repository.set_role(login, role);
    }
    for (login, needed, allowed) in [
        ("stranger", "", false),
        ("tess", "", false),
        ("tess", "triage", true),
        ("dev", "Maintain", false),
        ("mia", "maintain", true),
        ("helper[bot]", "read", false),
    ] {
        assert_eq!(is_acknowledged(&scene, login, "/review", needed), allowed, "{login} needing {needed}");
    }
    let mistyped = scene.say("dev", "/review").acknowledge().input("min-command-permission", "owner").run();
    assert_has(mistyped.annotations("error")[0], &["min-command-permission"]);
}

#[test]
fn help_answers_itself_and_a_dismissal_that_names_nothing() {
    let scene = Scene::new();
    for (login, body) in [("dev", "/help"), ("dev", "/dismiss"), ("stranger", "/help")] {
        scene.say(login, body).acknowledge().run().assert_passed();
    }
    assert_eq!(scene.ours().len(), 2);
    assert_has(&scene.ours()[0].body, &["/review", "/plori", "/robin", "/summary", "/dismiss <id> <reason>"]);
}

#[test]
fn other_comments_start_nothing_and_post_nothing() {
    let scene = Scene::new();
    let changed = |pointer: &str, value| {
        let mut payload = scene.say("dev", "/review").payload().clone();
        *payload.pointer_mut(pointer).unwrap() = value;
        WorkflowRun::new(&scene.repository, "issue_comment", payload)
    };
    let (edited, on_an_issue) = (changed("/action", json!("edited")), changed("/issue/pull_request", json!(null)));
    for run in
        [scene.say("dev", "Thanks"), scene.say("dev", "/help"), scene.say("stranger", "/review"), edited, on_an_issue]
    {
        run.review(&scene.github.url()).assert_outcome("skipped");
    }
    assert_eq!((scene.github.count("idtoken"), scene.ours().len()), (0, 0));
}

#[test]
fn a_summary_takes_one_request_and_a_comment_of_its_own() {
    let model = ScriptedModel::start(|call| match () {
        () if call.tools.is_empty() => ModelReply::text("Adds coupons to the cart."),
        () if call.is_judge() => ModelReply::confirm(),
        () => ModelReply::review(json!([traced_finding()])),
    });
    let scene = Scene::new();
    let service = scene.serve(&model);
    scene.opened().review(service.url()).assert_outcome("succeeded");
    let (review, requests) = (scene.comment(), model.count());
    for _ in 0..2 {
        scene.say("dev", "/summary").review(service.url()).assert_outcome("succeeded");
    }
    assert_eq!((scene.ours().len(), scene.comment(), model.count()), (2, review, requests + 2));
    assert_has(&scene.ours()[1].body, &["Adds coupons to the cart."]);
}

#[test]
fn a_dismissal_needs_no_model_or_quota_and_outlasts_new_wording() {
    let (scene, model) = (Scene::new(), ScriptedModel::start(rewording_reviewer));
    let mut service = scene.service(&model).env("PLORI_FREE_RUNS_PER_REPO", "1").start();
    let run = scene.opened();
    run.review_with(run.agent(service.url()).input("request-changes", "true")).assert_outcome("succeeded");
    let (id, requests) = (scene.finding_id(), model.count());

    scene.say("dev", "/dismiss unknown1 why").review(service.url());
    assert_has(&scene.comment(), &["unknown1", BUG_TITLE]);
    scene
        .say("dev", &format!("/dismiss `{id}` Quantities are always one."))
        .review(service.url())
        .assert_outcome("succeeded");
    assert_eq!((model.count(), scene.pull.reviews()[0].state), (requests, "DISMISSED"));
    assert_has(&scene.pull.review_comments()[0].body, &["Dismissed", "Quantities are always one"]);
    assert_lacks(&scene.comment(), &[BUG_TITLE, "unknown1"]);

    service.set_env("PLORI_FREE_RUNS_PER_REPO", "2");
    service.restart();
    scene.say("dev", "/review").review(service.url()).assert_outcome("succeeded");
    assert!(model.count() > requests);
    assert_has(&scene.comment(), &[CLEAN]);
    assert_eq!(scene.pull.review_comments().len(), 1);
}
