//! Forks, bots, deleted accounts, and events other than `pull_request`.

use plori_testkit::github::Visibility;
use plori_testkit::job::WorkflowRun;
use plori_testkit::model::ScriptedModel;
use plori_testkit::service::Service;
use serde_json::Value;

use crate::scene::{BUG_TITLE, CLEAN, Scene, assert_has, traced_finding};

/// What the service took the newest run to be.
fn last_order(service: &Service) -> Value {
    serde_json::from_str(&service.sql("SELECT order_json FROM runs ORDER BY created_at DESC LIMIT 1")).unwrap()
}

#[test]
fn a_fork_is_skipped_until_a_maintainer_asks_and_is_then_untrusted() {
    let (scene, model) = (Scene::from_fork(Visibility::Public), ScriptedModel::finding(traced_finding()));
    let service = scene.serve(&model);
    assert_has(&scene.opened().review(service.url()).assert_outcome("skipped").summary, &["maintainer", "`/review`"]);
    assert!(scene.ours().is_empty());

    scene.say("dev", "/review").review(service.url()).assert_outcome("succeeded");
    assert_has(&scene.comment(), &[BUG_TITLE]);
    assert_eq!(last_order(&service)["head_trusted"], false);
    assert_eq!(scene.pull.review_comments()[0].commit_id, scene.pull.head_sha());
}

#[test]
fn a_workflow_run_finds_its_forks_pull_request_unless_the_head_has_moved() {
    // In a private repository the reviewing job's token may not list pull requests.
    for visibility in [Visibility::Public, Visibility::Private] {
        let (scene, model) = (Scene::from_fork(visibility), ScriptedModel::clean());
        let service = scene.serve(&model);
        let same_commit = scene.repository.open_pull(scene.code.path(), "HEAD");
        let run = WorkflowRun::new(&scene.repository, "workflow_run", scene.pull.workflow_run_event());
        run.review(service.url()).assert_outcome("succeeded");
        assert_has(&scene.comment(), &[CLEAN]);
        assert!(same_commit.comments().is_empty());
        assert_eq!(last_order(&service)["head_trusted"], false);

        scene.push("a.txt", "a");
        run.rerun().review(service.url()).assert_outcome("skipped");
    }
}

#[test]
fn pull_request_target_is_refused_with_an_api_key_too() {
    let scene = Scene::from_fork(Visibility::Public);
    let run = WorkflowRun::new(&scene.repository, "pull_request_target", scene.pull.event("opened"));
    let agent = run.agent(&scene.github.url()).input("plori-api-key", "plori_sk_1").input("agent-id", "1").run();
    assert_has(agent.assert_outcome("failed").annotations("error")[0], &["pull_request_target", "workflow_run"]);
    assert!(scene.github.requests().is_empty());
}

#[test]
fn only_a_persons_own_branch_is_trusted_and_everyone_is_reviewed() {
    let (scene, model) = (Scene::new(), ScriptedModel::clean());
    let service = scene.serve(&model);
    for (author, trusted) in [(Some("dev"), true), (Some("dependabot[bot]"), false), (None, false)] {
        scene.pull.edit(|details| details.author = author.map(Into::into));
        scene.opened().agent(service.url()).run().assert_outcome("succeeded");
        assert_eq!(last_order(&service)["head_trusted"], trusted, "{author:?}");
    }
}

#[test]
fn a_maintainers_command_overrides_the_bot_policy() {
    let (scene, model) = (Scene::new(), ScriptedModel::clean());
    let service = scene.serve(&model);
    scene.pull.edit(|details| details.author = Some("dependabot[bot]".into()));
    let review = |run: WorkflowRun| run.agent(service.url()).input("bot-review-policy", "none").run();
    review(scene.opened()).assert_outcome("skipped");
    review(scene.say("dev", "/review")).assert_outcome("succeeded");
}

#[test]
fn a_push_is_reviewed_as_a_range_and_a_new_branch_by_its_last_commit() {
    let (scene, model) = (Scene::new(), ScriptedModel::finding(traced_finding()));
    let service = scene.serve(&model);
    let before = scene.repository.tip().unwrap();
    scene.repository.push(scene.code.path(), "HEAD", "main");
    for before in [before, "0".repeat(40)] {
        let agent =
            WorkflowRun::new(&scene.repository, "push", scene.repository.push_event(&before)).review(service.url());
        assert_has(agent.assert_outcome("succeeded").output("review"), &[BUG_TITLE]);
    }
    assert!(scene.ours().is_empty());
}
