//! A stretch of a run's transcript, with each tool call beside its result.

use std::collections::HashMap;

use askama::Template;
use plori_review::{Event, Step};
use serde_json::Value;

use super::format;

/// How much of a command or its arguments the folded entry shows.
const PREVIEW_CHARS: usize = 160;

#[derive(Template)]
#[template(path = "parts/transcript.html")]
pub(crate) struct Transcript {
    entries: Vec<Entry>,
}

impl askama::filters::HtmlSafe for Transcript {}

struct Entry {
    event: Event,
    /// The `ToolFinished` that belongs to a `ToolStarted`, when both are in this stretch.
    answer: Option<Event>,
}

impl Transcript {
    pub(crate) fn new(events: impl IntoIterator<Item = Event>) -> Self {
        let mut entries = Vec::<Entry>::new();
        let mut waiting = HashMap::new();
        for event in events {
            if let Event::ToolFinished { call, .. } = &event
                && let Some(index) = waiting.remove(call)
            {
                let started: &mut Entry = &mut entries[index];
                started.answer = Some(event);
                continue;
            }
            if let Event::ToolStarted { call, .. } = &event {
                waiting.insert(*call, entries.len());
            }
            entries.push(Entry { event, answer: None });
        }
        Self { entries }
    }

    fn heading(step: &Step) -> &'static str {
        match step {
            Step::Fetch => "Fetching the commits",
            Step::Plan => "Planning",
            Step::Review => "Reviewing",
            Step::Prove => "Proving",
            Step::Judge => "Judging",
        }
    }

    /// A JSON object without its punctuation. Unfolding the entry shows it whole.
    fn arguments(input: &str) -> String {
        let Ok(Value::Object(arguments)) = serde_json::from_str(input) else { return input.to_owned() };
        let words = arguments.iter().map(|(name, value)| match value {
            Value::String(text) => text.clone(),
            Value::Array(items) => format!("{name}: {}", items.len()),
            other => format!("{name}: {other}"),
        });
        words.collect::<Vec<_>>().join(" · ")
    }

    fn preview(text: &str) -> &str {
        text.char_indices().nth(PREVIEW_CHARS).map_or(text, |(end, _)| &text[..end])
    }
}
