use plori_testkit::api::{EXCHANGE, Reply, World, any_request};
use plori_testkit::github::Repository;
use serde_json::{Value, json};

use crate::{api_only, count_status, race};

fn racing_starts(world: &World, repositories: &[Repository], count: usize, api_key: Option<&str>) -> Vec<Reply> {
    let prepare = |(number, repository): (usize, &Repository)| {
        let mut request = any_request(repository);
        request["review"]["pull_number"] = json!(number + 1);
        (world.api.exchange(&repository.oidc_token(), api_key).access(), request)
    };
    let starts: Vec<_> = repositories.iter().cycle().take(count).enumerate().map(prepare).collect();
    race(&starts, |(access, request)| world.api.start(access, request))
}

fn repositories(world: &World, count: usize, name: impl Fn(usize) -> String) -> Vec<Repository> {
    (0..count).map(|number| world.public(&name(number))).collect()
}

#[test]
fn fifty_racing_starts_spend_exactly_a_repositorys_free_runs() {
    let world = api_only(&[]);
    let shop = world.public("octo/shop");
    let replies = racing_starts(&world, std::slice::from_ref(&shop), 50, None);
    assert_eq!((count_status(&replies, 202), count_status(&replies, 402)), (3, 47));
    assert!(replies.iter().all(|reply| reply.status == 202 || reply.text("claim_url").contains("/github/claim")));
    assert_eq!((world.runs_charged(), world.service.sql("select count(*) from runs").as_str()), (3, "3"));
    world.api.exchange(&shop.oidc_token(), None).refused(402, "github_repo_claim_required");

    world.service.sql("delete from agents");
    world.api.exchange(&shop.oidc_token(), None).refused(402, "github_repo_claim_required");
}

#[test]
fn an_owners_repositories_share_a_monthly_allowance() {
    let world = api_only(&[]);
    let replies = racing_starts(&world, &repositories(&world, 6, |n| format!("octo/shop{n}")), 24, None);
    assert_eq!((count_status(&replies, 202), count_status(&replies, 402)), (10, 14));
    world.api.exchange(&world.public("octo/new").oidc_token(), None).refused(402, "github_repo_claim_required");
    world.api.access(&world.public("other/shop"));

    world
        .service
        .sql("update quota_counters set key = replace(key, quota_month(), '2001-01') where key like 'owner/%'");
    world.api.access(&world.public("octo/next-month"));
}

#[test]
fn an_accounts_month_is_exact_and_its_own_model_lifts_it() {
    let world = api_only(&[("PLORI_ACCOUNT_RUNS_PER_MONTH", "7")]);
    let (key, shops) = (world.local_key("team"), repositories(&world, 2, |n| format!("octo/shop{n}")));
    let replies = racing_starts(&world, &shops, 20, Some(&key));
    assert_eq!((count_status(&replies, 202), count_status(&replies, 429)), (7, 13));
    let reply = world.api.exchange(&shops[0].oidc_token(), None);
    assert!(reply.refused(429, "quota_exceeded").contains("7 runs"));
    assert!((1..=31 * 86_400).contains(&reply.retry_after().unwrap()));

    world.service.sql("update accounts set runs_per_month = 8");
    assert_eq!(count_status(&racing_starts(&world, &shops, 4, None), 202), 1);
    world.service.sql("update accounts set model_base_url = 'https://model.example/v1', model_name = 'own'");
    assert_eq!(count_status(&racing_starts(&world, &shops, 4, None), 202), 4);
    assert_eq!(world.runs_charged(), 8);
}

#[test]
fn the_services_day_limits_even_trusted_owners() {
    let world = api_only(&[
        ("PLORI_SERVICE_RUNS_PER_DAY", "6"),
        ("PLORI_TRUSTED_OWNERS", "acme"),
        ("PLORI_ACCOUNT_RUNS_PER_MONTH", "1"),
    ]);
    let replies = racing_starts(&world, &[world.private("acme/inner")], 12, Some(&world.local_key("team")));
    assert_eq!((count_status(&replies, 202), count_status(&replies, 429)), (6, 6));
    let reply = world.api.exchange(&world.public("octo/shop").oidc_token(), None);
    assert!(reply.refused(429, "quota_exceeded").contains("today"));
    assert!((1..=86_400).contains(&reply.retry_after().unwrap()));
}

#[test]
fn an_accounts_repositories_are_counted_exactly() {
    let world = api_only(&[("PLORI_ACCOUNT_REPOS", "3")]);
    let key = world.local_key("team");
    let shops = repositories(&world, 10, |n| format!("octo/shop{n}"));
    let replies = race(&shops, |shop| world.api.exchange(&shop.oidc_token(), Some(&key)));
    assert_eq!((count_status(&replies, 200), count_status(&replies, 429)), (3, 7));
    assert_eq!(world.api.get("/v1/agents", Some(&key)).ok()["agents"].as_array().unwrap().len(), 3);
}

#[test]
fn a_run_cancelled_in_the_queue_is_refunded_once_and_a_dismissal_is_free() {
    let world = api_only(&[("PLORI_FREE_RUNS_PER_REPO", "2")]);
    let shop = world.public("octo/shop");
    let start = || world.api.run(&world.api.access(&shop), &any_request(&shop));
    let (first, _second) = (start(), start());
    race(&[(); 6], |()| world.api.cancel(&first, &Value::Null).ok());
    assert_eq!(world.runs_charged(), 1);
    start();

    let access = world.api.post(EXCHANGE, None, &json!({"token": shop.oidc_token(), "command": "dismiss"})).access();
    let mut request = any_request(&shop);
    world.api.start(&access, &request).refused(402, "github_repo_claim_required");
    request["review"]["command"] = json!("dismiss");
    world.api.run(&access, &request);
    assert_eq!(world.runs_charged(), 2);
}
