//! Runs whose job has gone without a word.

use plori_testkit::api::World;
use plori_testkit::model::ScriptedModel;
use serde_json::{Value, json};

use crate::{assert_at_rest, assert_ends, columns, model_that_stalls, service, wait_for_columns};

#[test]
fn a_run_that_nobody_polls_is_cancelled_unless_a_key_started_it() {
    let world = World::start(service(), model_that_stalls(3));
    let [keyed, polled, unpolled] = ["ann/shop", "bob/shop", "cy/shop"].map(|name| world.project(name));
    let key = world.local_key("team");
    let access = world.api.exchange(&keyed.repository.oidc_token(), Some(&key)).access().with_key(&key);
    let keyed = world.api.run(&access, &keyed.request(json!({})));
    let [polled, unpolled] = [polled, unpolled].map(|project| world.review(&project, json!({})));
    world.model.wait_for_calls(3);

    std::thread::scope(|scope| {
        scope.spawn(|| world.api.finish(&polled));
        world.service.sql("update api_clock set seconds = seconds + 60");
        wait_for_columns(&world, &polled, "poll_deadline - (select seconds from api_clock) > 100", "t");
        world.service.sql("update api_clock set seconds = seconds + 60");
        wait_for_columns(&world, &unpolled, "cause", "abandoned");
        for run in [&keyed, &polled] {
            assert_eq!(world.api.cancel(run, &Value::Null).ok()["cause"], "client_cancel");
        }
    });
    assert_at_rest(&world, [&world.service], 3);
}

#[test]
fn only_time_in_which_the_api_was_up_counts() {
    let mut world = World::start(service().role("api"), ScriptedModel::clean());
    let run = world.review(&world.project("octo/shop"), json!({}));
    world.service.kill();
    world.service.sql("update api_clock set ticked_at = ticked_at - interval '10 minutes'");
    world.service.sql("update runs set created_at = created_at - interval '10 minutes'");
    world.service.restart();
    world.wait_for_sql("select ticked_at > now() - interval '5 minutes' from api_clock", "t");
    assert_eq!(
        columns(&world, &run, "status, poll_deadline - (select seconds from api_clock) between 60 and 120"),
        "queued|t"
    );

    world.service.sql("update api_clock set seconds = seconds + 120");
    wait_for_columns(&world, &run, "status", "cancelled");
    assert_ends(&world, &run, "abandoned");
    assert_at_rest(&world, [], 0);
}
