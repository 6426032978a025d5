//! The job token, which only processes hold, on its way between them and when they lose it.

use base64::prelude::{BASE64_STANDARD, Engine};
use plori_testkit::api::{Project, Run, World};
use plori_testkit::model::ScriptedModel;
use plori_testkit::wait;
use serde_json::{Value, json};

use crate::relay::Relay;
use crate::{
    age_leases, assert_at_rest, assert_ends, columns, model_that_stalls, service, start_worker, wait_for_columns,
};

#[track_caller]
fn wait_until_required(world: &World, run: &Run) {
    wait::until("the poll to ask for the token", || {
        (world.api.poll(run, "").ok()["token_required"] == true).then_some(())
    });
}

#[test]
fn when_every_copy_is_lost_the_poll_asks_for_it_and_a_repeated_start_supplies_it() {
    let mut world = World::start(service().role("api").env("PLORI_TRUSTED_OWNERS", "octo"), model_that_stalls(1));
    let mut worker = start_worker(&world);
    let project = Project::new(world.private("octo/shop"));
    let run = world.review(&project, json!({}));
    world.model.wait_for_calls(1);
    worker.kill();
    world.service.kill();
    age_leases(&world);
    world.service.restart();
    // Its empty disk makes it fetch.
    let successor = start_worker(&world);
    wait_until_required(&world, &run);

    let mut request = run.request.clone();
    request["github_token"] = project.request(json!({}))["github_token"].take();
    assert_eq!(world.api.run(&run.access, &request).id, run.id);
    assert_eq!(assert_ends(&world, &run, "completed")["token_required"], false);
    let last_used = world.github.requests().into_iter().rev().find_map(|request| request.token);
    assert_eq!(last_used.as_deref(), request["github_token"].as_str());
    assert_at_rest(&world, [&worker, &successor], 1);
}

#[test]
fn a_run_whose_token_is_not_sent_again_fails_and_is_refunded() {
    let mut world = World::start(service().role("api").env("PLORI_TOKEN_WAIT_SECONDS", "1"), ScriptedModel::clean());
    let run = world.review(&world.project("octo/shop"), json!({}));
    world.service.kill();
    world.service.restart();
    assert_eq!(world.runs_charged(), 1);
    let worker = start_worker(&world);
    wait_for_columns(&world, &run, "status", "failed");
    assert_ends(&world, &run, "token_lost");
    assert_at_rest(&world, [&worker], 0);
}

#[test]
fn a_hand_off_that_is_lost_is_asked_for_again_and_travels_sealed() {
    let relay = Relay::start();
    relay.lose_notices(true);
    let world = World::start(relay.before(service().role("api")), ScriptedModel::clean());
    let worker = start_worker(&world);
    let run = world.review(&world.project("octo/shop"), json!({}));
    wait_until_required(&world, &run);
    relay.lose_notices(false);
    wait_for_columns(&world, &run, "status", "completed");
    assert_eq!(columns(&world, &run, "attempts"), "1");
    assert_at_rest(&world, [&worker], 1);

    let sealed = wait::until("the hand-off", || hand_off(&relay, &run));
    let sealed = String::from_utf8_lossy(&BASE64_STANDARD.decode(sealed).unwrap()).into_owned();
    assert!(!sealed.contains(run.request["github_token"].as_str().unwrap()));
}

#[test]
fn the_token_of_an_ended_run_is_forgotten() {
    let relay = Relay::start();
    let world = World::start(relay.before(service().role("api")), ScriptedModel::clean());
    let [ended, queued] = ["ann/shop", "bob/shop"].map(|name| world.review(&world.project(name), json!({})));
    let ask = |run: &Run| relay.database.sql(&format!("notify plori, 'token_wanted {}'", run.id));
    wait::until("the process to listen", || {
        ask(&queued);
        hand_off(&relay, &queued)
    });
    let answers = || relay.notices().iter().filter(|notice| notice.starts_with("token ")).count();

    world.api.cancel(&ended, &Value::Null).ok();
    // A job's retry can arrive after the end.
    world.api.run(&ended.access, &ended.request);
    ask(&ended);
    for _ in 0..3 {
        let before = answers();
        ask(&queued);
        wait::until("the queued run's token", || (answers() > before).then_some(()));
    }
    assert_eq!(hand_off(&relay, &ended), None);
}

fn hand_off(relay: &Relay, run: &Run) -> Option<String> {
    relay.notices().iter().find_map(|notice| notice.strip_prefix(&format!("token {} ", run.id)).map(Into::into))
}
