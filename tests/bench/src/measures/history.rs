//! The same pages and the same review, before and after the database gets a long history.

use std::time::Duration;

use plori_testkit::api::Run;

use crate::Options;
use crate::fixtures::Project;
use crate::load::{Connection, request};
use crate::samples::{median_of, time};
use crate::stage::Stage;
use crate::table::Row;

/// A quarter of the runs go to the repository that is timed, and the rest to 10,000 others, over 400 days.
const HISTORY: &str = "
    INSERT INTO agents (host, repository, repository_id, owner_id, public)
    SELECT host, 'other/' || n, -n, -n, true FROM agents, generate_series(1, 10000) n;
    INSERT INTO sessions (agent_id, pull_number) SELECT id, 1 FROM agents WHERE owner_id < 0;
    SET session_replication_role = replica;
    WITH one AS (SELECT * FROM runs WHERE id = :run), others AS (
        SELECT row_number() OVER () - 1 AS place, s.id, agent_id
        FROM sessions s JOIN agents a ON a.id = agent_id WHERE owner_id < 0
    )
    INSERT INTO runs (id, agent_id, session_id, idempotency_hash, command, title, head_sha, order_json, own_model,
        charged, owner, status, outcome, open_findings, input_tokens, created_at, finished_at)
    SELECT md5(n::text)::uuid, coalesce(others.agent_id, one.agent_id), coalesce(others.id, one.session_id),
        int4send(n), command, title, head_sha, order_json, false, '{}', owner, status, outcome, 0, 20000,
        one.created_at - n * interval '34 seconds', one.created_at - n * interval '34 seconds'
    FROM one, generate_series(1, 1000000) n LEFT JOIN others ON place = CASE WHEN n % 4 > 0 THEN n / 4 % 10000 END;
    UPDATE runs SET transcript_seq = 5000 WHERE id = :run;
    INSERT INTO transcript_events
    SELECT :run, n, 1, json_build_object(
        'type', CASE n % 2 WHEN 1 THEN 'tool_started' ELSE 'tool_finished' END, 'call', (n + 1) / 2, 'tool', 'run',
        'conversation', 'review', 'input', 'make test', 'ok', true, 'output', repeat('a < b, and so on. ', 220),
        'duration_ms', 9
    ) FROM generate_series(1, 5000) n
    ON CONFLICT DO NOTHING;
    ANALYZE";

pub fn measure(options: &Options) -> Vec<Row> {
    let stage = Stage::new(options);
    let project = Project::new(stage.repository("orders"));
    let run = stage.review(&project.add_modules(1..2, 50)).run;
    let cookie = format!("cookie: {}", stage.owners_cookie());
    let time_all = |old_run: &str| {
        let mut browser = Connection::open(stage.service.url());
        let mut time_page = |address: &str| {
            median_of(11, || {
                time(|| {
                    browser.send(&request("GET", address, &cookie, ""));
                    browser.receive()
                })
            })
        };
        let mut times: Vec<(_, Duration)> = pages(&run, old_run).map(|(name, page)| (name, time_page(&page))).into();
        let review = || stage.review(&project.repository.open_pull(project.local.path(), "HEAD")).took;
        times.push(("a review, through the queue", median_of(11, review)));
        times
    };

    let before = time_all(&run.id);
    stage.service.sql(&HISTORY.replace(":run", &format!("'{}'::uuid", run.id)));
    stage.service.sql("CHECKPOINT");
    let after = time_all(&stage.service.sql("SELECT md5('999000')::uuid"));
    let row =
        |((name, after), (_, before))| Row::new(format!("A million runs: {name}"), after).against("one run", before);
    after.into_iter().zip(before).map(row).collect()
}

fn pages(run: &Run, old_run: &str) -> [(&'static str, String); 6] {
    let runs = format!("/agent/{}", run.access.agent_id);
    let session = format!("{runs}?session={}", run.session_id);
    [
        ("the repositories page", "/".into()),
        ("a repository's runs", runs.clone()),
        ("its oldest runs", format!("{runs}?before={old_run}")),
        ("a 5,000-event transcript", session.clone()),
        ("its last page", format!("{session}&after=4800")),
        ("the usage page", "/usage".into()),
    ]
}
