//! Sets up the run's model client from the settings and the operator's limits.

use std::time::{Duration, Instant};

use plori_llm::{Client, Error, Options, Record};
use plori_review::settings::{Budget, DEFAULT_REQUEST_BUDGET, DEFAULT_RUN_BUDGET, Number, Settings};
use plori_review::{Event, Failure, FailureCode, ModelRequest};

use crate::run::Run;
use crate::transcript::Transcript;
use crate::{Job, Limits};

const OPERATOR_OUTPUT_CAP: u64 = 32_000;

pub(crate) const HOW_TO_NARROW: &str = "Split the pull request, or leave files out with skip-paths. With your own model key, run-token-budget can be raised.";

/// On a run that the operator pays for, a repository's settings can only lower the limits.
pub(crate) fn apply_limits(settings: &mut Settings, limits: &Limits, transcript: &Transcript) {
    let default_budget = limits.tokens.filter(|_| limits.operator_paid).unwrap_or(DEFAULT_RUN_BUDGET);
    let mut run_budget = settings.run_token_budget.map_or(default_budget, |budget| budget.0);
    if limits.operator_paid {
        let defaults = Settings::default();
        let lower = |key: &str, value: &mut u64, ceiling: u64| {
            if *value > ceiling {
                *value = ceiling;
                transcript.notice(format!("{key} was lowered to this service's limit of {ceiling}."));
            }
        };
        let mut request_budget = settings.request_budget.0.unwrap_or(u64::MAX);
        lower("estimated-request-token-budget", &mut request_budget, DEFAULT_REQUEST_BUDGET);
        settings.request_budget = Budget(Some(request_budget));
        lower("run-token-budget", &mut run_budget, default_budget);
        lower("agent-max-turns", &mut settings.agent_max_turns.0, defaults.agent_max_turns.0);
        lower("llm-timeout-ms", &mut settings.llm_timeout_ms.0, defaults.llm_timeout_ms.0);
        if let Some(cap) = &mut settings.max_output_tokens {
            lower("max-output-tokens", &mut cap.0, OPERATOR_OUTPUT_CAP);
        }
    }
    settings.run_token_budget = Some(Number(run_budget.min(limits.tokens.unwrap_or(u64::MAX))));
}

pub(crate) fn client(
    job: &Job,
    settings: &Settings,
    transcript: &Transcript,
    deadline: Instant,
) -> Result<Client, Failure> {
    let run_budget = settings.run_token_budget.map_or(DEFAULT_RUN_BUDGET, |budget| budget.0);
    let options = Options {
        request_budget: settings.request_budget.0,
        max_output_tokens: settings.max_output_tokens.map(|cap| cap.0),
        run_budget: run_budget.saturating_sub(job.limits.tokens_spent),
        reasoning_effort: settings.reasoning_effort.as_ref().map(|effort| effort.0.clone()),
        temperature: settings.llm_temperature.map(|temperature| temperature.0),
        timeout: Duration::from_millis(settings.llm_timeout_ms.0),
        json_mode: settings.json_response_mode,
        deadline,
    };
    let transcript = transcript.clone();
    let on_record = move |record: &Record| transcript.emit(Event::ModelRequest(ledger_entry(record)));
    Client::new(job.endpoint.clone(), options, on_record).map_err(failure_of)
}

fn ledger_entry(record: &Record) -> ModelRequest {
    ModelRequest {
        phase: record.phase.to_string(),
        model: record.model.clone(),
        outcome: record.outcome.to_string(),
        latency_ms: record.latency_ms,
        request_bytes: record.request_bytes,
        input_tokens: record.input_tokens,
        cached_tokens: record.cached_tokens,
        output_tokens: record.output_tokens,
        reasoning_tokens: record.reasoning_tokens,
        charged_tokens: record.charged_tokens,
        cost_usd: record.cost_usd,
    }
}

pub(crate) fn failure_of(error: Error) -> Failure {
    let code = match error {
        Error::Deadline => return out_of_time(),
        Error::RunBudget { .. } => return Failure::new(FailureCode::TokenLimit, format!("{error} {HOW_TO_NARROW}")),
        Error::Overflow { .. } => FailureCode::TooLarge,
        Error::Truncated | Error::Refused { .. } => FailureCode::InvalidReview,
        Error::Config { .. } => FailureCode::InvalidSettings,
        Error::ToolsRejected { .. } | Error::Provider { .. } => FailureCode::ModelError,
    };
    Failure::new(code, error.to_string())
}

/// A model error is refunded as the service's fault. One that a repository can cause at will, after the operator has
/// paid for requests, must not be: a timeout that it shortened, or content that the provider turns down midway.
pub(crate) fn assign_blame(failure: Failure, run: &Run) -> Failure {
    if failure.code != FailureCode::ModelError || !run.job.limits.operator_paid {
        return failure;
    }
    let outcomes = &run.transcript.totals().request_outcomes;
    let has_short_timeout = run.settings.llm_timeout_ms.0 < Settings::default().llm_timeout_ms.0;
    let code =
        match outcomes.iter().rfind(|outcome| !matches!(outcome.as_str(), "ok" | "cancelled")).map(String::as_str) {
            Some("stalled") if has_short_timeout => FailureCode::InvalidSettings,
            Some("rejected") if outcomes.iter().any(|outcome| outcome == "ok") => FailureCode::InvalidReview,
            _ => failure.code,
        };
    Failure { code, ..failure }
}

pub(crate) fn out_of_time() -> Failure {
    let message =
        "The review reached its time limit. Run it again, split the pull request, or leave files out with skip-paths.";
    Failure::new(FailureCode::TimeLimit, message)
}

/// Nothing more can be split off, and the request still does not fit.
pub(crate) fn does_not_fit(what: &str, reason: &str) -> Failure {
    let message = format!(
        "{what} does not fit one model request. {reason} Raise estimated-request-token-budget or the model's context size, shorten the instruction files, or leave the file out with skip-paths."
    );
    Failure::new(FailureCode::TooLarge, message)
}
