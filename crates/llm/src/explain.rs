//! Says what went wrong with a model, and which setting to change.

use crate::fault::{Complaint, Fault, Kind};
use crate::parameters::Change;
use crate::{Endpoint, Error};

pub(crate) const EFFORT_DROPPED: &str =
    "The model's endpoint does not accept this reasoning-effort, so it was dropped and the model's default was used.";
pub(crate) const DOUBTFUL_COUNTS: &str = "The model's endpoint reported far fewer input tokens than it was sent. \
    Either its counts are wrong, or it truncated the prompt.";

pub(crate) fn change(change: Change) -> Option<&'static str> {
    match change {
        Change::DropEffort => Some(EFFORT_DROPPED),
        Change::DisableReasoning => Some(
            "This model cannot reason and use tools over Chat Completions, so its reasoning was turned off. \
             Set LLM_API=responses to have both.",
        ),
        _ => None,
    }
}

pub(crate) fn silent_truncation(reported: u64, fewest: u64) -> Error {
    Error::Overflow {
        reason: format!(
            "the model's endpoint silently truncated the prompt, reading {reported} tokens of at least {fewest}. \
             Enlarge its context window (OLLAMA_CONTEXT_LENGTH on Ollama), or lower estimated-request-token-budget."
        ),
    }
}

pub(crate) fn rejected_effort(endpoint: &Endpoint, complaint: &Complaint) -> Error {
    let message = format!(
        "OpenCode Go rejected the reasoning effort ({}). Set reasoning-effort to one that this model takes, or to off.",
        detail(endpoint, complaint)
    );
    Error::Provider { message }
}

pub(crate) fn fault(endpoint: &Endpoint, fault: &Fault, attempts: u32) -> Error {
    let url = endpoint.names.url;
    let tried = if attempts > 1 { format!(" in {attempts} attempts") } else { String::new() };
    let message = match fault {
        Fault::Complaint(complaint) => return complaint_error(endpoint, complaint, &tried),
        Fault::NotPublic => return endpoint.not_public(),
        Fault::Unreachable(reason) => {
            format!("The model's endpoint could not be reached{tried} ({}). Check {url}.", endpoint.quote(reason))
        }
        Fault::Stalled | Fault::StaleConnection => {
            format!("The model's endpoint timed out{tried}. If the model is just slow, raise llm-timeout-ms.")
        }
        Fault::Broken(reason) => {
            format!("The model's endpoint gave no complete reply{tried} ({}).", endpoint.quote(reason))
        }
        Fault::NotAnApi => format!("The model's endpoint answered with a web page or a redirect. Check {url}."),
    };
    Error::Provider { message }
}

fn complaint_error(endpoint: &Endpoint, complaint: &Complaint, tried: &str) -> Error {
    let (names, said) = (endpoint.names, detail(endpoint, complaint));
    let message = match complaint.kind() {
        Kind::Overflow => {
            return Error::Overflow { reason: format!("it does not fit the model's context window ({said}).") };
        }
        Kind::Filtered => return Error::Refused { reason: said + "." },
        Kind::Auth if endpoint.key.is_none() => {
            format!("The model's endpoint wants a key ({said}). Set {}.", names.key)
        }
        Kind::Auth => format!("The model's endpoint refused the key ({said}). Check {}.", names.key),
        Kind::Credit => format!(
            "The model's provider has no credit left for {} ({said}). Add credit, or use another key.",
            names.key
        ),
        Kind::NotFound => format!(
            "The model's endpoint does not know this model or path ({said}). Check {}, and that {} (which usually \
             ends in /v1) serves the {} API.",
            names.model, names.url, endpoint.api
        ),
        Kind::Invalid => format!("The model's endpoint rejected the request ({said})."),
        Kind::RateLimit | Kind::Passing => {
            let wait = complaint.retry_after.map(|wait| format!(" It asks for a wait of {} s.", wait.as_secs()));
            let state = if complaint.kind() == Kind::RateLimit { "was over its rate limit" } else { "failed" };
            format!("The model's endpoint {state}{tried} ({said}).{}", wait.unwrap_or_default())
        }
    };
    Error::Provider { message }
}

fn detail(endpoint: &Endpoint, complaint: &Complaint) -> String {
    let words = endpoint.quote(if complaint.message.is_empty() { &complaint.codes } else { &complaint.message });
    match complaint.status {
        Some(status) if words.is_empty() => format!("HTTP {status}"),
        Some(status) => format!("HTTP {status}: {words}"),
        None if words.is_empty() => "an error with no message".into(),
        None => words,
    }
}
