//! Times the pages, with a million stored runs and a 5,000-event transcript, and Stop.

use std::time::Instant;

use plori_testkit::github::Visibility;
use plori_testkit::job::WorkflowRun;
use plori_testkit::wait;

use crate::support::{ENDLESS, World};

/// A quarter of the runs go to the repository that is timed, and the rest to 10,000 others, over 400 days.
const HISTORY: &str = "
    INSERT INTO agents (host, repository, repository_id, owner_id, public)
    SELECT host, 'other/' || n, -n, -n, true FROM agents, generate_series(1, 10000) n;
    INSERT INTO sessions (agent_id, pull_number) SELECT id, 1 FROM agents WHERE owner_id < 0;
    SET session_replication_role = replica;
    WITH one AS (SELECT * FROM runs), others AS (
        SELECT row_number() OVER () - 1 AS place, id, agent_id FROM sessions WHERE id <> (SELECT session_id FROM one)
    )
    INSERT INTO runs (id, agent_id, session_id, idempotency_hash, command, title, head_sha, order_json, own_model,
        charged, owner, status, outcome, open_findings, input_tokens, created_at, finished_at)
    SELECT md5(n::text)::uuid, coalesce(others.agent_id, one.agent_id), coalesce(others.id, one.session_id),
        int4send(n), command, title, head_sha, order_json, false, '{}', owner, status, outcome, 0, 20000,
        one.created_at - n * interval '34 seconds', one.created_at - n * interval '34 seconds'
    FROM one, generate_series(1, 1000000) n LEFT JOIN others ON place = CASE WHEN n % 4 > 0 THEN n / 4 % 10000 END;
    UPDATE runs SET transcript_seq = 5000 WHERE id = (SELECT run_id FROM transcript_events LIMIT 1);
    INSERT INTO transcript_events
    SELECT (SELECT run_id FROM transcript_events LIMIT 1), n, 1, json_build_object(
        'type', CASE n % 2 WHEN 1 THEN 'tool_started' ELSE 'tool_finished' END, 'call', (n + 1) / 2, 'tool', 'run',
        'conversation', 'review', 'input', 'make test', 'ok', true, 'output', repeat('a < b, and so on. ', 220), 'duration_ms', 9
    ) FROM generate_series(1, 5000) n
    ON CONFLICT DO NOTHING;
    ANALYZE";

#[test]
#[ignore = "a benchmark"]
fn time_pages() {
    let world = World::start();
    let pull = world.pull("octo/shop", Visibility::Public);
    let owner = world.claimed(pull.repository());
    let run = world.review(&pull);
    let time = |name: &str, address: &str| {
        let mut samples: Vec<_> = (0..21)
            .map(|_| {
                let started = Instant::now();
                let bytes = owner.get(address).is(200).body.len();
                (started.elapsed(), bytes)
            })
            .collect();
        samples.sort();
        let (median, bytes) = samples[10];
        println!("{name:32} median {median:>8.1?}   fastest {:>8.1?}   {bytes:>7} bytes", samples[0].0);
    };
    let time_all = |oldest: &str| {
        time("Repositories", "/");
        time("A repository's runs", &format!("/agent/{}", run.agent));
        time("Its oldest runs", &format!("/agent/{}?before={oldest}", run.agent));
        time("A session", &run.page());
        time("The transcript's last page", &format!("{}&after=4800", run.page()));
        time("Usage", "/usage");
    };

    println!("With one run");
    time_all(&run.id);
    world.service.sql(HISTORY);
    println!("With {} runs", world.service.sql("SELECT count(*) FROM runs"));
    time_all(&world.service.sql("SELECT md5('999000')::uuid"));
}

#[test]
#[ignore = "a benchmark"]
fn time_stop() {
    let world = World::start();
    let repository = world.github.create_repository("octo/shop", Visibility::Public);
    let owner = world.claimed(&repository);
    for _ in 0..5 {
        let calls_before = world.model.count();
        let job =
            WorkflowRun::on_pull(&world.pull_in(&repository, ENDLESS), "opened").agent(world.service.url()).spawn();
        world.model.wait_for_calls(calls_before + 2);
        let stop = world
            .service
            .sql("SELECT format('/agent/%s/runs/%s/stop', agent_id, id) FROM runs WHERE finished_at IS NULL");
        let started = Instant::now();
        owner.post(&stop, &[]).is(303);
        job.wait_for_log("::error");
        println!("From Stop to the Action's error: {:.1?}", started.elapsed());
        job.finish().assert_outcome("cancelled");
        wait::until("the model request to end", || (world.model.in_flight() == 0).then_some(()));
    }
}
