//! Reads a provider's error, whatever its shape, and says what kind it is.

use std::time::Duration;

use serde_json::Value;

/// Why one request gave no reply.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Fault {
    Complaint(Complaint),
    Unreachable(String),
    NotPublic,
    /// The first time in a run that a connection closed as it was used, which usually means it was already closing.
    StaleConnection,
    Stalled,
    Broken(String),
    /// A web page, a redirect or the like: the address is wrong.
    NotAnApi,
}

/// An error in the provider's own words, from a status, a body or an event.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Complaint {
    /// None when it came after a 200 and named no status.
    pub status: Option<u16>,
    /// Its `type`, `code` and `status` words.
    pub codes: String,
    pub parameter: String,
    pub message: String,
    pub retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Auth,
    Credit,
    Overflow,
    Filtered,
    RateLimit,
    Passing,
    NotFound,
    Invalid,
}

const OVERFLOW: [&str; 12] = [
    "context_length_exceeded",
    "exceed_context_size",
    "request_too_large",
    "exceeds the context window",
    "exceed context limit",
    "prompt is too long",
    "input is too long",
    "maximum context length",
    "input token count",
    "reduce the length of the messages",
    "exceeds the available context size",
    "request too large",
];
const CREDIT: [&str; 5] =
    ["insufficient_quota", "billing_error", "credit balance", "insufficient balance", "insufficient credits"];
const AUTH: [&str; 6] = [
    "authentication_error",
    "permission_error",
    "invalid_api_key",
    "api key not valid",
    "valid api key",
    "incorrect api key",
];

impl Complaint {
    /// The error that a body or event with status 200 holds, if any.
    pub(crate) fn within(value: &Value) -> Option<Self> {
        let value = value.get(0).unwrap_or(value);
        let holds_error = |holder: &&Value| {
            holder["error"].is_object() || holder["error"].as_str().is_some_and(|text| !text.is_empty())
        };
        let holder = [value, &value["response"], &value["choices"][0]].into_iter().find(holds_error);
        let is_error = value["type"] == "error" || value["object"] == "error";
        holder.or(is_error.then_some(value)).map(Self::read)
    }

    pub(crate) fn of_response(status: u16, body: &[u8], retry_after: Option<Duration>) -> Self {
        let complaint = match serde_json::from_slice::<Value>(body) {
            Ok(value) => Self::read(value.get(0).unwrap_or(&value)),
            Err(_) if body.trim_ascii().starts_with(b"<") => Self::default(),
            Err(_) => Self { message: String::from_utf8_lossy(body).into_owned(), ..Self::default() },
        };
        Self { status: Some(status), retry_after: retry_after.or(complaint.retry_after), ..complaint }
    }

    fn read(holder: &Value) -> Self {
        let error = [&holder["error"], &holder["detail"]].into_iter().find(|error| !error.is_null()).unwrap_or(holder);
        // Validators list problems, each with a copy of its input, which would name fields that are not at fault.
        let error = error.get(0).unwrap_or(error);
        let texts = |values: &[&Value]| values.iter().filter_map(|value| value.as_str()).collect::<Vec<_>>().join(" ");
        let location = error["loc"].as_array().map(|path| texts(&path.iter().collect::<Vec<_>>()));
        let status = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        // OpenRouter keeps the words of the provider behind it in `metadata.raw`.
        let message = texts(&[error, &error["message"], &error["msg"], &error["metadata"]["raw"]]);
        Self {
            status: status.filter(|status| (400..600).contains(status)).map(|status| status as u16),
            codes: texts(&[&error["type"], &error["code"], &error["status"]]).to_lowercase(),
            parameter: location.unwrap_or_else(|| texts(&[&error["param"]])),
            retry_after: wait_named_in(&message),
            message,
        }
    }

    pub(crate) fn says(&self, phrases: &[&str]) -> bool {
        let message = self.message.to_lowercase();
        phrases.iter().any(|phrase| message.contains(phrase) || self.codes.contains(phrase))
    }

    /// The words of the parameter that it names, and then those of its message.
    pub(crate) fn words(&self) -> impl Iterator<Item = String> {
        [&self.parameter, &self.message]
            .into_iter()
            .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
    }

    pub(crate) fn kind(&self) -> Kind {
        match self.status {
            Some(402) => Kind::Credit,
            _ if self.says(&CREDIT) => Kind::Credit,
            Some(401 | 403) => Kind::Auth,
            Some(413) => Kind::Overflow,
            // A request above the per-minute limit will never fit, however long we wait.
            Some(429) if self.says(&["request too large"]) => Kind::Overflow,
            Some(429) => Kind::RateLimit,
            _ if self.says(&OVERFLOW) => Kind::Overflow,
            _ if self.says(&AUTH) => Kind::Auth,
            _ if self.says(&["content_filter", "content_policy", "invalid_prompt"]) => Kind::Filtered,
            _ if self.says(&["model_not_found", "not_found_error"]) => Kind::NotFound,
            // The model wrote a call that the provider could not parse; another sample may do.
            _ if self.says(&["tool_use_failed", "json_validate_failed", "output_parse_failed"]) => Kind::Passing,
            Some(404 | 405) => Kind::NotFound,
            Some(408 | 409 | 425 | 498..) => Kind::Passing,
            Some(_) => Kind::Invalid,
            None if self.says(&["rate_limit", "rate limit"]) => Kind::RateLimit,
            None if self.says(&["invalid_request", "invalid_argument", "unsupported_"]) => Kind::Invalid,
            None => Kind::Passing,
        }
    }

    pub(crate) fn rejects_tools(&self) -> bool {
        let could = matches!(self.kind(), Kind::Invalid | Kind::NotFound) || matches!(self.status, Some(500 | 501));
        let names_tools =
            self.words().any(|word| matches!(word.as_str(), "tool" | "tools" | "tool_choice" | "functions"))
                || self.says(&["function call"]);
        let unsupported = self.says(&[
            "not support",
            "n't support",
            "unsupported",
            "no endpoints",
            "requires --",
            "unknown",
            "unrecognized",
            "not allowed",
            "not permitted",
            "not enabled",
            "not available",
            "not implemented",
        ]);
        could && (self.parameter == "tools" || (names_tools && unsupported))
    }
}

/// Gemini, and OpenAI within a stream, send no `Retry-After` but write "retry in 47.4s" or "try again in 1m3s".
fn wait_named_in(message: &str) -> Option<Duration> {
    let (_, rest) = ["retry in ", "try again in "].iter().find_map(|lead| message.split_once(lead))?;
    let wait = rest.split_whitespace().next()?.trim_end_matches(['.', ',']);
    let number = |text: &str| text.parse::<f64>().ok();
    let seconds = match wait.strip_suffix("ms") {
        Some(milliseconds) => number(milliseconds)? / 1000.0,
        None => {
            let wait = wait.strip_suffix('s')?;
            let (minutes, seconds) = wait.split_once('m').unwrap_or(("0", wait));
            number(minutes)? * 60.0 + number(seconds)?
        }
    };
    Duration::try_from_secs_f64(seconds).ok()
}

impl Fault {
    /// Its name in the ledger.
    pub(crate) fn outcome(&self) -> &'static str {
        match self {
            Self::Complaint(complaint) => match complaint.kind() {
                Kind::Auth => "unauthorized",
                Kind::Credit => "no_credit",
                Kind::Overflow => "overflow",
                Kind::Filtered => "refused",
                Kind::RateLimit => "rate_limited",
                Kind::Passing => "server_error",
                Kind::NotFound | Kind::Invalid => "rejected",
            },
            Self::Unreachable(_) | Self::NotPublic => "unreachable",
            Self::StaleConnection => "stale_connection",
            Self::Stalled => "stalled",
            Self::Broken(_) => "broken_stream",
            Self::NotAnApi => "rejected",
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn complaint(status: u16, body: &Value) -> Complaint {
        match status {
            200 => Complaint::within(body).unwrap(),
            _ => Complaint::of_response(status, body.to_string().as_bytes(), None),
        }
    }

    fn saying(message: &str) -> Value {
        json!({"error": {"message": message}})
    }

    #[test]
    fn knows_each_providers_errors() {
        for (status, body, kind) in [
            (400, saying("Your input exceeds the context window of this model."), Kind::Overflow),
            (400, saying("prompt is too long: 210000 tokens > 200000 maximum"), Kind::Overflow),
            (400, saying("This endpoint's maximum context length is 131072 tokens."), Kind::Overflow),
            (
                400,
                json!([saying("The input token count (9) exceeds the maximum number of tokens allowed (8).")]),
                Kind::Overflow,
            ),
            (400, saying("Please reduce the length of the messages or completion."), Kind::Overflow),
            (
                413,
                json!({"error": {"code": "rate_limit_exceeded", "message": "Limit 6000, Requested 9000"}}),
                Kind::Overflow,
            ),
            (400, json!({"error": {"code": 400, "type": "exceed_context_size_error", "n_ctx": 4096}}), Kind::Overflow),
            (
                200,
                json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}}),
                Kind::Overflow,
            ),
            (400, json!([saying("API key not valid. Please pass a valid API key.")]), Kind::Auth),
            (200, json!({"error": {"code": 401, "message": "No auth credentials found"}}), Kind::Auth),
            (429, json!({"error": {"type": "insufficient_quota"}}), Kind::Credit),
            (400, saying("Your credit balance is too low to access the API."), Kind::Credit),
            (200, json!({"choices": [{"error": {"code": 402, "message": "Top up"}}]}), Kind::Credit),
            (429, saying("You exceeded your current quota for input token count per minute."), Kind::RateLimit),
            (200, json!({"type": "error", "code": "rate_limit_exceeded", "message": "Slow down"}), Kind::RateLimit),
            (200, json!({"type": "error", "error": {"type": "overloaded_error"}}), Kind::Passing),
            (529, json!("Overloaded"), Kind::Passing),
            (400, json!({"error": {"code": "tool_use_failed"}}), Kind::Passing),
            (400, json!({"error": {"code": "content_filter"}}), Kind::Filtered),
            (404, json!({"error": "model 'x' not found"}), Kind::NotFound),
            (422, json!({"detail": [{"loc": ["body", "x"], "msg": "Extra inputs"}]}), Kind::Invalid),
        ] {
            assert_eq!(complaint(status, &body).kind(), kind, "{body}");
        }
        assert_eq!(Complaint::within(&json!({"error": null, "response": {"error": null}})), None);
    }

    #[test]
    fn knows_a_refusal_of_tools_from_other_talk_of_them() {
        for (status, message, expected) in [
            (400, "registry.ollama.ai/library/gemma does not support tools", true),
            (404, "No endpoints found that support tool use.", true),
            (500, "tools param requires --jinja flag", true),
            (400, "\"auto\" tool choice requires --enable-auto-tool-choice to be set", true),
            (400, "Function calling is not enabled for this model", true),
            (400, "An assistant message with tool calls must be followed by tool messages", false),
            (503, "The tool router is not available", false),
        ] {
            assert_eq!(complaint(status, &saying(message)).rejects_tools(), expected, "{message}");
        }
    }
}
