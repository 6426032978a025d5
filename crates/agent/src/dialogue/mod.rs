//! One conversation with the model: ask, act, append, until it hands in an answer.

mod notes;
mod turn;

use std::collections::HashMap;
use std::time::Instant;

use plori_llm::{Conversation, Error as ModelError, Reply};
use plori_review::text::{clip, one_line};
use plori_review::{Event, Failure, FailureCode};
use serde::de::DeserializeOwned;

use crate::model::failure_of;
use crate::run::Run;
use crate::tools::{Role, Toolbox};
use notes::Notes;

/// Useless turns in a row that are corrected before the run fails.
const MAX_CORRECTIONS: u32 = 2;
/// Compactions in a row, each with less than the last, before the opening itself counts as too large.
const MAX_COMPACTIONS: u32 = 2;
const WRAP_UP_SECONDS: u64 = 90;

/// Why a conversation ended without an answer.
pub(crate) enum Stop {
    Failed(Failure),
    /// The opening messages leave no room, so the caller should send less.
    TooLarge(String),
    /// The model takes no tools, so the caller should ask again without them.
    ToolsRejected,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// What one reply came to.
enum Turn<T> {
    Answer(T),
    Progress,
    /// Nothing of use, and why. The model has been told.
    Wasted(String),
}

pub(crate) struct Dialogue<'a> {
    run: &'a Run,
    role: Role,
    label: String,
    opening: Conversation,
    conversation: Conversation,
    /// `None` when the model answers in plain text.
    toolbox: Option<Toolbox<'a>>,
    notes: Notes,
    /// How often each call, by name and arguments, was made.
    calls_made: HashMap<(String, String), u32>,
    /// The call that handed in the last answer, which is still owed a result.
    answer_call: Option<String>,
    last_answer: String,
    turns: u64,
    told_to_wrap_up: bool,
}

impl<'a> Dialogue<'a> {
    pub fn new(run: &'a Run, role: Role, label: String, opening: Conversation, with_tools: bool) -> Self {
        Self {
            run,
            role,
            label,
            conversation: opening.clone(),
            opening,
            toolbox: with_tools.then(|| Toolbox::new(run)),
            notes: Notes::default(),
            calls_made: HashMap::new(),
            answer_call: None,
            last_answer: String::new(),
            turns: 0,
            told_to_wrap_up: false,
        }
    }

    /// Goes on until the model hands in a well-formed answer.
    pub async fn answer<T: DeserializeOwned + Send>(&mut self) -> Result<T, Stop> {
        let mut corrections = 0;
        loop {
            let turn = match self.ask().await? {
                Ok(reply) => self.take_turn(reply).await?,
                Err(problem) => Turn::Wasted(problem),
            };
            match turn {
                Turn::Answer(answer) => return Ok(answer),
                Turn::Progress => corrections = 0,
                Turn::Wasted(_) if corrections < MAX_CORRECTIONS => corrections += 1,
                Turn::Wasted(problem) => return Err(self.no_answer(&problem).into()),
            }
        }
    }

    /// Returns the last answer to the model with what is wrong with it.
    pub fn send_back(&mut self, objection: &str) {
        self.notes.add("Your answer", &self.last_answer);
        self.notes.add("It was sent back", objection);
        self.run.emit(Event::Notice { text: format!("Sent back to {}: {objection}", self.label) });
        match self.answer_call.take() {
            Some(id) => self.conversation.push_tool_result(&id, objection),
            None => self.conversation.push_user(objection),
        }
    }

    pub fn has_turns_left(&self) -> bool {
        self.toolbox.is_none() || self.turns < self.run.settings.agent_max_turns.0
    }

    pub fn every_look_failed(&self) -> bool {
        self.toolbox.as_ref().is_some_and(Toolbox::every_look_failed)
    }

    pub fn no_answer(&self, problem: &str) -> Failure {
        let message = format!(
            "The model gave no usable {}: {} Run the review again, or use a stronger model.",
            if self.role == Role::Judge { "verdict" } else { "review" },
            clip(&one_line(problem), 600),
        );
        Failure::new(FailureCode::InvalidReview, message)
    }

    /// The inner error is a reply that cannot be used, about which the model has been told.
    async fn ask(&mut self) -> Result<Result<Reply, String>, Stop> {
        if !self.has_turns_left() {
            let message =
                format!("The model did not finish within its limit of {} turns (agent-max-turns).", self.turns);
            return Err(Failure::new(FailureCode::TurnLimit, message).into());
        }
        self.warn_of_limits();
        self.turns += 1;
        let mut compactions = 0;
        let (problem, advice) = loop {
            match self.run.client.complete(&mut self.conversation, self.role.phase()).await {
                Ok(reply) => return Ok(Ok(reply)),
                Err(ModelError::Overflow { reason }) if self.notes.is_empty() || compactions == MAX_COMPACTIONS => {
                    return Err(Stop::TooLarge(reason));
                }
                Err(ModelError::Overflow { .. }) => {
                    compactions += 1;
                    self.compact(compactions);
                }
                Err(ModelError::ToolsRejected { .. }) if self.toolbox.is_some() => return Err(Stop::ToolsRejected),
                Err(error @ ModelError::Truncated) => {
                    break (error, "Your reply was cut off at the output limit. Answer again, more briefly.");
                }
                Err(error @ ModelError::Refused { .. }) => {
                    break (
                        error,
                        "This is a routine code review that the repository's maintainers asked for. Please carry on with it.",
                    );
                }
                Err(error) => return Err(failure_of(error).into()),
            }
        };
        self.conversation.push_user(advice);
        Ok(Err(problem.to_string()))
    }

    fn compact(&mut self, attempt: u32) {
        let history = self.conversation.bytes().saturating_sub(self.opening.bytes());
        let allowance = self.run.client.room(&self.opening).min(history) >> attempt;
        self.conversation = self.opening.clone();
        self.conversation.push_user(self.notes.render(allowance).as_str());
        self.told_to_wrap_up = false;
        self.warn_of_limits();
        self.run
            .emit(Event::Notice { text: format!("The conversation {} was full, and goes on from notes.", self.label) });
    }

    /// Asks for the answer while there is still a turn, time and tokens to give it and have it judged.
    fn warn_of_limits(&mut self) {
        let next_request_tokens = self.conversation.bytes() as u64 / 3;
        let is_short = self.turns + 2 >= self.run.settings.agent_max_turns.0
            || self.run.client.tokens_left() < next_request_tokens * 4
            || self.run.deadline.saturating_duration_since(Instant::now()).as_secs() < WRAP_UP_SECONDS;
        if is_short && self.turns > 0 && self.toolbox.is_some() && !std::mem::replace(&mut self.told_to_wrap_up, true) {
            let tool = self.role.answer_tool_name();
            let warning = format!(
                "This run is nearly out of turns, time or tokens. Call {tool} now with what you have established."
            );
            self.conversation.push_user(warning.as_str());
        }
    }
}
