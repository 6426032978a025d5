use serde::{Deserialize, Serialize};

use crate::ModelRequest;

/// One entry of a run's transcript. This is a stored format. It never holds the model's reasoning.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Step {
        step: Step,
    },
    /// The run is a review and will not be skipped. `files` go to the model, in `bundles` conversations.
    Planned {
        files: usize,
        bundles: usize,
    },
    ModelRequest(ModelRequest),
    /// What the model said beside its tool calls. `conversation` is a label such as `review 2` or `judge 3fa9c1`.
    ModelText {
        conversation: String,
        text: String,
    },
    /// `input` is the command for `run`, and the arguments as JSON for the other tools.
    ToolStarted {
        call: u32,
        conversation: String,
        tool: String,
        input: String,
    },
    ToolFinished {
        call: u32,
        ok: bool,
        output: String,
        duration_ms: u64,
    },
    /// A command that the service itself ran in the sandbox. `purpose` is a label such as `set-up of 1a2b3c4`.
    Command {
        purpose: String,
        command: String,
        exit_code: Option<i32>,
        output: String,
        duration_ms: u64,
    },
    Verdict {
        title: String,
        confirmed: bool,
        reason: String,
    },
    Notice {
        text: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Fetch,
    Plan,
    Review,
    Prove,
    Judge,
}

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fetch => "fetch",
            Self::Plan => "plan",
            Self::Review => "review",
            Self::Prove => "prove",
            Self::Judge => "judge",
        }
    }
}
