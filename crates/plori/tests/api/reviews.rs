//! Whole runs, through the worker, Git over HTTP and the sandbox.

use std::process::Command;

use base64::Engine;
use plori_store::{AccountModel, Keys, Store};
use plori_testkit::api::{Gate, Project, World};
use plori_testkit::model::{ModelReply, ScriptedModel};
use plori_testkit::wait;
use reqwest::Method;
use serde_json::{Value, json};

use crate::with_worker;

fn event_types(page: &Value) -> Vec<&str> {
    let mut types: Vec<_> =
        page["events"].as_array().unwrap().iter().map(|e| e["event_type"].as_str().unwrap()).collect();
    types.dedup();
    types
}

#[test]
fn a_completed_run_gives_its_feed_result_and_ledger() {
    let world = with_worker(ScriptedModel::finding(Project::finding()), &[]);
    let project = world.project("octo/shop");
    let run = world.review(&project, json!({}));
    let page = world.api.finish(&run);
    assert_eq!(
        json!([page["status"], page["cause"], page["result"]["outcome"]]),
        json!(["completed", null, "succeeded"])
    );
    assert_eq!(event_types(&page), ["RUN_STARTED", "STEP_STARTED", "TEXT_MESSAGE_CONTENT", "RUN_FINISHED"]);

    let events = page["events"].as_array().unwrap();
    assert!(
        events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq && event["data"]["type"] == event["event_type"])
    );
    assert_eq!(events[1]["data"]["stepName"], "fetch");
    let markdown = page["result"]["markdown"].as_str().unwrap();
    assert_eq!(events[events.len() - 2]["data"]["delta"], format!("<!-- plori-review-result -->\n{markdown}"));
    assert!(markdown.contains("The first price is left out") && markdown.contains("/github/claim?t="), "{markdown}");
    assert_eq!(page["result"]["head_sha"], project.pull.head_sha());
    assert_eq!((page["ledger"].as_array().unwrap().len(), &page["usage"]["requests"]), (2, &json!(2)));
    assert_eq!(world.api.poll(&run, "").ok(), page);
    assert_eq!(world.runs_charged(), 1);
}

#[test]
fn the_plori_ai_actions_requests_are_reviewed() {
    let world = with_worker(ScriptedModel::clean(), &[]);
    let project = world.project("octo/shop");
    let (base, head) = (project.pull.base_sha(), project.pull.head_sha());
    let description = "<pull-request-description>\nSpeed up the cart\n\nCut at HALF\n</pull-request-description>";
    for message in [
        format!(
            "Review pull request #1 ({base}..{head}) in octo/shop. UNUSED\n\n{description}\n\nAdditional maintainer instructions:\nMind the cents."
        ),
        format!("Review commit {head} in octo/shop. UNUSED"),
    ] {
        let (access, mut request) = (world.api.access(&project.repository), project.request(json!({})));
        request.as_object_mut().unwrap().remove("review");
        request["message"] = json!(message);
        // That Action shortens a description by UTF-16 units, which can leave half an emoji.
        let (body, bearer) = (request.to_string().replace("HALF", r"\ud83d"), format!("Bearer {}", access.credential));
        let reply = world.api.try_send(Method::POST, &access.runs_path(), &[("authorization", &bearer)], body.into());
        let page = world.api.finish(&reply.unwrap().run(&access, &request));
        assert!(
            page["result"]["markdown"].as_str().is_some_and(|text| text.contains("No actionable findings.")),
            "{page}"
        );
        assert_eq!(page["result"]["merge_base_sha"], base);
    }
    let calls = world.model.calls();
    assert!(calls[0].raw.contains("Speed up the cart") && calls[0].raw.contains("Mind the cents."));
    assert!(calls.iter().all(|call| call.raw.contains("prices[1:]") && !call.raw.contains("UNUSED")));
}

#[test]
fn the_job_token_is_found_nowhere() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = ScriptedModel::start(move |call| match call.turn() {
        0 => ModelReply::call(
            "run",
            json!({"command": "env; git config -l; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline"}),
        ),
        _ => {
            held.pass();
            ModelReply::review(json!([]))
        }
    });
    let world = with_worker(model, &[("PLORI_ROLE", "api"), ("PLORI_LOG", "debug"), ("PLORI_TRUSTED_OWNERS", "octo")]);
    let worker = world.service.replica().role("worker").start();
    let run = world.review(&Project::new(world.private("octo/shop")), json!({}));
    let token = run.request["github_token"].as_str().unwrap();
    let basic = base64::prelude::BASE64_STANDARD.encode(format!("x-access-token:{token}"));
    let search = |page: Value| {
        let model_requests = world.model.calls().iter().map(|call| call.raw.clone()).collect();
        let places = [world.service.dump(), world.service.logs(), worker.logs(), model_requests, page.to_string()];
        for form in [token, &basic] {
            assert_eq!(places.iter().position(|place| place.contains(form)), None);
            let found =
                Command::new("grep").args(["-rlaF", "-D", "skip", "--", form]).arg(worker.data_dir()).output().unwrap();
            assert_eq!((found.status.code(), String::from_utf8(found.stdout).unwrap()), (Some(1), String::new()));
        }
    };
    world.model.wait_for_calls(2);
    assert!(world.model.calls()[1].last_text().contains("PATH="));
    assert!(world.github.requests().iter().any(|request| request.token.as_deref() == Some(token)));
    search(Value::Null);
    gate.open();
    let page = world.api.finish(&run);
    assert_eq!(page["status"], "completed");
    search(page);
}

#[test]
fn nul_from_a_caller_a_model_or_a_command_fails_nothing() {
    let model = ScriptedModel::start(|call| match call.turn() {
        _ if call.raw.contains("GIVE UP") => ModelReply::call("report_blocker", json!({"reason": "no\0way"})),
        _ if call.is_judge() => ModelReply::call("submit_verdict", json!({"verdict": "confirmed", "reason": "\0"})),
        0 => {
            ModelReply::call("run", json!({"command": "printf 'a\\0b'"})).and_call("remember", json!({"note": "a\0b"}))
        }
        _ => {
            let mut finding = Project::finding();
            finding["body"] = json!("before\0after");
            ModelReply::review(json!([finding]))
        }
    });
    let world = with_worker(model, &[]);
    let project = world.project("octo/shop");
    let page = world.reviewed(&project, json!({"title": "\0", "body": "\0", "prompt": "\0", "labels": ["\0"]}));
    assert!(page["result"]["findings"][0]["body"].as_str().is_some_and(|body| body.ends_with("after")), "{page}");
    assert_eq!(world.service.sql("select count(*) from memories"), "1");
    assert_eq!(world.reviewed(&project, json!({"prompt": "GIVE UP"}))["cause"], "blocked");
}

#[test]
fn a_run_is_refunded_when_nothing_ran_or_the_service_was_at_fault() {
    let model = ScriptedModel::start(|call| match () {
        () if call.raw.contains("BAD KEY") => ModelReply::error(401, "no such key"),
        () if call.raw.contains("SAY NOTHING") => ModelReply::empty(),
        () => ModelReply::call("report_blocker", json!({"reason": "The vendored library is missing."})),
    });
    let world = with_worker(model, &[]);
    let project = world.project("octo/shop");
    for (changes, status, cause, charged) in [
        (json!({"head_sha": "c".repeat(40)}), "failed", json!("commit_gone"), 0),
        (json!({"settings": {"skip-paths": "*.py"}}), "completed", Value::Null, 0),
        (json!({"prompt": "BAD KEY"}), "failed", json!("model_error"), 0),
        (json!({"prompt": "SAY NOTHING"}), "failed", json!("invalid_review"), 1),
        (json!({}), "failed", json!("blocked"), 2),
    ] {
        let page = world.reviewed(&project, changes);
        assert_eq!(
            (&page["status"], &page["cause"], world.runs_charged()),
            (&json!(status), &cause, charged),
            "{page}"
        );
        assert!(!page.to_string().contains("No actionable findings"));
        if status == "failed" {
            assert_eq!(event_types(&page).last(), Some(&"RUN_ERROR"));
            assert_eq!(page["result"], Value::Null);
        }
    }
}

#[test]
fn cancel_and_the_time_limit_end_the_model_request_and_are_not_refunded() {
    let world = with_worker(ScriptedModel::sequence([ModelReply::stall()]), &[]);
    let project = world.project("octo/shop");
    let run = world.review(&project, json!({}));
    world.model.wait_for_calls(1);
    world.api.cancel(&run, &Value::Null).ok();
    world.wait_until_settled();
    wait::until("the model request to end", || (world.model.in_flight() == 0).then_some(()));
    let page = world.api.finish(&run);
    assert_eq!(json!([page["cause"], page["usage"]["requests"], world.runs_charged()]), json!(["client_cancel", 1, 1]));

    let mut request = project.request(json!({}));
    request["max_turn_seconds"] = json!(1);
    let page = world.api.finish(&world.api.run(&world.api.access(&project.repository), &request));
    assert_eq!(json!([page["status"], page["cause"]]), json!(["failed", "time_limit"]));
    wait::until("the model request to end", || (world.model.in_flight() == 0).then_some(()));
}

fn store_model(world: &World, secret: &str, base_url: String) {
    let account_id = world.service.sql("select id from accounts").parse().unwrap();
    let model = AccountModel { base_url, name: "own".into(), key: Some("sk-the-accounts-own".into()) };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let options = world.service.database_url().parse().unwrap();
        let store = Store::connect(options, Keys::new(&secret.into(), &[])).await.unwrap();
        store.set_account_model(account_id, Some(&model)).await.unwrap();
    });
}

#[test]
fn an_accounts_model_gets_its_own_key_through_a_rotation_and_only_where_it_is_allowed() {
    let (old_secret, new_secret) = ("o".repeat(40), "n".repeat(40));
    let settings = [("PLORI_SECRET", old_secret.as_str()), ("PLORI_INTERNAL_MODEL_HOSTS", "127.0.0.1")];
    let (mut world, own) = (with_worker(ScriptedModel::clean(), &settings), ScriptedModel::clean());
    let project = world.project("octo/shop");
    world.api.exchange(&project.repository.oidc_token(), Some(&world.local_key("team"))).ok();
    store_model(&world, &old_secret, own.base_url());
    assert!(!world.service.dump().contains("sk-the-accounts-own"));

    world.service.set_env("PLORI_SECRET", &new_secret);
    world.service.restart();
    let page = world.reviewed(&project, json!({}));
    assert!(page["message"].as_str().is_some_and(|message| message.contains("Save it again")), "{page}");
    for previous in [old_secret.as_str(), ""] {
        world.service.set_env("PLORI_SECRET_PREVIOUS", previous);
        world.service.restart();
    }
    assert_eq!(world.reviewed(&project, json!({}))["status"], "completed");
    assert_eq!(own.calls()[0].header("authorization"), Some("Bearer sk-the-accounts-own"));

    world.service.set_env("PLORI_INTERNAL_MODEL_HOSTS", "");
    world.service.restart();
    assert_eq!(world.reviewed(&project, json!({"trigger": "rerun"}))["cause"], "model_error");
    assert_eq!((own.count(), world.model.count(), world.runs_charged()), (1, 0, 0));
}
