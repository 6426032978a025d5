use std::collections::BTreeSet;

use plori_testkit::api::{EXCHANGE, any_request};
use reqwest::Method;
use serde_json::{Value, json};

use crate::api_only;

#[test]
fn a_bad_field_is_named_and_spends_nothing() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    let access = world.api.access(&shop);
    for (field, value, cause) in [
        ("/github_token", Value::Null, "github_token"),
        ("/github_token", json!(" "), "github_token"),
        ("/github_token", json!("ghs_a\nhost=elsewhere"), "github_token"),
        ("/github_token", json!("x".repeat(5000)), "github_token"),
        ("/idempotency_key", json!(5), "idempotency_key"),
        ("/review", Value::Null, "review"),
        ("/review", json!("please"), "review"),
        ("/review/head_sha", json!("abc123"), "review.head_sha"),
        ("/review/base_sha", json!(format!("--upload-pack={}", "a".repeat(26))), "review.base_sha"),
        ("/review/repository", json!("octo/shop/../x"), "review.repository"),
        ("/review/pull_number", json!(0), "review.pull_number"),
        ("/review/pull_number", json!(-1), "review.pull_number"),
        ("/review/pull_number", json!(1_u64 << 40), "review.pull_number"),
        ("/review/command", json!("merge"), "review.command"),
        ("/review/labels", json!([1]), "review.labels"),
        ("/max_turn_tokens", json!(0), "max_turn_tokens"),
        ("/max_turn_seconds", json!("soon"), "max_turn_seconds"),
    ] {
        let mut request = any_request(&shop);
        let (parent, name) = field.rsplit_once('/').unwrap();
        request.pointer_mut(parent).unwrap()[name] = value;
        let reply = world.api.start(&access, &request);
        assert!(reply.refused(400, "invalid_request").contains(cause), "{field}: {}", reply.body);
    }
    let prose = json!({"github_token": "ghs_a", "message": "Write me a poem."});
    assert!(world.api.start(&access, &prose).refused(400, "invalid_request").contains("must begin"));

    let mut odd = any_request(&shop);
    (odd["unknown"], odd["idempotency_key"]) = (json!({"a": 1}), json!("\0"));
    (odd["review"]["title"], odd["review"]["body"]) = (json!("\0".repeat(9000)), Value::Null);
    (odd["review"]["pull_number"], odd["review"]["settings"]) = (json!(u32::MAX), json!({"\0": "\0"}));
    let run = world.api.run(&access, &odd);
    assert_eq!(world.runs_charged(), 1);

    for (query, cause) in
        [("after_seq=-1", "after_seq"), ("wait=long", "wait"), ("wait=-1", "wait"), ("wait=NaN", "wait")]
    {
        assert!(world.api.poll(&run, query).refused(400, "invalid_request").contains(cause), "{query}");
    }
    world.api.poll(&run, "after_seq=99999999999").ok();
    assert!(world.api.cancel(&run, &json!({"cause": "boredom"})).refused(400, "invalid_request").contains("cause"));
}

#[test]
fn a_bad_body_path_method_or_credential_gets_a_json_error() {
    let world = api_only(&[]);
    let send = |body: &[u8]| world.api.try_send(Method::POST, EXCHANGE, &[], body.to_vec()).unwrap();
    let nested = format!(r#"{{"token": {}"#, "[".repeat(100_000));
    for (body, cause) in [
        (b"".as_slice(), "token"),
        (b"token=abc", "JSON object"),
        (b"[\"abc\"]", "JSON object"),
        (b"{\"token\": ", "not valid JSON"),
        (b"{\"token\": \"a\"} {}", "not valid JSON"),
        (b"{\"token\": \"\xff\"}", "not valid JSON"),
        (nested.as_bytes(), "token"),
    ] {
        let reply = send(body);
        assert!(reply.refused(400, "invalid_request").contains(cause), "{}", reply.body);
    }
    assert!(send(&vec![b' '; 3 << 20]).refused(413, "request_too_large").contains("1048576 bytes"));
    send(format!("\u{feff}{}\r\n", json!({"token": world.public("octo/shop").oidc_token()})).as_bytes()).ok();

    world.api.get("/v1/nothing/here", None).refused(404, "not_found");
    world.api.get(EXCHANGE, None).refused(405, "method_not_allowed");
    let run = format!("/v1/github/runs/{}", uuid::Uuid::nil());
    world.api.get(&run, None).refused(401, "credential_required");
    world.api.get(&run, Some("ghs_wrong")).refused(401, "credential_required");
    world.api.get(&run, Some("plori_ghr_made_up")).refused(401, "invalid_capability");
    world.api.get(&run, Some("plori_sk_made_up")).refused(401, "invalid_api_key");
    for id in ["7", "%00", "%ff"] {
        world.api.get(&format!("/v1/github/runs/{id}"), Some("plori_sk_made_up")).refused(404, "not_found");
    }
}

#[test]
fn the_openapi_document_and_the_manual_list_the_same_routes_and_errors() {
    let document = api_only(&[]).api.get("/openapi.json", None).ok();
    let manual = include_str!("../../../../docs/api.md");
    let mut routes = BTreeSet::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            routes.insert(format!("{} {path}", method.to_uppercase()));
            for (status, response) in operation["responses"].as_object().unwrap() {
                let codes = response["description"].as_str().unwrap().split('`').skip(1).step_by(2);
                for code in codes.filter(|_| !status.starts_with('2')) {
                    assert!(manual.contains(&format!("| {status} | `{code}` |")), "docs/api.md lacks {status} {code}");
                }
            }
        }
    }
    let rows = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let mut documented: BTreeSet<_> = rows.filter(|cell| cell.contains(" /")).map(str::to_owned).collect();
    assert!(documented.remove("GET /openapi.json"));
    assert_eq!(routes, documented);

    for reference in document.to_string().split("\"#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(document["components"]["schemas"][name].is_object(), "{name} is not defined");
    }
}
