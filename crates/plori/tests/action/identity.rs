//! How a job proves who it is: OIDC, an API key, or both.

use plori_testkit::github::{Permissions, Repository, Visibility};
use plori_testkit::model::ScriptedModel;

use crate::scene::{CLEAN, Scene, assert_has};

#[test]
fn a_job_without_the_oidc_permission_is_told_which_it_is() {
    let scene = Scene::new();
    let agent = scene.opened().step(Permissions::AGENT).input("api-base", &scene.github.url()).run();
    assert_has(agent.assert_outcome("failed").annotations("error")[0], &["id-token: write"]);
}

#[test]
fn the_services_refusal_is_the_checks_reason() {
    let (scene, model) = (Scene::new(), ScriptedModel::clean());
    let service = scene.service(&model).env("PLORI_ALLOWED_OWNERS", "acme").env("PLORI_OIDC_AUDIENCE", "ours").start();
    let agent = scene.opened().agent(service.url()).run();
    assert_has(agent.assert_outcome("failed").annotations("error")[0], &["401", "audience"]);
    let agent = scene.opened().agent(service.url()).input("audience", "ours").run();
    assert_has(agent.assert_outcome("failed").annotations("error")[0], &["403", "octo"]);
}

#[test]
fn a_key_claims_a_private_repository_and_then_stands_in_for_oidc() {
    let (scene, model) = (Scene::with(Visibility::Private, Repository::open_pull), ScriptedModel::clean());
    let service = scene.service(&model).start();
    scene.opened().review(service.url()).assert_outcome("claim_required");

    let key = service.admin(&["key", "create", "--account", "octo"]);
    let run = scene.opened().rerun();
    let claimed = run.review_with(run.agent(service.url()).input("plori-api-key", &key));
    assert_eq!(claimed.assert_outcome("succeeded").output("claim-url"), "");
    assert!(scene.comment().contains(CLEAN) && !scene.comment().contains("Claim"));

    let agent_id = claimed.output("agent-url").split(['/', '?']).nth(4).unwrap();
    let step = run.rerun().step(Permissions::AGENT).input("api-base", &format!("{}/", service.url()));
    step.input("plori-api-key", &key).input("agent-id", agent_id).run().assert_outcome("succeeded");
}

#[test]
fn an_enterprise_server_is_reviewed_by_key_and_posted_to_under_api_v3() {
    let (scene, model) = (Scene::with(Visibility::Private, Repository::open_pull), ScriptedModel::clean());
    let (main_github, server) = (plori_testkit::github::GitHub::start(), scene.github.url());
    let service = scene.service(&model).github(&main_github).env("PLORI_GHES_URLS", &server).start();
    let key = service.admin(&["key", "create", "--account", "octo"]);
    // What the dashboard's form does, which its own tests cover.
    service.sql(&format!(
        "INSERT INTO agents (host, repository, enterprise, account_id, claimed_at)
         SELECT '{server}', 'octo/shop', true, id, now() FROM accounts"
    ));
    let agent_id = service.sql("SELECT id FROM agents");

    let (run, api) = (scene.say("dev", "/review"), format!("{server}/api/v3"));
    let step = run.step(Permissions::AGENT).env("GITHUB_API_URL", &api).input("api-base", service.url());
    let agent = step.input("plori-api-key", &key).input("agent-id", &agent_id).run();
    agent.assert_outcome("succeeded");
    for _ in 0..2 {
        run.comment(&agent).env("GITHUB_API_URL", &api).run().assert_passed();
    }
    assert_has(&scene.comment(), &[CLEAN]);
    assert!(main_github.requests().is_empty());
}
