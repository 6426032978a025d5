//! An account's keys, Enterprise Server agents, own model and deletion.

use plori_testkit::github::{GitHub, Visibility};
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::wait;
use serde_json::Value;

use crate::support::{FINDING, Run, World, order};

#[test]
fn an_enterprise_agent_is_made_here_and_reviews_with_a_key_limited_to_it() {
    let ghes = GitHub::start();
    let world = World::with(|service| service.env("PLORI_GHES_URLS", ghes.url()));
    let pull = world.pull_in(&ghes.create_repository("platform/billing", Visibility::Public), "Simplify shipping");
    let (ann, server) = (world.signed_in("ann"), ghes.url());
    let create = |server: &str, name: &str| ann.submit("/enterprise", &[("server", server), ("repository", name)]);
    let agent_of = |name: &str| create(&server, name).between("id=\"agent-id\">", "<").to_owned();

    create("https://unlisted.invalid", "platform/billing").is(422).has("PLORI_GHES_URLS");
    create(&server, "platform/../x").is(422).has("owner/name");
    let agent = agent_of(&format!("{server}/platform/billing.git"));
    assert_eq!(agent_of("Platform/Billing"), agent);
    ann.get(&format!("/agent/{agent}")).has(&format!("agent-id: {agent}")).has("secrets.PLORI_API_KEY").has("fork");

    let other_key = ann.new_key("Elsewhere", &agent_of("platform/other"));
    let key = ann.new_key("Billing", &agent);
    let start = |key: &str| ann.api("POST", &format!("/v1/agents/{agent}/runs"), key, order(&pull));
    start(&other_key).is(404);
    let started = start(&key);
    let run =
        Run { agent: agent.clone(), id: started.text("run_id"), session: started.text("session_id"), capability: key };
    assert_eq!(world.ended(&run)["status"], "completed");

    // Public on an Enterprise Server is not public here, and its user ids are not GitHub.com's.
    world.anonymous().get(&run.page()).is(404);
    world.anonymous().get(&world.run_link(&run)).has(FINDING);
    let namesake = world.signed_in("nat");
    world.service.sql(&format!("UPDATE agents SET owner_id = {}", world.github.user("nat").id));
    namesake.get(&run.page()).is(404);
    namesake.get("/").lacks("billing");
    ann.post(&run.at("release"), &[]).is(422);
}

#[test]
fn an_own_model_is_checked_guarded_kept_secret_and_used() {
    let (own, unlisted) = (ScriptedModel::clean(), ScriptedModel::clean());
    let broken = ScriptedModel::start(|_| ModelReply::error(404, "no such model"));
    let host = |model: &ScriptedModel| model.base_url().split('/').nth(2).unwrap().to_owned();
    let world = World::with(|service| {
        service.env("PLORI_INTERNAL_MODEL_HOSTS", format!("{},{}", host(&own), host(&broken))).env_remove("LLM_API_KEY")
    });
    let pull = world.pull("octo/shop", Visibility::Public);
    let owner = world.claimed(pull.repository());
    let save = |url: &str| {
        owner.submit("/account/model", &[("base_url", url), ("model", "mine"), ("key", ScriptedModel::KEY)])
    };

    save(&unlisted.base_url()).is(422).has("not saved").has(&unlisted.base_url()).lacks(ScriptedModel::KEY);
    save(&unlisted.base_url().replace("http:", "https:")).is(422).has("not saved");
    assert_eq!(unlisted.count(), 0);
    save(&broken.base_url()).is(422).has("no such model");
    owner.get("/").has("100 runs left this month");

    save(&own.base_url()).has("The model answered").has("In use").lacks(ScriptedModel::KEY);
    owner.get("/").has("No monthly limit");
    owner.get("/account/export").has("mine").lacks(ScriptedModel::KEY);
    let dump = world.service.dump();
    assert!(!dump.contains(ScriptedModel::KEY) && !dump.contains(&hex::encode(ScriptedModel::KEY)));
    let run = world.review(&pull);
    owner.get(&run.page()).has("No actionable findings.");
    assert_eq!((own.calls().last().unwrap().model.as_str(), world.model.count()), ("mine", 0));

    owner.submit("/account/model/remove", &[]).lacks("In use");
    assert_eq!(world.service.sql("SELECT count(model_key) FROM accounts"), "0");
}

#[test]
fn deleting_an_account_removes_all_of_it_and_earns_no_new_runs() {
    let world = World::start();
    let pull = world.pull("octavia/diary", Visibility::Private);
    let owner = world.claimed(pull.repository());
    world.review(&pull);
    let key = owner.new_key("Laptop", "");
    let neighbour = world.github.create_repository("ann/blog", Visibility::Public);
    let ann = world.claimed(&neighbour);
    ann.post(&format!("/agent/{}/members", world.agent_of(&neighbour)), &[("login", "octavia")]).is(303);
    owner.get("/account/export").has("Laptop").has(FINDING).lacks(&key).lacks("ann/blog");

    owner.post("/account/delete", &[("confirm", "yes")]).is(422).has("Nothing was deleted.");
    owner.submit("/account/delete", &[("confirm", "octavia")]).has("are deleted.").lacks("Sign out");
    world.anonymous().api("GET", "/v1/agents", &key, Value::Null).is(401);
    wait::until("the disk to go", || world.disks().is_empty().then_some(()));
    let dump = world.service.dump();
    for trace in ["octavia", "diary", "Laptop", FINDING] {
        assert!(!dump.contains(trace), "{trace} is still stored");
    }
    ann.get("/").has("ann/blog");
    world.claimed(pull.repository()).get("/").has("99 runs left this month");
}
