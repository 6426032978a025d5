//! Sign-in, cookies and the headers that guard every page.

use plori_testkit::github::Fault;

use crate::support::World;

#[test]
fn sign_in_asks_for_no_scope_and_keeps_no_token() {
    let world = World::start();
    let visitor = world.anonymous();
    let login = visitor.follow(visitor.get("/keys"));
    let departure = visitor.get(login.between("large\" href=\"", "\""));
    let authorise = url::Url::parse(departure.header("location")).unwrap();
    let query: std::collections::HashMap<_, _> = authorise.query_pairs().collect();
    assert_eq!(query["code_challenge_method"], "S256");
    assert!(query.get("scope").is_none_or(|scope| scope.is_empty()));

    world.github.sign_in_as(Some(&world.github.user("ann").login));
    visitor.follow(departure).has("<h1>API keys</h1>").has("ann");
    assert_eq!(world.github.live_oauth_tokens(), 0);
    let token = world.github.requests().into_iter().find(|request| request.path == "/user").unwrap().token.unwrap();
    let cookie = visitor.cookies.borrow()["plori_session"].clone();
    for secret in [token, cookie] {
        assert!(!world.service.dump().contains(&secret) && !world.service.logs().contains(&secret));
    }

    // The account follows the user's id, not the login.
    visitor.new_key("the first ann's", "");
    world.github.rename_user("ann", "anna");
    world.signed_in("ann").get("/keys").has("No keys");
    world.signed_in("anna").get("/keys").has("1 key");

    let copied = visitor.clone();
    visitor.submit("/logout", &[]).lacks("Sign out");
    copied.get("/keys").is(303);
}

#[test]
fn only_the_browser_that_began_a_sign_in_can_finish_it() {
    let world = World::start();
    world.github.sign_in_as(Some(&world.github.user("ann").login));
    let (ann, other) = (world.anonymous(), world.anonymous());
    let callback = || ann.get(ann.get("/auth/github").header("location")).header("location").to_owned();

    other.get(&callback()).is(400).has("cannot be finished");
    other.get("/auth/github");
    other.get(&callback()).is(400);
    ann.get(&callback().replace("code=", "error=access_denied&ignored=")).is(403).has("Sign-in was cancelled");
    world.github.inject("GET /user", 1, Fault::Status(401));
    ann.get(&callback()).is(502).has("Sign-in failed");
    assert_eq!(world.github.live_oauth_tokens(), 0);
    assert_eq!(world.service.sql("SELECT count(*) FROM accounts"), "0");
}

#[test]
fn a_login_link_works_once_and_links_and_sessions_expire() {
    let world = World::start();
    let (visitor, link) = (world.anonymous(), world.service.admin(&["login-link", "--account", "acme"]));
    visitor.send(visitor.request("HEAD", &link)).is(200);
    visitor.follow(visitor.get(&link)).has("acme").has("Sign out");
    world.anonymous().get(&link).is(410).has("plori admin login-link");
    assert!(!world.service.logs().contains(link.split_once("t=").unwrap().1));

    let late = world.service.admin(&["login-link"]);
    world.service.sql("UPDATE login_links SET expires_at = now(); UPDATE browser_sessions SET expires_at = now()");
    world.anonymous().get(&late).is(410);
    visitor.get("/keys").is(303);
}

#[test]
fn behind_https_the_cookie_is_secure_and_pages_are_locked_down() {
    let world = World::with(|service| {
        service.env("PLORI_PUBLIC_URL", "https://review.example.com").env("PLORI_ACTION_REF", "acme/plori@v9")
    });
    let visitor = world.anonymous();
    let landing = visitor.get("/");
    landing.has("api-base: https://review.example.com").has("uses: acme/plori/.github/workflows/review.yml@v9");
    for reply in [landing, visitor.get("/no/such/page"), visitor.get("/github/claim?t=x")] {
        let policy = reply.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"), "{policy}");
        assert_eq!([reply.header("cache-control"), reply.header("referrer-policy")], ["no-store", "same-origin"]);
    }

    let link = world.service.admin(&["login-link"]);
    let entry = visitor.get(link.strip_prefix("https://review.example.com").unwrap());
    let cookie = entry.header("set-cookie");
    assert!(cookie.starts_with("__Host-plori_session="), "{cookie}");
    assert!(
        ["; Secure", "; HttpOnly", "; SameSite=Lax", "; Path=/"].iter().all(|part| cookie.contains(part)),
        "{cookie}"
    );
    visitor.get("/keys").is(200);
    visitor.post("/keys", &[("nom", "x")]).is(422).has("missing field `name`").has("<html");
    visitor.post("/keys", &[("name", &"x".repeat(70_000))]).is(413);
}
