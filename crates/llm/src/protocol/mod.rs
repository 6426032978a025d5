//! The three wire protocols. Each module writes its requests and decodes its replies, and knows nothing of retries.

mod chat;
mod messages;
mod request;
mod responses;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::Value;

pub(crate) use request::Request;

use crate::ledger::Counts;
use crate::{Reply, ToolCall};

/// Stands for an empty turn in the history, where providers refuse one.
const SILENCE: &str = "(no reply)";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    /// OpenAI Chat Completions, which most servers imitate.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Messages,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Messages];

    /// Its value in `LLM_API`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Messages => "messages",
        }
    }

    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Responses => "/responses",
            Self::Messages => "/messages",
        }
    }

    pub(crate) fn decoder(self) -> Box<dyn Decoder> {
        match self {
            Self::Chat => Box::<chat::Assembly>::default(),
            Self::Responses => Box::<responses::Assembly>::default(),
            Self::Messages => Box::<messages::Assembly>::default(),
        }
    }
}

impl std::fmt::Display for Api {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

/// Builds a turn from JSON objects, ignoring what it does not know.
pub(crate) trait Decoder: Send {
    fn event(&mut self, event: Value, counts: &mut Counts) -> Flow;
    /// The stream said `[DONE]`.
    fn done(&mut self) {}
    /// The whole reply came as one body.
    fn whole(&mut self, body: Value, counts: &mut Counts);
    /// None unless the provider said that the reply was complete.
    fn finish(self: Box<Self>) -> Option<Turn>;
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    More,
    Ended,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Turn {
    pub reply: Reply,
    pub stop: Stop,
    /// The turn as entries of the protocol's history.
    pub with_reasoning: Bytes,
    pub without_reasoning: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Stop {
    Finished,
    OutputCap,
    WindowFull,
    Refused(String),
}

impl Turn {
    fn new(text: &str, calls: Vec<ToolCall>, stop: Stop, with_reasoning: Bytes, without_reasoning: Bytes) -> Self {
        let without_reasoning =
            if without_reasoning == with_reasoning { with_reasoning.clone() } else { without_reasoning };
        Self {
            reply: Reply { text: without_thoughts(text).to_owned(), calls },
            stop,
            with_reasoning,
            without_reasoning,
        }
    }
}

impl Stop {
    fn filtered() -> Self {
        Self::Refused("the provider's content filter stopped it".into())
    }
}

/// Open models on plain servers put their reasoning in the text.
fn without_thoughts(text: &str) -> &str {
    match text.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once("</think>").map_or("", |(_, answer)| answer.trim_start()),
        None => text,
    }
}

/// Adds a call, making up for what weak servers leave out or repeat. Gives it back as the history should have it:
/// providers refuse a history that holds a call with no name, or with arguments that are not an object.
fn add_call(calls: &mut Vec<ToolCall>, id: &str, name: &str, arguments: &str) -> ToolCall {
    let id = if id.is_empty() || calls.iter().any(|call| call.id == id) {
        // Nine letters and digits, the only form that every provider takes.
        std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
    } else {
        id.to_owned()
    };
    let name = if name.is_empty() { "unnamed" } else { name };
    let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
    let call = ToolCall { id, name: name.to_owned(), arguments: arguments.to_owned() };
    calls.push(call.clone());
    let is_object = arguments.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(arguments).is_ok();
    if is_object { call } else { ToolCall { arguments: "{}".into(), ..call } }
}

/// Arguments are meant to be a string of JSON, but some servers send the object itself.
fn arguments_text(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Extends a string field of an object.
fn append(object: &mut Value, field: &str, more: &str) {
    match &mut object[field] {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}

/// A token count, bounded so that sums of them cannot overflow.
fn count(value: &Value) -> Option<u64> {
    value.as_u64().filter(|count| *count < 1 << 40)
}
