//! Anthropic Messages. The cache has breakpoints after the system prompt and the shared prefix, which never move,
//! and an automatic one that follows the end of the history.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::{Value, json};

use super::request::{Request, Writer};
use super::{Decoder, Flow, SILENCE, Stop, Turn, add_call, append, arguments_text, count, list_of, text_of};
use crate::conversation::{Input, serialise};
use crate::ledger::Counts;

const TEXT_BLOCK: &[u8] = br#"{"type":"text","text":""#;
const END_WITH_BREAKPOINT: &[u8] = br#"","cache_control":{"type":"ephemeral"}}"#;

pub(super) fn write(request: &Request, out: &mut Writer) {
    let effort = request.parameters.effort.as_ref();
    let fields = [
        ("max_tokens", json!(request.output_cap)),
        ("thinking", json!(effort.map(|_| json!({"type": "adaptive"})))),
        ("output_config", json!(effort.map(|effort| json!({"effort": effort})))),
    ];
    request.write_fields(out, fields);
    request.write_tools(out, b"{", b"input_schema", b"}");
    if !request.conversation.system.is_empty() {
        out.put(&[br#","system":["#, TEXT_BLOCK, &request.conversation.system, END_WITH_BREAKPOINT, b"]"]);
    }
    out.open(br#","messages":["#);
    request.write_history(out, write_input);
}

fn write_input(out: &mut Writer, input: &Input) {
    out.entry(&[]);
    out.open(br#"{"role":"user","content":["#);
    for result in &input.results {
        out.entry(&[br#"{"type":"tool_result","tool_use_id":""#, &result.call_id]);
        out.put(&[br#"","content":""#, result.text(), br#""}"#]);
    }
    for user in &input.texts {
        out.entry(&[TEXT_BLOCK, &user.text, if user.ends_shared_prefix { END_WITH_BREAKPOINT } else { br#""}"# }]);
    }
    out.put(&[b"]}"]);
}

#[derive(Default)]
pub(super) struct Assembly {
    /// Objects, by index.
    blocks: BTreeMap<u64, Value>,
    stop_reason: Option<String>,
    has_ended: bool,
    uncached_input: Option<u64>,
}

impl Decoder for Assembly {
    fn event(&mut self, mut event: Value, counts: &mut Counts) -> Flow {
        let index = event["index"].as_u64().unwrap_or(0);
        match text_of(&event["type"]) {
            // Its count of output is a placeholder.
            "message_start" => self.count_input(&event["message"]["usage"], counts),
            "content_block_start" if event["content_block"].is_object() => {
                self.blocks.insert(index, event["content_block"].take());
            }
            "content_block_delta" => {
                let block = self.blocks.entry(index).or_insert_with(|| json!({"type": "text"}));
                for field in ["text", "partial_json", "thinking", "signature"] {
                    if let Some(more) = event["delta"][field].as_str() {
                        append(block, field, more);
                    }
                }
            }
            "message_delta" => self.conclude(&event["delta"], &event["usage"], counts),
            "message_stop" => {
                self.has_ended = true;
                return Flow::Ended;
            }
            _ => {}
        }
        Flow::More
    }

    fn done(&mut self) {
        self.has_ended = self.stop_reason.is_some();
    }

    fn whole(&mut self, body: Value, counts: &mut Counts) {
        self.blocks = (0..).zip(list_of(&body["content"]).iter().filter(|block| block.is_object()).cloned()).collect();
        self.conclude(&body, &body["usage"], counts);
        self.has_ended = body["content"].is_array();
    }

    fn finish(self: Box<Self>) -> Option<Turn> {
        let stop = match self.stop_reason.as_deref() {
            _ if !self.has_ended => return None,
            Some("max_tokens" | "pause_turn") => Stop::OutputCap,
            Some("model_context_window_exceeded") => Stop::WindowFull,
            Some("refusal") => Stop::filtered(),
            _ => Stop::Finished,
        };
        let (mut text, mut calls) = (String::new(), Vec::new());
        let (mut full, mut plain) = (Vec::new(), Vec::new());
        for block in self.blocks.values() {
            let entry = match text_of(&block["type"]) {
                "thinking" | "redacted_thinking" => {
                    full.push(serialise(block));
                    continue;
                }
                "text" if !text_of(&block["text"]).trim().is_empty() => {
                    text += text_of(&block["text"]);
                    serialise(&json!({"type": "text", "text": block["text"]}))
                }
                "tool_use" => {
                    let streamed = Some(&block["partial_json"]).filter(|json| !text_of(json).is_empty());
                    let arguments = arguments_text(streamed.unwrap_or(&block["input"]));
                    let call = add_call(&mut calls, text_of(&block["id"]), text_of(&block["name"]), &arguments);
                    // Spliced in as written, since thinking is signed together with what precedes it.
                    let (id, name, input) = (json!(call.id), json!(call.name), call.arguments);
                    format!(r#"{{"type":"tool_use","id":{id},"name":{name},"input":{input}}}"#).into()
                }
                _ => continue,
            };
            full.push(entry.clone());
            plain.push(entry);
        }
        if plain.is_empty() {
            plain.push(serialise(&json!({"type": "text", "text": SILENCE})));
            full.extend(plain.clone());
        }
        Some(Turn::new(&text, calls, stop, assistant_message(&full), assistant_message(&plain)))
    }
}

impl Assembly {
    fn conclude(&mut self, message: &Value, usage: &Value, counts: &mut Counts) {
        if let Some(reason) = message["stop_reason"].as_str() {
            self.stop_reason = Some(reason.to_owned());
        }
        self.count_input(usage, counts);
        counts.output = count(&usage["output_tokens"]).or(counts.output);
        counts.reasoning = count(&usage["output_tokens_details"]["thinking_tokens"]).or(counts.reasoning);
    }

    /// Here `input_tokens` leaves out what the cache read or wrote. Counts only grow, though later events may omit them.
    fn count_input(&mut self, usage: &Value, counts: &mut Counts) {
        self.uncached_input = count(&usage["input_tokens"]).max(self.uncached_input);
        counts.cached = count(&usage["cache_read_input_tokens"]).max(counts.cached);
        counts.cache_written = count(&usage["cache_creation_input_tokens"]).max(counts.cache_written);
        let through_cache = counts.cached.unwrap_or(0) + counts.cache_written.unwrap_or(0);
        counts.input = self.uncached_input.map(|uncached| uncached + through_cache);
    }
}

fn assistant_message(blocks: &[Bytes]) -> Bytes {
    [br#"{"role":"assistant","content":["#.as_slice(), &blocks.join(&b','), b"]}"].concat().into()
}
