//! OpenAI Chat Completions.

use serde_json::{Map, Value, json};

use super::request::{Request, Writer};
use super::{Decoder, Flow, SILENCE, Stop, Turn, add_call, append, arguments_text, count, list_of, text_of};
use crate::conversation::{Input, serialise};
use crate::ledger::Counts;
use crate::provider::Provider;

/// No real reply comes near this, and it bounds the search for the call that a piece belongs to.
const MOST_CALLS: usize = 512;

pub(super) fn write(request: &Request, out: &mut Writer) {
    let parameters = request.parameters;
    let effort = match (&parameters.effort, request.endpoint.provider) {
        // Not excluded, because it has to be passed back.
        (Some(effort), Provider::OpenRouter) => ("reasoning", json!({"effort": effort, "exclude": false})),
        (effort, _) => ("reasoning_effort", json!(effort)),
    };
    let fields = [
        effort,
        (parameters.cap_field, json!(request.output_cap)),
        ("stream_options", json!(parameters.usage_in_stream.then(|| json!({"include_usage": true})))),
        ("response_format", json!(request.wants_json().then(|| json!({"type": "json_object"})))),
    ];
    request.write_fields(out, fields);
    request.write_tools(out, br#"{"type":"function","function":{"#, b"parameters", b"}}");
    out.open(br#","messages":["#);
    if !request.conversation.system.is_empty() {
        out.entry(&[br#"{"role":"system","content":""#, &request.conversation.system, br#""}"#]);
    }
    request.write_history(out, write_input);
}

fn write_input(out: &mut Writer, input: &Input) {
    for result in &input.results {
        out.entry(&[
            br#"{"role":"tool","tool_call_id":""#,
            &result.call_id,
            br#"","content":""#,
            result.text(),
            br#""}"#,
        ]);
    }
    out.user_message(input);
}

#[derive(Default)]
pub(super) struct Assembly {
    text: String,
    refusal: String,
    calls: Vec<PartialCall>,
    /// An object of whichever reasoning fields the provider sent, to go back under the same names.
    reasoning: Value,
    details: Vec<Value>,
    finish_reason: Option<String>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Gemini's thought signature.
    extra_content: Value,
}

impl Decoder for Assembly {
    fn event(&mut self, event: Value, counts: &mut Counts) -> Flow {
        let choice = &event["choices"][0];
        match &choice["delta"] {
            Value::Null => self.absorb(&choice["message"], true),
            delta => self.absorb(delta, false),
        }
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            // A later chunk may say "stop" again, which must not hide that the reply was cut.
            if self.finish_reason.as_deref().is_none_or(|earlier| earlier == "stop" || earlier == "tool_calls") {
                self.finish_reason = Some(reason.to_lowercase());
            }
        }
        if let Some(usage) = [&event["usage"], &event["x_groq"]["usage"]].into_iter().find(|usage| usage.is_object()) {
            *counts = read_usage(usage);
        }
        Flow::More
    }

    fn done(&mut self) {
        if !self.text.is_empty() || !self.calls.is_empty() {
            self.finish_reason.get_or_insert_with(|| "stop".into());
        }
    }

    fn whole(&mut self, body: Value, counts: &mut Counts) {
        let has_message = body["choices"][0]["message"].is_object();
        self.event(body, counts);
        if has_message {
            self.finish_reason.get_or_insert_with(|| "stop".into());
        }
    }

    fn finish(self: Box<Self>) -> Option<Turn> {
        let stop = match self.finish_reason?.to_ascii_lowercase().as_str() {
            reason if reason.contains("malformed_function_call") => return None,
            "error" | "abort" | "insufficient_system_resource" => return None,
            "length" | "max_tokens" => Stop::OutputCap,
            "model_length" | "model_context_window_exceeded" => Stop::WindowFull,
            _ if !self.refusal.is_empty() => Stop::Refused(self.refusal),
            "refusal" | "safety" | "recitation" | "prohibited_content" => Stop::filtered(),
            reason if reason.starts_with("content_filter") => Stop::filtered(),
            _ => Stop::Finished,
        };
        let is_silent = self.calls.is_empty() && self.text.trim().is_empty();
        let mut plain = json!({"role": "assistant", "content": if is_silent { SILENCE } else { &self.text }});
        let (mut calls, mut entries) = (Vec::new(), Vec::new());
        for partial in &self.calls {
            let call = add_call(&mut calls, &partial.id, &partial.name, &partial.arguments);
            entries.push(json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}));
        }
        if !entries.is_empty() {
            plain["tool_calls"] = entries.into();
            if self.text.is_empty() {
                plain["content"] = Value::Null;
            }
        }
        let mut full = plain.clone();
        for (place, partial) in self.calls.into_iter().enumerate().filter(|(_, call)| !call.extra_content.is_null()) {
            full["tool_calls"][place]["extra_content"] = partial.extra_content;
        }
        for (field, value) in self.reasoning.as_object().unwrap_or(&Map::new()) {
            full[field] = value.clone();
        }
        if !self.details.is_empty() {
            full["reasoning_details"] = self.details.into();
        }
        Some(Turn::new(&self.text, calls, stop, serialise(&full), serialise(&plain)))
    }
}

impl Assembly {
    fn absorb(&mut self, delta: &Value, is_whole: bool) {
        self.text += text_of(&delta["content"]);
        let parts = list_of(&delta["content"]).iter().filter(|part| part["type"] == "text");
        self.text.extend(parts.map(|part| text_of(&part["text"])));
        self.refusal += text_of(&delta["refusal"]);
        for field in ["reasoning_content", "reasoning"] {
            if let Some(more) = delta[field].as_str() {
                append(&mut self.reasoning, field, more);
            }
        }
        if delta["extra_content"].is_object() {
            self.reasoning["extra_content"] = delta["extra_content"].clone();
        }
        for detail in list_of(&delta["reasoning_details"]) {
            if is_whole || !self.details.last_mut().is_some_and(|last| continue_detail(last, detail)) {
                self.details.push(detail.clone());
            }
        }
        list_of(&delta["tool_calls"]).iter().for_each(|piece| self.absorb_call(piece, is_whole));
    }

    /// Pieces are grouped by index. Some servers give none, or 0 to every call; then a name with a new id starts one.
    fn absorb_call(&mut self, piece: &Value, is_whole: bool) {
        let (index, id, name) = (piece["index"].as_u64(), text_of(&piece["id"]), text_of(&piece["function"]["name"]));
        let same_index = self.calls.iter().rposition(|call| index.is_none() || call.index == index);
        let place = same_index.filter(|&place| {
            let call = &self.calls[place];
            let is_another = if id.is_empty() { index.is_none() } else { !call.id.is_empty() && call.id != id };
            !is_whole && (name.is_empty() || !is_another)
        });
        if place.is_none() && self.calls.len() == MOST_CALLS {
            self.finish_reason = Some("length".into());
            return;
        }
        let place = place.unwrap_or_else(|| {
            self.calls.push(PartialCall { index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[place];
        if call.id.is_empty() {
            call.id = id.to_owned();
        }
        if call.name != name {
            call.name += name;
        }
        call.arguments += &arguments_text(&piece["function"]["arguments"]);
        if !piece["extra_content"].is_null() {
            call.extra_content = piece["extra_content"].clone();
        }
    }
}

/// OpenRouter streams a block of reasoning in pieces, with its signature last, and wants the block back whole.
fn continue_detail(block: &mut Value, piece: &Value) -> bool {
    let field = match text_of(&piece["type"]) {
        "reasoning.text" => "text",
        "reasoning.summary" => "summary",
        _ => return false,
    };
    let same_id = piece["id"].is_null() || block["id"].is_null() || piece["id"] == block["id"];
    let is_open = text_of(&block["signature"]).is_empty();
    if !(same_id && is_open && block["type"] == piece["type"] && block["index"] == piece["index"]) {
        return false;
    }
    for (name, value) in piece.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        if name == field {
            append(block, field, text_of(value));
        } else {
            block[name] = value.clone();
        }
    }
    true
}

fn read_usage(usage: &Value) -> Counts {
    let input = count(&usage["prompt_tokens"]);
    // Gemini counts thinking only in the total.
    let beyond_input = count(&usage["total_tokens"]).zip(input).map(|(total, input)| total.saturating_sub(input));
    let details = &usage["prompt_tokens_details"];
    Counts {
        input,
        cached: count(&details["cached_tokens"]).or(count(&usage["prompt_cache_hit_tokens"])),
        cache_written: count(&details["cache_write_tokens"]),
        output: count(&usage["completion_tokens"]).map(|output| output.max(beyond_input.unwrap_or(0))),
        reasoning: count(&usage["completion_tokens_details"]["reasoning_tokens"]),
    }
}
