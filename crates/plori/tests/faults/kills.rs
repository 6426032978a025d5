//! Processes that are killed or stopped, with a run at every step.

use std::fs::File;
use std::time::Duration;

use nix::sys::signal::SIGTERM;
use plori_testkit::api::{Api, Gate, World};
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::process::signal;
use plori_testkit::wait;
use serde_json::{Value, json};

use crate::steps::Steps;
use crate::{age_leases, assert_at_rest, assert_ends, columns, service, start_worker, wait_until_no_sandbox};

#[test]
fn a_killed_worker_takes_its_sandboxes_with_it_and_its_runs_restart_on_what_it_left() {
    let mut steps = Steps::reach(service());
    steps.worker.kill();
    wait_until_no_sandbox(&steps.worker);
    age_leases(&steps.world);
    steps.worker.set_env("PLORI_WORKER_RUNS", "7");
    steps.worker.restart();
    steps.assert_all_complete();
    assert_eq!(steps.each("attempts"), "2 2 2 2 2 2 1");
}

#[test]
fn a_killed_worker_starts_again_even_if_a_child_is_slow_to_let_go_of_its_lock() {
    let mut worker = service().role("worker").start();
    worker.kill();
    let inherited = File::open(worker.data_dir().join("server.lock")).unwrap();
    inherited.lock().unwrap();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_secs(2));
        inherited.unlock()
    });
    assert_eq!(worker.try_restart(), Ok(()));
}

#[test]
fn a_killed_api_process_costs_no_attempt_and_another_replica_answers_for_it() {
    let mut steps = Steps::reach(service());
    let replica = steps.world.service.replica().start();
    steps.world.service.kill();
    steps.world.api = Api::new(replica.url());
    steps.assert_all_complete();
    assert_eq!(steps.each("attempts"), "1 1 1 1 1 1 1");
}

#[test]
fn a_stopped_worker_hands_its_runs_back_without_using_an_attempt() {
    let mut steps = Steps::reach(service());
    assert!(steps.worker.stop().success());
    assert_eq!(steps.each("status, attempts"), ["queued|0"; 7].join(" "));
    // The two requests that it hung up on are in the ledger.
    assert_eq!(steps.each("model_requests"), "0 1 1 1 1 2 0");
    wait_until_no_sandbox(&steps.worker);
    steps.worker = start_worker(&steps.world);
    steps.assert_all_complete();
    assert_eq!(steps.each("attempts"), "1 1 1 1 1 1 1");
}

#[test]
fn a_stopping_worker_takes_no_new_run_and_lets_its_own_finish_while_it_may() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = ScriptedModel::start(move |_| {
        held.pass();
        ModelReply::review(json!([]))
    });
    let world = World::start(service().role("api").env("PLORI_DRAIN_SECONDS", "600"), model);
    let mut worker = start_worker(&world);
    let running = world.review(&world.project("ann/shop"), json!({}));
    world.model.wait_for_calls(1);
    signal(worker.pid(), SIGTERM);
    wait::until("the worker to begin stopping", || worker.logs().contains("\"stopping\"").then_some(()));
    let waiting = world.review(&world.project("bob/shop"), json!({}));

    gate.open();
    assert_ends(&world, &running, "completed");
    assert!(worker.stop().success());
    assert_eq!(columns(&world, &waiting, "status, started_at"), "queued|");
}

#[test]
fn a_cancel_at_any_step_stops_the_work_and_is_refunded_only_before_the_model() {
    let steps = Steps::reach(service());
    for run in steps.runs.iter().rev() {
        steps.world.api.cancel(run, &Value::Null).ok();
        assert_ends(&steps.world, run, "client_cancel");
    }
    assert_at_rest(&steps.world, [&steps.worker], 5);
    assert_eq!(steps.each("charged = '{}'"), "t f f f f f t");
    steps.release();
}
