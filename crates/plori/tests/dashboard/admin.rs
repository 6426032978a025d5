//! `plori admin` and `plori runs`.

use std::process::Command;

use plori_testkit::github::Visibility;
use plori_testkit::wait;
use serde_json::Value;

use crate::support::{ENDLESS, FINDING, World};

/// The exit code, and all that it printed.
fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn refused(world: &World, arguments: &[&str], cause: &str) {
    let (code, printed) = outcome(world.service.command().arg("admin").args(arguments));
    assert!(code == 2 && printed.contains(cause), "{code}: {printed}");
}

#[test]
fn the_operators_accounts_are_not_githubs() {
    let world = World::start();
    let repository = world.github.create_repository("octo/diary", Visibility::Private);
    refused(&world, &["claim", "octo/diary"], "Run its workflow once");
    world.exchange(&repository).is(402);
    let namesake = world.signed_in("acme");

    world.service.admin(&["claim", "--account", "acme", "Octo/Diary"]);
    namesake.get("/").lacks("diary");
    let key = world.service.admin(&["key", "create", "--account", "acme", "--agent", "octo/diary"]);
    assert!(key.starts_with("plori_sk_") && !key.contains(char::is_whitespace));
    let agents = || world.anonymous().api("GET", "/v1/agents", &key, Value::Null);
    agents().has("octo/diary");

    refused(&world, &["claim", "--github-user", "acme", "octo/diary"], "--take-over");
    world.service.admin(&["claim", "--github-user", "acme", "octo/diary", "--take-over"]);
    namesake.get("/").has("octo/diary");
    agents().lacks("octo/diary");

    let listing = world.service.admin(&["key", "list", "--account", "acme"]);
    let id = listing.lines().nth(1).unwrap().split(' ').next().unwrap();
    refused(&world, &["key", "revoke", "--github-user", "acme", id], "has no key");
    world.service.admin(&["key", "revoke", "--account", "acme", id]);
    agents().is(401);
    assert_eq!(world.service.admin(&["accounts"]).matches("\nacme ").count(), 2);
}

#[test]
fn limits_and_blocks_apply_at_once() {
    let world = World::start();
    let repository = world.github.create_repository("octo/shop", Visibility::Public);
    let owner = world.claimed(&repository);
    let limits = |change: &[&str]| world.service.admin(&[&["limits", "--github-user", "octo"], change].concat());
    refused(&world, &["limits", "--account", "octo", "--repos", "9"], "--github-user octo");
    refused(&world, &["limits", "--github-user", "octo", "--runs-in-flight", "0"], "from 1");

    limits(&["--runs-per-month", "0", "--repos", "7"]);
    world.exchange(&repository).is(429);
    owner.get("/").has("0 runs left this month").has("of 7");
    insta::assert_snapshot!(limits(&["--runs-per-month", "default"]), @r"
    LIMIT           VALUE  SET FOR
    runs-per-month  100    the service
    runs-in-flight  4      the service
    repos           7      this account
    ");

    let run = world.endless_run(&repository);
    world.service.admin(&["block", "Octo"]);
    assert_eq!(world.ended(&run)["status"], "cancelled");
    owner.get("/").has("Not served by this server");
    world.github.rename_user("octo", "octo-again");
    world.exchange(&repository).is(403);
    assert!(world.service.admin(&["blocked"]).contains("\nocto "));
    world.service.admin(&["unblock", "octo"]);
    world.exchange(&repository).is(200);
    refused(&world, &["unblock", "octo"], "not blocked");
}

#[test]
fn a_listed_name_passes_to_its_new_holder_only_once_unpinned() {
    let world = World::with(|service| service.env("PLORI_ALLOWED_OWNERS", "octo"));
    world.exchange(&world.github.create_repository("octo/shop", Visibility::Public)).is(200);
    world.github.rename_user("octo", "former");
    let newcomer = world.github.create_repository("octo/site", Visibility::Public);
    world.exchange(&newcomer).is(403);
    world.service.admin(&["unpin", "octo"]);
    wait::until("the server to notice", || (world.exchange(&newcomer).status == 200).then_some(()));
}

#[test]
fn the_report_counts_activation_and_week_two() {
    let world = World::start();
    world.exchange(&world.github.create_repository("idle/never", Visibility::Private)).is(402);
    // Each ran first some days ago, and again some days after that.
    for (name, age, gap) in [("a/back", 20, 8), ("b/early", 20, 6), ("c/late", 20, 15), ("d/young", 10, 8)] {
        let pull = world.pull(name, Visibility::Public);
        if name == "a/back" {
            world.claimed(pull.repository());
        }
        let agent = world.review(&pull).agent;
        world.service.sql(&format!(
            "UPDATE agents SET first_run_at = first_run_at - interval '{age} days' WHERE id = '{agent}';
             UPDATE runs SET created_at = created_at - interval '{} days' WHERE agent_id = '{agent}'",
            age - gap,
        ));
    }
    world.service.sql("UPDATE agents SET created_at = now() - interval '20 days'");

    let report = || serde_json::from_str::<Value>(&world.service.admin(&["report", "--json"])).unwrap();
    wait::until("the exchanges to be counted", || (report()[0]["exchanges"] == 6).then_some(()));
    let table = world.service.admin(&["report"]);
    let total: Vec<_> =
        table.lines().last().unwrap().split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
    assert_eq!(total, ["all", "5", "6", "4 of 5 (80%)", "1 of 5 (20%)", "1 of 3 (33%)"]);
    assert_eq!(world.service.admin(&["report", "--weeks", "1", "--json"]), "[]");
}

#[test]
fn runs_are_listed_shown_and_cancelled_from_a_terminal() {
    let world = World::start();
    let repository = world.github.create_repository("octo/diary", Visibility::Private);
    let key = world.claimed(&repository).new_key("Laptop", "");
    let done = world.review(&world.pull_in(&repository, "Ring \u{7}\u{1b}[2J\nthe bell"));
    let endless = world.endless_run(&repository);
    let runs = |key: &str, arguments: &[&str]| {
        let mut command = world.service.command();
        outcome(
            command.env("PLORI_API_BASE", world.service.url()).env("PLORI_API_KEY", key).arg("runs").args(arguments),
        )
    };

    let (code, listing) = runs(&key, &["list"]);
    let lines: Vec<_> = listing.lines().collect();
    assert_eq!((code, lines.len()), (0, 3), "{listing}");
    assert!(lines[1].starts_with(&endless.id) && lines[1].contains("running") && lines[1].contains(ENDLESS));
    assert!(lines[2].starts_with(&done.id) && !lines[2].contains(char::is_control));
    assert_eq!(runs(&key, &["list", "octo/diary", "--limit", "1"]).1.lines().count(), 2);
    assert!(runs(&key, &["show", &done.id]).1.contains(FINDING));
    let shown: Value = serde_json::from_str(&runs(&key, &["show", &done.id, "--json"]).1).unwrap();
    assert_eq!(shown["result"]["findings"][0]["title"], FINDING);

    let stranger = world.service.admin(&["key", "create"]);
    assert_eq!(runs(&stranger, &["cancel", &endless.id]).0, 2);
    assert_eq!(runs(&key, &["cancel", &endless.id]).0, 0);
    assert_eq!(world.ended(&endless)["cause"], "user_stop");
    assert!(runs(&key, &["cancel", &done.id]).1.contains("already"));
    for (key, arguments, cause) in
        [("", &["list"][..], "PLORI_API_KEY"), ("plori_sk_x", &["list"], "key"), (&key, &["list", "a/b"], "a/b")]
    {
        let (code, printed) = runs(key, arguments);
        assert!(code == 2 && printed.contains(cause), "{printed}");
    }
}

#[test]
fn the_manual_lists_every_admin_command() {
    let (_, help) = outcome(Command::new(env!("CARGO_BIN_EXE_plori")).args(["admin", "-h"]));
    let listed = help.split_once("Commands:\n").unwrap().1.split("\n\n").next().unwrap().lines();
    let commands = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let manual = include_str!("../../../../docs/dashboard.md").split_once("## Operator commands").unwrap().1;
    let documented = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    assert_eq!(commands.filter(|name| *name != "help").collect::<Vec<_>>(), documented.collect::<Vec<_>>());
}
