use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One physical request to a model. A count that the provider did not give is unknown, not zero.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ModelRequest {
    /// `review`, `judge` or `summary`.
    pub phase: String,
    pub model: String,
    /// `ok`, or the kind of fault.
    pub outcome: String,
    pub latency_ms: u64,
    pub request_bytes: u64,
    /// Includes the cached ones.
    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    /// Includes the reasoning ones.
    pub output_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
    /// What the run's budget was charged: the provider's counts, or an estimate where it gave none.
    pub charged_tokens: u64,
    /// Known when the operator gives prices.
    pub cost_usd: Option<f64>,
}

/// Totals over a run's requests. A total is null when no request reported that count.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub requests: u64,
    /// Requests whose token counts are unknown, and so missing from the totals.
    pub requests_without_counts: u64,
    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub reasoning_tokens: Option<u64>,
    pub latency_ms: u64,
    pub cost_usd: Option<f64>,
    /// The models that answered, in order of first use.
    pub models: Vec<String>,
}

impl Usage {
    pub fn total<'a>(ledger: impl IntoIterator<Item = &'a ModelRequest>) -> Self {
        let mut usage = Self::default();
        ledger.into_iter().for_each(|request| usage.add(request));
        usage
    }

    pub fn add(&mut self, request: &ModelRequest) {
        self.requests += 1;
        self.requests_without_counts += u64::from(request.input_tokens.is_none() || request.output_tokens.is_none());
        self.latency_ms += request.latency_ms;
        for (total, count) in [
            (&mut self.input_tokens, request.input_tokens),
            (&mut self.cached_tokens, request.cached_tokens),
            (&mut self.output_tokens, request.output_tokens),
            (&mut self.reasoning_tokens, request.reasoning_tokens),
        ] {
            if let Some(count) = count {
                *total = Some(total.unwrap_or(0).saturating_add(count));
            }
        }
        if let Some(cost) = request.cost_usd {
            *self.cost_usd.get_or_insert(0.0) += cost;
        }
        if request.outcome == "ok" && !self.models.contains(&request.model) {
            self.models.push(request.model.clone());
        }
    }
}
