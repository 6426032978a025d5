//! The optional fields of a request, and how each gives way when a provider rejects it.

use crate::fault::Complaint;
use crate::options::USUAL_OUTPUT_CAP;
use crate::provider::Provider;
use crate::{Api, Endpoint, Options};

/// What one model is sent. A change lasts for the run, and each field can change only a bounded number of times.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Parameters {
    pub output_cap: Option<u64>,
    /// On Chat Completions.
    pub cap_field: &'static str,
    pub temperature: Option<f64>,
    pub effort: Option<String>,
    pub json_mode: bool,
    pub stream: bool,
    pub usage_in_stream: bool,
    pub encrypted_reasoning: bool,
    pub automatic_caching: bool,
    pub replay_reasoning: bool,
    cap_respelt: bool,
    cap_lowered: bool,
    reasoning_disabled: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    DropTemperature,
    DropEffort,
    DisableReasoning,
    DropJsonMode,
    DropStream,
    DropStreamUsage,
    DropEncryptedReasoning,
    DropAutomaticCaching,
    StopReplayingReasoning,
    RespellCap,
    LowerCap(u64),
}

impl Parameters {
    pub(crate) fn new(endpoint: &Endpoint, model: &str, options: &Options) -> Self {
        let Endpoint { api, provider, .. } = *endpoint;
        let has_no_effort = match api {
            Api::Chat => provider == Provider::Anthropic,
            Api::Responses => false,
            Api::Messages => options.effort() == Some("none"),
        };
        let is_openai = matches!(provider, Provider::OpenAi | Provider::Azure);
        Self {
            output_cap: options.output_cap().or((api == Api::Messages).then_some(USUAL_OUTPUT_CAP)),
            cap_field: if is_openai { "max_completion_tokens" } else { "max_tokens" },
            temperature: options.temperature,
            effort: options.effort().filter(|_| !has_no_effort).map(str::to_owned),
            json_mode: options.json_mode && api != Api::Messages,
            stream: true,
            usage_in_stream: api == Api::Chat,
            encrypted_reasoning: api == Api::Responses,
            automatic_caching: api == Api::Messages
                || (provider == Provider::OpenRouter && model.starts_with("anthropic/")),
            replay_reasoning: provider != Provider::Groq,
            cap_respelt: api != Api::Chat,
            cap_lowered: false,
            reasoning_disabled: false,
        }
    }

    /// The change that answers a rejection. A message may name several fields; the first is the one at fault.
    pub(crate) fn change_for(&self, complaint: &Complaint, cap_sent: Option<u64>) -> Option<Change> {
        let wants_no_reasoning = complaint.says(&["/v1/responses"]) && !self.reasoning_disabled;
        let wants_replay = complaint.says(&["passed back", "missing", "required"]);
        complaint.words().find_map(|word| match word.as_str() {
            "temperature" if self.temperature.is_some() => Some(Change::DropTemperature),
            "reasoning_effort" if self.effort.is_none() && wants_no_reasoning => Some(Change::DisableReasoning),
            "reasoning_content" | "reasoning_details" | "extra_content" if self.replay_reasoning && !wants_replay => {
                Some(Change::StopReplayingReasoning)
            }
            "reasoning" if self.replay_reasoning && !wants_replay && complaint.says(&["assistant"]) => {
                Some(Change::StopReplayingReasoning)
            }
            "reasoning_effort" | "reasoningeffort" | "reasoning" | "effort" | "thinking" | "output_config"
                if self.effort.is_some() && !self.reasoning_disabled && !complaint.says(&["passed back"]) =>
            {
                Some(Change::DropEffort)
            }
            "response_format" | "json_object" | "json" | "format" if self.json_mode => Some(Change::DropJsonMode),
            "stream" if self.stream && complaint.parameter == "stream" => Some(Change::DropStream),
            "stream_options" | "include_usage" if self.usage_in_stream => Some(Change::DropStreamUsage),
            "include" | "encrypted" if self.encrypted_reasoning => Some(Change::DropEncryptedReasoning),
            "cache_control" if self.automatic_caching => Some(Change::DropAutomaticCaching),
            "max_tokens" | "max_completion_tokens" | "max_output_tokens" | "maxoutputtokens" => {
                self.change_of_cap(complaint, cap_sent?)
            }
            _ => None,
        })
    }

    fn change_of_cap(&self, complaint: &Complaint, cap_sent: u64) -> Option<Change> {
        let numbers = complaint.words().filter_map(|word| word.parse().ok());
        // Anything smaller may be a status code or a lower bound.
        match numbers.filter(|number| (1000..cap_sent).contains(number)).max() {
            Some(limit) if complaint.says(&["exclusive"]) => (!self.cap_lowered).then_some(Change::LowerCap(limit - 1)),
            Some(limit) => (!self.cap_lowered).then_some(Change::LowerCap(limit)),
            None => (!self.cap_respelt).then_some(Change::RespellCap),
        }
    }

    /// Some servers count the whole cap against a small window, which then fits no prompt, however it is split.
    pub(crate) fn change_for_overflow(&self, complaint: &Complaint, cap_sent: Option<u64>) -> Option<Change> {
        let cap = cap_sent.filter(|_| !self.cap_lowered)?;
        let after_label = complaint.words().skip_while(|word| word != "context" && word != "limit");
        let window: u64 = after_label.filter_map(|word| word.parse().ok()).find(|number| *number >= 1000)?;
        let counts_cap = complaint.words().any(|word| word == cap.to_string()) || complaint.says(&["tokens per min"]);
        (counts_cap && cap > window / 4).then_some(Change::LowerCap(window / 4))
    }

    pub(crate) fn apply(&mut self, change: Change) {
        match change {
            Change::DropTemperature => self.temperature = None,
            Change::DropEffort => self.effort = None,
            Change::DisableReasoning => (self.effort, self.reasoning_disabled) = (Some("none".into()), true),
            Change::DropJsonMode => self.json_mode = false,
            Change::DropStream => (self.stream, self.usage_in_stream) = (false, false),
            Change::DropStreamUsage => self.usage_in_stream = false,
            Change::DropEncryptedReasoning => self.encrypted_reasoning = false,
            Change::DropAutomaticCaching => self.automatic_caching = false,
            Change::StopReplayingReasoning => self.replay_reasoning = false,
            Change::RespellCap => {
                self.cap_field = if self.cap_field == "max_tokens" { "max_completion_tokens" } else { "max_tokens" };
                self.cap_respelt = true;
            }
            Change::LowerCap(cap) => (self.output_cap, self.cap_lowered) = (Some(cap), true),
        }
    }
}
