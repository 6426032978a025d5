//! A history that only grows. Each piece is serialised once, and clones share the bytes.

use bytes::Bytes;
use serde::Serialize;

use crate::truncation::PromptSize;

#[derive(Debug, Clone, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema of type `object`.
    pub parameters: serde_json::Value,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so not always JSON.
    pub arguments: String,
}

/// What the model said, without its reasoning. It may have said nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
}

#[derive(Debug, Clone)]
pub struct Conversation {
    pub(crate) system: Escaped,
    pub(crate) tools: Vec<ToolSpec>,
    pub(crate) rounds: Vec<Round>,
    /// What the model has not answered yet.
    pub(crate) open: Input,
    pub(crate) expects_json: bool,
    pub(crate) size: PromptSize,
}

/// The inside of a JSON string.
pub(crate) type Escaped = Bytes;

#[derive(Debug, Clone)]
pub(crate) struct ToolSpec {
    pub name: Escaped,
    pub description: Escaped,
    pub schema: Bytes,
}

#[derive(Debug, Clone)]
pub(crate) struct Round {
    pub input: Input,
    pub answer: Answer,
}

/// All that comes between two of the model's turns. Providers want the results first and the text in one message.
#[derive(Debug, Clone, Default)]
pub(crate) struct Input {
    pub results: Vec<ToolResult>,
    pub texts: Vec<UserText>,
}

#[derive(Debug, Clone)]
pub(crate) struct ToolResult {
    pub call_id: Escaped,
    text: Option<Escaped>,
}

#[derive(Debug, Clone)]
pub(crate) struct UserText {
    pub text: Escaped,
    pub ends_shared_prefix: bool,
}

/// One of the model's turns, as entries of its protocol's history.
#[derive(Debug, Clone)]
pub(crate) struct Answer {
    pub model: usize,
    pub with_reasoning: Bytes,
    pub without_reasoning: Bytes,
}

impl Conversation {
    /// With no tools, requests are plain ones.
    pub fn new(system: &str, tools: Vec<Tool>) -> Self {
        let spec = |tool: Tool| ToolSpec {
            name: escape(&tool.name),
            description: escape(&tool.description),
            schema: serialise(&tool.parameters),
        };
        let mut size = PromptSize::default();
        size.add(system);
        let tools = tools.into_iter().map(spec).collect();
        Self { system: escape(system), tools, rounds: Vec::new(), open: Input::default(), expects_json: false, size }
    }

    /// Asks for the provider's JSON mode. Providers insist that the user's text has the word "JSON" in it.
    pub fn expect_json(&mut self) {
        self.expects_json = true;
    }

    pub fn push_user(&mut self, text: impl AsRef<str>) {
        let text = text.as_ref();
        if !text.trim().is_empty() {
            self.size.add(text);
            self.open.texts.push(UserText { text: escape(text), ends_shared_prefix: false });
        }
    }

    /// Says that other conversations begin with all that has been pushed so far, so that it is worth caching.
    pub fn mark_shared_prefix(&mut self) {
        let last = self.open.texts.len();
        for (place, text) in (1..).zip(&mut self.open.texts) {
            text.ends_shared_prefix = place == last && self.rounds.is_empty();
        }
    }

    /// Answers a call of the last reply. A call that is left unanswered is reported to the model as not run.
    pub fn push_tool_result(&mut self, call_id: &str, text: impl AsRef<str>) {
        let text = Some(text.as_ref()).filter(|text| !text.trim().is_empty()).unwrap_or("(no output)");
        let call_id = escape(call_id);
        if let Some(result) = self.open.results.iter_mut().find(|result| result.call_id == call_id) {
            self.size.add(text);
            result.text = Some(escape(text));
        }
    }

    /// Roughly the size of the next request.
    pub fn bytes(&self) -> usize {
        let tools = self.tools.iter().map(|tool| tool.name.len() + tool.description.len() + tool.schema.len());
        let rounds = self.rounds.iter().map(|round| round.input.bytes() + round.answer.with_reasoning.len());
        self.system.len() + tools.chain(rounds).sum::<usize>() + self.open.bytes()
    }

    pub(crate) fn push_answer(&mut self, answer: Answer, calls: &[ToolCall]) {
        let results = calls.iter().map(|call| ToolResult { call_id: escape(&call.id), text: None }).collect();
        let input = std::mem::replace(&mut self.open, Input { results, texts: Vec::new() });
        self.rounds.push(Round { input, answer });
    }
}

impl Input {
    fn bytes(&self) -> usize {
        let results = self.results.iter().map(|result| result.text().len());
        results.chain(self.texts.iter().map(|user| user.text.len())).sum()
    }
}

impl ToolResult {
    pub(crate) fn text(&self) -> &[u8] {
        self.text.as_deref().unwrap_or(b"This call was not run.")
    }
}

pub(crate) fn serialise(value: &(impl Serialize + ?Sized)) -> Bytes {
    serde_json::to_vec(value).expect("text and JSON values always serialise").into_boxed_slice().into()
}

fn escape(text: &str) -> Escaped {
    let quoted = serialise(text);
    quoted.slice(1..quoted.len() - 1)
}
