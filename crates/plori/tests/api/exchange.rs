use plori_testkit::api::any_request;
use plori_testkit::github::{Signing, Visibility};
use plori_testkit::wait;
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::{api_only, count_status, race};

#[test]
fn a_token_gives_a_capability_that_is_stored_hashed_and_expires() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    let reply = world.api.exchange(&shop.oidc_token(), None);
    let access = reply.access();
    assert!(access.credential.starts_with("plori_ghr_"));
    assert!(reply.text("claim_url").starts_with(&format!("{}/github/claim?t=", world.service.url())));
    assert!(OffsetDateTime::parse(reply.text("expires_at"), &Rfc3339).unwrap() > OffsetDateTime::now_utc());
    assert!(!world.service.dump().contains(access.credential.trim_start_matches("plori_ghr_")));
    assert_eq!(world.api.access(&shop).agent_id, access.agent_id);
    assert_ne!(world.api.access(&world.public("octo/other")).agent_id, access.agent_id);
    assert_eq!(world.runs_charged(), 0);

    world.service.sql("update capabilities set expires_at = now()");
    world.api.start(&access, &any_request(&shop)).refused(401, "invalid_capability");
}

#[test]
fn every_failed_check_is_refused_with_its_reason() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    let refusal = |token: &str| world.api.exchange(token, None).refused(401, "invalid_oidc_token").to_owned();
    let now = OffsetDateTime::now_utc().unix_timestamp();
    for (claim, value, reason) in [
        ("iss", json!("https://issuer.example"), "issuer"),
        ("aud", json!("https://github.com/octo"), "audience"),
        ("exp", json!(now - 120), "expired"),
        ("nbf", json!(now + 3600), "not valid yet"),
        ("iat", json!(now + 3600), "future"),
        ("exp", json!(i64::MAX), "exp"),
        ("jti", json!(""), "jti"),
        ("repository", json!("octo/../../x"), "repository"),
        ("repository_id", json!("shop"), "repository_id"),
        ("repository_owner_id", json!("99999999999999999999"), "repository_owner_id"),
    ] {
        let mut claims = shop.claims();
        claims[claim] = value;
        let message = refusal(&world.github.sign(&claims));
        assert!(message.contains(reason), "{claim}: {message}");
    }
    for claim in ["iss", "aud", "exp", "nbf", "iat", "jti", "repository_id", "repository_visibility", "event_name"] {
        let mut claims = shop.claims();
        claims.as_object_mut().unwrap().remove(claim);
        let message = refusal(&world.github.sign(&claims));
        assert!(message.contains(claim), "{claim}: {message}");
    }
    for (signing, reason) in [
        (Signing::WrongKey, "signature"),
        (Signing::UnknownKid, "does not publish"),
        (Signing::Hs256, "RS256"),
        (Signing::Unsigned, "RS256"),
    ] {
        let message = refusal(&world.github.sign_as(&shop.claims(), signing));
        assert!(message.contains(reason), "{message}");
    }
    for garbage in ["", "a.b.c", "\0"] {
        assert!(refusal(garbage).contains("not a JWT"));
    }
    let target = world.github.sign(&shop.claims_for("dev", "pull_request_target"));
    assert!(world.api.exchange(&target, None).refused(403, "event_not_allowed").contains("Use pull_request"));
    assert_eq!(world.service.sql("select count(*) from agents"), "0");
}

#[test]
fn a_jti_mints_once_even_in_a_race_or_after_its_agent_is_deleted() {
    let world = api_only(&[]);
    let token = world.public("octo/shop").oidc_token();
    let replies = race(&[(); 12], |()| world.api.exchange(&token, None));
    assert_eq!((count_status(&replies, 200), count_status(&replies, 401)), (1, 11));
    world.service.sql("delete from agents");
    assert!(world.api.exchange(&token, None).refused(401, "invalid_oidc_token").contains("already been exchanged"));
}

#[test]
fn exchanges_that_arrive_together_each_get_their_own_answer() {
    let world = api_only(&[]);
    let repositories: Vec<_> = (0..24).map(|number| world.public(&format!("owner-{number}/shop"))).collect();
    let tokens: Vec<_> = repositories.iter().map(|repository| repository.oidc_token()).collect();
    // A third of the tokens are spent, a third are of known repositories, and a third are of new ones.
    for number in (0..24).step_by(3) {
        world.api.exchange(&tokens[number], None).ok();
        world.api.access(&repositories[number + 1]);
    }
    for (number, reply) in race(&tokens, |token| world.api.exchange(token, None)).into_iter().enumerate() {
        if number % 3 == 0 {
            assert!(reply.refused(401, "invalid_oidc_token").contains("already been exchanged"));
        } else {
            assert_eq!(reply.text("agent_id"), world.api.access(&repositories[number]).agent_id);
            world.api.run(&reply.access(), &any_request(&repositories[number]));
        }
    }
}

#[test]
fn a_repository_that_is_not_public_gets_a_claim_link_and_keeps_its_token() {
    let world = api_only(&[]);
    let key = world.local_key("team");
    for (name, visibility) in [("octo/private", Visibility::Private), ("octo/internal", Visibility::Internal)] {
        let token = world.github.create_repository(name, visibility).oidc_token();
        let reply = world.api.exchange(&token, None);
        reply.refused(402, "github_repo_claim_required");
        assert_eq!((reply.text("repository"), &reply.body["token"]), (name, &Value::Null));
        assert!(reply.text("claim_url").contains("/github/claim?t="));
        world.api.exchange(&token, Some(&key)).ok();
    }
}

#[test]
fn signing_keys_are_cached_follow_rotation_and_outlast_an_outage() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    world.github.set_issuer_down(true);
    let reply = world.api.exchange(&shop.oidc_token(), None);
    reply.refused(503, "issuer_unavailable");
    assert!(reply.retry_after().is_some());
    world.github.set_issuer_down(false);
    wait::until("the first keys", || (world.api.exchange(&shop.oidc_token(), None).status == 200).then_some(()));

    let fetches = world.github.count("/jwks");
    world.api.access(&shop);
    assert_eq!(world.github.count("/jwks"), fetches);
    world.github.rotate_key();
    world.api.access(&shop);
    assert_eq!(world.github.count("/jwks"), fetches + 1);

    let unknown = world.github.sign_as(&shop.claims(), Signing::UnknownKid);
    assert_eq!(count_status(&race(&[(); 20], |()| world.api.exchange(&unknown, None)), 401), 20);
    assert!(world.github.count("/jwks") <= fetches + 2);
}

#[test]
fn a_failed_refetch_keeps_the_known_keys() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    world.api.access(&shop);
    world.github.set_issuer_down(true);
    let unknown = world.github.sign_as(&shop.claims(), Signing::UnknownKid);
    world.api.exchange(&unknown, None).refused(401, "invalid_oidc_token");
    assert!(world.service.logs().contains("could not fetch the OIDC signing keys"));
    world.api.access(&shop);
}

#[test]
fn a_fresh_server_serves_nobody() {
    let world = api_only(&[("PLORI_ALLOWED_OWNERS", "")]);
    let reply = world.api.exchange(&world.public("octo/shop").oidc_token(), None);
    assert!(reply.refused(403, "owner_not_allowed").contains("PLORI_ALLOWED_OWNERS"));
}

#[test]
fn a_listed_name_stands_for_the_owner_who_first_used_it() {
    let world = api_only(&[("PLORI_ALLOWED_OWNERS", "OCTO"), ("PLORI_TRUSTED_OWNERS", "acme")]);
    let (shop, inner) = (world.public("octo/shop"), world.private("acme/inner"));
    world.api.access(&shop);
    assert_eq!(world.api.exchange(&inner.oidc_token(), None).ok()["claim_url"], Value::Null);
    world.api.exchange(&world.public("else/shop").oidc_token(), None).refused(403, "owner_not_allowed");

    world.github.rename_user("octo", "octo-inc");
    world.github.rename_user("acme", "acme-inc");
    world.api.access(&shop);
    world.api.access(&inner);
    for squatted in ["octo/bait", "acme/bait"] {
        world.api.exchange(&world.public(squatted).oidc_token(), None).refused(403, "owner_not_allowed");
    }
}

#[test]
fn a_block_stops_exchanges_and_capabilities_already_minted() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    let access = world.api.access(&shop);
    world.service.admin(&["block", "octo"]);
    world.api.start(&access, &any_request(&shop)).refused(403, "owner_not_allowed");
    world.github.rename_user("octo", "disguise");
    assert!(world.api.exchange(&shop.oidc_token(), None).refused(403, "owner_not_allowed").contains("blocked"));
}

#[test]
fn exchanges_are_counted_without_touching_the_agents_row() {
    let world = api_only(&[("PLORI_ABANDON_SECONDS", "1")]);
    let shop = world.public("octo/shop");
    world.api.access(&shop);
    let row_version = || world.service.sql("select xmin from agents");
    let before = row_version();
    race(&[(); 9], |()| world.api.access(&shop));
    world.wait_for_sql("select sum(exchanges) from exchange_counts", "10");
    assert_eq!(row_version(), before);
}
