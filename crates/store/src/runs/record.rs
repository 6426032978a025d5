//! What a worker writes while its run goes on.

use plori_review::{Event, Usage};

use crate::{FeedEvent, Lease, Result, Store};

impl Store {
    /// Appends to the transcript, which so far has `after_seq` events, and to the ledger and the feed. Repeating the
    /// call writes nothing twice. A cancelled run still takes its worker's last events, though its feed is closed.
    pub async fn record(&self, lease: Lease, after_seq: i32, events: &[Event]) -> Result<()> {
        let (mut transcript, mut feed, mut ledger_seqs, mut ledger) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut usage, mut charged_tokens, mut worked) = (Usage::default(), 0_u64, false);
        for (seq, event) in (after_seq + 1..).zip(events) {
            transcript.push(serde_json::to_string(event)?);
            worked |= matches!(event, Event::ModelRequest(_) | Event::ToolStarted { .. } | Event::Command { .. });
            match event {
                Event::Step { step } => {
                    feed.push(serde_json::to_string(&FeedEvent::StepStarted { step_name: step.name().to_owned() })?);
                }
                Event::ModelRequest(request) => {
                    usage.add(request);
                    charged_tokens = charged_tokens.saturating_add(request.charged_tokens);
                    ledger_seqs.push(seq);
                    ledger.push(serde_json::to_string(request)?);
                }
                _ => {}
            }
        }
        // The counts come from a provider, and an absurd one must not overflow a column.
        let tokens = |count: Option<u64>| i64::from(u32::try_from(count.unwrap_or(0)).unwrap_or(u32::MAX));
        sqlx::query!(
            "WITH run AS (
                 UPDATE runs SET transcript_seq = $3 + cardinality($4::text[]), worked = worked OR $8,
                     feed_seq = feed_seq + CASE WHEN status = 'running' THEN cardinality($5::text[]) ELSE 0 END,
                     model_requests = model_requests + cardinality($7::text[]),
                     input_tokens = input_tokens + $9, cached_tokens = cached_tokens + $10,
                     output_tokens = output_tokens + $11, charged_tokens = charged_tokens + $12,
                     cost_usd = coalesce(cost_usd + $13, cost_usd, $13)
                 WHERE id = $1 AND fence = $2 AND worker IS NOT NULL AND transcript_seq = $3
                 RETURNING id, fence, feed_seq, status
             ), transcript AS (
                 INSERT INTO transcript_events (run_id, seq, fence, event_json)
                 SELECT id, $3 + n, fence, event FROM run, unnest($4) WITH ORDINALITY AS events (event, n)
             ), feed AS (
                 INSERT INTO feed_events (run_id, seq, event_json)
                 SELECT id, feed_seq - cardinality($5) + n, event FROM run, unnest($5) WITH ORDINALITY AS events (event, n)
                 WHERE status = 'running'
             )
             INSERT INTO model_requests (run_id, seq, request_json)
             SELECT id, seq, request FROM run, unnest($6::integer[], $7) AS requests (seq, request)",
            lease.run_id,
            lease.fence,
            after_seq,
            &transcript,
            &feed,
            &ledger_seqs,
            &ledger,
            worked,
            tokens(usage.input_tokens),
            tokens(usage.cached_tokens),
            tokens(usage.output_tokens),
            tokens(Some(charged_tokens)),
            usage.cost_usd,
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// While this is set, the run's poll asks the caller to send the job token again.
    pub async fn set_token_required(&self, lease: Lease, required: bool) -> Result<()> {
        sqlx::query!(
            "UPDATE runs SET token_required = $3
             WHERE id = $1 AND fence = $2 AND status = 'running' AND token_required <> $3",
            lease.run_id,
            lease.fence,
            required,
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}
