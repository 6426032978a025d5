//! What real providers refuse with a 400.

use serde_json::Value;

use super::call::list;
use super::render::REASONED_CALL;
use super::{ModelCall, Protocol, Role};

pub(super) fn check(call: &ModelCall) -> Result<(), String> {
    check_headers(call)?;
    check_fields(call)?;
    check_history(call)
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

fn check_headers(call: &ModelCall) -> Result<(), String> {
    require(call.header("content-type") == Some("application/json"), "content-type must be application/json")?;
    require(call.header("user-agent").is_some(), "a user-agent is required")?;
    let versioned = call.header("anthropic-version") == Some("2023-06-01");
    require(versioned || call.protocol != Protocol::Messages, "anthropic-version: header is required")
}

fn check_fields(call: &ModelCall) -> Result<(), String> {
    let body = &call.body;
    let (known, schema) = match call.protocol {
        Protocol::Chat => (
            "messages stream_options max_tokens max_completion_tokens response_format reasoning_effort reasoning",
            "/function/parameters/type",
        ),
        Protocol::Responses => {
            ("input instructions store include max_output_tokens text reasoning", "/parameters/type")
        }
        Protocol::Messages => ("messages system max_tokens thinking output_config cache_control", "/input_schema/type"),
    };
    let known: Vec<_> = known.split(' ').chain(["model", "stream", "tools", "tool_choice", "temperature"]).collect();
    if let Some(field) = body.as_object().unwrap().keys().find(|field| !known.contains(&field.as_str())) {
        return Err(format!("Unrecognized request argument supplied: {field}"));
    }
    require(!body["tools"].as_array().is_some_and(Vec::is_empty), "an empty array of definitions")?;
    let takes_object = |tool: &Value| tool.pointer(schema).is_some_and(|kind| kind == "object");
    require(list(&body["tools"]).iter().all(takes_object), "a function's schema must be of type object")?;

    let mentions_json = |text: &str| text.to_lowercase().contains("json");
    match call.protocol {
        Protocol::Chat if body["response_format"].is_object() => require(
            mentions_json(&call.system) || mentions_json(&call.prompt()),
            "'messages' must contain the word 'json' to use 'response_format' of type 'json_object'",
        ),
        Protocol::Responses if body["text"]["format"].is_object() => require(
            mentions_json(&call.prompt()),
            "input messages must contain the word 'json' to use 'text.format' of type 'json_object'",
        ),
        Protocol::Messages => {
            require(body["max_tokens"].is_u64(), "max_tokens: Field required")?;
            require(call.raw.matches("\"cache_control\":{").count() <= 4, "at most 4 cache breakpoints")
        }
        _ => Ok(()),
    }
}

fn check_history(call: &ModelCall) -> Result<(), String> {
    require(call.messages.first().is_some_and(|first| first.role == Role::User), "the user must speak first")?;
    require(call.messages.last().is_some_and(|last| last.role != Role::Assistant), "the assistant spoke last")?;
    let mut unanswered: Vec<&str> = Vec::new();
    for message in &call.messages {
        if let Some(id) = &message.answers {
            let asked = unanswered.iter().position(|open| open == id);
            unanswered.remove(asked.ok_or_else(|| format!("the result for {id} answers no open call"))?);
            continue;
        }
        require(unanswered.is_empty(), &format!("these calls have no result: {unanswered:?}"))?;
        require(!message.text.is_empty() || !message.calls.is_empty(), "a message has no content")?;
        for used in &message.calls {
            require(!unanswered.contains(&used.id.as_str()), "call ids must be unique")?;
            require(serde_json::from_str::<Value>(&used.arguments).is_ok(), "a call's arguments are not JSON")?;
            let needs_reasoning = used.id.starts_with(&format!("{REASONED_CALL}{}_", call.model));
            require(message.has_reasoning || !needs_reasoning, "a turn's thoughts must be passed back")?;
            unanswered.push(&used.id);
        }
    }
    require(unanswered.is_empty(), &format!("these calls have no result: {unanswered:?}"))
}
