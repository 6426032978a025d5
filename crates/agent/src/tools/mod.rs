//! Carries out the model's tool calls.

mod definitions;
mod reading;

use std::time::Duration;

use plori_workspace::Shell;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub(crate) use definitions::{Role, definitions};

use crate::run::Run;

const DEFAULT_COMMAND_SECONDS: u64 = 120;
const MAX_COMMAND_SECONDS: u64 = 600;

pub(crate) enum Call {
    Read(reading::Request),
    Run(Command),
    Remember(Note),
    ReportBlocker(Blocker),
}

#[derive(Deserialize)]
pub(crate) struct Command {
    pub command: String,
    timeout_seconds: Option<u64>,
}

#[derive(Deserialize)]
pub(crate) struct Note {
    note: String,
}

#[derive(Deserialize)]
pub(crate) struct Blocker {
    pub reason: String,
}

impl Call {
    /// The error is for the model.
    pub fn parse(name: &str, arguments: &str) -> Result<Self, String> {
        Ok(match name {
            "read_file" => Self::Read(reading::Request::File(parse_arguments(arguments)?)),
            "grep" => Self::Read(reading::Request::Grep(parse_arguments(arguments)?)),
            "list_files" => Self::Read(reading::Request::List(parse_arguments(arguments)?)),
            "find_symbol" => Self::Read(reading::Request::Symbol(parse_arguments(arguments)?)),
            "run" => Self::Run(parse_arguments(arguments)?),
            "remember" => Self::Remember(parse_arguments(arguments)?),
            "report_blocker" => Self::ReportBlocker(parse_arguments(arguments)?),
            _ => return Err("There is no such tool. Use one of those that you were given.".into()),
        })
    }
}

pub(crate) fn parse_arguments<T: DeserializeOwned>(arguments: &str) -> Result<T, String> {
    let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
    let value: serde_json::Value =
        serde_json::from_str(arguments).map_err(|error| format!("The arguments are not valid JSON: {error}."))?;
    // Serde would also read a struct from a list, and `[[]]` must not pass for a review.
    if !value.is_object() {
        return Err("The arguments must be a JSON object.".into());
    }
    serde_path_to_error::deserialize(value).map_err(|error| format!("The arguments do not fit the schema: {error}."))
}

/// The tools of one conversation, whose commands share one throwaway layer.
pub(crate) struct Toolbox<'a> {
    run: &'a Run,
    shell: Option<Shell>,
    looks_tried: u32,
    looks_succeeded: u32,
}

impl<'a> Toolbox<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { run, shell: None, looks_tried: 0, looks_succeeded: 0 }
    }

    /// The model wanted to see more than the diff, and saw nothing.
    pub fn every_look_failed(&self) -> bool {
        self.looks_tried > 0 && self.looks_succeeded == 0
    }

    /// Both results are for the model.
    pub async fn carry_out(&mut self, call: &Call) -> Result<String, String> {
        let result = match call {
            Call::Read(request) => request.answer(self.run).await,
            Call::Run(command) => self.run_command(command).await,
            Call::Remember(Note { note }) => return self.run.remember(note),
            Call::ReportBlocker(_) => return Ok("The review has failed.".into()),
        };
        self.looks_tried += 1;
        self.looks_succeeded += u32::from(result.is_ok());
        result
    }

    async fn run_command(&mut self, command: &Command) -> Result<String, String> {
        let lab = self.run.lab().ok_or("Commands cannot be run here.")?;
        let seconds = command.timeout_seconds.filter(|seconds| *seconds > 0).unwrap_or(DEFAULT_COMMAND_SECONDS);
        let is_first = self.shell.is_none();
        let shell = self.shell.get_or_insert_with(|| lab.shell());
        let output = shell.run(&command.command, Duration::from_secs(seconds.min(MAX_COMMAND_SECONDS))).await;
        let output = output.map_err(|error| {
            self.run.notice(format!("Commands could not be run: {error}"));
            error.to_string()
        })?;
        let setup = self.run.setup_problem().filter(|_| is_first).map(|problem| format!("[{problem}]\n"));
        Ok(format!("{}The command {}.\n{}", setup.unwrap_or_default(), output.exit, output.text))
    }
}
