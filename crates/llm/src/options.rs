use std::time::{Duration, Instant};

use crate::Error;

/// The cap where a protocol needs one, and the most that the default cap can be.
pub(crate) const USUAL_OUTPUT_CAP: u64 = 32_000;

/// One run's limits and preferences.
#[derive(Debug, Clone)]
pub struct Options {
    /// Estimated tokens in one request, with its reply. None turns off the estimate and the default output cap.
    pub request_budget: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub run_budget: u64,
    pub reasoning_effort: Option<String>,
    pub temperature: Option<f64>,
    /// The longest wait for a reply to begin, or for its next piece.
    pub timeout: Duration,
    pub json_mode: bool,
    pub deadline: Instant,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            request_budget: Some(256_000),
            max_output_tokens: None,
            run_budget: 2_000_000,
            reasoning_effort: None,
            temperature: None,
            timeout: Duration::from_secs(600),
            json_mode: true,
            deadline: Instant::now() + Duration::from_secs(3600),
        }
    }
}

impl Options {
    pub(crate) fn output_cap(&self) -> Option<u64> {
        self.max_output_tokens.or(self.request_budget.map(|budget| (budget / 8).clamp(1, USUAL_OUTPUT_CAP)))
    }

    pub(crate) fn effort(&self) -> Option<&str> {
        let effort = self.reasoning_effort.as_deref()?.trim();
        (!effort.is_empty() && !effort.eq_ignore_ascii_case("off")).then_some(effort)
    }

    /// No value is echoed, since a secret may have been pasted into the wrong setting.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let problem = if self.request_budget == Some(0) {
            "estimated-request-token-budget must be a whole number above zero, or off."
        } else if self.max_output_tokens == Some(0) {
            "max-output-tokens must be a whole number above zero."
        } else if self.temperature.is_some_and(|temperature| !(0.0..=2.0).contains(&temperature)) {
            "llm-temperature must be a number from 0 to 2."
        } else if self.timeout.is_zero() {
            "llm-timeout-ms must be a whole number above zero."
        } else {
            return Ok(());
        };
        Err(Error::config(problem))
    }
}
