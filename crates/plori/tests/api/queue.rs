//! Several processes on one database.

use plori_testkit::api::{Gate, Project, any_request};
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::postgres::TestDatabase;
use plori_testkit::service::Service;
use serde_json::{Value, json};

use crate::{api_only, race, with_worker};

#[test]
fn replicas_that_start_together_migrate_safely() {
    let database = TestDatabase::new();
    let builder = Service::builder(env!("CARGO_BIN_EXE_plori")).role("api").env("PLORI_DATABASE_URL", database.url());
    let replicas = race(&[(); 4], |()| builder.clone().start());
    assert!(replicas.iter().all(|replica| replica.get("/readyz").unwrap().0 == 200));
    assert_eq!(database.sql("select count(*) from api_clock"), "1");
}

#[test]
fn owners_take_turns() {
    let world = api_only(&[("PLORI_TRUSTED_OWNERS", "greedy,ann,bob")]);
    let mut runs = Vec::new();
    for (owner, count) in [("greedy", 4), ("ann", 2), ("bob", 1)] {
        for number in 0..count {
            let repository = world.public(&format!("{owner}/shop{number}"));
            let mut request = any_request(&repository);
            request["review"]["command"] = json!("dismiss");
            runs.push(world.api.run(&world.api.access(&repository), &request));
        }
    }
    let _worker = world.service.replica().role("worker").env("PLORI_WORKER_RUNS", "1").start();
    runs.iter().for_each(|run| drop(world.api.finish(run)));
    let order = "select string_agg(split_part(repository, '/', 1), ' ' order by started_at)
                 from runs join agents on agents.id = agent_id";
    assert_eq!(world.service.sql(order), "greedy ann bob greedy ann greedy greedy");
}

#[test]
fn an_accounts_runs_beyond_its_limit_wait_however_many_workers_there_are() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = ScriptedModel::start(move |call| {
        if call.raw.contains("HOLD") {
            held.pass();
        }
        ModelReply::review(json!([]))
    });
    let world = with_worker(model, &[("PLORI_ACCOUNT_RUNS_IN_FLIGHT", "2")]);
    let _second_worker = world.service.replica().role("worker").start();
    let key = world.local_key("team");
    let projects: Vec<Project> = (0..5).map(|number| world.project(&format!("octo/shop{number}"))).collect();
    let runs = race(&projects, |project| {
        let access = world.api.exchange(&project.repository.oidc_token(), Some(&key)).access();
        world.api.run(&access, &project.request(json!({"prompt": "HOLD"})))
    });
    world.model.wait_for_calls(2);
    assert_eq!(world.reviewed(&world.project("other/shop"), json!({}))["status"], "completed");
    assert_eq!(world.service.sql("select count(*) from runs where status = 'queued'"), "3");

    gate.open();
    assert!(runs.iter().all(|run| world.api.finish(run)["status"] == "completed"));
    let most_at_once = "select max((
        select count(*) from runs b where b.account_id = a.account_id and a.started_at between b.started_at and b.finished_at
    )) from runs a";
    assert_eq!(world.service.sql(most_at_once), "2");
}

#[test]
fn a_run_prefers_the_worker_with_its_disk_and_moves_when_that_one_is_away() {
    let world = api_only(&[("PLORI_TRUSTED_OWNERS", "octo")]);
    let second_api = world.service.replica().start();
    let mut first = world.service.replica().role("worker").start();
    let project = world.project("octo/shop");
    let review = || {
        let run = world.review(&project, json!({"trigger": "rerun"}));
        // The other replica has no job token to give, and needs none to answer.
        let page = plori_testkit::api::Api::new(second_api.url()).finish(&run);
        assert_eq!(page["status"], "completed", "{page}");
        run.id
    };
    review();
    let second = world.service.replica().role("worker").start();
    second.get("/v1/agents").filter(|(status, _)| *status == 404).expect("a worker serves no API");
    for run_id in [review(), review(), review()] {
        let waited: Value = world
            .service
            .sql(&format!("select to_json(started_at - created_at > '2s') from runs where id = '{run_id}'"))
            .parse()
            .unwrap();
        assert!(waited == true || !second.logs().contains(&run_id));
    }
    first.stop();
    let moved = review();
    assert!(second.logs().contains(&moved));
    assert_eq!(
        world.service.sql(&format!("select started_at - created_at > '2s' from runs where id = '{moved}'")),
        "t"
    );
}
