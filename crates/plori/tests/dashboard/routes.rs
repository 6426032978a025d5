//! Every route, tried on someone else's private repository by an anonymous visitor and by another tenant.

use std::collections::BTreeSet;

use plori_testkit::github::Visibility;
use serde_json::Value;

use crate::support::{ASIDE, ENDLESS, FINDING, NOTE, World, order};

/// The route, the query to send, and the status for an anonymous visitor and for the other tenant.
const ROUTES: &[(&str, &str, u16, u16)] = &[
    ("GET /", "", 200, 200),
    ("GET /setup", "", 200, 200),
    ("GET /assets/{name}", "", 200, 200),
    ("GET /login", "", 200, 303),
    ("GET /login/link", "t=plori_login_guess", 410, 410),
    ("GET /auth/github", "", 303, 303),
    ("GET /auth/github/callback", "code=guess&state=guess", 400, 400),
    ("GET /github/claim", "t={claim}", 200, 200),
    ("POST /github/claim", "", 303, 303),
    ("GET /usage", "", 303, 200),
    ("GET /keys", "", 303, 200),
    ("POST /keys", "", 303, 404),
    ("POST /keys/{key}/revoke", "", 303, 404),
    ("GET /enterprise", "", 303, 200),
    ("POST /enterprise", "", 303, 422),
    ("GET /account", "", 303, 200),
    ("POST /account/model", "", 303, 422),
    ("POST /account/model/remove", "", 303, 303),
    ("GET /account/export", "", 303, 200),
    ("POST /account/delete", "", 303, 422),
    ("GET /agent/{agent}", "", 404, 404),
    ("GET /agent/{agent}", "session={session}", 404, 404),
    ("GET /agent/{agent}", "run={run}&t={claim}", 404, 404),
    ("GET /agent/{agent}/live", "session={session}&tail=true", 404, 404),
    ("POST /agent/{agent}/runs/{run}/stop", "", 404, 404),
    ("GET /agent/{agent}/memory", "", 404, 404),
    ("POST /agent/{agent}/memory", "", 404, 404),
    ("POST /agent/{agent}/memory/{note}", "", 404, 404),
    ("POST /agent/{agent}/memory/{note}/delete", "", 404, 404),
    ("GET /agent/{agent}/members", "", 404, 404),
    ("POST /agent/{agent}/members", "", 404, 404),
    ("POST /agent/{agent}/members/{member}/remove", "", 404, 404),
    ("GET /agent/{agent}/settings", "", 404, 404),
    ("GET /agent/{agent}/export", "", 404, 404),
    ("POST /agent/{agent}/reset", "", 404, 404),
    ("POST /agent/{agent}/release", "", 404, 404),
    ("POST /agent/{agent}/delete", "", 404, 404),
    ("GET /healthz", "", 200, 200),
    ("GET /readyz", "", 200, 200),
    ("GET /openapi.json", "", 200, 200),
    ("POST /v1/github/oidc/exchange", "", 401, 401),
    ("GET /v1/agents", "", 401, 200),
    ("GET /v1/agents/{agent_id}/runs", "", 401, 404),
    ("POST /v1/agents/{agent_id}/runs", "", 401, 404),
    ("POST /v1/agents/{agent_id}/runs/{run_id}/cancel", "", 401, 404),
    ("GET /v1/github/runs/{run_id}", "", 401, 404),
    ("POST /logout", "", 303, 303),
];

/// The same ids, slipped in under the other tenant's own agent.
const THROUGH_THEIR_OWN: &[(&str, u16)] = &[
    ("GET /agent/{own}?session={session}", 404),
    ("GET /agent/{own}?run={run}", 404),
    ("GET /agent/{own}?before={run}", 200),
    ("GET /agent/{own}/live?run={run}&tail=true", 404),
    ("POST /agent/{own}/runs/{run}/stop", 404),
    ("POST /agent/{own}/memory/{note}", 422),
    ("POST /agent/{own}/memory/{note}/delete", 303),
    ("POST /agent/{own}/members/{member}/remove", 303),
    ("POST /v1/agents/{own}/runs/{run}/cancel", 404),
];

/// What a request could change, for the tenant under test.
const STATE: &str = "SELECT (SELECT (a.account_id, a.disk_id, a.generation)::text),
    (SELECT array_agg(m ORDER BY id) FROM memories m WHERE agent_id = a.id),
    (SELECT array_agg(m) FROM members m WHERE agent_id = a.id),
    (SELECT array_agg(k.id ORDER BY id) FROM api_keys k WHERE account_id = a.account_id OR agent_id = a.id),
    (SELECT array_agg(status ORDER BY id) FROM runs WHERE agent_id = a.id)
    FROM agents a WHERE repository = 'octo/diary'";

#[test]
fn no_route_shows_or_changes_another_tenants_data() {
    let world = World::start();
    let pull = world.pull("octo/diary", Visibility::Private);
    let claim = world.claim_url(pull.repository()).split_once("t=").unwrap().1.to_owned();
    let owner = world.claimed(pull.repository());
    world.review(&pull);
    let run = world.endless_run(pull.repository());
    let member = world.github.user("mia");
    owner.post(&run.at("members"), &[("login", "mia")]).is(303);
    owner.new_key("Diary key", "");

    let theirs = world.github.create_repository("eve/blog", Visibility::Public);
    let tenant = world.claimed(&theirs);
    let (tenant_key, tenant_capability) = (tenant.new_key("Blog key", ""), world.exchange(&theirs).text("token"));

    let values = [
        ("{agent}", run.agent.clone()),
        ("{agent_id}", run.agent.clone()),
        ("{own}", world.agent_of(&theirs)),
        ("{run}", run.id.clone()),
        ("{run_id}", run.id.clone()),
        ("{session}", run.session.clone()),
        ("{note}", world.service.sql("SELECT id FROM memories")),
        ("{key}", world.service.sql("SELECT id FROM api_keys WHERE name = 'Diary key'")),
        ("{member}", member.id.to_string()),
        ("{claim}", claim.clone()),
        ("{name}", "app.css".to_owned()),
    ];
    let form = [
        ("t", claim.as_str()),
        ("name", "Stolen"),
        ("agent", &run.agent),
        ("note", "Planted"),
        ("login", "eve"),
        ("confirm", "octo/diary"),
        ("server", "https://unlisted.invalid"),
        ("repository", "some/name"),
        ("base_url", "not an address"),
        ("model", "any"),
    ];
    let mut json = order(&pull);
    json["token"] = "a.guessed.token".into();
    let request = |visitor: &crate::support::Visitor, route: &str, bearer: &str| {
        let (method, address) = route.split_once(' ').unwrap();
        let address = values.iter().fold(address.to_owned(), |address, (name, value)| address.replace(name, value));
        let request = visitor.request(method, &address);
        let request = if bearer.is_empty() { request } else { request.bearer_auth(bearer) };
        match method {
            "GET" => request,
            _ if address.ends_with("/cancel") => request,
            _ if address.starts_with("/v1/") => request.json(&json),
            _ => request.form(&form),
        }
    };
    let attempt = |visitor: &crate::support::Visitor, route: &str, bearer: &str, status: u16| {
        let reply = visitor.send(request(visitor, route, bearer));
        assert_eq!(reply.status, status, "{route} with {bearer:?}: {}", reply.body);
        for secret in ["diary", "Diary key", ENDLESS, FINDING, ASIDE, NOTE] {
            reply.lacks(secret);
        }
    };
    let before = world.service.sql(STATE);

    for (route, status) in THROUGH_THEIR_OWN {
        attempt(&tenant, route, &tenant_key, *status);
    }
    for (route, query, anonymous, other_tenant) in ROUTES {
        let route = if query.is_empty() { (*route).to_owned() } else { format!("{route}?{query}") };
        attempt(&world.anonymous(), &route, "", *anonymous);
        attempt(&tenant, &route, &tenant_key, *other_tenant);
        if route.contains("_id}") && route != "GET /v1/agents/{agent_id}/runs" {
            attempt(&world.anonymous(), &route, &tenant_capability, 404);
        }
        if route.contains("/v1/") {
            // The owner's cookie is no key to the API, or another site could spend it there.
            attempt(&owner, &route, "", 401);
        } else if route.starts_with("POST") {
            for (name, value) in [("sec-fetch-site", "cross-site"), ("origin", "https://elsewhere.example")] {
                owner.send(request(&owner, &route, "").header(name, value)).is(403).has("another site");
            }
        }
    }
    assert_eq!(world.service.sql(STATE), before);
    owner.get(&run.page()).has(ASIDE).has("Running");

    assert_eq!(every_route(&world), ROUTES.iter().map(|route| route.0.to_owned()).collect());
}

/// From the router's source and the OpenAPI document, so that a new route cannot be left out of the table.
fn every_route(world: &World) -> BTreeSet<String> {
    let mut routes = BTreeSet::from(["GET /healthz", "GET /readyz", "GET /openapi.json"].map(String::from));
    for route in include_str!("../../../server/src/web/mod.rs").split(".route(").skip(1) {
        let path = route.split('"').nth(1).unwrap();
        let methods = ["get", "post", "put", "patch", "delete", "any"].into_iter();
        let handlers = route.lines().next().unwrap();
        let served =
            methods.filter(|method| [' ', '.'].iter().any(|lead| handlers.contains(&format!("{lead}{method}("))));
        routes.extend(served.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    let document: Value = world.anonymous().get("/openapi.json").json();
    for (path, methods) in document["paths"].as_object().unwrap() {
        routes.extend(methods.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase())));
    }
    routes
}
