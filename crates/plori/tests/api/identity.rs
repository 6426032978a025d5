//! Renames, transfers and changes of visibility.

use plori_testkit::api::{Project, World, any_request};
use plori_testkit::github::Visibility;
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::wait;
use serde_json::json;

use crate::{api_only, with_worker};

fn kept(world: &World) -> String {
    world.service.sql(
        "select concat_ws(' ', (select 'sessions' from sessions limit 1), (select 'memory' from memories limit 1),
             (select 'members' from members limit 1), (select 'claim' from agents where account_id is not null))",
    )
}

fn disks(world: &World) -> Vec<String> {
    let folders = std::fs::read_dir(world.service.data_dir().join("workspaces")).unwrap();
    folders
        .map(|folder| folder.unwrap().path())
        .filter(|path| path.join("mirror.git").exists())
        .map(|path| path.display().to_string())
        .collect()
}

#[test]
fn a_rename_keeps_everything_going_public_keeps_the_claim_and_a_transfer_keeps_nothing() {
    let model = ScriptedModel::start(|call| match call.turn() {
        0 => ModelReply::call("remember", json!({"note": "Prices are in cents."})),
        _ => ModelReply::review(json!([])),
    });
    let world = with_worker(model, &[]);
    let project = Project::new(world.private("octo/shop"));
    let (shop, key) = (&project.repository, world.local_key("team"));
    let agent_id = world.api.exchange(&shop.oidc_token(), Some(&key)).access().agent_id;
    let review = || assert_eq!(world.reviewed(&project, json!({}))["status"], "completed");
    let first = world.review(&project, json!({}));
    world.api.finish(&first);
    world.service.sql("insert into members select id, 1, 'friend' from agents");
    let disk = disks(&world);
    assert_eq!(disk.len(), 1);

    shop.rename("store");
    let renamed = world.review(&project, json!({}));
    assert_eq!(world.api.finish(&renamed)["status"], "completed");
    assert_eq!((&renamed.access.agent_id, &renamed.session_id), (&agent_id, &first.session_id));
    assert_eq!((kept(&world).as_str(), disks(&world)), ("sessions memory members claim", disk));

    for (change, left) in
        [(&(|| shop.set_visibility(Visibility::Public)) as &dyn Fn(), "members claim"), (&|| shop.transfer("heir"), "")]
    {
        let earlier = world.api.access(shop);
        change();
        assert_eq!(world.api.access(shop).agent_id, agent_id);
        assert_eq!(kept(&world), left);
        world.api.start(&earlier, &project.request(json!({}))).refused(401, "invalid_capability");
        wait::until("the old disk to go", || disks(&world).is_empty().then_some(()));
        review();
    }
    assert_eq!(world.api.get("/v1/agents", Some(&key)).ok()["agents"], json!([]));
}

#[test]
fn going_private_needs_a_claim_and_keeps_the_history() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    world.api.run(&world.api.access(&shop), &any_request(&shop));
    let minted_while_public = world.api.access(&shop);
    shop.set_visibility(Visibility::Private);
    world.api.exchange(&shop.oidc_token(), None).refused(402, "github_repo_claim_required");
    world.api.start(&minted_while_public, &any_request(&shop)).refused(402, "github_repo_claim_required");
    assert_eq!(kept(&world), "sessions");
}

#[test]
fn a_token_from_before_a_transfer_cannot_undo_it() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    world.api.run(&world.api.access(&shop), &any_request(&shop));
    let mut old_owners = shop.claims();
    old_owners["iat"] = json!(old_owners["iat"].as_i64().unwrap() - 5);
    shop.transfer("heir");
    world.api.exchange(&shop.oidc_token(), Some(&world.users_key("heir"))).ok();
    assert_eq!(world.runs_charged(), 0, "the old owner's queued run is refunded");

    let reply = world.api.exchange(&world.github.sign(&old_owners), None);
    assert!(reply.refused(401, "invalid_oidc_token").contains("predates"));
    assert_eq!(kept(&world), "claim");
}

#[test]
fn a_new_repository_under_an_old_name_is_another_tenant() {
    let world = api_only(&[]);
    let (old, key) = (world.public("octo/shop"), world.local_key("team"));
    let access = world.api.exchange(&old.oidc_token(), Some(&key)).access().with_key(&key);
    old.rename("archive");
    let new = world.public("octo/shop");
    assert_ne!(world.api.access(&new).agent_id, access.agent_id);
    world.api.start(&access, &any_request(&new)).refused(403, "repository_mismatch");
}
