//! A worker's disk that is full, damaged or lost, and a Git server that stalls.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use plori_testkit::api::{Project, World};
use plori_testkit::github::Fault;
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::process::mentioning;
use plori_testkit::wait;
use serde_json::json;

use crate::{age_leases, assert_at_rest, assert_ends, disk_of, service, start_worker};

fn fill(file: &Path) {
    let full = io::copy(&mut io::repeat(1), &mut File::create(file).unwrap()).unwrap_err();
    assert_eq!(full.kind(), io::ErrorKind::StorageFull);
}

#[test]
fn a_full_disk_is_cleared_of_idle_repositories_and_else_fails_the_run_with_a_refund() {
    let world = World::start(service().small_disk(16), ScriptedModel::clean());
    let inside = |path: PathBuf| PathBuf::from(format!("/proc/{}/root{}", world.service.pid(), path.display()));
    let (large, small) = (world.project("ann/shop"), world.project("bob/shop"));
    let foreign = inside(world.service.workspaces().join("not.ours"));
    fill(&foreign);
    let page = assert_ends(&world, &world.review(&large, json!({})), "internal");
    assert!(page["message"].as_str().unwrap().contains("disk"), "{page}");
    assert_at_rest(&world, [&world.service], 0);

    fs::remove_file(foreign).unwrap();
    let run = world.review(&large, json!({}));
    assert_ends(&world, &run, "completed");
    assert_at_rest(&world, [&world.service], 1);

    let disk = inside(disk_of(&world, &world.service, &run));
    wait::until("the run to let go of its disk", || File::open(disk.join("lock")).unwrap().try_lock().ok());
    fill(&disk.join("build-output"));
    assert_ends(&world, &world.review(&small, json!({})), "completed");
    assert!(!disk.exists());
    assert_at_rest(&world, [&world.service], 2);
}

type Damage = fn(&Path);

fn overwrite_files(folder: &Path) {
    for entry in fs::read_dir(folder).unwrap().flatten() {
        match entry.file_type().unwrap() {
            kind if kind.is_dir() => overwrite_files(&entry.path()),
            kind if kind.is_file() => {
                fs::remove_file(entry.path()).unwrap();
                fs::write(entry.path(), "garbage").unwrap();
            }
            _ => {}
        }
    }
}

#[test]
fn a_damaged_or_lost_disk_costs_a_cold_start_and_nothing_that_was_learnt() {
    let mut finding = Project::finding();
    finding["repro"] = json!({"command": "grep -F 'sum(prices)' cart.py"});
    let model = ScriptedModel::start(move |call| match call.turn() {
        _ if call.is_judge() => ModelReply::confirm(),
        0 => ModelReply::call("remember", json!({"note": "Prices are in cents."}))
            .and_call("run", json!({"command": "git log --format=%s; tail -1 cart.py"})),
        _ => ModelReply::review(json!([finding])),
    });
    let world = World::start(service().role("api").env("PLORI_TRUSTED_OWNERS", "octo"), model);
    let (mut worker, project) = (start_worker(&world), world.project("octo/shop"));
    let first = world.review(&project, json!({}));
    let id = assert_ends(&world, &first, "completed")["result"]["findings"][0]["id"].clone();
    let disk = disk_of(&world, &worker, &first);

    let damages: [(&str, Damage); 3] = [
        ("mirror", |disk| overwrite_files(&disk.join("mirror.git"))),
        ("checkouts", |disk| overwrite_files(&disk.join("lab"))),
        ("everything", |disk| fs::remove_dir_all(disk).unwrap()),
    ];
    for (name, damage) in damages {
        worker.stop();
        damage(&disk);
        worker.restart();
        let page = assert_ends(&world, &world.review(&project, json!({"trigger": "rerun"})), "completed");
        let findings = page["result"]["findings"].as_array().unwrap();
        let known = findings.iter().map(|finding| json!([finding["id"], finding["state"], finding["evidence"]]));
        assert_eq!(known.collect::<Vec<_>>(), [json!([id, "open", "reproduced"])], "{name}");
        let call = world.model.calls().into_iter().rfind(|call| call.turn() == 1).unwrap();
        assert!(call.prompt().contains("Prices are in cents."), "{name}");
        assert!(
            call.last_text().ends_with("Change the total\nAdd the cart\n    return sum(prices[1:])\n"),
            "{name}: {}",
            call.last_text()
        );
    }
    assert_at_rest(&world, [&worker], 4);
}

#[test]
fn a_stalled_git_server_fails_the_run_with_a_refund_and_a_killed_workers_git_gives_up_too() {
    let world = World::start(service().role("api").env("PLORI_GIT_STALL_SECONDS", "4"), ScriptedModel::clean());
    let (mut worker, project) = (start_worker(&world), world.project("octo/shop"));
    world.github.inject("/octo/shop", usize::MAX, Fault::Stall);
    let run = world.review(&project, json!({}));
    let url = project.repository.clone_url();
    wait::until("Git to start", || mentioning(&url).pop());
    wait::until("its request", || (world.github.count("/octo/shop") > 0).then_some(()));
    worker.kill();
    age_leases(&world);
    worker.restart();

    let page = assert_ends(&world, &run, "fetch_failed");
    assert_eq!(page["message"], "The Git server sent nothing for 4 s. Run the review again.");
    assert_at_rest(&world, [&worker], 0);
}
