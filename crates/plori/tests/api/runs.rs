use std::collections::HashSet;
use std::time::{Duration, Instant};

use plori_testkit::api::{Access, Run, any_request};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{api_only, count_status, race};

#[test]
fn the_same_key_gives_the_same_run_and_spends_once() {
    let world = api_only(&[("PLORI_FREE_RUNS_PER_REPO", "1")]);
    let shop = world.public("octo/shop");
    let (accesses, mut request) = ([world.api.access(&shop), world.api.access(&shop)], any_request(&shop));
    let racers: Vec<_> = accesses.iter().cycle().take(12).collect();
    let runs: HashSet<_> = race(&racers, |access| world.api.run(access, &request).id).into_iter().collect();
    assert_eq!((runs.len(), world.runs_charged()), (1, 1));

    let key = request.as_object_mut().unwrap().remove("idempotency_key").unwrap();
    let bearer = format!("bearer {}", accesses[0].credential);
    let headers = [("authorization", bearer.as_str()), ("idempotency-key", key.as_str().unwrap())];
    let reply =
        world.api.try_send(Method::POST, &accesses[0].runs_path(), &headers, request.to_string().into()).unwrap();
    assert!(runs.contains(reply.text("run_id")));
    let page = format!("{}/agent/{}?session={}", world.service.url(), accesses[0].agent_id, reply.text("session_id"));
    assert_eq!(reply.text("session_url"), page);
}

#[test]
fn a_capability_starts_one_run() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    let access = world.api.access(&shop);
    let replies = race(&[(); 10], |()| world.api.start(&access, &any_request(&shop)));
    assert_eq!((count_status(&replies, 202), count_status(&replies, 409), world.runs_charged()), (1, 9, 1));

    let neighbours = world.api.run(&world.api.access(&shop), &any_request(&shop));
    world.api.start(&access, &neighbours.request).refused(409, "capability_used");
    let mut keyless = any_request(&shop);
    keyless["idempotency_key"] = Value::Null;
    world.api.start(&access, &keyless).refused(409, "capability_used");
}

#[test]
fn other_tenants_agents_and_runs_do_not_exist() {
    let world = api_only(&[]);
    let (shop, rival) = (world.public("octo/shop"), world.public("rival/shop"));
    let run = world.api.run(&world.api.access(&shop), &any_request(&shop));
    let rivals_key = world.local_key("rival");
    let rivals = world.api.exchange(&rival.oidc_token(), Some(&rivals_key)).access();
    let rivals_run = world.api.run(&rivals, &any_request(&rival));
    let sibling = world.api.run(&world.api.access(&shop), &any_request(&shop));
    let unknown = Run { id: uuid::Uuid::new_v4().to_string(), ..run.clone() };
    let no_such_run = world.api.poll(&unknown, "").body;

    for credential in [&rivals.credential, &rivals_key, &sibling.access.credential, &world.api.access(&shop).credential]
    {
        let foreign = Run { access: run.access.with_key(credential), ..run.clone() };
        let reply = world.api.poll(&foreign, "");
        assert_eq!((reply.status, &reply.body), (404, &no_such_run));
        world.api.cancel(&foreign, &Value::Null).refused(404, "not_found");
    }
    for credential in [&rivals.credential, &rivals_key] {
        world.api.start(&run.access.with_key(credential), &any_request(&shop)).refused(404, "not_found");
        world.api.get(&run.access.runs_path(), Some(credential)).refused(404, "not_found");
        let under_own_agent = Run { access: rivals.with_key(credential), ..run.clone() };
        world.api.cancel(&under_own_agent, &Value::Null).refused(404, "not_found");
    }
    let under_other_agent = Access { agent_id: run.access.agent_id.clone(), ..rivals };
    world.api.cancel(&Run { access: under_other_agent, ..rivals_run }, &Value::Null).refused(404, "not_found");
    world.api.get(&run.access.runs_path(), Some(&run.access.credential)).refused(403, "api_key_required");
    assert_eq!(world.api.poll(&run, "").ok()["status"], "queued");
}

#[test]
fn a_run_is_only_for_the_agents_own_repository_and_server() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    let access = world.api.access(&shop);
    world.api.start(&access, &any_request(&world.public("octo/other"))).refused(403, "repository_mismatch");
    let mut request = any_request(&shop);
    request["github_server_url"] = json!("https://git.example");
    world.api.start(&access, &request).refused(403, "repository_mismatch");

    request["github_server_url"] = json!(format!("{}/", world.github.url()));
    request["review"]["repository"] = json!("Octo/Shop");
    world.api.run(&access, &request);
}

#[test]
fn a_poll_waits_until_there_is_news() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    let run = world.api.run(&world.api.access(&shop), &any_request(&shop));
    let began = Instant::now();
    let page = world.api.poll(&run, "after_seq=0&wait=0.3").ok();
    assert!(began.elapsed() >= Duration::from_millis(300));
    assert_eq!(
        json!([page["status"], page["terminal"], page["events"], page["token_required"], page["result"]]),
        json!(["queued", false, [], false, null])
    );

    let page = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| world.api.poll(&run, "after_seq=0&wait=9999").ok());
        // A capability cannot speak for a person.
        assert_eq!(world.api.cancel(&run, &json!({"cause": "user_stop"})).ok()["status"], "cancelled");
        waiting.join().unwrap()
    });
    assert_eq!(json!([page["status"], page["terminal"], page["cause"]]), json!(["cancelled", true, "client_cancel"]));
    let data = json!({"type": "RUN_ERROR", "cause": "client_cancel", "message": page["message"]});
    assert_eq!(page["events"], json!([{"seq": 1, "event_type": "RUN_ERROR", "data": data}]));
    let after = world.api.poll(&run, "after_seq=1&wait=50").ok();
    assert_eq!(json!([after["terminal"], after["after_seq"], after["events"]]), json!([true, 1, []]));
}

#[test]
fn the_plori_ai_shape_becomes_a_review_that_is_trusted_only_for_a_persons_pull_request() {
    let world = api_only(&[("PLORI_TRUSTED_OWNERS", "octo")]);
    let shop = world.public("octo/shop");
    let (base, head) = ("a".repeat(40), "b".repeat(40));
    let mut prose = any_request(&shop);
    prose["review"] = Value::Null;
    prose["message"] = json!(format!("Review pull request #7 ({base}..{head}) in octo/shop. Take care."));
    let mut ours = any_request(&shop);
    ours["review"]["from_fork"] = json!(false);
    ours["review"]["author"] = json!({"login": "dev", "type": "User"});

    for (request, actor, event, trusted) in [
        (&prose, "dev", "pull_request", "true"),
        (&prose, "dependabot[bot]", "pull_request", "false"),
        (&prose, "dev", "issue_comment", "false"),
        (&ours, "dev", "issue_comment", "true"),
        (&ours, "dev", "workflow_run", "false"),
        (&any_request(&shop), "dev", "pull_request", "false"),
    ] {
        let access = world.api.exchange(&world.github.sign(&shop.claims_for(actor, event)), None).access();
        let mut request = request.clone();
        request["idempotency_key"] = Value::Null;
        let run = world.api.run(&access, &request);
        let stored = format!("select order_json::json->>'head_trusted', head_sha from runs where id = '{}'", run.id);
        assert_eq!(world.service.sql(&stored), format!("{trusted}|{head}"), "{actor} on {event}");
    }
}

#[test]
fn the_callers_limits_can_only_lower_the_operators() {
    let world = api_only(&[("PLORI_MAX_RUN_SECONDS", "100"), ("PLORI_MAX_RUN_TOKENS", "5000")]);
    let shop = world.public("octo/shop");
    for (asked, limits) in [(json!(7), "7|7"), (json!(u64::MAX), "100|5000"), (Value::Null, "100|5000")] {
        let mut request = any_request(&shop);
        (request["max_turn_seconds"], request["max_turn_tokens"]) = (asked.clone(), asked);
        let run = world.api.run(&world.api.access(&shop), &request);
        let columns = "order_json::json->'time_limit_seconds', order_json::json->'token_limit'";
        assert_eq!(world.service.sql(&format!("select {columns} from runs where id = '{}'", run.id)), limits);
    }
}
