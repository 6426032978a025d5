//! Acts on one reply: runs its tool calls, or reads its answer, or corrects it.

use std::time::Instant;

use plori_llm::{Reply, ToolCall};
use plori_review::submission::object_in_prose;
use plori_review::text::{clip, one_line};
use plori_review::{Event, Failure, FailureCode};
use serde::de::DeserializeOwned;

use super::{Dialogue, Turn};
use crate::tools::{Call, parse_arguments};

const MAX_IDENTICAL_CALLS: u32 = 2;
const MAX_CALLS_PER_TURN: usize = 32;

impl Dialogue<'_> {
    pub(super) async fn take_turn<T: DeserializeOwned + Send>(&mut self, reply: Reply) -> Result<Turn<T>, Failure> {
        if !reply.text.trim().is_empty() {
            self.run.emit(Event::ModelText { conversation: self.label.clone(), text: reply.text.clone() });
        }
        if reply.calls.is_empty() || self.toolbox.is_none() {
            return Ok(self.read_text(&reply.text));
        }
        if !reply.text.trim().is_empty() {
            self.notes.add("You said", &reply.text);
        }
        let (answers, calls): (Vec<&ToolCall>, Vec<&ToolCall>) =
            reply.calls.iter().partition(|call| call.name == self.role.answer_tool_name());
        let mut problems = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            match self.check(call, index) {
                Ok(parsed) => self.carry_out(call, parsed).await?,
                Err(problem) => problems.push(self.refuse(call, problem)),
            }
        }
        let made_progress = problems.len() < calls.len();
        for call in &answers {
            let parsed = match answers.len() {
                1 => parse_arguments(&call.arguments),
                _ => Err(format!("Call {} once, with the whole answer.", call.name)),
            };
            match parsed {
                Ok(answer) => {
                    self.record(call, Ok(String::new()));
                    self.answer_call = Some(call.id.clone());
                    self.last_answer = call.arguments.clone();
                    return Ok(Turn::Answer(answer));
                }
                Err(problem) => problems.push(self.refuse(call, problem)),
            }
        }
        Ok(problems.pop().filter(|_| !made_progress).map_or(Turn::Progress, Turn::Wasted))
    }

    fn read_text<T: DeserializeOwned>(&mut self, text: &str) -> Turn<T> {
        // A model that has tools may be quoting the repository, so its text counts only if it is nothing but the answer.
        let is_whole_reply = |object: &&str| {
            text.replacen(object, "", 1).replace("json", "").trim_matches(['`', ' ', '\r', '\n']).is_empty()
        };
        let object = object_in_prose(text, self.role.answer_key())
            .filter(|object| self.toolbox.is_none() || is_whole_reply(object));
        let problem = match object.map(parse_arguments) {
            Some(Ok(answer)) => {
                self.last_answer = text.into();
                return Turn::Answer(answer);
            }
            Some(Err(problem)) => problem,
            None if text.trim().is_empty() => "The reply was empty.".into(),
            None => format!("The reply held no answer, only: \"{}\"", clip(&one_line(text), 200)),
        };
        let advice = match self.toolbox {
            Some(_) => {
                format!("Nobody reads plain text. Use a tool, or finish by calling {}.", self.role.answer_tool_name())
            }
            None => format!("Reply with only the JSON object, which must have \"{}\".", self.role.answer_key()),
        };
        self.conversation.push_user(format!("{problem} {advice}").as_str());
        Turn::Wasted(problem)
    }

    fn check(&mut self, call: &ToolCall, index: usize) -> Result<Call, String> {
        if index >= MAX_CALLS_PER_TURN {
            return Err(format!("At most {MAX_CALLS_PER_TURN} calls are carried out in one turn."));
        }
        let parsed = Call::parse(&call.name, &call.arguments)?;
        let signature = (call.name.clone(), call.arguments.clone());
        if matches!(parsed, Call::Run(_)) && !self.calls_made.contains_key(&signature) {
            // A new command may have changed files, so earlier ones can be worth running again.
            self.calls_made.iter_mut().filter(|((name, _), _)| *name == call.name).for_each(|(_, times)| *times = 0);
        }
        let times = self.calls_made.entry(signature).or_default();
        *times += 1;
        if *times > MAX_IDENTICAL_CALLS {
            return Err(format!(
                "This {} call was repeated and gives nothing new. Do something else, or finish.",
                call.name
            ));
        }
        Ok(parsed)
    }

    async fn carry_out(&mut self, call: &ToolCall, parsed: Call) -> Result<(), Failure> {
        let Some(toolbox) = &mut self.toolbox else { return Ok(()) };
        let input = if let Call::Run(run) = &parsed { &run.command } else { &call.arguments };
        let (number, started) = (self.run.start_tool(&self.label, &call.name, input), Instant::now());
        let result = toolbox.carry_out(&parsed).await;
        self.run.finish_tool(number, started, &result);
        if let Call::ReportBlocker(blocker) = parsed {
            let message = format!("The model could not review this change: {}", clip(&one_line(&blocker.reason), 1000));
            return Err(Failure::new(FailureCode::Blocked, message));
        }
        let output = result.unwrap_or_else(|problem| format!("Error: {problem}"));
        self.notes.add(&format!("{} {input}", call.name), &output);
        self.conversation.push_tool_result(&call.id, output.as_str());
        Ok(())
    }

    fn refuse(&mut self, call: &ToolCall, problem: String) -> String {
        self.record(call, Err(problem.clone()));
        self.conversation.push_tool_result(&call.id, format!("Error: {problem}").as_str());
        problem
    }

    /// Puts a call that took no work in the transcript.
    fn record(&self, call: &ToolCall, result: Result<String, String>) {
        let number = self.run.start_tool(&self.label, &clip(&call.name, 100), &call.arguments);
        self.run.finish_tool(number, Instant::now(), &result);
    }
}
