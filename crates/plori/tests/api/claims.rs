use plori_testkit::api::{Reply, World, any_request};
use plori_testkit::github::{Fault, Permissions, Repository, Role};
use serde_json::{Value, json};

use crate::api_only;

fn claimant(world: &World) -> String {
    world.service.sql("select name from accounts where id in (select account_id from agents)")
}

fn pending(world: &World) -> String {
    world.service.sql("select count(*) from pending_claims")
}

/// What the claim page does for someone whom GitHub will not confirm at once.
fn ask_to_claim(world: &World, login: &str) {
    world.service.sql(&format!("insert into pending_claims select id, '{}' from agents", world.signed_in(login)));
}

fn job(world: &World, repository: &Repository, api_key: Option<&str>) -> Reply {
    world.api.start(&world.api.exchange(&repository.oidc_token(), api_key).access(), &any_request(repository))
}

/// A private repository of an organisation, with ann as an admin, that has been refused once.
fn organisations_repository(world: &World) -> Repository {
    world.github.organisation("acme");
    let repository = world.private("acme/inner");
    repository.set_role("ann", Role::Admin);
    world.api.exchange(&repository.oidc_token(), None).refused(402, "github_repo_claim_required");
    repository
}

#[test]
fn an_operators_key_claims_at_once_and_only_the_owner_can_take_it_by_key() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    let agent_id = world.api.access(&shop).agent_id;
    let page = world.api.exchange(&shop.oidc_token(), Some(&world.local_key("team"))).ok();
    assert_eq!((&page["agent_id"], &page["claim_url"]), (&json!(agent_id), &Value::Null));

    for key in [world.local_key("rival"), world.users_key("dev")] {
        let reply = world.api.exchange(&shop.oidc_token(), Some(&key));
        reply.refused(409, "repository_already_claimed");
        assert_eq!(reply.retry_after(), None);
    }
    world.api.exchange(&shop.oidc_token(), Some("plori_sk_made_up")).refused(401, "invalid_api_key");
    assert_eq!(claimant(&world), "team");

    world.service.sql("insert into members select id, 1, 'friend' from agents");
    world.api.exchange(&shop.oidc_token(), Some(&world.users_key("octo"))).ok();
    assert_eq!((claimant(&world), world.service.sql("select count(*) from members")), ("octo".into(), "0".into()));
}

#[test]
fn a_users_key_claims_for_an_admin_but_not_for_write_access() {
    let world = api_only(&[]);
    let inner = organisations_repository(&world);
    job(&world, &inner, Some(&world.users_key("dev"))).refused(402, "github_repo_claim_required");
    assert_eq!((claimant(&world), pending(&world)), (String::new(), "0".into()));

    let started = job(&world, &inner, Some(&world.users_key("ann")));
    assert!(started.text("session_url").contains("&t="));
    assert_eq!(claimant(&world), "ann");
}

#[test]
fn strangers_requests_neither_block_nor_displace_an_admins() {
    let world = api_only(&[]);
    let inner = organisations_repository(&world);
    world.service.sql(
        "with strangers as (
             insert into accounts (name, github_id) select 'stranger' || n, 1e9 + n from generate_series(1, 150) n returning id
         ) insert into pending_claims select agents.id, strangers.id from agents, strangers",
    );
    ask_to_claim(&world, "ann");
    let access = world.api.exchange(&world.github.sign(&inner.claims_for("ann", "pull_request")), None).access();
    world.api.run(&access, &any_request(&inner));
    assert_eq!(claimant(&world), "ann");

    ask_to_claim(&world, "mallory");
    assert_eq!(job(&world, &inner, None).status, 202);
    assert_eq!((claimant(&world), pending(&world)), ("ann".into(), "0".into()));
}

#[test]
fn a_strangers_request_does_not_cost_a_public_repository_its_free_run() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    world.api.access(&shop);
    ask_to_claim(&world, "mallory");
    assert_eq!(job(&world, &shop, None).status, 202);
    assert_eq!((claimant(&world), pending(&world)), (String::new(), "0".into()));
}

#[test]
fn a_claim_changes_only_on_githubs_clear_word() {
    let world = api_only(&[]);
    let inner = organisations_repository(&world);
    let with_foreign_token = || {
        let mut request = any_request(&inner);
        request["github_token"] =
            json!(world.public(&format!("dev/{}", uuid::Uuid::new_v4())).job_token(Permissions::AGENT));
        world.api.start(&world.api.access(&inner), &request)
    };
    ask_to_claim(&world, "ann");
    with_foreign_token().refused(402, "github_repo_claim_required");
    world.github.inject("/permission", 1, Fault::RateLimited { retry_after: 1 });
    job(&world, &inner, None).refused(503, "github_unavailable");
    assert_eq!(pending(&world), "1");
    assert_eq!(job(&world, &inner, None).status, 202);

    assert_eq!(with_foreign_token().status, 202);
    world.github.inject("/permission", 1, Fault::Forbidden);
    assert_eq!(job(&world, &inner, None).status, 202);
    world.github.rename_user("ann", "ann-renamed");
    world.github.user("ann");
    assert_eq!(job(&world, &inner, None).status, 202);
    assert_eq!(claimant(&world), "ann");
}

#[test]
fn whoever_takes_an_admins_old_login_gains_nothing() {
    let world = api_only(&[]);
    let inner = organisations_repository(&world);
    ask_to_claim(&world, "mallory");
    world.github.rename_user("mallory", "mallory-old");
    world.github.rename_user("ann", "mallory");
    job(&world, &inner, None).refused(402, "github_repo_claim_required");
}

#[test]
fn an_admin_takes_a_claim_over_and_loses_it_with_the_role() {
    let world = api_only(&[]);
    let inner = organisations_repository(&world);
    let teams_key = world.local_key("team");
    let teams = world.api.exchange(&inner.oidc_token(), Some(&teams_key)).access().with_key(&teams_key);
    ask_to_claim(&world, "ann");
    assert_eq!(job(&world, &inner, Some(&world.users_key("ann"))).status, 202);
    assert_eq!(claimant(&world), "ann");
    world.api.get(&teams.runs_path(), Some(&teams_key)).refused(404, "not_found");

    inner.set_role("ann", Role::Maintain);
    job(&world, &inner, None).refused(402, "github_repo_claim_required");
    assert_eq!(claimant(&world), "");
}
