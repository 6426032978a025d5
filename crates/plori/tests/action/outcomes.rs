//! Each way that a review on the service ends, from the event to the comment.

use plori_testkit::demo::shop;
use plori_testkit::job::WorkflowRun;
use plori_testkit::model::{ModelReply, ScriptedModel};
use serde_json::{Value, json};

use crate::scene::{BUG_TITLE, CLEAN, MARKER, Scene, assert_has, assert_lacks, traced_finding};

#[test]
fn a_bug_is_proved_and_only_the_comment_job_posts_it() {
    let (scene, model) = (Scene::new(), ScriptedModel::start(shop::reviewer));
    let service = scene.service(&model).start();
    let run = scene.opened();
    let step = run.agent(service.url()).input("prompt", "Mind the cents.");
    let token = step.token().to_owned();
    let agent = step.run();

    agent.assert_outcome("succeeded");
    assert!(scene.pull.comments().is_empty() && scene.pull.reviews().is_empty());
    assert_has(agent.output("review"), &[BUG_TITLE, "Reproduced", "Fix verified", "2 free runs left"]);
    assert_has(&agent.summary, &[BUG_TITLE, "Model requests", agent.output("agent-url")]);
    assert_has(agent.output("agent-url"), &[service.url(), agent.output("session-id")]);
    assert_has(agent.output("claim-url"), &["/github/claim?t="]);
    assert_has(&service.dump(), &[agent.output("run-id")]);
    assert_has(&model.calls()[0].raw, &["Mind the cents."]);
    assert_lacks(&format!("{agent:?}"), &[&token]);

    let report = std::fs::read_to_string(agent.output("usage-report-path")).unwrap();
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["usage"], serde_json::from_str::<Value>(agent.output("usage-report")).unwrap());
    assert_eq!(report["usage"]["requests"], model.count());
    assert_eq!(report["ledger"].as_array().unwrap().len(), model.count());

    drop(service);
    run.comment(&agent).run().assert_passed();
    assert!(scene.comment().ends_with(agent.output("review")));
    let threads = scene.pull.review_comments();
    assert_eq!((threads.len(), threads[0].path.as_str(), threads[0].line), (1, shop::PATH, 7));
    assert_has(&threads[0].body, &["```suggestion\n    goods = sum(discounted(price * quantity"]);
}

#[test]
fn a_model_that_errors_refuses_or_says_nothing_fails_the_check_above_the_last_review() {
    let model = ScriptedModel::start(|call| match () {
        () if call.raw.contains("case:error") => ModelReply::error(401, "Incorrect API key provided"),
        () if call.raw.contains("case:refusal") => ModelReply::refusal("I cannot help with that."),
        () if call.raw.contains("case:empty") => ModelReply::empty(),
        () if call.is_judge() => ModelReply::confirm(),
        () => ModelReply::review(json!([traced_finding()])),
    });
    let scene = Scene::new();
    let service = scene.serve(&model);
    scene.opened().review(service.url()).assert_outcome("succeeded");

    for (case, reason) in [("case:error", "LLM_API_KEY"), ("case:refusal", "refus"), ("case:empty", "review")] {
        let run = scene.opened().rerun();
        let agent = run.review_with(run.agent(service.url()).input("prompt", case));
        let error = agent.assert_outcome("failed").annotations("error")[0];
        assert_has(error, &[reason]);
        assert!(serde_json::from_str::<Value>(agent.output("usage-report")).unwrap()["requests"].as_u64() > Some(0));
        assert_has(&scene.comment(), &["failed", error, BUG_TITLE]);
        assert_lacks(&format!("{}{}", agent.summary, scene.comment()), &[CLEAN]);
    }
}

#[test]
fn model_text_stays_text_in_a_finding_and_in_a_failure() {
    let text = format!("@ann ![x](https://a.test/x) <img src=x> {MARKER}\n```\n::error::planted\n##[error]planted");
    let mut finding = traced_finding();
    finding["body"] = text.clone().into();
    let model = ScriptedModel::start(move |call| match () {
        () if call.raw.contains("case:blocked") => ModelReply::call("report_blocker", json!({"reason": text})),
        () if call.is_judge() => ModelReply::confirm(),
        () => ModelReply::review(json!([finding])),
    });
    let scene = Scene::new();
    let service = scene.serve(&model);
    for (prompt, outcome, errors) in [("", "succeeded", 0), ("case:blocked", "failed", 1)] {
        let run = scene.opened().rerun();
        let agent = run.review_with(run.agent(service.url()).input("prompt", prompt));
        assert_eq!(agent.assert_outcome(outcome).annotations("error").len(), errors, "{}", agent.log);
        for shown in [agent.output("review"), &agent.summary, &scene.comment().replacen(MARKER, "", 1)] {
            assert_has(shown, &["planted"]);
            assert_lacks(shown, &["@ann", "![x](", " <img", MARKER, "\n::error", "##[error"]);
        }
    }
}

#[test]
fn a_very_long_finding_still_fits_between_the_jobs() {
    let mut finding = traced_finding();
    finding["body"] = "界".repeat(55_000).into();
    let (scene, model) = (Scene::new(), ScriptedModel::finding(finding));
    scene.opened().review(scene.serve(&model).url()).assert_outcome("succeeded");
    assert_has(&scene.comment(), &["界界界"]);
    assert_eq!(scene.pull.review_comments().len(), 1);
}

#[test]
fn fail_on_high_fails_the_check_and_the_review_is_still_posted() {
    let (scene, model) = (Scene::new(), ScriptedModel::finding(traced_finding()));
    let (service, run) = (scene.serve(&model), scene.opened());
    let agent = run.review_with(run.agent(service.url()).input("fail-on-high", "true").input("max-comments", "0"));
    assert_eq!((agent.passed, agent.output("outcome")), (false, "succeeded"));
    assert_has(agent.annotations("error")[0], &["fail-on-high"]);
    assert_has(&scene.comment(), &[BUG_TITLE]);
    assert!(scene.pull.reviews().is_empty());
}

#[test]
fn a_skip_is_posted_only_when_the_reader_would_wait_for_a_review() {
    let (scene, model) = (Scene::new(), ScriptedModel::clean());
    let service = scene.serve(&model);
    scene.pull.edit(|details| details.draft = true);
    let run = scene.opened();
    let agent = run.review_with(run.agent(service.url()).input("review-drafts", "false"));
    assert_has(&agent.assert_outcome("skipped").summary, &["draft"]);
    assert!(scene.ours().is_empty());

    scene.code.switch("main");
    let pull = scene.repository.open_pull(scene.code.path(), &scene.code.write("Cargo.lock", "a").commit("Lock"));
    WorkflowRun::on_pull(&pull, "opened").review(service.url()).assert_outcome("skipped");
    assert_has(&pull.comments()[0].body, &[MARKER, "Cargo.lock"]);
    assert_eq!(model.count(), 0);
}

#[test]
fn spent_free_runs_add_the_claim_link_above_the_review() {
    let (scene, model) = (Scene::new(), ScriptedModel::finding(traced_finding()));
    let service = scene.service(&model).env("PLORI_FREE_RUNS_PER_REPO", "1").start();
    scene.opened().review(service.url()).assert_outcome("succeeded");
    let agent = scene.push("a.txt", "a").review(service.url());
    let link = agent.assert_outcome("claim_required").output("claim-url");
    assert_has(link, &["/github/claim?t="]);
    assert_has(&agent.summary, &[link]);
    assert_has(&scene.comment(), &[&format!("[Claim this repository]({link})"), BUG_TITLE]);
}

#[test]
fn a_reached_limit_is_a_note_and_no_failure() {
    let (scene, model) = (Scene::new(), ScriptedModel::clean());
    let service = scene.service(&model).env("PLORI_SERVICE_RUNS_PER_DAY", "1").start();
    scene.opened().review(service.url()).assert_outcome("succeeded");
    scene.push("a.txt", "a").review(service.url()).assert_outcome("skipped");
    assert_has(&scene.comment(), &["a limit was reached"]);
}

#[test]
fn bad_inputs_fail_before_the_token_goes_anywhere() {
    let scene = Scene::new();
    let address = scene.github.url();
    for (name, value, reason) in [
        ("api-base", "", "PLORI_API_BASE"),
        ("api-base", "review.example.com", "HTTPS"),
        ("timeout-seconds", "soon", "timeout-seconds"),
        ("repository-token", "", "repository-token"),
    ] {
        let agent = scene.opened().agent(&address).input(name, value).run();
        assert_has(agent.assert_outcome("failed").annotations("error")[0], &[reason]);
    }
    assert!(scene.github.requests().is_empty());
}
