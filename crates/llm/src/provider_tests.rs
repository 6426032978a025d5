//! What each provider is sent, with its host's habits but a loopback address.

use plori_testkit::model::{ModelCall, ModelReply, ScriptedModel};
use serde_json::json;

use crate::provider::{Provider, normalise};
use crate::{Api, Client, Conversation, Endpoint, Error, Options};

fn client(model: &ScriptedModel, host: &str, api: Option<Api>, effort: &str) -> Client {
    let mut endpoint = Endpoint::new(&model.base_url(), "m", Some("k".into())).unwrap();
    endpoint.provider = Provider::of(&normalise(&format!("https://{host}")).unwrap());
    endpoint.api = api.unwrap_or(endpoint.provider.default_api());
    Client::new(endpoint, Options { reasoning_effort: Some(effort.into()), ..Options::default() }, |_| {}).unwrap()
}

async fn ask_twice(client: &Client) -> Result<(), Error> {
    let mut conversation = Conversation::new("system", Vec::new());
    for _ in 0..2 {
        conversation.push_user("hello");
        client.complete(&mut conversation, "review").await?;
    }
    Ok(())
}

async fn second_request(host: &str, api: Option<Api>, effort: &str) -> (ModelCall, Vec<String>) {
    let model = ScriptedModel::start(|_| ModelReply::text("hi").reasoning("thought"));
    let client = client(&model, host, api, effort);
    ask_twice(&client).await.unwrap();
    (model.calls().remove(1), client.notices())
}

#[tokio::test]
async fn effort_and_cap_go_in_each_providers_form() {
    let chat = Some(Api::Chat);
    let plain = json!({"max_tokens": 32000, "reasoning_effort": "high"});
    for (host, api, expected) in [
        ("api.openai.com", None, json!({"max_output_tokens": 32000, "reasoning": {"effort": "high"}})),
        ("r.openai.azure.com", chat, json!({"max_completion_tokens": 32000, "reasoning_effort": "high"})),
        (
            "api.anthropic.com",
            None,
            json!({"max_tokens": 32000, "thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}),
        ),
        ("api.anthropic.com", chat, json!({"max_tokens": 32000})),
        ("openrouter.ai", None, json!({"max_tokens": 32000, "reasoning": {"effort": "high", "exclude": false}})),
        ("opencode.ai", None, plain.clone()),
        ("generativelanguage.googleapis.com", None, plain.clone()),
        ("api.deepseek.com", None, plain.clone()),
        ("api.groq.com", None, plain.clone()),
        ("localhost:11434", None, plain),
    ] {
        let is_effort =
            |field: &str| ["reasoning", "thinking", "output_config"].iter().any(|name| field.starts_with(name));
        let (mut call, notices) = second_request(host, api, "high").await;
        call.body.as_object_mut().unwrap().retain(|field, _| field.starts_with("max_") || is_effort(field));
        assert_eq!(call.body, expected, "{host}");
        assert_eq!(notices.len(), usize::from(host == "api.anthropic.com" && api == chat), "{host}");
        assert_eq!(call.messages[1].has_reasoning, host != "api.groq.com", "{host}");
        assert_eq!(call.header("x-opencode-session").is_some(), host == "opencode.ai", "{host}");

        let (call, notices) = second_request(host, api, "off").await;
        assert!(!call.body.as_object().unwrap().keys().any(|field| is_effort(field)) && notices.is_empty(), "{host}");
    }
}

#[tokio::test]
async fn opencode_gets_one_session_per_run_retries_included() {
    let model =
        ScriptedModel::sequence([ModelReply::error(429, "busy").header("retry-after", "0"), ModelReply::text("hi")]);
    for _ in 0..2 {
        ask_twice(&client(&model, "opencode.ai", None, "off")).await.unwrap();
    }
    let session = |call: &ModelCall| uuid::Uuid::parse_str(call.header("x-opencode-session").unwrap()).unwrap();
    let sessions: Vec<_> = model.calls().iter().map(session).collect();
    assert_eq!(sessions.chunk_by(|one, next| one == next).map(<[_]>::len).collect::<Vec<_>>(), [3, 2]);
    assert!(model.calls()[0].header("user-agent").unwrap().starts_with("plori/"));
}

#[tokio::test]
async fn on_opencode_a_rejected_effort_is_an_error() {
    let model = ScriptedModel::sequence([ModelReply::error(400, "invalid reasoning_effort"), ModelReply::text("hi")]);
    let error = ask_twice(&client(&model, "opencode.ai", None, "max")).await.unwrap_err();
    assert!(error.to_string().contains("Set reasoning-effort"), "{error}");
    assert_eq!(model.count(), 1);
}
