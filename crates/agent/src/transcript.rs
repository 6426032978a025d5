//! Where a run reports what it does, and gathers the notices and usage for its result.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use plori_review::{Event, Usage};
use tokio::sync::mpsc::UnboundedSender;

#[derive(Clone)]
pub(crate) struct Transcript {
    events: UnboundedSender<Event>,
    totals: Arc<Mutex<Totals>>,
}

#[derive(Default)]
pub(crate) struct Totals {
    pub notices: Vec<String>,
    pub usage: Usage,
    /// How each model request ended, in order.
    pub request_outcomes: Vec<String>,
    pub tool_calls: u32,
    pub used_model_or_sandbox: bool,
    pub setup_problem: Option<String>,
    pub remembered: Vec<String>,
}

impl Transcript {
    pub fn new(events: UnboundedSender<Event>) -> Self {
        Self { events, totals: Arc::default() }
    }

    pub fn totals(&self) -> MutexGuard<'_, Totals> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn emit(&self, event: Event) {
        if let Event::ModelRequest(request) = &event {
            self.totals().usage.add(request);
            self.totals().request_outcomes.push(request.outcome.clone());
        }
        if matches!(event, Event::ModelRequest(_) | Event::Command { .. }) {
            self.totals().used_model_or_sandbox = true;
        }
        // Nobody has to listen.
        let _ = self.events.send(event);
    }

    /// Tells the reader of the review, once.
    pub fn notice(&self, text: String) {
        if !self.totals().notices.contains(&text) {
            self.totals().notices.push(text.clone());
            self.emit(Event::Notice { text });
        }
    }
}
