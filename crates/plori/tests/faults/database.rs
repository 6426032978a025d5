//! A database that restarts, cannot be reached, falls silent or loses notices.

use std::time::{Duration, Instant};

use nix::sys::signal::{SIGCONT, SIGSTOP};
use plori_testkit::api::World;
use plori_testkit::model::ScriptedModel;
use plori_testkit::postgres::Cluster;
use plori_testkit::process::signal;
use plori_testkit::service::Service;
use plori_testkit::wait;
use serde_json::{Value, json};

use crate::relay::Relay;
use crate::steps::Steps;
use crate::{assert_at_rest, assert_ends, columns, model_that_stalls, service, start_worker, wait_for_columns};

#[track_caller]
fn wait_for_log(service: &Service, text: &str) {
    wait::until(&format!("`{text}` in the log"), || service.logs().contains(text).then_some(()));
}

#[test]
fn a_crash_of_postgres_at_any_step_costs_no_attempt() {
    let mut cluster = Cluster::start();
    let steps = Steps::reach(service().database(cluster.database()));
    cluster.restart();
    steps.assert_all_complete();
    assert_eq!(steps.each("attempts"), "1 1 1 1 1 1 1");
}

#[test]
fn reviews_go_on_while_postgres_is_down_and_callers_are_told_to_come_back() {
    let mut cluster = Cluster::start();
    let steps = Steps::reach(service().database(cluster.database()));
    cluster.stop();
    steps.release();
    wait_for_log(&steps.worker, "waiting for the database");
    let reply = steps.world.api.poll(&steps.runs[0], "");
    reply.refused(503, "database_unavailable");
    assert_eq!(reply.retry_after(), Some(1));
    assert_eq!([steps.worker.get("/healthz").unwrap().0, steps.worker.get("/readyz").unwrap().0], [200, 503]);

    cluster.resume();
    steps.assert_all_complete();
    assert_eq!(steps.each("attempts"), "1 1 1 1 1 1 1");
}

/// Postgres itself stays up, so its start time does not excuse the lapsed lease.
#[test]
fn after_an_outage_of_the_network_a_worker_gets_time_to_renew() {
    let relay = Relay::start();
    let world = World::start(relay.before(service().role("api")), model_that_stalls(1));
    let worker = start_worker(&world);
    let run = world.review(&world.project("octo/shop"), json!({}));
    world.model.wait_for_calls(1);
    world.wait_for_sql("select pg_postmaster_start_time() < now() - interval '6 seconds'", "t");

    relay.cut();
    [&world.service, &worker]
        .into_iter()
        .for_each(|process| wait_for_log(process, "could not look for runs that lost"));
    relay.database.sql("update runs set lease_until = now()");
    // The API is back first, for longer than it takes to look for lapsed leases.
    signal(worker.pid(), SIGSTOP);
    relay.mend();
    std::thread::sleep(Duration::from_millis(1500));
    signal(worker.pid(), SIGCONT);
    wait_for_columns(&world, &run, "lease_until > now()", "t");
    assert_eq!(columns(&world, &run, "attempts"), "1");
    world.api.cancel(&run, &Value::Null).ok();
    assert_at_rest(&world, [&worker], 1);
}

#[test]
fn a_connection_that_falls_silent_holds_up_neither_the_queue_nor_a_run_nor_a_stop() {
    let relay = Relay::start();
    let mut world = World::start(relay.before(service()), ScriptedModel::clean());
    relay.fall_silent_after("INSERT INTO transcript_events");
    let recording = world.review(&world.project("ann/shop"), json!({}));
    wait::until("a transcript's connection to fall silent", || relay.has_fallen_silent().then_some(()));
    relay.fall_silent_after("plori lease");
    wait::until("the queue's connection to fall silent", || relay.has_fallen_silent().then_some(()));
    let queued = world.review(&world.project("bob/shop"), json!({}));

    assert_ends(&world, &recording, "completed");
    assert_ends(&world, &queued, "completed");
    assert_at_rest(&world, [&world.service], 2);
    assert!(world.service.stop().success());
}

#[test]
fn without_any_notice_a_run_is_still_taken_followed_and_cancelled() {
    const WAIT: Duration = Duration::from_secs(50);
    let relay = Relay::start();
    relay.lose_notices(true);
    let world = World::start(relay.before(service().env("PLORI_WORKER_RUNS", "1")), model_that_stalls(1));
    let cancelled = world.review(&world.project("ann/shop"), json!({}));
    world.model.wait_for_calls(1);
    let next = world.review(&world.project("bob/shop"), json!({}));

    std::thread::scope(|scope| {
        let asked_at = Instant::now();
        let poll = scope.spawn(|| world.api.poll(&next, &format!("wait={}", WAIT.as_secs())).ok());
        // Only a poll that the API has noted moves the deadline.
        let deadline = columns(&world, &next, "poll_deadline");
        wait_for_columns(&world, &next, &format!("poll_deadline > {deadline}"), "t");
        world.api.cancel(&cancelled, &Value::Null).ok();
        assert_eq!(poll.join().unwrap()["events"][0]["event_type"], "RUN_STARTED");
        assert!(asked_at.elapsed() < WAIT);
    });
    wait_for_columns(&world, &next, "status", "completed");
    assert_at_rest(&world, [&world.service], 2);
    assert!(relay.notices().iter().any(|notice| notice.starts_with("ended")));
}
