//! Who sees findings, who sees transcripts, and who may stop a run.

use plori_testkit::github::Visibility;
use plori_testkit::wait;

use crate::support::{ASIDE, FINDING, NOTE, World};

#[test]
fn a_public_repositorys_findings_are_open_and_its_transcript_is_not() {
    let world = World::start();
    let run = world.review(&world.pull("octo/shop", Visibility::Public));
    let link = world.run_link(&run);
    for outsider in [world.anonymous(), world.signed_in("mallory")] {
        outsider.get(&link).has(FINDING).has("FREE_SHIPPING_FROM").lacks(ASIDE).lacks(NOTE).lacks("Input tokens");
    }
    let head = world.service.sql("SELECT head_sha FROM runs");
    world.anonymous().get(&link).has(&format!("{}/octo/shop/blob/{head}/cart.py#L7-L7", world.github.url()));
    // The owner needs no claim, and `dev` set off the run.
    world.signed_in("octo").get(&link).has(ASIDE).has("Input tokens");
    world.signed_in("octo").get(&run.at("memory")).has(NOTE);
    world.signed_in("dev").get(&link).has(ASIDE);
    world.signed_in("dev").get(&run.at("memory")).is(404);
}

#[test]
fn a_private_runs_link_opens_that_runs_findings_and_nothing_else() {
    let world = World::start();
    let pull = world.pull("octo/diary", Visibility::Private);
    let owner = world.claimed(pull.repository());
    let (first, second) = (world.review(&pull), world.review(&pull));
    let (visitor, link) = (world.anonymous(), world.run_link(&first));

    let page = visitor.get(&link);
    page.has(FINDING).lacks(ASIDE).lacks(&second.id);
    visitor.get(&link.replace(&first.id, &second.id)).is(404);
    visitor.get(&link.replace(&format!("&run={}", first.id), "")).is(404);
    visitor.get(&first.page()).is(404).lacks("diary");
    let token = link.split_once("&t=").unwrap().1;
    visitor.get(&format!("/agent/{}?t={token}", first.agent)).is(404);
    visitor.post(&format!("{}?t={token}", first.stop()), &[]).is(404);

    // Having set off one run opens that run alone.
    world.service.sql(&format!("UPDATE runs SET actor_id = 1 WHERE id = '{}'", second.id));
    let actor = world.signed_in("dev");
    actor.get(&first.page()).has(ASIDE).has(&first.id).lacks(&second.id);
    actor.get(&format!("{}&run={}", first.page(), second.id)).is(404);
    actor.get(&format!("/agent/{}", first.agent)).is(404);

    // Going public must not publish what was reviewed in private.
    pull.repository().set_visibility(Visibility::Public);
    world.exchange(pull.repository()).is(200);
    visitor.get(&format!("/agent/{}", first.agent)).has("No runs yet");
    visitor.get(&link).is(404);
    owner.get(&first.at("memory")).lacks(NOTE);
}

#[test]
fn members_and_the_runs_actor_can_watch_and_stop_until_they_lose_the_right() {
    let world = World::start();
    let repository = world.github.create_repository("octo/shop", Visibility::Public);
    let (owner, member) = (world.claimed(&repository), world.signed_in("mia"));
    let run = world.endless_run(&repository);
    member.post(&run.stop(), &[]).is(404);

    owner.post(&run.at("members"), &[("login", "nobody-at-all")]).is(422).has("GitHub has no user named");
    owner.post(&run.at("members"), &[("login", "../user")]).is(422);
    owner.submit(&run.at("members"), &[("login", " @mia ")]).has("The member is added.");
    member.get("/").has("octo/shop").has("You are a member");
    for page in ["settings", "export"] {
        member.get(&run.at(page)).is(404);
    }
    for form in ["members", "reset", "release", "delete"] {
        member.post(&run.at(form), &[("login", "dev"), ("confirm", "octo/shop")]).is(404);
    }

    let mut watching = member.watch(&member.get(&run.page()));
    watching.until(ASIDE);
    let mut outside = world.anonymous().watch(&world.anonymous().get(&run.page()));
    owner.submit(&run.at(&format!("members/{}/remove", world.github.user("mia").id)), &[]).lacks("mia");
    world.service.sql(&format!(
        r#"INSERT INTO transcript_events SELECT id, transcript_seq + 1000, fence, '{{"type":"notice","text":"Later"}}' FROM runs;
           UPDATE runs SET transcript_seq = transcript_seq + 1000 WHERE id = '{}'"#,
        run.id,
    ));
    assert!(!watching.until("event: changed").contains("Later"));

    wait::until("the model request", || (world.model.in_flight() == 1).then_some(()));
    world.signed_in("dev").submit(&run.stop(), &[]).has("Someone stopped this run.");
    assert_eq!(world.ended(&run)["cause"], "user_stop");
    wait::until("the model request to end", || (world.model.in_flight() == 0).then_some(()));
    assert!(!outside.until("event: changed").contains(ASIDE));
}

#[test]
fn an_open_page_asks_the_database_nothing_while_nothing_happens() {
    let world = World::start();
    let pull = world.pull("octo/shop", Visibility::Public);
    let owner = world.claimed(pull.repository());
    let run = world.review(&pull);
    let mut watching = owner.watch(&owner.get(&run.page()));
    watching.until("event: usage");

    // Changed behind the triggers' back, which only a page that polls would notice.
    world.service.sql("SET session_replication_role = replica; UPDATE runs SET status = 'failed'");
    assert!(!watching.until(":\n\n").contains("event: changed"));
    world.service.sql("UPDATE runs SET status = 'cancelled'");
    watching.until("event: changed");
}
