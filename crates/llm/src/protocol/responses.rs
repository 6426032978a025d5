//! OpenAI Responses, with nothing stored at the provider.

use bytes::Bytes;
use serde_json::{Value, json};

use super::request::{Request, Writer};
use super::{Decoder, Flow, SILENCE, Stop, Turn, add_call, arguments_text, count, list_of, text_of};
use crate::conversation::{Input, serialise};
use crate::ledger::Counts;

pub(super) fn write(request: &Request, out: &mut Writer) {
    let parameters = request.parameters;
    let fields = [
        ("store", json!(false)),
        ("max_output_tokens", json!(request.output_cap)),
        ("include", json!(parameters.encrypted_reasoning.then_some(["reasoning.encrypted_content"]))),
        ("reasoning", json!(parameters.effort.as_ref().map(|effort| json!({"effort": effort})))),
        ("text", json!(request.wants_json().then(|| json!({"format": {"type": "json_object"}})))),
    ];
    request.write_fields(out, fields);
    // Strict mode, the default here, would make every optional argument required.
    request.write_tools(out, br#"{"type":"function","strict":false,"#, b"parameters", b"}");
    out.put(&[br#","instructions":""#, &request.conversation.system]);
    out.open(br#"","input":["#);
    request.write_history(out, write_input);
}

fn write_input(out: &mut Writer, input: &Input) {
    for result in &input.results {
        out.entry(&[br#"{"type":"function_call_output","call_id":""#, &result.call_id]);
        out.put(&[br#"","output":""#, result.text(), br#""}"#]);
    }
    out.user_message(input);
}

#[derive(Default)]
pub(super) struct Assembly {
    items: Vec<Value>,
    /// Used only if the server never sends the finished message.
    streamed_text: String,
    stop: Option<Stop>,
}

impl Decoder for Assembly {
    fn event(&mut self, mut event: Value, counts: &mut Counts) -> Flow {
        match text_of(&event["type"]) {
            "response.output_text.delta" => self.streamed_text += text_of(&event["delta"]),
            "response.output_item.done" => self.items.push(event["item"].take()),
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                let status = kind.trim_start_matches("response.");
                self.conclude(event["response"]["status"].as_str().unwrap_or(status), &event["response"], counts);
                return Flow::Ended;
            }
            _ => {}
        }
        Flow::More
    }

    fn whole(&mut self, body: Value, counts: &mut Counts) {
        if body["output"].is_array() {
            self.conclude(body["status"].as_str().unwrap_or("completed"), &body, counts);
        }
    }

    fn finish(self: Box<Self>) -> Option<Turn> {
        let Self { mut items, streamed_text, stop } = *self;
        let mut stop = stop?;
        if !streamed_text.is_empty() && !items.iter().any(|item| item["type"] == "message") {
            items.push(message(&streamed_text));
        }
        let (mut text, mut calls) = (String::new(), Vec::new());
        items.retain_mut(|item| match text_of(&item["type"]) {
            "message" => {
                let before = text.len();
                for part in list_of(&item["content"]) {
                    text += text_of(&part["text"]);
                    if part["type"] == "refusal" {
                        stop = Stop::Refused(text_of(&part["refusal"]).to_owned());
                    }
                }
                text.len() > before
            }
            "function_call" => {
                let arguments = arguments_text(&item["arguments"]);
                let call = add_call(&mut calls, text_of(&item["call_id"]), text_of(&item["name"]), &arguments);
                (item["call_id"], item["name"], item["arguments"]) =
                    (call.id.into(), call.name.into(), call.arguments.into());
                true
            }
            kind => kind == "reasoning",
        });
        // Reasoning is accepted only together with the item that it led to.
        while items.last().is_some_and(|item| item["type"] == "reasoning") {
            items.pop();
        }
        if items.is_empty() {
            items.push(message(SILENCE));
        }
        let with_reasoning = entries(&items);
        items.retain(|item| item["type"] != "reasoning");
        // An id ties an item to the reasoning that came before it.
        items.iter_mut().filter_map(Value::as_object_mut).for_each(|item| drop(item.remove("id")));
        Some(Turn::new(&text, calls, stop, with_reasoning, entries(&items)))
    }
}

impl Assembly {
    fn conclude(&mut self, status: &str, response: &Value, counts: &mut Counts) {
        let output = list_of(&response["output"]);
        if output.len() > self.items.len() {
            self.items = output.to_vec();
        }
        self.stop = match (status, text_of(&response["incomplete_details"]["reason"])) {
            ("completed", _) => Some(Stop::Finished),
            ("incomplete", "content_filter") => Some(Stop::filtered()),
            ("incomplete", _) => Some(Stop::OutputCap),
            _ => None,
        };
        let usage = &response["usage"];
        *counts = Counts {
            input: count(&usage["input_tokens"]),
            cached: count(&usage["input_tokens_details"]["cached_tokens"]),
            cache_written: count(&usage["input_tokens_details"]["cache_write_tokens"]),
            output: count(&usage["output_tokens"]),
            reasoning: count(&usage["output_tokens_details"]["reasoning_tokens"]),
        };
    }
}

fn message(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text, "annotations": []}]})
}

/// The items without the brackets of a list.
fn entries(items: &[Value]) -> Bytes {
    let list = serialise(items);
    list.slice(1..list.len() - 1)
}
