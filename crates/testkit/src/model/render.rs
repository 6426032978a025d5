//! Puts a scripted reply into each protocol's events, or its one JSON body.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::{HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::reply::{Counts, Ending, error_body};
use super::{InFlight, ModelCall, ModelReply, Protocol, ToolUse};

/// Starts the ids of calls that came with reasoning, so that a later request can be checked without state.
pub(super) const REASONED_CALL: &str = "call_reasoned_";

struct Turn {
    text: String,
    calls: Vec<ToolUse>,
    reasoning: Option<String>,
    ending: Ending,
    usage: Option<(u64, u64)>,
}

struct Rendered {
    events: Vec<Value>,
    /// The events that say the reply is complete.
    closing: Vec<Value>,
    whole: Value,
}

pub(super) fn json_response(status: u16, body: &Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response()
}

pub(super) fn response(call: &ModelCall, reply: ModelReply, in_flight: InFlight) -> Response {
    let mut response = match &reply.verbatim {
        Some((status, body)) => {
            let kind = if body.starts_with(['{', '[']) { "application/json" } else { "text/event-stream" };
            (StatusCode::from_u16(*status).unwrap(), [("content-type", kind)], body.clone()).into_response()
        }
        None => generated(call, &reply, in_flight),
    };
    for (name, value) in reply.headers {
        response.headers_mut().insert(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
    }
    response
}

fn generated(call: &ModelCall, reply: &ModelReply, in_flight: InFlight) -> Response {
    let turn = Turn::new(call, reply);
    let Rendered { mut events, closing, whole } = match call.protocol {
        Protocol::Chat => chat(&turn, call.body["stream_options"]["include_usage"] == true),
        Protocol::Responses => responses(&turn),
        Protocol::Messages => messages(&turn),
    };
    if reply.as_json || call.body["stream"] != true {
        return json_response(200, &whole);
    }
    match &turn.ending {
        Ending::Broken | Ending::Stalled => {}
        Ending::Error(message) => events.push(error_body(message)),
        _ => events.extend(closing),
    }
    let frames = events.into_iter().map(|event| match (event.as_str(), event["type"].as_str()) {
        (Some(bare), _) => format!("data: {bare}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    });
    let hang = stream::pending().take(usize::from(turn.ending == Ending::Stalled));
    let body = stream::iter(frames).chain(hang).map(move |frame| {
        let _until_the_body_ends = &in_flight;
        Ok::<_, Infallible>(frame)
    });
    ([("content-type", "text/event-stream")], Body::from_stream(body)).into_response()
}

impl Turn {
    fn new(call: &ModelCall, reply: &ModelReply) -> Self {
        let prefix = if reply.reasoning.is_some() { format!("{REASONED_CALL}{}_", call.model) } else { "call_".into() };
        let mut text = reply.text.clone();
        let mut calls = Vec::new();
        for (place, (name, arguments)) in reply.calls.iter().cloned().enumerate() {
            if call.tools.is_empty() {
                text += &arguments;
            } else {
                calls.push(ToolUse { id: format!("{prefix}{}_{place}", call.index), name, arguments });
            }
        }
        let produced = text.len() + calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let usage = match reply.usage {
            Counts::BySize => Some((call.raw.len() as u64 / 4, produced as u64 / 4 + 1)),
            Counts::Given(input, output) => Some((input, output)),
            Counts::Missing => None,
        };
        Self { text, calls, reasoning: reply.reasoning.clone(), ending: reply.ending.clone(), usage }
    }

    fn stop_reason(&self, [done, called, truncated, refused]: [&'static str; 4]) -> &'static str {
        match self.ending {
            Ending::Truncated => truncated,
            Ending::Refused => refused,
            _ if self.calls.is_empty() => done,
            _ => called,
        }
    }
}

/// Text arrives in pieces, which a client has to join.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first, second].into_iter().filter(|piece| !piece.is_empty())
}

fn chat(turn: &Turn, include_usage: bool) -> Rendered {
    let chunk = |delta: Value| json!({"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
    let field = if turn.ending == Ending::Refused { "refusal" } else { "content" };
    let mut message = json!({"role": "assistant", field: turn.text});
    let mut events = vec![chunk(json!({"role": "assistant", "content": null}))];
    if let Some(reasoning) = &turn.reasoning {
        message["reasoning_content"] = json!(reasoning);
        events.extend(pieces(reasoning).map(|piece| chunk(json!({"reasoning_content": piece}))));
    }
    events.extend(pieces(&turn.text).map(|piece| chunk(json!({field: piece}))));
    let described = |call: &ToolUse, arguments: &str| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
    for (index, call) in turn.calls.iter().enumerate() {
        let mut opening = described(call, "");
        opening["index"] = json!(index);
        events.push(chunk(json!({"tool_calls": [opening]})));
        let more = |piece| chunk(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}));
        events.extend(pieces(&call.arguments).map(more));
    }
    if !turn.calls.is_empty() {
        message["tool_calls"] = turn.calls.iter().map(|call| described(call, &call.arguments)).collect();
    }
    let reason = turn.stop_reason(["stop", "tool_calls", "length", "stop"]);
    let usage = turn.usage.map(|(input, output)| json!({"prompt_tokens": input, "completion_tokens": output}));
    let mut closing = vec![json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})];
    closing.extend(usage.iter().filter(|_| include_usage).map(|usage| json!({"choices": [], "usage": usage})));
    closing.push(json!("[DONE]"));
    let whole = json!({"choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage});
    Rendered { events, closing, whole }
}

fn responses(turn: &Turn) -> Rendered {
    let mut items = Vec::new();
    if let Some(reasoning) = &turn.reasoning {
        items.push(json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": reasoning}));
    }
    if !turn.text.is_empty() {
        let part = match turn.ending {
            Ending::Refused => json!({"type": "refusal", "refusal": turn.text}),
            _ => json!({"type": "output_text", "text": turn.text, "annotations": []}),
        };
        items.push(
            json!({"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": [part]}),
        );
    }
    items.extend(turn.calls.iter().map(|call| {
        json!({"type": "function_call", "id": format!("fc_{}", call.id), "call_id": call.id, "name": call.name, "arguments": call.arguments})
    }));
    let mut events = vec![json!({"type": "response.created", "response": {"status": "in_progress", "error": null}})];
    for (index, item) in items.iter().enumerate() {
        events
            .push(json!({"type": "response.output_item.added", "output_index": index, "item": {"type": item["type"]}}));
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    let status = turn.stop_reason(["completed", "completed", "incomplete", "completed"]);
    let whole = json!({
        "object": "response", "status": status, "output": items, "error": null,
        "incomplete_details": (status == "incomplete").then(|| json!({"reason": "max_output_tokens"})),
        "usage": turn.usage.map(|(input, output)| json!({"input_tokens": input, "output_tokens": output})),
    });
    Rendered { events, closing: vec![json!({"type": format!("response.{status}"), "response": whole})], whole }
}

fn messages(turn: &Turn) -> Rendered {
    // Each block: how it starts, its deltas, and how it ends up.
    let mut blocks: Vec<(Value, Vec<Value>, Value)> = Vec::new();
    if let Some(reasoning) = &turn.reasoning {
        let mut deltas: Vec<_> =
            pieces(reasoning).map(|piece| json!({"type": "thinking_delta", "thinking": piece})).collect();
        deltas.push(json!({"type": "signature_delta", "signature": "signed"}));
        let block =
            |thinking: &str, signature: &str| json!({"type": "thinking", "thinking": thinking, "signature": signature});
        blocks.push((block("", ""), deltas, block(reasoning, "signed")));
    }
    if !turn.text.is_empty() {
        let deltas = pieces(&turn.text).map(|piece| json!({"type": "text_delta", "text": piece})).collect();
        blocks.push((json!({"type": "text", "text": ""}), deltas, json!({"type": "text", "text": turn.text})));
    }
    for call in &turn.calls {
        let deltas = pieces(&call.arguments).map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
        let block = |input: Value| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input});
        blocks.push((
            block(json!({})),
            deltas.collect(),
            block(serde_json::from_str(&call.arguments).unwrap_or_default()),
        ));
    }
    let usage = |output: Option<u64>| {
        turn.usage.map(|(input, all)| json!({"input_tokens": input, "output_tokens": output.unwrap_or(all)}))
    };
    let mut events = vec![
        json!({"type": "message_start", "message": {"type": "message", "role": "assistant", "content": [], "usage": usage(Some(1))}}),
        json!({"type": "ping"}),
    ];
    let mut content = Vec::new();
    for (index, (start, deltas, finished)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
        content.push(finished);
    }
    let reason = turn.stop_reason(["end_turn", "tool_use", "max_tokens", "refusal"]);
    let final_usage = turn.usage.map(|(_, output)| json!({"output_tokens": output}));
    let closing = vec![
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": final_usage}),
        json!({"type": "message_stop"}),
    ];
    let whole = json!({"type": "message", "role": "assistant", "content": content, "stop_reason": reason, "usage": usage(None)});
    Rendered { events, closing, whole }
}
