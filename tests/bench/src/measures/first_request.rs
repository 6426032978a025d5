//! The pull requests are the repository's own newest commits, oldest first, so each brings objects to fetch.

use std::path::Path;
use std::time::Duration;

use plori_testkit::api::Gate;
use plori_testkit::github::Pull;
use plori_testkit::repo::TestRepo;
use plori_testkit::wait;
use serde_json::{Value, json};

use crate::Options;
use crate::fixtures::{Project, label};
use crate::samples::{median, medians, percentile, time};
use crate::stage::{Stage, clean, let_cool};
use crate::table::{Row, Target};

const WARM_RUNS: usize = 21;

pub fn measure(options: &Options, source: &Path) -> Vec<Row> {
    let stage = Stage::new(options);
    let borrow = |name: &str| Project::borrowing(source, stage.repository(name));
    let [first, clone] = medians((0..3).map(|round| {
        let cold = |age| reviewed(&stage, &borrow(&format!("cold-{age}")), age);
        let (pull, took) = (round * 7..round * 7 + 7).find_map(cold).expect("a commit that is reviewed");
        [took, clone_and_diff(&pull)]
    }));

    let project = borrow("warm");
    warm_up(&stage, &commit_as_pull(&project, 2 * WARM_RUNS + 2));
    let ages = (0..=WARM_RUNS).rev().map(|age| 2 * age);
    let warm: Vec<_> = ages.filter_map(|age| Some(reviewed(&stage, &project, age)?.1)).collect();

    let row = |kind: &str, took| {
        Row::new(format!("Start to first model request, {kind}: {}", label(source)), took)
            .against("blobless clone, checkout, diff", clone)
    };
    vec![
        row("warm", median(warm.clone())).target(Target::TimesFaster(30.0)),
        row("warm, p90", percentile(90, warm)),
        row("first run", first).target(Target::TimesFaster(2.0)),
    ]
}

/// A repository's real set-up would need a network.
pub fn no_setup() -> Value {
    json!({"setup": "true"})
}

/// A review whose model takes as long as the mirror needs to get its history, as a real model does.
pub fn warm_up(stage: &Stage, pull: &Pull) {
    let gate = Gate::default();
    let held = gate.clone();
    stage.script(move |_| {
        held.pass();
        clean()
    });
    let has_history = |disk: std::fs::DirEntry| disk.path().join("mirror.git/refs/whole").read_dir().ok()?.next();
    let disks = stage.service.data_dir().join("workspaces");
    std::thread::scope(|scope| {
        let review = scope.spawn(|| stage.review_with(pull, &no_setup()));
        wait::until("the mirror's history", || disks.read_dir().ok()?.flatten().find_map(has_history)).unwrap();
        gate.open();
        review.join().unwrap();
    });
}

/// None for a commit that reviews skip, such as one that changes only a lock file.
fn reviewed(stage: &Stage, project: &Project, age: usize) -> Option<(Pull, Duration)> {
    let pull = commit_as_pull(project, age);
    let_cool();
    let took = stage.review_with(&pull, &no_setup()).until_first_request()?;
    Some((pull, took))
}

fn commit_as_pull(Project { local, repository }: &Project, age: usize) -> Pull {
    repository.push(local.path(), &format!("HEAD~{}", age + 1), "main");
    repository.open_pull(local.path(), &format!("HEAD~{age}"))
}

fn clone_and_diff(pull: &Pull) -> Duration {
    time(|| {
        let url = pull.repository().clone_url();
        let clone = TestRepo::made_by(&["clone", "--quiet", "--filter=blob:none", "--no-checkout", &url, "."]);
        clone.git(&["checkout", "--quiet", "--detach", &pull.head_sha()]);
        clone.git(&["diff", &format!("{}...HEAD", pull.base_sha())]);
        clone
    })
}
