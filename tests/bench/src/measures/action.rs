//! The real Action's processes, from their start to their end.

use std::time::{Duration, Instant};

use plori_testkit::api::Gate;
use plori_testkit::github::Pull;
use plori_testkit::job::{RunningStep, WorkflowRun};
use plori_testkit::model::ModelReply;
use reqwest::Method;

use crate::fixtures::Project;
use crate::samples::{median, medians, percentile, time};
use crate::stage::{Stage, clean, let_cool};
use crate::table::{Row, Target};
use crate::{Options, robin};

const ENDINGS: usize = 100;

pub fn both_steps(options: &Options) -> Vec<Row> {
    let stage = Stage::new(options);
    let project = Project::new(stage.repository("orders"));
    super::first_request::warm_up(&stage, &project.add_modules(1..2, 50));
    // Postgres plans a statement afresh for its first five uses on each connection.
    for _ in 0..30 {
        stage.review(&project.repository.open_pull(project.local.path(), "HEAD"));
    }
    let mut robins = Vec::new();
    let [both, agent, comment] = medians((2..17).map(|round| {
        project.push_main();
        let pull = project.add_modules(round..round + 1, 50);
        let run = WorkflowRun::on_pull(&pull, "opened");
        let step = run.agent(stage.service.url());
        let_cool();
        let started = Instant::now();
        let result = step.run();
        let agent = started.elapsed();
        let step = run.comment(result.assert_outcome("succeeded"));
        let comment = time(|| step.run());
        assert!(pull.comments()[0].body.contains("No actionable findings."));
        robins.extend(options.robin.as_ref().map(|robin| robin::review(robin, &pull, "opened").took));
        [agent + comment, agent, comment]
    }));
    let robin = (!robins.is_empty()).then(|| median(robins));
    vec![
        Row::new("Both Action steps and the service, 50 clean lines, warm", both)
            .against_any("Robin", robin)
            .target(Target::TimesFaster(2.0)),
        Row::new("Of that, the agent step with the service", agent),
        Row::new("Of that, the comment step", comment),
    ]
}

pub fn endings(options: &Options) -> Vec<Row> {
    let stage = Stage::new(options);
    let project = Project::new(stage.repository("orders"));
    let cookie = stage.owners_cookie();
    project.add_modules(1..2, 50);
    let pull = || project.repository.open_pull(project.local.path(), "HEAD");

    let ends = (0..ENDINGS).map(|_| {
        let gate = Gate::default();
        let held = gate.clone();
        stage.script(move |_| {
            held.pass();
            clean()
        });
        let job = waiting_job(&stage, &pull());
        let took = until_logged(&job, "The review is in the job summary.", || gate.open());
        job.finish().assert_outcome("succeeded");
        took
    });
    let end = percentile(99, ends);

    stage.play([ModelReply::stall()]);
    let stops = (0..ENDINGS).map(|_| {
        let job = waiting_job(&stage, &pull());
        let address = "SELECT format('/agent/%s/runs/%s/stop', agent_id, id) FROM runs WHERE finished_at IS NULL";
        let (address, headers) = (stage.service.sql(address), [("cookie", cookie), ("sec-fetch-site", "same-origin")]);
        let stop = || stage.api.try_send(Method::POST, &address, &headers, Vec::new()).unwrap().ok();
        let took = until_logged(&job, "::error", stop);
        job.finish().assert_outcome("cancelled");
        took
    });
    let stop = percentile(99, stops);

    let target = Target::AtMost(Duration::from_millis(100).into());
    vec![
        Row::new("The model's last reply to the Action's result, p99", end).target(target),
        Row::new("Stop in the dashboard to the Action's error, p99", stop).target(target),
    ]
}

/// A job whose run is waiting for the model.
fn waiting_job(stage: &Stage, pull: &Pull) -> RunningStep {
    let calls = stage.model.count();
    let job = WorkflowRun::on_pull(pull, "opened").agent(stage.service.url()).spawn();
    stage.model.wait_for_calls(calls + 1);
    job.wait_for_log("Step: review");
    job
}

fn until_logged<T>(job: &RunningStep, text: &str, cause: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    cause();
    while !job.log().contains(text) {
        assert!(started.elapsed().as_secs() < 30, "{text:?} is not in:\n{}", job.log());
        std::thread::sleep(Duration::from_micros(500));
    }
    started.elapsed()
}
