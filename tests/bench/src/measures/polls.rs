//! An API process with no worker, so that 5,000 runs stay queued and each has a poll waiting.

use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use plori_testkit::api::any_request;

use crate::load::{Connection, request};
use crate::samples::in_parallel;
use crate::stage::{Stage, service};
use crate::table::{Figure, Row, Target};
use crate::{Options, memory};

const POLLS: usize = 5000;
/// An idle Postgres backend takes up to this long to report what it has done.
const STATISTICS_LAG: Duration = Duration::from_secs(11);
const WATCHED: Duration = Duration::from_secs(10);

pub fn measure(options: &Options) -> Vec<Row> {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
    let stage = Stage::of(service(options).role("api"));
    let repositories: Vec<_> = (0..100).map(|number| stage.repository(&number.to_string())).collect();
    let runs = in_parallel(POLLS, 8, |index| {
        let repository = &repositories[index % repositories.len()];
        stage.api.run(&stage.api.access(repository), &any_request(repository))
    });
    let mut polls: Vec<_> = runs.iter().map(|_| Connection::open(stage.service.url())).collect();
    for (poll, run) in polls.iter_mut().zip(&runs) {
        let bearer = format!("authorization: Bearer {}", run.access.credential);
        poll.send(&request("GET", &run.poll_path("wait=50"), &bearer, ""));
    }

    let transactions_after = |pause| {
        std::thread::sleep(pause);
        let count = "SELECT sum(xact_commit + xact_rollback) FROM pg_stat_database";
        stage.service.sql(count).parse::<usize>().unwrap()
    };
    let before = transactions_after(STATISTICS_LAG + Duration::from_secs(4));
    let transactions = transactions_after(WATCHED) - before;
    let peak = memory::high_water(stage.service.pid());
    for (poll, run) in polls.iter_mut().zip(&runs).step_by(100) {
        stage.api.cancel(run, &serde_json::Value::Null);
        assert!(poll.receive().contains(r#""status":"cancelled""#), "a poll was not waiting");
    }
    vec![
        Row::new("5,000 waiting polls: peak memory", Figure::Memory(peak))
            .target(Target::AtMost(Figure::Memory(150_000_000))),
        Row::new("5,000 waiting polls: all queries in 10 s", Figure::Count(transactions))
            .against("one for each poll", Figure::Count(POLLS))
            .target(Target::RatioAtMost(0.01)),
    ]
}
