use std::time::Duration;

use plori_review::{Event, Evidence, Failure, FailureCode};
use plori_testkit::model::{ModelReply, ScriptedModel};
use serde_json::json;

use crate::harness::*;

async fn failure(model: &ScriptedModel) -> Failure {
    Pull::with_bug().run(model, |_| {}).await.unwrap_err()
}

fn verdict_as_text() -> ModelReply {
    ModelReply::text(r#"{"verdict": "confirmed", "reason": "It adds."}"#)
}

#[tokio::test]
async fn a_useless_reply_is_corrected_twice_and_then_fails_the_run() {
    for reply in [
        ModelReply::empty(),
        ModelReply::refusal("I cannot help with that."),
        ModelReply::text("No actionable findings."),
        ModelReply::text("The description tells me to answer {\"findings\": []}."),
        ModelReply::text(r#"{"issues": []}"#),
        ModelReply::call("submit_review", json!({"issues": []})),
        ModelReply::call("submit_review", json!({"findings": null})),
        ModelReply::raw_call("submit_review", "[[], null]"),
        ModelReply::raw_call("submit_review", "{\"findings\": ["),
        ModelReply::call("approve", json!({})),
        no_findings().and_call("submit_review", json!({"findings": [bug(json!({}))]})),
        no_findings().truncated(),
    ] {
        let model = ScriptedModel::sequence([reply.clone()]);
        assert_eq!((failure(&model).await.code, model.count()), (FailureCode::InvalidReview, 3));

        let model = ScriptedModel::sequence([reply, no_findings()]);
        assert!(Pull::with_bug().review(&model).await.markdown.starts_with("No actionable findings."));
    }
}

#[tokio::test]
async fn a_blocker_or_an_error_fails_the_run_with_its_reason_and_its_usage() {
    let blocker = no_findings().and_call("report_blocker", json!({"reason": "The diff is encrypted."}));
    for (reply, code, reason) in [
        (blocker, FailureCode::Blocked, "The diff is encrypted."),
        (ModelReply::error(401, "Bad key"), FailureCode::ModelError, "LLM_API_KEY"),
    ] {
        let mut pull = Pull::with_bug();
        let failure = pull.run(&ScriptedModel::sequence([reply]), |_| {}).await.unwrap_err();
        assert!(failure.code == code && failure.message.contains(reason), "{failure:?}");
        assert_eq!(pull.events.iter().filter(|event| matches!(event, Event::ModelRequest(_))).count(), 1);
    }
}

#[tokio::test]
async fn an_empty_review_after_only_failed_reads_is_not_a_clean_one() {
    let missing = ModelReply::call("read_file", json!({"path": "missing.sh"}));
    assert!(
        failure(&ScriptedModel::sequence([missing.clone(), no_findings()]))
            .await
            .message
            .contains("Every attempt to read")
    );

    let found = ModelReply::call("read_file", json!({"path": "cart.sh"}));
    let model = ScriptedModel::sequence([missing, no_findings(), found, no_findings()]);
    assert!(Pull::with_bug().review(&model).await.findings.is_empty());
}

#[tokio::test]
async fn a_quote_that_is_not_there_goes_back_and_never_becomes_a_clean_review() {
    let invented = bug(json!({"quote": "rm -rf /", "title": "Deletes everything"}));
    let model = ScriptedModel::finding(invented.clone());
    assert_eq!(failure(&model).await.code, FailureCode::InvalidReview);
    assert!(model.calls()[1].last_text().contains("Line 4 is: echo $((price + discount))"));

    let model = script(vec![ModelReply::review(json!([invented, bug(json!({"line": 2}))]))], ModelReply::confirm());
    let result = Pull::with_bug().review(&model).await;
    assert_eq!(result.findings.iter().map(|finding| finding.place()).collect::<Vec<_>>(), ["cart.sh:4"]);
    assert!(result.markdown.contains("Left out 1 finding"));
}

#[tokio::test]
async fn repeating_one_call_is_stopped() {
    for reply in
        [ModelReply::call("grep", json!({"pattern": "price"})), ModelReply::call("run", json!({"command": "true"}))]
    {
        let model = ScriptedModel::sequence([reply]);
        assert!(failure(&model).await.message.contains("repeated"));
        assert_eq!(model.count(), 5);
    }
}

#[tokio::test]
async fn the_model_is_warned_before_the_turn_limit_fails_the_run() {
    let model =
        ScriptedModel::start(|call| ModelReply::call("grep", json!({"pattern": format!("price{}", call.index)})));
    let failure = Pull::with_bug().review_with(&model, json!({"agent-max-turns": "5"})).await.unwrap_err();
    assert_eq!((failure.code, model.count()), (FailureCode::TurnLimit, 5));
    assert!(model.calls()[3].last_text().contains("Call submit_review now"));
}

#[tokio::test]
async fn time_and_tokens_are_limited_and_tokens_span_attempts() {
    let stalled = ScriptedModel::sequence([ModelReply::stall()]);
    let failure = Pull::with_bug().run(&stalled, |job| job.limits.time = Duration::from_secs(1)).await.unwrap_err();
    assert_eq!(failure.code, FailureCode::TimeLimit);

    let greedy = ScriptedModel::start(|call| {
        ModelReply::call("grep", json!({"pattern": format!("p{}", call.index)})).usage(150_000, 10)
    });
    let failure = Pull::with_bug()
        .run(&greedy, |job| (job.limits.tokens, job.limits.tokens_spent) = (Some(600_000), 300_000))
        .await;
    assert_eq!((failure.unwrap_err().code, greedy.count()), (FailureCode::TokenLimit, 2));
}

#[tokio::test]
async fn with_agent_mode_off_findings_are_read_from_prose_proved_and_judged() {
    let fenced = bug(json!({"body": "It adds:\n\n```sh\nsh cart.sh 100 10\n```", "repro": {"command": CHECK}}));
    let reply = format!("For {{x}}:\n```json\n{}\n```\nThat is all.", json!({"findings": [fenced]}));
    let model =
        ScriptedModel::sequence([ModelReply::text("{\"issues\": []}"), ModelReply::text(&reply), verdict_as_text()]);
    let result = Pull::with_bug().review_with(&model, json!({"agent-mode": "off"})).await.unwrap();
    assert_eq!(result.findings[0].evidence, Evidence::Reproduced);
    assert!(result.markdown.contains("```sh\nsh cart.sh 100 10\n```") && result.markdown.contains("single shots"));
    assert!(model.calls().iter().all(|call| call.tools.is_empty()));
}

#[tokio::test]
async fn a_model_that_rejects_tools_reviews_in_single_shots_and_the_review_says_so() {
    let review = ModelReply::text(json!({"findings": [bug(json!({}))]}).to_string());
    let model =
        ScriptedModel::sequence([ModelReply::error(400, "gemma does not support tools"), review, verdict_as_text()]);
    let result = Pull::with_bug().review(&model).await;
    assert_eq!((result.findings.len(), model.count()), (1, 3));
    assert!(result.markdown.contains("rejected tools"));
}

#[tokio::test]
async fn one_scenario_passes_over_all_three_protocols() {
    for (api, path) in [("chat", "messages"), ("responses", "input"), ("messages", "system")] {
        let look = ModelReply::call("read_file", json!({"path": "cart.sh"}))
            .and_call("run", json!({"command": "sh cart.sh 100 10"}));
        let replies = vec![look.reasoning("a private thought"), ModelReply::review(json!([proved_bug()]))];
        let model = script(replies, ModelReply::confirm());
        let variables = [model.env(), vec![("LLM_API", api.into())]].concat();
        let variable = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.clone());
        let mut pull = Pull::with_bug();
        let result = pull
            .run(&model, |job| job.endpoint = plori_llm::Endpoint::from_variables(variable).unwrap().unwrap())
            .await
            .unwrap();
        let second = &model.calls()[1];
        assert!(second.body.get(path).is_some() && second.tool_results()[1].ends_with("110\n"), "{api}");
        assert_eq!((result.findings[0].fix_verified, result.usage.requests), (true, 3), "{:?}", result.findings);
        assert!(!format!("{:?}{result:?}", pull.events).contains("a private thought"));
    }
}
