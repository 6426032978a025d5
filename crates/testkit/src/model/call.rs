//! A request to the model, in the same shape whichever protocol carried it.

use axum::http::HeaderMap;
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Chat,
    Responses,
    Messages,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    User,
    Assistant,
    Tool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Message {
    pub role: Role,
    pub text: String,
    pub calls: Vec<ToolUse>,
    /// The id of the call that a tool's result answers.
    pub answers: Option<String>,
    /// Whether an assistant turn came back with its reasoning.
    pub has_reasoning: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ToolUse {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Debug, Clone)]
pub struct ModelCall {
    /// Counts from 0 over all the calls to one model.
    pub index: usize,
    pub protocol: Protocol,
    pub model: String,
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<String>,
    pub body: Value,
    pub raw: String,
    pub headers: HeaderMap,
}

impl ModelCall {
    /// How many times the model has spoken in this conversation.
    pub fn turn(&self) -> usize {
        self.texts(Role::Assistant).len()
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool == name)
    }

    /// Whether a verdict is wanted, with tools or without.
    pub fn is_judge(&self) -> bool {
        self.has_tool("submit_verdict") || (self.tools.is_empty() && self.system.contains("\"verdict\""))
    }

    /// Everything that the user has said.
    pub fn prompt(&self) -> String {
        self.texts(Role::User).join("\n\n")
    }

    pub fn last_text(&self) -> &str {
        self.messages.last().map_or("", |message| &message.text)
    }

    pub fn tool_results(&self) -> Vec<&str> {
        self.texts(Role::Tool)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn texts(&self, role: Role) -> Vec<&str> {
        self.messages.iter().filter(|message| message.role == role).map(|message| message.text.as_str()).collect()
    }

    pub(super) fn parse(protocol: Protocol, headers: HeaderMap, raw: String) -> Result<Self, String> {
        let body: Value = serde_json::from_str(&raw).map_err(|error| format!("the body is not JSON: {error}"))?;
        let (system, messages) = match protocol {
            Protocol::Chat => chat_history(list(&body["messages"]))?,
            Protocol::Responses => (text_of(&body["instructions"]), responses_history(list(&body["input"]))?),
            Protocol::Messages => (text_of(&body["system"]), messages_history(list(&body["messages"]))?),
        };
        let tools = list(&body["tools"])
            .iter()
            .map(|tool| required(if protocol == Protocol::Chat { &tool["function"] } else { tool }, "name"))
            .collect::<Result<_, _>>()?;
        Ok(Self { index: 0, protocol, model: required(&body, "model")?, system, messages, tools, body, raw, headers })
    }
}

impl Message {
    fn new(role: Role, text: String) -> Self {
        Self { role, text, calls: Vec::new(), answers: None, has_reasoning: false }
    }

    fn result(id: String, content: &Value) -> Self {
        Self { answers: Some(id), ..Self::new(Role::Tool, text_of(content)) }
    }
}

fn chat_history(entries: &[Value]) -> Result<(String, Vec<Message>), String> {
    let (mut system, mut messages) = (String::new(), Vec::new());
    for (position, entry) in entries.iter().enumerate() {
        let text = text_of(&entry["content"]);
        match required(entry, "role")?.as_str() {
            "system" if position == 0 => system = text,
            "user" => messages.push(Message::new(Role::User, text)),
            "tool" => messages.push(Message::result(required(entry, "tool_call_id")?, &entry["content"])),
            "assistant" => {
                let mut message = Message::new(Role::Assistant, text);
                message.has_reasoning = entry["reasoning_content"].is_string();
                if entry["tool_calls"].as_array().is_some_and(Vec::is_empty) {
                    return Err("tool_calls is an empty array".into());
                }
                for call in list(&entry["tool_calls"]) {
                    message.calls.push(tool_use(required(call, "id")?, &call["function"])?);
                }
                messages.push(message);
            }
            role => return Err(format!("unexpected role {role} at {position}")),
        }
    }
    Ok((system, messages))
}

fn responses_history(items: &[Value]) -> Result<Vec<Message>, String> {
    let mut messages: Vec<Message> = Vec::new();
    for item in items {
        let kind = item["type"].as_str().unwrap_or("message");
        if kind == "function_call_output" {
            messages.push(Message::result(required(item, "call_id")?, &item["output"]));
            continue;
        }
        if item["role"] == "user" {
            messages.push(Message::new(Role::User, text_of(&item["content"])));
            continue;
        }
        if messages.last().is_none_or(|last| last.role != Role::Assistant) {
            messages.push(Message::new(Role::Assistant, String::new()));
        }
        let turn = messages.last_mut().unwrap();
        match kind {
            "message" => turn.text += &text_of(&item["content"]),
            "function_call" => turn.calls.push(tool_use(required(item, "call_id")?, item)?),
            "reasoning" => turn.has_reasoning = required(item, "encrypted_content").map(|_| true)?,
            other => return Err(format!("unknown input item {other}")),
        }
    }
    Ok(messages)
}

fn messages_history(entries: &[Value]) -> Result<Vec<Message>, String> {
    let mut messages = Vec::new();
    for (position, entry) in entries.iter().enumerate() {
        let (role, name) = if position % 2 == 0 { (Role::User, "user") } else { (Role::Assistant, "assistant") };
        if entry["role"] != name {
            return Err(format!("roles must alternate; message {position} should be the {name}'s"));
        }
        let mut message = Message::new(role, text_of(&entry["content"]));
        let mut results = 0;
        for (place, block) in list(&entry["content"]).iter().enumerate() {
            match (required(block, "type")?.as_str(), role) {
                ("text", _) if !required(block, "text")?.trim().is_empty() => {}
                ("thinking", Role::Assistant) => message.has_reasoning = required(block, "signature").map(|_| true)?,
                ("tool_use", Role::Assistant) if block["input"].is_object() => message.calls.push(ToolUse {
                    id: required(block, "id")?,
                    name: required(block, "name")?,
                    arguments: block["input"].to_string(),
                }),
                ("tool_result", Role::User) if place == results => {
                    results += 1;
                    messages.push(Message::result(required(block, "tool_use_id")?, &block["content"]));
                }
                (kind, _) => return Err(format!("message {position} has a blank or misplaced {kind} block")),
            }
        }
        if results == 0 || !message.text.is_empty() {
            messages.push(message);
        }
    }
    Ok(messages)
}

fn tool_use(id: String, function: &Value) -> Result<ToolUse, String> {
    Ok(ToolUse { id, name: required(function, "name")?, arguments: required(function, "arguments")? })
}

fn required(object: &Value, field: &str) -> Result<String, String> {
    let text = object[field].as_str().filter(|text| !text.is_empty());
    text.map(str::to_owned).ok_or_else(|| format!("missing field `{field}`"))
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text_of(content: &Value) -> String {
    match content.as_str() {
        Some(text) => text.to_owned(),
        None => list(content).iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n\n"),
    }
}
