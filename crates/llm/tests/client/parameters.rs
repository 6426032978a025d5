use futures::future::try_join_all;
use plori_testkit::model::ModelReply;
use serde_json::Value;

use super::*;

fn choosy() -> Options {
    Options { temperature: Some(0.2), reasoning_effort: Some("high".into()), ..Options::default() }
}

async fn ask_for_json(run: &Run) -> Result<Reply, Error> {
    let mut history = Conversation::new("You review code.", Vec::new());
    history.expect_json();
    history.push_user("Answer in JSON.");
    run.complete(&mut history).await
}

fn changed_fields(before: &Value, after: &Value) -> Value {
    let names = before.as_object().unwrap().keys().chain(after.as_object().unwrap().keys());
    names.filter(|name| before[name] != after[name]).map(|name| (name.clone(), after[name].clone())).collect()
}

#[tokio::test]
async fn a_rejection_changes_that_one_field_for_the_rest_of_the_run() {
    use Api::{Chat, Messages, Responses};
    let saying = |message: &str| ModelReply::error(400, message);
    let validator =
        json!({"detail": [{"loc": ["body", "stream_options"], "msg": "Extra", "input": {"temperature": 1}}]});
    let unverified = ModelReply::http(400, json!({"error": {"param": "stream", "message": "Get verified first."}}));
    for (api, rejection, expected) in [
        (Chat, saying("'temperature' does not support 0.2 with reasoning"), json!({"temperature": null})),
        (
            Chat,
            saying("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
            json!({"max_tokens": null, "max_completion_tokens": 32000}),
        ),
        (Chat, saying("The valid range of max_tokens is [1, 8192]"), json!({"max_tokens": 8192})),
        (
            Chat,
            saying("This model's maximum context length is 32768 tokens. You requested 33000 (1000 + 32000)."),
            json!({"max_tokens": 8192}),
        ),
        (Chat, ModelReply::error(422, "response_format is unavailable"), json!({"response_format": null})),
        (Chat, saying("`reasoning_effort` is not supported with this model"), json!({"reasoning_effort": null})),
        (Chat, ModelReply::http(422, validator), json!({"stream_options": null})),
        (Chat, unverified.clone(), json!({"stream": false, "stream_options": null})),
        (Responses, unverified, json!({"stream": false})),
        (Responses, saying("Unsupported parameter: 'reasoning.effort'"), json!({"reasoning": null})),
        (Responses, saying("Encrypted content is not supported with this model."), json!({"include": null})),
        (Responses, saying("'text.format' of type 'json_object' is not supported"), json!({"text": null})),
        (Messages, saying("adaptive thinking is not supported"), json!({"thinking": null, "output_config": null})),
        (Messages, saying("max_tokens: 32000 > 4096, the maximum for model-20240307"), json!({"max_tokens": 4096})),
        (Messages, saying("cache_control: Extra inputs are not permitted"), json!({"cache_control": null})),
    ] {
        let model = ScriptedModel::sequence([rejection, ModelReply::text("{}")]);
        let run = Run::with(&model, api, choosy());
        ask_for_json(&run).await.unwrap();
        ask_for_json(&run).await.unwrap();
        let calls = model.calls();
        assert_eq!(changed_fields(&calls[0].body, &calls[1].body), expected);
        assert_eq!(calls[1].raw, calls[2].raw);
        let dropped_effort = ["reasoning", "thinking"].iter().any(|name| expected.to_string().contains(name));
        assert_eq!(run.client.notices().concat().contains("reasoning-effort"), dropped_effort, "{expected}");
    }
}

#[tokio::test]
async fn the_output_cap_is_never_dropped() {
    for (api, requests) in [(Api::Chat, 2), (Api::Responses, 1), (Api::Messages, 1)] {
        let model =
            ScriptedModel::start(|_| ModelReply::error(400, "max_tokens and max_completion_tokens are unsupported"));
        assert!(matches!(Run::new(&model, api).ask("diff").await, Err(Error::Provider { .. })));
        assert_eq!(model.count(), requests);
        assert!(model.calls().iter().all(|call| call.raw.contains("_tokens\":32000")));
    }
}

#[tokio::test]
async fn parallel_conversations_do_not_undo_each_others_change() {
    let together = std::sync::Barrier::new(4);
    let model = ScriptedModel::start(move |call| match call.body["max_tokens"] {
        Value::Null => ModelReply::text("ok"),
        _ => {
            together.wait();
            ModelReply::error(400, "max_tokens is not supported")
        }
    });
    let run = Run::new(&model, Api::Chat);
    try_join_all((0..4).map(|_| run.ask("diff"))).await.unwrap();
    assert_eq!(model.count(), 8);
}

#[tokio::test]
async fn tools_are_kept_when_it_is_reasoning_that_cannot_go_with_them() {
    let model = ScriptedModel::start(|call| match call.body["reasoning_effort"].as_str() {
        Some("none") => ModelReply::text("ok"),
        _ => ModelReply::http(
            400,
            json!({"error": {"param": "reasoning_effort",
            "message": "Function tools with reasoning_effort are not supported. Please use /v1/responses instead."}}),
        ),
    });
    let run = Run::with(&model, Api::Chat, choosy());
    run.ask("diff").await.unwrap();
    assert!(run.client.notices().concat().contains("LLM_API=responses"));
}

#[tokio::test]
async fn a_provider_that_refuses_its_own_reasoning_stops_getting_it() {
    let model = ScriptedModel::start(|call| match call.messages.iter().any(|message| message.has_reasoning) {
        true => ModelReply::error(400, "for 'role:assistant' property 'reasoning_content' is unsupported"),
        false => ModelReply::text("ok").reasoning("private"),
    });
    let run = Run::with(&model, Api::Chat, choosy());
    let mut history = conversation("diff");
    run.complete(&mut history).await.unwrap();
    history.push_user("more");
    run.complete(&mut history).await.unwrap();
    assert_eq!(model.calls()[2].body["reasoning_effort"], "high");
}

#[tokio::test]
async fn nothing_optional_is_sent_unless_asked_for() {
    let model = ScriptedModel::start(|_| ModelReply::text("{}"));
    let options = Options { request_budget: None, json_mode: false, ..Options::default() };
    ask_for_json(&Run::with(&model, Api::Chat, options)).await.unwrap();
    let body = model.calls().remove(0).body;
    assert_eq!(body.as_object().unwrap().keys().collect::<Vec<_>>(), ["messages", "model", "stream", "stream_options"]);
}
