//! One record for every physical request, however it ends.

use std::time::Instant;

use serde::Serialize;

use crate::budget::{Reservation, estimated_tokens};
use crate::prices::Price;

/// A count that the provider did not give is None, not zero. It holds no prompt text and no key.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Record {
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
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub input: Option<u64>,
    pub cached: Option<u64>,
    pub cache_written: Option<u64>,
    pub output: Option<u64>,
    pub reasoning: Option<u64>,
}

/// What has been learnt of a request's cost so far.
#[derive(Debug, Default)]
pub(crate) struct Meter {
    pub counts: Counts,
    pub estimated_output: u64,
    /// It failed before the model began, so nothing was billed.
    pub turned_away: bool,
}

/// A request under way. Dropping it charges the budget and writes the record, so a cancelled one is counted too.
pub(crate) struct Entry<'a> {
    pub phase: &'a str,
    pub model: &'a str,
    pub outcome: &'static str,
    pub started: Instant,
    pub request_bytes: usize,
    pub meter: Meter,
    pub price: Option<&'a Price>,
    pub reservation: Reservation<'a>,
    pub on_record: &'a (dyn Fn(&Record) + Send + Sync),
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let Meter { counts, estimated_output, turned_away } = self.meter;
        let estimated_input = if turned_away { 0 } else { estimated_tokens(self.request_bytes) };
        let charged_tokens =
            counts.input.unwrap_or(estimated_input).saturating_add(counts.output.unwrap_or(estimated_output));
        self.reservation.charge = charged_tokens;
        let latency_ms = self.started.elapsed().as_millis() as u64;
        tracing::debug!(
            phase = self.phase,
            model = self.model,
            outcome = self.outcome,
            latency_ms,
            charged_tokens,
            "model request"
        );
        (self.on_record)(&Record {
            phase: self.phase.to_owned(),
            model: self.model.to_owned(),
            outcome: self.outcome.to_owned(),
            latency_ms,
            request_bytes: self.request_bytes as u64,
            input_tokens: counts.input,
            cached_tokens: counts.cached,
            output_tokens: counts.output,
            reasoning_tokens: counts.reasoning,
            charged_tokens,
            cost_usd: self.price.and_then(|price| price.cost(&counts)),
        });
    }
}
