//! Runs that an API key starts, with no OIDC.

use plori_testkit::api::{Access, Project, World, any_request};
use plori_testkit::github::{Fault, GitHub, Repository, Role, Visibility};
use plori_testkit::model::ScriptedModel;
use serde_json::{Value, json};

use crate::{api_only, with_worker};

fn claimed_by(world: &World, repository: &Repository, key: &str) -> Access {
    world.api.exchange(&repository.oidc_token(), Some(key)).access().with_key(key)
}

#[test]
fn a_key_starts_lists_and_stops_runs_until_it_is_revoked() {
    let world = api_only(&[]);
    let (shop, key) = (world.private("octo/shop"), world.local_key("team"));
    let access = claimed_by(&world, &shop, &key);
    let runs: Vec<_> = (0..3).map(|_| world.api.run(&access, &any_request(&shop))).collect();
    assert_eq!(world.api.cancel(&runs[0], &json!({"cause": "user_stop"})).ok()["cause"], "user_stop");
    assert_eq!(world.api.cancel(&runs[0], &Value::Null).ok()["cause"], "user_stop");

    let agents = world.api.get("/v1/agents", Some(&key)).ok();
    assert_eq!(
        json!([agents["agents"][0]["agent_id"], agents["agents"][0]["repository"]]),
        json!([access.agent_id, "octo/shop"])
    );
    let list = |query: &str| world.api.get(&format!("{}?{query}", access.runs_path()), Some(&key)).ok();
    let ids = |page: &Value| Value::from_iter(page["runs"].as_array().unwrap().iter().map(|run| run["run_id"].clone()));
    let first = list("limit=2");
    assert_eq!(ids(&first), json!([runs[2].id, runs[1].id]));
    let second = list(&format!("limit=2&before={}", first["next_before"].as_str().unwrap()));
    assert_eq!((ids(&second), &second["next_before"]), (json!([runs[0].id]), &Value::Null));

    assert!(!world.service.dump().contains(key.trim_start_matches("plori_sk_")));
    assert_eq!(world.service.sql("delete from api_keys returning last_used_at is not null"), "t");
    world.api.poll(&runs[1], "").refused(401, "invalid_api_key");
}

#[test]
fn a_key_limited_to_one_agent_sees_no_other() {
    let world = api_only(&[]);
    let (shop, other, key) = (world.public("octo/shop"), world.public("octo/other"), world.local_key("team"));
    let (shops, others) = (claimed_by(&world, &shop, &key), claimed_by(&world, &other, &key));
    let others_run = world.api.run(&others, &any_request(&other));
    world.service.sql(&format!("update api_keys set agent_id = '{}'", shops.agent_id));

    world.api.run(&shops, &any_request(&shop));
    world.api.start(&others, &any_request(&other)).refused(404, "not_found");
    world.api.poll(&others_run, "").refused(404, "not_found");
    world.api.exchange(&world.public("octo/third").oidc_token(), Some(&key)).refused(403, "key_limited");
    assert_eq!(world.api.get("/v1/agents", Some(&key)).ok()["agents"].as_array().unwrap().len(), 1);
}

#[test]
fn a_keys_run_learns_from_github_what_oidc_would_have_said() {
    let world = api_only(&[]);
    let (shop, key) = (world.private("octo/shop"), world.local_key("team"));
    let access = claimed_by(&world, &shop, &key);
    let request = any_request(&shop);
    world.github.revoke_token(request["github_token"].as_str().unwrap());
    world.api.start(&access, &request).refused(403, "repository_unreadable");
    world.api.start(&access, &any_request(&world.public("octo/other"))).refused(403, "repository_mismatch");
    world.github.inject("GET /repos/octo/shop", 1, Fault::RateLimited { retry_after: 1 });
    world.api.start(&access, &any_request(&shop)).refused(503, "github_unavailable");

    shop.rename("store");
    shop.set_visibility(Visibility::Public);
    world.api.run(&access, &any_request(&shop));
    assert_eq!(world.service.sql("select repository, public, generation from agents"), "octo/store|t|2");

    shop.transfer("heir");
    world.api.start(&access, &any_request(&shop)).refused(403, "claim_lost");
    world.api.start(&access, &any_request(&shop)).refused(404, "not_found");
}

#[test]
fn a_former_admins_key_starts_nothing() {
    let world = api_only(&[]);
    let (shop, key) = (world.public("octo/shop"), world.users_key("ann"));
    shop.set_role("ann", Role::Admin);
    let access = world.api.exchange(&shop.oidc_token(), Some(&key)).access();
    world.api.run(&access, &any_request(&shop));
    shop.set_role("ann", Role::Write);
    world.api.start(&access.with_key(&key), &any_request(&shop)).refused(403, "claim_lost");
}

#[test]
fn an_enterprise_servers_repository_is_reviewed_while_its_server_is_listed() {
    let enterprise = GitHub::start();
    let mut world = with_worker(ScriptedModel::finding(Project::finding()), &[("PLORI_GHES_URLS", &enterprise.url())]);
    let project = Project::new(enterprise.create_repository("corp/app", Visibility::Internal));
    let credential = world.users_key("ann");
    let agent_id = world.service.sql(&format!(
        "insert into agents (host, repository, enterprise, account_id) select '{}', 'corp/app', true, id from accounts returning id",
        enterprise.url()
    ));
    let access = Access { credential, agent_id };
    let neighbour = enterprise.create_repository("corp/other", Visibility::Public);
    world.api.start(&access, &any_request(&neighbour)).refused(403, "repository_mismatch");
    world.api.start(&access, &any_request(&world.public("corp/app"))).refused(403, "repository_mismatch");

    let page = world.api.finish(&world.api.run(&access, &project.request(json!({}))));
    assert_eq!(page["result"]["findings"][0]["title"], Project::finding()["title"], "{page}");
    assert_eq!(world.service.sql("select repository_id from agents"), project.repository.id().to_string());
    assert!(world.github.requests().is_empty(), "its job token went to the main GitHub");

    world.service.set_env("PLORI_GHES_URLS", "");
    world.service.restart();
    world.api.start(&access, &project.request(json!({}))).refused(403, "owner_not_allowed");
}
