//! What people do, in real Chromium, with the real Action at the other end.

use std::sync::{Mutex, mpsc};

use plori_testkit::github::{Role, Visibility};
use plori_testkit::job::WorkflowRun;
use plori_testkit::model::ModelReply;
use plori_testkit::wait;
use serde_json::{Value, json};

use crate::support::{ASIDE, Chromium, FINDING, NOTE, World, proven_finding};

fn authorise(browser: &mut Chromium, login: &str) {
    browser.fill("Username", login).press("Enter");
}

#[test]
fn a_maintainer_claims_and_the_rerun_has_the_same_agent_disk_and_memory() {
    let world = World::with(|service| service.env("PLORI_FREE_RUNS_PER_REPO", "1"));
    let pull = world.pull("octo/shop", Visibility::Public);
    let first = world.review(&pull);
    let disks = world.disks();
    let workflow = WorkflowRun::on_pull(&pull, "synchronize");
    let refused = workflow.agent(world.service.url()).run();
    refused.assert_outcome("claim_required");

    let mut browser = Chromium::start();
    browser.open(refused.output("claim-url")).see("Claim octo/shop").click("Sign in with GitHub and claim");
    authorise(&mut browser, "octo");
    browser.see("You have claimed octo/shop");

    let calls_before = world.model.count();
    let rerun = workflow.rerun().agent(world.service.url()).run();
    rerun.assert_outcome("succeeded");
    assert!(rerun.output("agent-url").contains(&first.page()));
    assert_eq!((world.disks(), disks.len()), (disks, 1));
    assert!(world.model.calls()[calls_before].raw.contains(NOTE));
    browser.click("Open the repository").see("99 runs left this month").click("Simplify the shipping rule");
    browser.see(FINDING).see(ASIDE);
}

#[test]
fn a_stranger_gains_and_learns_nothing_and_the_admin_still_claims() {
    let world = World::start();
    world.github.organisation("acme");
    let pull = world.pull("acme/payroll", Visibility::Private);
    pull.repository().set_role("ann", Role::Admin);
    let workflow = WorkflowRun::on_pull(&pull, "opened");
    let link = world.claim_url(pull.repository());
    let agent_page = format!("{}/agent/{}", world.service.url(), world.agent_of(pull.repository()));

    let mut browser = Chromium::start();
    let tells_nothing = |browser: &mut Chromium| {
        let html = browser.evaluate("document.documentElement.outerHTML").to_string();
        assert!(!html.contains("acme") && !html.contains("payroll"), "{html}");
    };
    tells_nothing(browser.open(&link).see("Claim this repository"));
    authorise(browser.click("Sign in with GitHub and claim"), &world.github.user("mallory").login);
    tells_nothing(browser.see("Your claim is pending"));
    tells_nothing(browser.click("Your repositories").see("1 claim pending"));

    workflow.agent(world.service.url()).run().assert_outcome("claim_required");
    assert_eq!(world.model.count(), 0);
    tells_nothing(browser.open(&link).see("Claim this repository"));
    tells_nothing(browser.open(&agent_page).see("Page not found"));

    authorise(browser.open(&link).click("Sign in with GitHub and claim"), "ann");
    browser.see("Your claim is pending");
    workflow.rerun().agent(world.service.url()).run().assert_outcome("succeeded");
    browser.open(&link).see("You have claimed acme/payroll");
}

#[test]
fn a_run_is_watched_and_stopped_from_its_page() {
    let (go_on, gate) = mpsc::channel();
    let gate = Mutex::new(gate);
    let marker = format!("sleep 9{}", std::process::id());
    let command = marker.clone();
    let world = World::scripted(
        move |call| {
            let _ = gate.lock().unwrap().recv();
            let command = if call.turn() == 0 { "printf 'forty\\r\\n%s' $((6 * 7000))" } else { &command };
            ModelReply::call("run", json!({"command": command}))
        },
        |service| service,
    );
    let pull = world.pull("octo/shop", Visibility::Public);
    world.claimed(pull.repository());
    let job = WorkflowRun::on_pull(&pull, "opened").agent(world.service.url()).spawn();
    world.model.wait_for_calls(1);

    let mut browser = Chromium::start();
    browser.open(&world.service.admin(&["login-link", "--github-user", "octo"])).click("Simplify the shipping rule");
    browser.see("Running").evaluate("window.neverReloaded = true");
    go_on.send(()).unwrap();
    browser.unfold("printf").see("42000");
    go_on.send(()).unwrap();
    browser.see(&marker);
    assert_eq!(browser.evaluate("window.neverReloaded"), true);
    let is_running = || {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        let mut commands = processes.filter_map(|process| std::fs::read_to_string(process.path().join("cmdline")).ok());
        commands.any(|command| command.replace('\0', " ").trim() == marker)
    };
    wait::until("the command to start", || is_running().then_some(()));

    browser.click("Stop").see("Someone stopped this run.");
    assert!(!job.finish().assert_outcome("cancelled").passed);
    wait::until("the command to end", || (!is_running()).then_some(()));
    assert_eq!(browser.evaluate("document.getElementById('stop')"), Value::Null);
}

#[test]
fn findings_arrive_by_themselves_stay_text_and_fit_a_phone() {
    const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";
    let (go_on, gate) = mpsc::channel::<()>();
    let gate = Mutex::new(gate);
    let world = World::scripted(
        move |call| {
            let _ = gate.lock().unwrap().recv();
            let mut finding = proven_finding();
            finding["title"] = format!("Title {MARKUP}").into();
            finding["body"] = format!("Body {MARKUP} {}", "wide".repeat(100)).into();
            match call.turn() {
                _ if call.is_judge() => ModelReply::confirm(),
                0 => ModelReply::text(format!("Aside {MARKUP}"))
                    .and_call("run", json!({"command": format!("echo 'Output {MARKUP}'")}))
                    .and_call("remember", json!({"note": format!("</textarea>{MARKUP}")})),
                _ => ModelReply::review(json!([finding])),
            }
        },
        |service| service,
    );
    let repository = world.github.create_repository("octo/shop", Visibility::Private);
    world.claimed(&repository);
    let run = world.start_run(&world.pull_in(&repository, &format!("Pull {MARKUP}")));

    let mut browser = Chromium::start();
    browser.look("dark", 360, 700).open(&world.service.admin(&["login-link", "--github-user", "octo"]));
    browser.open(&format!("{}{}", world.service.url(), run.page())).evaluate("window.neverReloaded = true");
    drop(go_on);
    for kind in ["Title", "Pull", "Body", "Aside", "Output"] {
        browser.see(&format!("{kind} {MARKUP}"));
    }
    browser.see("Fix verified").see("charged 499 cents").unfold("Run it yourself").see("python3 boundary.py");
    assert_eq!(browser.evaluate("window.neverReloaded"), true);
    let streamed = browser.text("#transcript");
    browser.open(&format!("{}{}", world.service.url(), run.page()));
    assert!(
        streamed.split_whitespace().collect::<String>()
            == browser.text("#transcript").split_whitespace().collect::<String>(),
        "{streamed}"
    );

    let pages = [run.page(), run.at("memory"), run.at("members"), run.at("settings")];
    for page in pages.iter().map(String::as_str).chain(["/", "/usage", "/keys", "/account", "/setup"]) {
        browser.open(&format!("{}{page}", world.service.url()));
        assert_eq!(browser.evaluate("document.querySelectorAll('main img, main script').length"), 0, "{page}");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 360, "{page}");
    }
}

#[test]
fn a_key_is_made_by_keyboard_shown_once_and_revoked() {
    let world = World::start();
    let status = |key: &str| world.anonymous().api("GET", "/v1/agents", key, Value::Null).status;
    let mut browser = Chromium::start();
    browser.open(&world.service.admin(&["login-link"])).see("No repositories yet").click("API keys").see("No keys");

    // Past the link that skips the navigation, and on to the form.
    browser.press("Tab").press("Enter").press("Tab").press("c").press("i").press("Enter").see("Copy your key now.");
    let key = browser.text("#new-key pre");
    browser.see("Never used");
    assert_eq!(status(&key), 200);
    assert!(!world.service.dump().contains(&key));

    browser.click("API keys").see("Last used just now");
    assert!(!browser.text("body").contains(&key));
    browser.click("Revoke ci").see("The key is revoked.");
    assert_eq!(status(&key), 401);
}
