//! What a conversation has learnt, for the one that replaces it when it is full. Writing these costs no request.

use plori_review::bundle::json_size;
use plori_review::text::{clip, clip_middle};

use crate::prompts::tagged;

const HEADING_MAX_BYTES: usize = 300;

#[derive(Default)]
pub(super) struct Notes {
    /// What the model did or said, and what came of it.
    entries: Vec<(String, String)>,
}

impl Notes {
    pub fn add(&mut self, heading: &str, outcome: &str) {
        self.entries.push((clip(heading, HEADING_MAX_BYTES).into_owned(), outcome.into()));
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Newer entries get more of `allowance`: each may take half of what the ones after it left.
    pub fn render(&self, allowance: usize) -> String {
        let mut free = allowance;
        let mut kept = Vec::new();
        for (heading, outcome) in self.entries.iter().rev() {
            let outcome = clip_middle(outcome, free / 2);
            let entry = format!("> {heading}\n{outcome}\n");
            let Some(left) = free.checked_sub(json_size(&entry)) else { break };
            free = left;
            kept.push(entry);
        }
        kept.reverse();
        format!(
            "Your earlier conversation grew too long. These are notes of your work so far, with long results shortened. Carry on from them, and ask for less at a time.\n{}",
            tagged("notes", &kept.concat())
        )
    }
}
