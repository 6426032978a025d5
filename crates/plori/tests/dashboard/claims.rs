//! Who gets a repository by following its claim link.

use plori_store::{ClaimLink, Keys};
use plori_testkit::github::{Role, Visibility};

use crate::support::{ASIDE, World};

#[test]
fn an_admin_of_a_public_repository_claims_at_once_and_write_access_does_not() {
    let world = World::start();
    world.github.organisation("acme");
    let pull = world.pull("acme/site", Visibility::Public);
    let repository = pull.repository();
    repository.set_role("ann", Role::Admin);
    repository.set_role("bob", Role::Admin);
    repository.set_role("wes", Role::Maintain);
    let link = world.claim_url(repository);

    let (wes, page) = world.follow_claim(&link, "wes");
    page.has("Your claim is pending");
    let (ann, page) = world.follow_claim(&link, "ann");
    page.has("You have claimed acme/site");
    world.anonymous().get(&link).has("This link has already been used").has("rerun the workflow").lacks("ann");
    assert_eq!(world.github.live_oauth_tokens(), 0);

    world.follow_claim(&link, "wes").1.has("Your claim is pending");
    let run = world.review(&pull);
    wes.get(&run.page()).is(200).lacks(ASIDE);
    ann.get(&run.page()).has(ASIDE);

    // Another admin finds a fresh link on the repository's page, and the first one's members go with her.
    ann.submit(&run.at("members"), &[("login", "wes")]).has("The member is added.");
    let fresh = world.anonymous().get(&format!("/agent/{}", run.agent)).between("/github/claim?", "\"").to_owned();
    let (bob, page) = world.follow_claim(&fresh, "bob");
    page.has("You have claimed acme/site");
    ann.get(&run.at("memory")).is(404);
    wes.get(&run.at("memory")).is(404);

    bob.submit(&run.at("release"), &[]).has("The claim is released.").lacks("acme/site");
    world.anonymous().get(&link).has("Claim acme/site");
}

#[test]
fn the_owner_of_a_private_repository_claims_at_once_whatever_strangers_asked() {
    let world = World::with(|service| service.env("PLORI_ACCOUNT_REPOS", "1"));
    let repository = world.github.create_repository("octo/diary", Visibility::Private);
    let link = world.claim_url(&repository);
    let (mallory, page) = world.follow_claim(&link, "mallory");
    page.has("Your claim is pending").lacks("diary");
    world.follow_claim(&link, "octo").1.has("You have claimed octo/diary");
    mallory.get(&link).has("already been used").lacks("diary").lacks("octo");

    let second = world.github.create_repository("octo/notes", Visibility::Private);
    world.follow_claim(&world.claim_url(&second), "octo").1.is(409).has("limit of claimed repositories is 1");
}

#[test]
fn the_new_owners_admin_cannot_claim_what_the_old_owner_left() {
    let world = World::start();
    let pull = world.pull("octo/shop", Visibility::Public);
    let (run, link) = (world.review(&pull), world.claim_url(pull.repository()));
    pull.repository().transfer(&world.github.user("nina").login);

    let (nina, page) = world.follow_claim(&link, "nina");
    page.has("Your claim is pending");
    nina.get(&run.page()).lacks(ASIDE);

    let new_link = world.claim_url(pull.repository());
    nina.get(&link).is(410).has("out of date").has("Rerun the workflow");
    world.follow_claim(&new_link, "nina").1.has("You have claimed nina/shop");
    nina.get(&run.page()).is(404);
    nina.get(&run.at("memory")).has("Nothing is remembered yet");
    world.signed_in("octo").get(&run.at("memory")).is(404);
}

#[test]
fn expired_and_altered_links_say_what_to_do() {
    const SECRET: &str = "the secret of this one test's server";
    let world = World::with(|service| service.env("PLORI_SECRET", SECRET));
    let link = world.claim_url(&world.github.create_repository("octo/diary", Visibility::Private));
    let (keys, token) = (Keys::new(&SECRET.into(), &[]), link.split_once("t=").unwrap().1);
    let issued = keys.read_claim(token).unwrap();
    let expired = ClaimLink { issued_at: issued.issued_at - time::Duration::days(8), ..issued }.token(&keys);

    let visitor = world.anonymous();
    let cut_short = &token[..token.len() - 3];
    for (token, status, title) in
        [(&*expired, 410, "has expired"), (cut_short, 400, "not valid"), ("", 400, "not valid")]
    {
        visitor.get(&format!("/github/claim?t={token}")).is(status).has(title).has("Rerun the workflow").lacks("diary");
        visitor.post("/github/claim", &[("t", token)]).is(status);
    }
}

#[test]
fn without_an_oauth_app_the_page_gives_the_operators_command() {
    let world =
        World::with(|service| service.env_remove("PLORI_GITHUB_CLIENT_ID").env_remove("PLORI_GITHUB_CLIENT_SECRET"));
    let repository = world.github.create_repository("octo/diary", Visibility::Private);
    let (visitor, link) = (world.anonymous(), world.claim_url(&repository));
    visitor.get(&link).has("plori admin claim").has(&link).lacks("diary").lacks("<form");
    visitor.get("/login").has("plori admin login-link");

    // Being the operator's account is not enough: the link is public.
    visitor.get(&world.service.admin(&["login-link", "--account", "acme"]));
    visitor.post("/github/claim", &[("t", link.split_once("t=").unwrap().1)]).is(404).has("plori admin claim");
    world.exchange(&repository).is(402);

    world.service.admin(&["claim", "--account", "acme", &link]);
    world.exchange(&repository).is(200);
    visitor.get(&link).has("You have claimed octo/diary");
}
