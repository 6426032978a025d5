use plori_testkit::api::any_request;
use plori_testkit::{service, wait};
use reqwest::Method;
use serde_json::Value;

use crate::{api_only, count_status, race};

#[test]
fn an_address_is_limited_and_only_a_trusted_proxy_can_name_it() {
    for (proxies, status_of_another_client) in [("127.0.0.0/8", 200), ("192.0.2.0/24", 429)] {
        let world = api_only(&[("PLORI_REQUESTS_PER_MINUTE", "2"), ("PLORI_TRUSTED_PROXIES", proxies)]);
        let get = |client| {
            world.api.try_send(Method::GET, "/openapi.json", &[("x-forwarded-for", client)], Vec::new()).unwrap()
        };
        assert_eq!(count_status(&race(&[(); 4], |()| get("198.51.100.1")), 200), 2);
        let refusal = get("198.51.100.1");
        assert!(refusal.refused(429, "rate_limited").contains("2 requests"));
        assert!(refusal.retry_after().is_some());
        assert_eq!(get("198.51.100.2").status, status_of_another_client);
        world.api.get("/readyz", None).ok();
    }
}

#[test]
fn a_flood_of_bad_credentials_does_not_shut_out_its_neighbours() {
    let world = api_only(&[]);
    let refusal = (0..5000).map(|_| world.api.get("/v1/agents", None)).find(|reply| reply.status != 401).unwrap();
    assert!(refusal.refused(429, "rate_limited").contains("bad credentials"));
    world.api.access(&world.public("octo/shop"));
}

#[test]
fn a_repositorys_starts_are_limited_but_not_their_repeats() {
    let world = api_only(&[("PLORI_STARTS_PER_HOUR", "1")]);
    let (shop, other) = (world.public("octo/shop"), world.public("octo/other"));
    let run = world.api.run(&world.api.access(&shop), &any_request(&shop));
    world.api.start(&world.api.access(&shop), &any_request(&shop)).refused(429, "rate_limited");
    world.api.run(&run.access, &run.request);
    world.api.run(&world.api.access(&other), &any_request(&other));
}

#[test]
fn metrics_have_their_own_listener_and_logs_name_the_request_and_run() {
    let world = api_only(&[("PLORI_METRICS_LISTEN", "127.0.0.1:0")]);
    let shop = world.public("octo/shop");
    let (access, request) = (world.api.access(&shop), any_request(&shop));
    let reply = world.api.start(&access, &request);
    let run = reply.run(&access, &request);
    let lines: Vec<Value> = world.service.logs().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let request_id = reply.headers["x-request-id"].to_str().unwrap();
    let line = lines.iter().find(|line| line["span"]["request_id"] == request_id).unwrap();
    assert_eq!((&line["span"]["run_id"], &line["status"]), (&Value::from(run.id.as_str()), &Value::from(202)));

    assert_eq!(world.api.get("/metrics", None).status, 404);
    let address = lines.iter().find(|line| line["message"] == "serving metrics").unwrap()["address"].as_str().unwrap();
    let scrape = || service::get(&format!("http://{address}/metrics")).unwrap().1;
    std::thread::scope(|scope| {
        scope.spawn(|| world.api.poll(&run, "wait=50"));
        let metrics =
            wait::until("the poll to show", || Some(scrape()).filter(|text| text.contains("polls_waiting 1\n")));
        for line in [
            "plori_runs_queued 1\n",
            "plori_runs_startable 1\n",
            "plori_runs_running 0\n",
            "plori_http_requests_total{route=\"/v1/agents/{agent_id}/runs\",status=\"202\"} 1\n",
        ] {
            assert!(metrics.contains(line), "{line} is not in {metrics}");
        }
        world.api.cancel(&run, &Value::Null);
    });
    assert!(scrape().contains("plori_runs_ended_recently{status=\"cancelled\",cause=\"client_cancel\"} 1\n"));
}
