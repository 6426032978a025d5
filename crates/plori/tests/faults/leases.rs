//! What becomes of a run whose worker falls silent.

use std::time::Duration;

use nix::sys::signal::{SIGCONT, SIGSTOP};
use plori_review::{Event, Step};
use plori_store::{Ending, Keys, Lease, Store};
use plori_testkit::api::{Gate, Project, World};
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::process::signal;
use plori_testkit::wait;
use serde_json::{Value, json};

use crate::{
    age_leases, assert_at_rest, assert_ends, columns, model_that_stalls, service, start_worker, wait_for_columns,
};

/// The one test that leaves the lease to lapse by itself. It measures timers, and none of the review's work.
#[test]
fn with_the_default_settings_a_dead_workers_run_restarts_within_20_seconds() {
    let world = World::start(service().role("api"), model_that_stalls(1));
    let mut first = start_worker(&world);
    let run = world.review(&world.project("octo/shop"), json!({}));
    world.model.wait_for_calls(1);
    let second = start_worker(&world);
    first.kill();
    let died_at = world.service.sql("select now()");

    assert_ends(&world, &run, "completed");
    let waited = world.service.sql(&format!("select extract(epoch from taken_at - '{died_at}') from owner_turns"));
    assert!((1.0..20.0).contains(&waited.parse::<f64>().unwrap()), "it restarted after {waited} s");
    assert_at_rest(&world, [&first, &second], 1);
}

#[test]
fn a_run_whose_worker_dies_three_times_fails_and_is_refunded() {
    let model = ScriptedModel::start(|call| match call.turn() {
        0 => ModelReply::call("list_files", json!({})),
        _ => ModelReply::stall(),
    });
    let world = World::start(service().role("api"), model);
    let mut worker = start_worker(&world);
    let run = world.review(&world.project("octo/shop"), json!({}));
    for attempt in 1..=3 {
        wait_for_columns(&world, &run, "attempts, model_requests", &format!("{attempt}|{attempt}"));
        worker.kill();
        age_leases(&world);
        worker.restart();
    }
    let page = assert_ends(&world, &run, "worker_lost");
    assert_eq!(page["usage"]["requests"], 3);
    assert_at_rest(&world, [&worker], 0);
}

#[test]
fn runs_end_and_are_settled_even_if_no_worker_ever_returns() {
    let world = World::start(service().role("api"), model_that_stalls(2));
    let mut worker = start_worker(&world);
    let [waiting, cancelled] = ["ann/shop", "bob/shop"].map(|name| world.review(&world.project(name), json!({})));
    world.model.wait_for_calls(2);
    worker.kill();
    world.api.cancel(&cancelled, &Value::Null).ok();
    age_leases(&world);
    wait_for_columns(&world, &waiting, "status", "queued");

    world.service.sql("update runs set started_at = started_at - interval '46 minutes'");
    assert_ends(&world, &waiting, "queue_timeout");
    assert_ends(&world, &cancelled, "client_cancel");
    assert_at_rest(&world, [&worker], 0);
}

#[test]
fn a_run_whose_time_runs_out_while_it_waits_to_restart_is_refunded() {
    let world = World::start(service().role("api"), model_that_stalls(1));
    let mut worker = start_worker(&world);
    let run = world.review(&world.project("octo/shop"), json!({}));
    world.model.wait_for_calls(1);
    worker.stop();
    assert_eq!(columns(&world, &run, "status, worked"), "queued|t");
    world.service.sql("update runs set started_at = started_at - interval '31 minutes'");
    worker.restart();
    assert_ends(&world, &run, "queue_timeout");
    assert_at_rest(&world, [&worker], 0);
}

#[test]
fn a_worker_that_lost_its_lease_cannot_write() {
    let gates = [Gate::default(), Gate::default()];
    let held = gates.clone();
    let model = ScriptedModel::start(move |call| {
        if let Some(gate) = held.get(call.index) {
            gate.pass();
        }
        match call.index {
            0 => ModelReply::review(json!([Project::finding()])),
            _ if call.is_judge() => ModelReply::confirm(),
            _ => ModelReply::review(json!([])),
        }
    });
    let world = World::start(service().role("api"), model);
    let frozen = start_worker(&world);
    let run = world.review(&world.project("octo/shop"), json!({}));
    world.model.wait_for_calls(1);
    let lost = Lease { run_id: run.id.parse().unwrap(), fence: columns(&world, &run, "fence").parse().unwrap() };
    signal(frozen.pid(), SIGSTOP);
    let successor = start_worker(&world);
    age_leases(&world);
    world.model.wait_for_calls(2);
    let planned = "select count(*) from transcript_events where event_json like '%\"review\"}' and fence > 1";
    world.wait_for_sql(planned, "1");
    let row = || columns(&world, &run, "to_jsonb(runs) - 'lease_until' - 'poll_deadline'");
    let before = row();

    gates[0].open();
    signal(frozen.pid(), SIGCONT);
    let has_let_go = |logs: String| logs.contains("stopped work") || logs.contains("moved to another worker");
    wait::until("the thawed worker to let go", || has_let_go(frozen.logs()).then_some(()));
    // It may have noticed before it wrote anything, so make each write that it could have made.
    write_with(&world, lost, columns(&world, &run, "transcript_seq").parse().unwrap());
    assert_eq!(row(), before);

    gates[1].open();
    assert_eq!(assert_ends(&world, &run, "completed")["result"]["findings"], json!([]));
    assert_at_rest(&world, [&frozen, &successor], 1);
}

fn write_with(world: &World, lease: Lease, transcript_seq: i32) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let options = world.service.database_url().parse().unwrap();
        let store = Store::connect(options, Keys::new(&"no secret is needed here".into(), &[])).await.unwrap();
        assert!(store.leased(lease).await.unwrap().is_none());
        assert!(store.renew(&[lease], Duration::ZERO).await.unwrap().is_empty());
        store.record(lease, transcript_seq, &[Event::Step { step: Step::Judge }]).await.unwrap();
        store.set_token_required(lease, true).await.unwrap();
        store.hand_back(lease).await.unwrap();
        assert!(!store.finish(lease, &Ending::TokenLost).await.unwrap());
    });
}

#[test]
fn a_token_budget_spans_attempts() {
    let model = ScriptedModel::sequence([
        ModelReply::call("list_files", json!({})).usage(5000, 55_000),
        ModelReply::stall(),
        ModelReply::call("list_files", json!({})).usage(5000, 35_000),
        ModelReply::review(json!([])),
    ]);
    let world = World::start(service().role("api").env("PLORI_MAX_RUN_TOKENS", "100000"), model);
    let mut worker = start_worker(&world);
    let run = world.review(&world.project("octo/shop"), json!({}));
    world.model.wait_for_calls(2);
    wait_for_columns(&world, &run, "charged_tokens", "60000");
    worker.kill();
    age_leases(&world);
    worker.restart();

    let page = assert_ends(&world, &run, "token_limit");
    assert_eq!((&page["usage"]["output_tokens"], world.model.count()), (&json!(90_000), 3));
    assert_at_rest(&world, [&worker], 1);
}
