//! What a script tells the model to answer.

use std::time::Duration;

use serde_json::{Value, json};

#[derive(Debug, Clone, Default)]
pub struct ModelReply {
    pub(super) text: String,
    /// Each call's name and arguments.
    pub(super) calls: Vec<(String, String)>,
    pub(super) reasoning: Option<String>,
    pub(super) ending: Ending,
    pub(super) usage: Counts,
    pub(super) delay: Duration,
    pub(super) headers: Vec<(String, String)>,
    pub(super) as_json: bool,
    /// A status and body to send in place of all that.
    pub(super) verbatim: Option<(u16, String)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) enum Ending {
    #[default]
    Complete,
    Truncated,
    Refused,
    Broken,
    Stalled,
    Error(String),
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) enum Counts {
    #[default]
    BySize,
    Given(u64, u64),
    Missing,
}

pub(super) fn error_body(message: &str) -> Value {
    json!({"type": "error", "error": {"type": "api_error", "message": message}})
}

impl ModelReply {
    pub fn empty() -> Self {
        Self::default()
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// In a conversation without tools, the arguments come as the reply's text.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// A call whose arguments need not be JSON.
    pub fn raw_call(name: &str, arguments: &str) -> Self {
        Self { calls: vec![(name.into(), arguments.into())], ..Self::default() }
    }

    pub fn review(findings: Value) -> Self {
        Self::call("submit_review", json!({"findings": findings}))
    }

    pub fn confirm() -> Self {
        Self::call("submit_verdict", json!({"verdict": "confirmed", "reason": "The code does what the finding says."}))
    }

    pub fn reject(reason: &str) -> Self {
        Self::call("submit_verdict", json!({"verdict": "rejected", "reason": reason}))
    }

    pub fn refusal(text: impl Into<String>) -> Self {
        Self { ending: Ending::Refused, ..Self::text(text) }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::http(status, error_body(message))
    }

    pub fn http(status: u16, body: Value) -> Self {
        Self::verbatim(status, body.to_string())
    }

    /// These very bytes, such as a provider's own event stream.
    pub fn verbatim(status: u16, body: impl Into<String>) -> Self {
        Self { verbatim: Some((status, body.into())), ..Self::default() }
    }

    /// Status 200, some text, and then an error event.
    pub fn error_in_stream(message: &str) -> Self {
        Self { ending: Ending::Error(message.into()), ..Self::text("Let me") }
    }

    /// Never answers.
    pub fn stall() -> Self {
        Self::empty().after(Duration::from_secs(86_400))
    }

    pub fn and_call(mut self, name: &str, arguments: Value) -> Self {
        self.calls.push((name.into(), arguments.to_string()));
        self
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Ends as if it had reached the output cap.
    pub fn truncated(self) -> Self {
        Self { ending: Ending::Truncated, ..self }
    }

    /// The stream closes before its last events.
    pub fn broken(self) -> Self {
        Self { ending: Ending::Broken, ..self }
    }

    /// The stream hangs before its last events.
    pub fn stalled(self) -> Self {
        Self { ending: Ending::Stalled, ..self }
    }

    /// One JSON body, even though a stream was asked for.
    pub fn as_json(self) -> Self {
        Self { as_json: true, ..self }
    }

    /// Without this, the counts are a quarter of the bytes.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: Counts::Given(input, output), ..self }
    }

    pub fn no_usage(self) -> Self {
        Self { usage: Counts::Missing, ..self }
    }

    /// Later requests are refused unless they carry this turn's reasoning back.
    pub fn reasoning(self, text: &str) -> Self {
        Self { reasoning: Some(text.into()), ..self }
    }
}
