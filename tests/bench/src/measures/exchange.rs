//! Exchanges against `pgbench`, with the same number of clients on the same Postgres.

use std::process::Command;
use std::sync::Mutex;

use plori_testkit::api::EXCHANGE;
use plori_testkit::github::Repository;
use plori_testkit::postgres;
use plori_testkit::process::{scratch, stdout_of};
use serde_json::json;

use crate::Options;
use crate::load::{Connection, request};
use crate::samples::{in_parallel, time};
use crate::stage::{OWNER, Stage};
use crate::table::{Figure, Row, Target};

const CLIENTS: usize = 32;
const REPOSITORIES: usize = 10_000;
const EXCHANGES: usize = 30_000;

const TABLES: &str = "
    CREATE TABLE used_tokens (jti uuid PRIMARY KEY, expires_at timestamptz);
    CREATE TABLE repositories (id bigint PRIMARY KEY, name text, seen_at timestamptz);
    CREATE TABLE grants (hash bytea PRIMARY KEY, repository bigint, expires_at timestamptz)";
/// The least that an exchange must do: spend a token, find or record its repository, and store a capability.
const WRITE: &str = r"
    \set repository random(1, 10000)
    WITH used AS (INSERT INTO used_tokens VALUES (gen_random_uuid(), now()) RETURNING jti), seen AS (
        INSERT INTO repositories VALUES (:repository, 'owner/name', now())
        ON CONFLICT (id) DO UPDATE SET seen_at = now() RETURNING id
    )
    INSERT INTO grants SELECT sha256(uuid_send(jti)), id, now() FROM used, seen;
";

pub fn measure(options: &Options) -> Vec<Row> {
    let stage = Stage::new(options);
    let repository = stage.repository("orders");
    stage.api.access(&repository);
    stage.service.sql(&format!(
        "INSERT INTO agents (host, repository, repository_id, owner_id, public)
         SELECT host, '{OWNER}/' || n, n, owner_id, public FROM agents, generate_series(1, {REPOSITORIES}) n;
         ANALYZE agents; {TABLES}"
    ));
    let [many, one] = [REPOSITORIES, 1].map(|count| exchange(&stage, &repository, count));
    let baseline = pgbench(stage.service.database_url());
    let row = |title, rate| Row::new(title, rate).against("`pgbench`", baseline).target(Target::RatioAtLeast(0.5));
    vec![row("Exchanges over 10,000 repositories", many), row("Exchanges over one repository", one)]
}

fn exchange(stage: &Stage, template: &Repository, repositories: usize) -> Figure {
    let requests = Mutex::new(in_parallel(EXCHANGES, 4, |index| {
        let (mut claims, number) = (template.claims(), index % repositories + 1);
        claims["repository"] = format!("{OWNER}/{number}").into();
        claims["repository_id"] = number.to_string().into();
        let body = json!({"token": stage.github.sign(&claims)}).to_string();
        request("POST", EXCHANGE, "content-type: application/json", &body)
    }));
    let next = || requests.lock().unwrap().pop();
    let client = |_| {
        let mut connection = Connection::open(stage.service.url());
        while let Some(request) = next() {
            connection.send(&request);
            connection.receive();
        }
    };
    Figure::PerSecond(EXCHANGES as f64 / time(|| in_parallel(CLIENTS, CLIENTS, client)).as_secs_f64())
}

fn pgbench(database_url: &str) -> Figure {
    let folder = scratch();
    let script = folder.path().join("write.sql");
    std::fs::write(&script, WRITE).unwrap();
    let mut command = Command::new(postgres::program("pgbench"));
    command.args(["--no-vacuum", "--protocol=prepared", "--jobs=2", "--time=5", &format!("--client={CLIENTS}")]);
    let report = stdout_of(command.arg("--file").arg(script).arg(database_url));
    let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
    Figure::PerSecond(rate.expect("pgbench reports its rate"))
}
