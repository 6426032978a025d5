//! What the service does when its processes, database, disks or Git server fail.

mod database;
mod disks;
mod greed;
mod job_tokens;
mod kills;
mod leases;
mod relay;
mod retention;
mod soak;
mod steps;
mod unpolled;

use std::path::PathBuf;

use plori_testkit::api::{Run, World};
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::process::mentioning;
use plori_testkit::service::{Service, ServiceBuilder};
use plori_testkit::wait;
use serde_json::{Value, json};

fn service() -> ServiceBuilder {
    Service::builder(env!("CARGO_BIN_EXE_plori"))
}

fn start_worker(world: &World) -> Service {
    world.service.replica().role("worker").start()
}

/// Leaves its first `calls` requests unanswered, and then finds nothing.
fn model_that_stalls(calls: usize) -> ScriptedModel {
    ScriptedModel::sequence(std::iter::repeat_n(ModelReply::stall(), calls).chain([ModelReply::review(json!([]))]))
}

/// Spares a test the wait for a dead worker's leases to lapse.
fn age_leases(world: &World) {
    world.service.sql("update runs set lease_until = now() where worker is not null");
}

fn columns(world: &World, run: &Run, columns: &str) -> String {
    world.service.sql(&format!("select {columns} from runs where id = '{}'", run.id))
}

#[track_caller]
fn wait_for_columns(world: &World, run: &Run, columns: &str, expected: &str) {
    world.wait_for_sql(&format!("select {columns} from runs where id = '{}'", run.id), expected);
}

/// The folder in which `worker` keeps the run's repository.
fn disk_of(world: &World, worker: &Service, run: &Run) -> PathBuf {
    worker.workspaces().join(columns(world, run, "(select disk_id from agents where id = agent_id)"))
}

/// `completed`, or else the cause.
fn ending(page: &Value) -> &str {
    page["cause"].as_str().or(page["status"].as_str()).unwrap()
}

#[track_caller]
fn assert_ends(world: &World, run: &Run, expected: &str) -> Value {
    let page = world.api.finish(run);
    assert_eq!(ending(&page), expected, "{page}");
    page
}

#[track_caller]
fn wait_until_gone(text: &str) {
    wait::until(&format!("the processes that mention {text} to end"), || mentioning(text).is_empty().then_some(()));
}

/// A sandbox is known by its mounts.
#[track_caller]
fn wait_until_no_sandbox(worker: &Service) {
    let scratch = worker.data_dir().parent().unwrap().file_name().unwrap();
    wait_until_gone(&format!("{}/data/workspaces/", scratch.display()));
}

/// Every run has ended once, `charged` of them have spent quota, and nothing that they started is running.
#[track_caller]
fn assert_at_rest<'a>(world: &World, workers: impl IntoIterator<Item = &'a Service>, charged: u32) {
    world.wait_until_settled();
    let ended_otherwise = "
        select id from runs where finished_at is null
            or (select count(*) from feed_events where run_id = id) <> feed_seq
            or array(select seq from feed_events where run_id = id and event_json ~ '^..type...RUN_(FINISHED|ERROR)')
                <> array[feed_seq]";
    assert_eq!(world.service.sql(ended_otherwise), "", "runs whose feed does not end with one ending");
    let miscounted =
        "select key from quota_counters where used <> (select count(*) from runs where key = any(charged))";
    assert_eq!(world.service.sql(miscounted), "", "counters that disagree with the runs");
    assert_eq!(world.runs_charged(), charged);

    workers.into_iter().for_each(wait_until_no_sandbox);
    wait_until_gone(&format!("{}/", world.github.url()));
    wait::until("the model's requests to end", || (world.model.in_flight() == 0).then_some(()));
}
