//! What is deleted when it is old, or when its tenant is gone.

use std::fs::File;
use std::time::{Duration, SystemTime};

use plori_testkit::api::World;
use plori_testkit::model::ScriptedModel;
use plori_testkit::wait;
use serde_json::json;

use crate::steps::Steps;
use crate::{assert_ends, columns, disk_of, service, start_worker, wait_for_columns, wait_until_no_sandbox};

#[test]
fn capabilities_transcripts_runs_and_disks_go_when_their_days_are_up_and_no_sooner() {
    let mut world = World::start(service(), ScriptedModel::clean());
    let ages = [("ann", 13), ("bob", 15), ("cy", 29), ("di", 31), ("ed", 399), ("flo", 401)];
    let runs = ages.map(|(owner, _)| world.review(&world.project(&format!("{owner}/shop")), json!({})));
    runs.iter().for_each(|run| drop(assert_ends(&world, run, "completed")));
    let disks = runs.each_ref().map(|run| disk_of(&world, &world.service, run));
    world.service.stop();
    for ((run, disk), (_, days)) in runs.iter().zip(&disks).zip(ages) {
        world
            .service
            .sql(&format!("update runs set finished_at = now() - interval '{days} days' where id = '{}'", run.id));
        File::open(disk.join("lock"))
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_hours(24 * days))
            .unwrap();
    }
    world.service.sql(&format!(
        "update capabilities set expires_at = now(), jti_expires_at = now() where run_id <> '{}'",
        runs[3].id
    ));
    world.service.restart();

    wait_for_columns(&world, &runs[5], "count(*)", "0");
    let has_transcript =
        runs.each_ref().map(|run| columns(&world, run, "exists(select from transcript_events where run_id = id)"));
    assert_eq!(has_transcript, ["t", "t", "t", "f", "f", ""]);
    assert_eq!(world.service.sql("select count(*) from sessions"), "5");
    assert_eq!(world.service.sql("select run_id from capabilities"), runs[3].id);
    let page = assert_ends(&world, &runs[3], "completed");
    assert_eq!((&page["result"]["outcome"], &page["usage"]["requests"]), (&json!("succeeded"), &json!(1)));
    assert_eq!(world.runs_charged(), 6);
    wait::until("the idle disks to go", || disks[1..].iter().all(|disk| !disk.exists()).then_some(()));
    assert!(disks[0].exists());
}

#[test]
fn a_worker_that_was_away_deletes_what_its_tenants_deleted() {
    let world = World::start(service().role("api"), ScriptedModel::clean());
    let mut worker = start_worker(&world);
    let projects = ["ann/shop", "bob/shop", "cy/shop"].map(|name| world.project(name));
    let runs = projects.each_ref().map(|project| world.review(project, json!({})));
    runs.iter().for_each(|run| drop(assert_ends(&world, run, "completed")));
    let [deleted, transferred, kept] = runs.each_ref().map(|run| disk_of(&world, &worker, run));
    worker.kill();

    world.service.sql("delete from agents where repository = 'ann/shop'");
    projects[1].repository.transfer("di");
    world.api.access(&projects[1].repository);
    assert!(deleted.exists() && transferred.exists());
    worker.restart();
    let is_only_kept = || {
        let entries = [worker.workspaces(), worker.workspaces().join(".trash")].map(std::fs::read_dir);
        let paths = entries.into_iter().flatten().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| !path.ends_with(".trash")).eq([kept.clone()])
    };
    wait::until("only one disk to be left", || is_only_kept().then_some(()));
}

#[test]
fn deleting_a_repository_at_any_step_stops_its_run_and_removes_its_disk() {
    let steps = Steps::reach(service());
    let disks: Vec<_> = steps.runs.iter().map(|run| disk_of(&steps.world, &steps.worker, run)).collect();
    assert!(disks[..6].iter().all(|disk| disk.exists()));
    steps.world.service.sql("delete from agents");
    wait_until_no_sandbox(&steps.worker);
    wait::until("the disks to go", || disks.iter().all(|disk| !disk.exists()).then_some(()));
    wait::until("the model's requests to end", || (steps.world.model.in_flight() == 0).then_some(()));
    steps.release();
}
