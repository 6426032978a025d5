//! What a model hands in, and how it is read from a tool call or from plain text.

use serde::Deserialize;
use serde_json::Value;

use crate::request::null_as_default;
use crate::{Confidence, Reproducer, Severity, Side};

#[derive(Debug, Deserialize)]
pub struct SubmittedReview {
    pub findings: Vec<SubmittedFinding>,
    pub optional_note: Option<String>,
    /// Ids of earlier findings for the judge to look at again.
    #[serde(default, deserialize_with = "null_as_default")]
    pub fixed: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct SubmittedFinding {
    pub path: String,
    pub line: u32,
    pub end_line: Option<u32>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub side: Side,
    pub quote: String,
    pub severity: Severity,
    pub confidence: Confidence,
    pub title: String,
    pub body: String,
    pub suggestion: Option<String>,
    pub repro: Option<Reproducer>,
}

#[derive(Debug, Deserialize)]
pub struct SubmittedVerdict {
    pub verdict: Verdict,
    pub reason: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub distinct: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Confirmed,
    Rejected,
}

/// The longest JSON object in `reply` that has `key`, whatever prose or fences stand around it.
/// The longest, because a model that also recites an empty example means the full one.
pub fn object_in_prose<'a>(reply: &'a str, key: &str) -> Option<&'a str> {
    let mut rest = reply.trim_start();
    if rest.starts_with("<think>") {
        rest = rest.split_once("</think>")?.1;
    }
    let mut longest: Option<&str> = None;
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let length = match values.next() {
            Some(Ok(value)) => {
                let object = &rest[..values.byte_offset()];
                if value.get(key).is_some() && longest.is_none_or(|longest| object.len() > longest.len()) {
                    longest = Some(object);
                }
                object.len()
            }
            // A broken answer may hold a sound example, which must not stand in for it.
            _ if rest[1..].trim_start().strip_prefix('"').is_some_and(|name| name.starts_with(key)) => return None,
            _ => 1,
        };
        rest = &rest[length..];
    }
    longest
}
